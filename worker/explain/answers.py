"""What `usher explain` finds, in a cluster or in files."""

from collections.abc import Mapping

from worker.errors import UsherError
from worker.explain.facts import has_queue_label
from worker.explain.files import Files
from worker.explain.gather import gather
from worker.explain.model import Explanation, explanation_of
from worker.explain.sources import ClusterSource, FileSource
from worker.explain.target import NotFound, Target
from worker.explain.waiting import read_standing
from worker.kinds.kind import Kind
from worker.kube.client import connect
from worker.kube.discovery import require_kueue
from worker.kube.resources import WORKLOADS


async def in_cluster(
    kubeconfig: str | None, context: str | None, kinds: Mapping[str, Kind], namespace: str, target: Target
) -> Explanation:
    async with connect(kubeconfig, context) as kube:
        await require_kueue(kube)
        facts = await gather(ClusterSource(kube), kinds, namespace or kube.default_namespace, target)
        await read_standing(kube, facts)
    return explanation_of(facts)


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
    return explanation_of(found[0])


async def all_in_files(files: Files, kinds: Mapping[str, Kind], namespace: str) -> list[Explanation]:
    """Every Workload; or where there is none, every job that asks to be queued."""
    source = FileSource(files)
    here = {key: obj for key, obj in source.objects.items() if not namespace or key[2] in ("", namespace)}
    wanted = [key for key in here if key[:2] == (WORKLOADS.group, WORKLOADS.kind)]
    wanted = wanted or [key for key, obj in here.items() if has_queue_label(obj) and key[3]]
    return [
        explanation_of(await gather(source, kinds, home, Target(f"{kind}.{group}", name)))
        for group, kind, home, name in wanted
    ]
