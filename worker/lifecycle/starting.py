"""From an admission to a running owner, or to the reason why there can be none."""

from msgspec.structs import replace

from worker.api import keys
from worker.api.workload import Workload
from worker.lifecycle import fence, sizes
from worker.podset.info import Conflict
from worker.podset.problems import MissingFlavor, Problem, describe
from worker.podset.resolve import Resolution, resolve
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.steps import Notice, ReadReferences, ReadSchedulingClass, Record, Step, Stuck
from worker.unit.unit import Unit

PROMPT_STARTS = 3  # Under one admission. The next waits 5 s after the last, and each later one twice as long.
FIRST_BACKOFF_SECONDS = 5
LONGEST_BACKOFF_SECONDS = 300


def run(unit: Unit, workload: Workload) -> Step:
    """For a Workload that may run, and that the owner fits. A `Wait` if all that can run does."""
    applied = unit.applied_from(workload)
    if applied and applied.rejection:
        return fence.fail(unit, workload, "rejected", applied.rejection)
    if applied is None or applied.restored:
        return _start(unit, workload, applied)
    # Written on the owner first, so that the spare quota cannot go back while a write under way counts on it.
    if (lowered := sizes.lowered(unit.owner, applied)) != applied:
        return _record(unit, lowered)
    return unit.hold.keep_running(unit, workload, applied)


def record_found(unit: Unit, workload: Workload) -> Step:
    """For an owner that Kueue or an earlier release has started, and so has no record of it."""
    resolution = resolve(workload, unit.seen.references.flavors)
    if missing := [problem for problem in resolution.problems if isinstance(problem, MissingFlavor)]:
        return _cannot_start(unit, workload, missing[0])
    if (pod_sets := unit.hold.found_running(unit, workload, resolution)) is None:
        step = unit.hold.stop(unit, "It runs without its admission")
        assert step
        return step
    applied = Applied(workload.name, unit.admission_of(workload), pod_sets)
    if sizes.misfit(unit, workload, applied):
        marked = any(each.placement.is_marked_for(workload.name) for each in unit.owner.pod_sets)
        sliced = any(each.placement.chain == workload.slice_name for each in unit.owner.pod_sets)
        if not (marked or sliced or workload.name in unit.started_with):
            return fence.discard(unit, workload, sizes.OUT_OF_DATE)
        applied = replace(applied, honoured=sizes.demand(unit.owner))
    return _record(unit, applied)


def unreadable(unit: Unit) -> Stuck:
    return Stuck("UnreadableJob", f"Cannot manage this job: {unit.owner.fault}.")


def _start(unit: Unit, workload: Workload, last: Applied | None) -> Step:
    references, now = unit.seen.references, int(unit.seen.now.timestamp())
    if last and last.starts >= PROMPT_STARTS and now < last.started_at + _backoff(last.starts):
        return Stuck(
            "RestartBackoff",
            f"It was started {last.starts} times under one admission, so the next start waits. "
            "Its Stopped Events say what keeps stopping it.",
        )
    if references.unread_class:
        return ReadSchedulingClass(references.unread_class)

    resolution = resolve(workload, references.flavors, unit.owner.pod_sets, references.scheduling_class)
    if resolution.problems:
        return _cannot_start(unit, workload, resolution.problems[0])
    applied = replace(
        planned(unit, workload, resolution), starts=last.starts + 1 if last else 1, started_at=now
    )
    if conflicts := unit.hold.conflicts(unit, workload, applied):
        return _cannot_start(unit, workload, conflicts[0])
    if unit.seen.rejection:
        return fence.fail(unit, workload, "rejected", unit.seen.rejection)
    assert workload.admission
    started = Notice("Started", f"Admitted by clusterQueue {workload.admission.cluster_queue}")
    return unit.hold.start(unit, workload, applied, started)


def planned(unit: Unit, workload: Workload, resolution: Resolution) -> Applied:
    """What a start would record."""
    pod_sets = {}
    for pod_set, site, added in zip(unit.owner.pod_sets, unit.owner.sites, resolution.additions, strict=True):
        info = added.placement
        partly = bool(site.count_pointers) and added.count < pod_set.count
        count, asked = (added.count, pod_set.count) if partly else (pod_set.count, None)
        pod_sets[pod_set.name] = AppliedPodSet(count, info, info & pod_set.placement, asked)
    return Applied(workload.name, unit.admission_of(workload), pod_sets)


def _backoff(starts: int) -> int:
    return min(FIRST_BACKOFF_SECONDS << min(starts - PROMPT_STARTS, 10), LONGEST_BACKOFF_SECONDS)


def _record(unit: Unit, applied: Applied) -> Record:
    return Record(unit.owner, unit.owner.annotating({keys.APPLIED: applied.encode()}))


def _cannot_start(unit: Unit, workload: Workload, problem: Problem) -> Step:
    if not unit.seen.references.confirmed:
        flavors = {name for assignment in workload.assignments for name in assignment.flavors}
        return ReadReferences(flavors=tuple(sorted(flavors)))
    if isinstance(problem, MissingFlavor):
        return Stuck("ResourceFlavorNotFound", describe(problem))
    if _only_an_edit_conflicts(unit, workload) or workload.reserved_before(workload.generation):
        # Kueue never saw this edit. A failure would stay even once the edit was taken back.
        return fence.discard(unit, workload, sizes.EDITED)
    field = problem.field if isinstance(problem, Conflict) else "podSets"
    return fence.fail(unit, workload, field, describe(problem))


def _only_an_edit_conflicts(unit: Unit, workload: Workload) -> bool:
    references = unit.seen.references
    as_edited, as_queued = (
        resolve(workload, references.flavors, pod_sets, references.scheduling_class).problems
        for pod_sets in (unit.owner.pod_sets, workload.pod_sets)
    )
    return bool(as_edited) and not as_queued
