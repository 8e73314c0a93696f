"""Putting an admission in an owner's templates, and taking just that out again."""

from collections.abc import Iterator

from worker.api import keys
from worker.api.names import workload_name
from worker.api.placement import Placement
from worker.api.podset import PodSet
from worker.api.pointer import Op, put
from worker.api.workload import Workload
from worker.podset.info import TEMPLATE, Conflict, PodSetInfo
from worker.podset.resolve import merge_recorded
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.owner import Owner
from worker.unit.steps import Notice
from worker.unit.unit import Unit

# Of a kind that is suspended, only the start of an elastic job puts it in a template.
_GATE = Placement(gates=(keys.ADMISSION_GATE,))


def merging(owner: Owner, applied: Applied) -> list[Op]:
    """Nothing, once the templates have all of it. Where they contradict it, they stay as they are."""
    ops = owner.placing([info.placement for info, _ in _merged(owner, applied)])
    for pod_set, site in zip(owner.pod_sets, owner.sites, strict=True):
        if (given := _given(applied, pod_set)) and given.asked == pod_set.count:
            ops += [put(path, given.count) for path in site.count_pointers]
    return ops


def conflicts(owner: Owner, applied: Applied) -> list[Conflict]:
    return [conflict for _, found in _merged(owner, applied) for conflict in found]


def restoring(owner: Owner, applied: Applied | None, *, counts: bool = True) -> list[Op]:
    """Kueue's own keys go too, whichever admission left them."""
    ops = []
    for pod_set, site in zip(owner.pod_sets, owner.sites, strict=True):
        given = applied and _given(applied, pod_set)
        if counts and given and given.asked and given.count == pod_set.count:
            ops += [put(path, given.asked) for path in (*site.count_pointers, *site.raised_pointers)]
    return owner.placing(restored(owner, applied)) + ops


def restored(owner: Owner, applied: Applied | None) -> list[Placement]:
    placements = []
    for pod_set in owner.pod_sets:
        given, placement = applied and _given(applied, pod_set), pod_set.placement
        added = given.info - given.own if given else Placement()
        placements.append(placement - placement.kueues - _GATE - added)
    return placements


def carried(unit: Unit) -> Applied | None:
    """What there is to take out of the templates."""
    owner, applied = unit.owner, unit.owner.applied
    if not owner.pod_sets:
        return None
    by_name = {workload.name: workload for workload in unit.workloads}
    if applied and not applied.restored:
        # A release that keeps no record, or Kueue, may have stopped and started the owner since.
        source = by_name.get(applied.workload)
        if not (source and source.admission) or unit.applied_from(source):
            return applied
    held = [site.own(pod_set.placement) for pod_set, site in zip(owner.pod_sets, owner.sites, strict=True)]
    if not any(placement.kueues or placement & _GATE for placement in held):
        return None
    name = max(placement.workload for placement in held)
    admitted = (workload for workload in unit.workloads if workload.admission)
    if source := by_name.get(name) if name else next(admitted, None):
        return Applied(source.name, unit.admission_of(source), deduced(owner, source))
    return Applied(name, "", {})


def deduced(owner: Owner, workload: Workload) -> dict[str, AppliedPodSet]:
    """For a start that left no record: whatever the templates have and the Workload's have not."""
    found, names = {}, [each.name for each in workload.pod_sets]
    for position, pod_set in enumerate(owner.pod_sets):
        name = pod_set.placement.labels.get(keys.POD_SET, pod_set.name)
        index = names.index(name) if name in names else position
        if index >= len(names):
            found[pod_set.name] = AppliedPodSet(pod_set.count, pod_set.placement.kueues)
            continue
        original = workload.pod_sets[index]
        given = workload.granted(index) if workload.admission else pod_set.count
        lowered = original.min_count is not None and given == pod_set.count < original.count
        info = pod_set.placement - (original.placement - original.placement.kueues)
        found[pod_set.name] = AppliedPodSet(pod_set.count, info, asked=original.count if lowered else None)
    return found


def lost(unit: Unit, applied: Applied) -> tuple[Notice, ...]:
    if applied.pod_sets or applied.workload != workload_name(unit.reference):
        return ()
    message = (
        f"Workload {applied.workload} was removed, and the job has no annotation {keys.APPLIED} to say what "
        "its admission added. Kueue's own keys were taken off. Remove the rest by hand."
    )
    return (Notice("RestoreIncomplete", message, warning=True),)


def outgrows(old: Owner, new: Owner) -> bool:
    """A count that Kueue may lower is left out: a user's change to that is undone or refused."""
    before = {pod_set.name: pod_set for pod_set in old.pod_sets}
    return bool(before) and any(
        (was := before.get(pod_set.name)) is None
        or was.size != pod_set.size
        or (was.count < pod_set.count and was.min_count is None)
        for pod_set in new.pod_sets
    )


def _merged(owner: Owner, applied: Applied) -> Iterator[tuple[PodSetInfo, list[Conflict]]]:
    for pod_set in owner.pod_sets:
        given = _given(applied, pod_set)
        yield merge_recorded(pod_set.name, pod_set.placement, TEMPLATE, given.info if given else Placement())


def _given(applied: Applied, pod_set: PodSet) -> AppliedPodSet | None:
    """The label says which set this was at the start, though it may have been renamed since."""
    started_as = pod_set.placement.labels.get(keys.POD_SET)
    by_label = (
        each for each in applied.pod_sets.values() if each.info.labels.get(keys.POD_SET) == started_as
    )
    return (next(by_label, None) if started_as else None) or applied.pod_sets.get(pod_set.name)
