"""From an admission to a start, or to the reason why there can be none."""

from worker.api.workload import Workload
from worker.lifecycle import freeing, gate, suspend
from worker.lifecycle.matching import merged_with
from worker.lifecycle.observed import Case
from worker.podset.info import Conflict
from worker.podset.problems import MissingFlavor, Problem, describe
from worker.podset.resolve import resolve
from worker.unit.steps import Notice, ReadReferences, ReadSchedulingClass, Step, Stuck


def start(case: Case, workload: Workload) -> Step | None:
    """For a Workload that may run. None if all that can be started has been."""
    owner, references, gated = case.owner, case.seen.references, case.seen.kind.gated
    pods = gate.entering(case, workload) if gated else []
    if (not pods and gate.seated(case)) if gated else not owner.suspended:
        return None
    # Its user suspended it. Kueue starts it again, and so does Usher, from clean templates.
    if merged_with(case):
        return suspend.stop(case, Notice("Stopped", "Suspended while admitted"))
    if references.unread_class:
        return ReadSchedulingClass(references.unread_class)

    resolution = resolve(workload, references.flavors, owner.pod_sets, references.scheduling_class)
    if problems := resolution.problems or gate.conflicts(pods, resolution):
        return _cannot_start(case, workload, problems[0])
    if case.seen.rejection:
        message = f"the API server keeps refusing the start: {case.seen.rejection}"
        return freeing.fail(case, workload, "rejected", message)

    assert workload.admission
    started = Notice("Started", f"Admitted by clusterQueue {workload.admission.cluster_queue}")
    if gated:
        return gate.start(case, pods, resolution, started) if pods else None
    return suspend.start(case, resolution, started)


def _cannot_start(case: Case, workload: Workload, problem: Problem) -> Step:
    if not case.seen.references.confirmed:
        return ReadReferences(
            flavors=tuple(sorted({name for each in workload.assignments for name in each.flavors}))
        )
    if isinstance(problem, MissingFlavor):
        return Stuck("ResourceFlavorNotFound", describe(problem))
    if _only_an_edit_conflicts(case, workload):
        # Kueue never saw this edit. A failure would stay even once the edit was taken back.
        return freeing.discard(case, workload, "The job was edited after its quota was reserved")
    field = problem.field if isinstance(problem, Conflict) else "podSets"
    return freeing.fail(case, workload, field, describe(problem))


def _only_an_edit_conflicts(case: Case, workload: Workload) -> bool:
    references = case.seen.references
    as_edited, as_queued = (
        resolve(workload, references.flavors, pod_sets, references.scheduling_class).problems
        for pod_sets in (case.owner.pod_sets, workload.pod_sets)
    )
    return bool(as_edited) and not as_queued
