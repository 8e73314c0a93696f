"""What `usher explain` finds, in a cluster or in files."""

from collections.abc import Mapping

from worker.errors import UsherError
from worker.explain.facts import Facts, has_queue_label
from worker.explain.files import Files
from worker.explain.gather import gather
from worker.explain.model import Explanation, explanation_of
from worker.explain.queue_reader import USUAL_CONFIG_MAP, QueueReader
from worker.explain.sources import ClusterSource, FileSource
from worker.explain.submitting.answers import if_submitted
from worker.explain.target import NotFound, Target
from worker.explain.waiting import line_of, read_standing
from worker.kinds.kind import Kind
from worker.kube.client import connect
from worker.kube.discovery import require_kueue
from worker.kube.resources import LOCAL_QUEUES, WORKLOADS, Resource
from worker.manifests import Object


async def in_cluster(
    kubeconfig: str | None,
    context: str | None,
    kinds: Mapping[str, Kind],
    namespace: str,
    target: Target,
    config_map: str = USUAL_CONFIG_MAP,
) -> Explanation:
    async with connect(kubeconfig, context) as kube:
        await require_kueue(kube)
        source, namespace = ClusterSource(kube), namespace or kube.default_namespace
        facts = await gather(source, kinds, namespace, target, queues=QueueReader(source, config_map))
        await read_standing(kube, facts)
    return explanation_of(facts)


async def before_submitting(
    kubeconfig: str | None,
    context: str | None,
    kinds: Mapping[str, Kind],
    namespace: str,
    files: Files,
    config_map: str = USUAL_CONFIG_MAP,
) -> list[Explanation]:
    if files.faults:
        raise files.faults[0]
    async with connect(kubeconfig, context) as kube:
        await require_kueue(kube)
        return await if_submitted(kube, files, kinds, namespace, config_map)


async def one_in_files(
    files: Files, kinds: Mapping[str, Kind], namespace: str, target: Target
) -> Explanation:
    """With no namespace, the name is looked for in all. An object that names none is in any."""
    source, found = FileSource(files), []
    for each in [namespace, ""] if namespace else sorted({key[2] for key in source.objects}):
        try:
            found.append(await gather(source, kinds, each, target))
        except NotFound:
            continue
    if not found:
        raise files.faults[0] if files.faults else target.not_found(source, namespace)
    if len(found) > 1 and not namespace:
        raise UsherError(f"{target} is in more than one namespace. Choose one with -n.")
    return _with_standings(source, found[:1])[0]


async def all_in_files(files: Files, kinds: Mapping[str, Kind], namespace: str) -> list[Explanation]:
    """Every Workload; or where there is none, every job that asks to be queued."""
    source = FileSource(files)
    here = {key: obj for key, obj in source.objects.items() if not namespace or key[2] in ("", namespace)}
    wanted = [key for key in here if key[:2] == (WORKLOADS.group, WORKLOADS.kind)]
    wanted = wanted or [key for key, obj in here.items() if has_queue_label(obj) and key[3]]
    queues = QueueReader(source)
    found = [
        await gather(source, kinds, home, Target(f"{kind}.{group}", name), queues=queues)
        for group, kind, home, name in wanted
    ]
    return _with_standings(source, found)


def _with_standings(source: FileSource, found: list[Facts]) -> list[Explanation]:
    """Files that lack a job's queue will lack the others in it too."""

    def saved(resource: Resource) -> list[Object]:
        return [obj for key, obj in source.objects.items() if key[:2] == (resource.group, resource.kind)]

    line = None
    for facts in found:
        if (
            facts.demand
            and facts.cluster
            and (facts.namespace, facts.demand.queue) in facts.cluster.queues.local
        ):
            line = line or line_of(saved(WORKLOADS), saved(LOCAL_QUEUES))
            facts.standing = facts.cluster.standing(facts.demand, line)
    return list(map(explanation_of, found))
