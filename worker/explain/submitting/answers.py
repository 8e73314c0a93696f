"""Put each job through a dry run, make the Workload that a worker would make, and explain that."""

from collections.abc import Mapping

from msgspec.structs import replace

from worker.api import keys
from worker.errors import UsherError
from worker.explain.facts import Facts, Found, has_queue_label
from worker.explain.files import Files
from worker.explain.gather import gather
from worker.explain.headline import Headline, because
from worker.explain.model import Explanation, explanation_of
from worker.explain.queue_reader import QueueReader
from worker.explain.sources import ClusterSource
from worker.explain.submitting.manifests import Manifest, manifest_of
from worker.explain.submitting.overlay import Overlay
from worker.explain.submitting.rehearsal import Rehearsal, as_the_webhook_would, dry_run
from worker.explain.submitting.workload import workload_for
from worker.explain.target import Target
from worker.explain.waiting import read_standing
from worker.kinds.kind import Kind
from worker.kube.client import Kube
from worker.kube.resources import WORKLOADS

_LAST_TURN = "9999"


async def if_submitted(
    kube: Kube, files: Files, kinds: Mapping[str, Kind], namespace: str, config_map: str
) -> list[Explanation]:
    """One for each job in the files. Their other objects count as if they were applied too."""
    source = Overlay(ClusterSource(kube))
    manifests = [
        await manifest_of(source, each, namespace, kube.default_namespace) for each in files.readable
    ]
    jobs = [each for each in manifests if _is_job(each, kinds)]
    if not jobs:
        raise UsherError(
            "the files hold no job of a kind that this cluster serves and Usher knows. "
            "Give a kind of your own with --kind-file."
        )
    companions = [each for each in manifests if each not in jobs]
    for each in companions:
        source.add(each.completed(each.obj))

    rehearsals = []
    for job in jobs:
        assert job.resource
        rehearsal = await dry_run(kube, job.resource, job.obj, [each.name for each in companions])
        rehearsal = rehearsal._replace(obj=job.completed(rehearsal.obj))
        if (kind := kinds.get(job.resource.name)) and not rehearsal.refusal:
            rehearsal = await as_the_webhook_would(source, kind, rehearsal)
        source.add(rehearsal.obj)
        rehearsals.append(rehearsal)

    queues, answers = QueueReader(source, config_map), {}
    for job, rehearsal in zip(jobs, rehearsals, strict=True):
        source.add(rehearsal.obj)  # Two may have one name, or one `generateName`.
        facts = await _gathered(source, kinds, queues, job, rehearsal)
        if facts.demand:  # It would come last among those of its priority.
            facts.demand = replace(facts.demand, uid="", turn=_LAST_TURN, waiting_since=None)
        await read_standing(kube, facts)
        answers[(facts.namespace, facts.group) if facts.group else id(job)] = _explained(
            facts, job, rehearsal
        )
    return list(answers.values())


def _is_job(manifest: Manifest, kinds: Mapping[str, Kind]) -> bool:
    resource = manifest.resource
    if resource and (resource.name in kinds or resource == WORKLOADS):
        return True
    if has_queue_label(manifest.obj):
        if resource:
            raise manifest.saved.fault("Usher does not know this kind. Give its declaration with --kind-file")
        raise manifest.saved.fault(
            "the cluster has no such kind. Check apiVersion and kind, or install its CRD"
        )
    return False


async def _gathered(
    source: Overlay, kinds: Mapping[str, Kind], queues: QueueReader, job: Manifest, rehearsal: Rehearsal
) -> Facts:
    assert job.resource
    namespace, name = (rehearsal.obj["metadata"][key] for key in ("namespace", "name"))
    if rehearsal.refusal:
        return Facts(namespace, found=Found(job.resource, rehearsal.obj))
    facts = await gather(source, kinds, namespace, Target(job.resource.name, name), queues=queues)
    if facts.workload or not (body := await workload_for(source, facts)):
        return facts
    source.add(body)
    target = Target(WORKLOADS.name, body["metadata"]["name"])
    queued = await gather(source, kinds, namespace, target, queues=queues)
    for note in facts.notes:
        queued.note(note)
    return queued


def _explained(facts: Facts, job: Manifest, rehearsal: Rehearsal) -> Explanation:
    found = explanation_of(facts)
    subject = facts.subject if facts.group else f"{job.obj['kind'].lower()}/{job.name}"
    state, predicate, _ = _verdict(facts, found, rehearsal)
    exists = facts.workload and facts.workload.version
    return replace(
        found,
        summary=f"{subject} {predicate}",
        state=state,
        owner=found.owner and f"{job.obj['kind'].lower()}/{job.name}",
        workload=found.workload if exists else None,
        next_step=None,
        notes=rehearsal.notes + found.notes,
        pod_sets=[],
        timeline=[],
    )


def _verdict(facts: Facts, found: Explanation, rehearsal: Rehearsal) -> Headline:
    as_it_is = Headline(found.state, found.summary.removeprefix(f"{facts.subject} "))
    if cause := rehearsal.refusal or next(iter(found.problems), ""):
        return Headline("stuck", because("could never run", cause))
    if facts.never:
        return Headline("stuck", because("could never run", facts.never.cause)).then(facts.never.remedy)
    if found.state == "not-queued" and facts.owner and facts.owner.suspended and facts.owner.queue is None:
        return as_it_is._replace(state="stuck").then("It is suspended, so nothing would ever start it.")
    if found.state != "waiting-for-quota" or not (standing := facts.standing):
        return as_it_is
    joins = f"would join queue {standing.demand.queue}"
    if standing.shortage:
        return Headline(found.state, f"{joins}, which has no room for it now.")
    if standing.behind:
        return Headline(found.state, f"{joins}, behind others.")
    if not standing.demand.in_line:
        return Headline(found.state, f"{joins} once its annotation {keys.ADMISSION_GATED_BY} is gone.")
    if standing.quota and all(row.supply.free is not None for row in standing.quota):
        return Headline(found.state, f"{joins}, which has room for it now.")
    return Headline(found.state, f"{joins}. Nothing in sight keeps it from running.")
