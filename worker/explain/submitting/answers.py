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
from worker.explain.queueing.standing import Standing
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

_NEVER = "could never run"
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
        source.apply(each.completed(each.obj))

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
        if facts.demand and not _exists(facts):  # It would come last among those of its priority.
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
    return replace(
        found,
        summary=f"{subject} {predicate}",
        state=state,
        owner=found.owner and f"{job.obj['kind'].lower()}/{job.name}",
        workload=found.workload if _exists(facts) else None,
        next_step=None,
        notes=rehearsal.notes + [note for note in found.notes if note not in predicate],
        pod_sets=[],
        timeline=[],
    )


def _exists(facts: Facts) -> bool:
    """Whether its Workload does, as a prebuilt one may."""
    return bool(facts.workload and facts.workload.version)


def _verdict(facts: Facts, found: Explanation, rehearsal: Rehearsal) -> Headline:
    owner, said = facts.owner, found.summary.removeprefix(f"{facts.subject} ")
    if cause := rehearsal.refusal or next(iter(found.problems), ""):
        return Headline("stuck", because(_NEVER, cause))
    if facts.never:
        return Headline("stuck", because(_NEVER, facts.never.cause)).then(facts.never.remedy)
    if found.state in ("stuck", "failed"):
        return Headline("stuck", because(_NEVER, f"it {said}".removeprefix("it is stuck: ")))
    if found.state == "not-queued" and owner and owner.suspended and owner.queue is None:
        return Headline("stuck", f"{_NEVER}: it is suspended, with nothing to start it, and {said}")
    if found.state == "no-workload" and not (owner and owner.prebuilt):
        return Headline(found.state, "asks to be queued, but its size cannot be told from what is in sight.")
    if found.state == "starting":
        return Headline(found.state, "would start at once, as its prebuilt Workload is admitted.")
    if found.state == "waiting-for-quota" and facts.doubt:
        return Headline(found.state, f"would join queue {found.queue}, but {facts.doubt}")
    if found.state == "waiting-for-quota" and facts.standing:
        return Headline(found.state, _in_line(facts.standing))
    return Headline(found.state, f"(once submitted) {said}")


def _in_line(standing: Standing) -> str:
    joins = f"would join queue {standing.demand.queue}"
    if standing.shortage:
        return f"{joins}, which has no room for it now."
    if standing.behind:
        return f"{joins}, behind others."
    if not standing.demand.in_line:
        return f"{joins} once its annotation {keys.ADMISSION_GATED_BY} is gone."
    if not (standing.quota or standing.demand.requests):
        return f"{joins}, and requests no resources."
    if standing.quota and all(row.supply.free is not None for row in standing.quota):
        return f"{joins}, which has room for it now."
    return f"{joins}. Whether that has room for it cannot be told from what is in sight."
