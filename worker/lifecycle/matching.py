"""How an owner and a Workload relate."""

from worker.api import keys
from worker.api.names import workload_name
from worker.api.podset import PodSet
from worker.api.workload import Workload
from worker.lifecycle.observed import Case
from worker.unit.owner import Owner


def merged_name(pod_set: PodSet) -> str | None:
    return pod_set.placement.annotations.get(keys.WORKLOAD)


def merged_with(case: Case) -> str | None:
    """The Workload whose admission is in the owner's templates. A name copied from another job is not one."""
    named = {merged_name(pod_set) for pod_set in case.owner.pod_sets} - {None}
    if case.seen.kind.gated or not named:
        return None
    own = [*(workload.name for workload in case.workloads), workload_name(case.reference)]
    return next((name for name in own if name in named), None)


def by_precedence(case: Case) -> list[Workload]:
    """The first is the owner's Workload, and the rest are surplus. Every worker picks the same."""
    if len(case.workloads) < 2:
        return list(case.workloads)
    merged, derived = merged_with(case), workload_name(case.reference)
    return sorted(
        case.workloads,
        key=lambda each: (each.name != merged, not each.may_run, each.name != derived, each.name),
    )


def matches(case: Case, workload: Workload) -> bool:
    """Whether the Workload asks for the quota that the owner needs."""
    owner = case.owner
    return (
        owner.max_seconds == workload.max_seconds
        and len(owner.pod_sets) == len(workload.pod_sets)
        and all(
            ours.size == theirs.size
            and (ours.count == theirs.count or was_scaled_down(ours, workload, index))
            and (owner.suspended or not _outgrows_admission(ours, workload, index))
            for index, (ours, theirs) in enumerate(zip(owner.pod_sets, workload.pod_sets, strict=True))
        )
    )


def was_scaled_down(pod_set: PodSet, workload: Workload, index: int) -> bool:
    """Whether the owner's count is the work of a partial admission, and not of its user."""
    if workload.pod_sets[index].min_count is None or merged_name(pod_set) != workload.name:
        return False
    return index >= len(workload.assignments) or workload.assignments[index].count == pod_set.count


def _outgrows_admission(pod_set: PodSet, workload: Workload, index: int) -> bool:
    """A user can put back the count that a partial admission lowered."""
    assigned = workload.assignments[index].count if index < len(workload.assignments) else None
    return pod_set.min_count is not None and assigned is not None and pod_set.count > assigned


def scheduling_differs(owner: Owner, workload: Workload) -> bool:
    """For a Workload that matches an owner that is not merged."""
    return any(
        (ours.name, ours.placement, ours.steering) != (theirs.name, theirs.placement, theirs.steering)
        # Kueue drops `minCount` where partial admission is off.
        or theirs.min_count not in (None, ours.min_count)
        for ours, theirs in zip(owner.pod_sets, workload.pod_sets, strict=True)
    )
