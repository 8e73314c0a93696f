"""The binding of an elastic job: a chain of Workloads, or slices, each of which replaces the last.

The job runs on one slice. To grow it asks for a successor, for which Kueue charges only the difference.
The counts in `usher/applied` rise only as that record passes to an admitted successor. So under one slice
they only fall, and a held-up write that gives quota back never takes what a later one has let run.
"""

from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.names import successor_name
from worker.api.placement import with_placement
from worker.api.pointer import put
from worker.api.workload import Flavor, Workload
from worker.holds import templates
from worker.lifecycle import fence, sizes, starting, status
from worker.lifecycle.derived import DerivedName
from worker.podset.info import RECORD
from worker.podset.resolve import merge_recorded, resolve
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.owner import Owner
from worker.unit.steps import Notice, Record, Step, Update
from worker.unit.unit import Unit

_REPLACED = "Replaced to accommodate a new workload slice"
_NOT_CARRIED_ON = "Its pods cannot run on under the slice that has replaced theirs"


class Slices(DerivedName):
    def ranked(self, unit: Unit) -> list[Workload]:
        recorded = unit.owner.applied.workload if unit.owner.applied else None
        superseded = {each.replaces for each in unit.workloads if each.holds_quota}
        unfinished = {each.name for each in unit.workloads if not each.finished}
        return sorted(
            unit.workloads,
            key=lambda each: (
                each.replaced or each.name in superseded,
                not each.holds_quota,
                not (each.holds_quota and recorded in (each.name, each.replaces)),
                each.replaces in unfinished,
                each.finished,
                each.name,
            ),
        )

    def identity(self, unit: Unit) -> dict[str, Any]:
        identity = super().identity(unit)
        annotations = {keys.ELASTIC_JOB: "true", keys.WORKLOAD_SLICE: identity["name"]}
        return identity | {"annotations": annotations} if unit.owner.elastic else identity

    def among(self, unit: Unit, workload: Workload, others: list[Workload]) -> Step | None:
        if workload.replaced:  # And its successor has gone.
            return fence.vacate(unit, "No Workload holds quota for it") or _removing(unit, workload)
        applied = unit.in_force(workload)
        last = next((each for each in others if each.name == workload.replaces), None)
        if workload.holds_quota and not applied:
            if last and _runs_on(unit, last, workload):
                return self._from_one_to_the_next(unit, last, workload)
            if workload.may_run and unit.hold.started(unit):
                return None  # The table records it first, or getting rid of another would stop it.
        runs = applied is not None and workload.may_run
        for other in others:
            if not (runs and _follows(other, workload)) and (step := _retiring(unit, other, workload)):
                return step
        return _shrinking(unit, workload, applied) if applied and runs else None

    def mismatch(self, unit: Unit, workload: Workload) -> str:
        if why := super().mismatch(unit, workload):
            return why
        runs = workload.may_run and unit.in_force(workload)
        if workload.slice_name is None:  # One that runs keeps its admission, as an ordinary job.
            return sizes.OUT_OF_DATE if unit.owner.elastic and not (runs or workload.finished) else ""
        # Kueue pairs the pod sets of two slices by position.
        regrouped = _names(unit.owner) != _names(workload)
        outgrown = runs and regrouped and sizes.lacking(unit, workload)
        return sizes.OUT_OF_DATE if outgrown or not unit.owner.elastic else ""

    def follow(self, unit: Unit, workload: Workload) -> Step | None:
        if step := super().follow(unit, workload):
            return step
        applied = unit.in_force(workload)
        if not (applied and workload.may_run and workload.slice_name) or _names(unit.owner) != _names(
            workload
        ):
            return None
        # One that is no longer needed stays, and costs nothing: Kueue may be admitting it at this moment.
        if successor := next((each for each in unit.workloads if _follows(each, workload)), None):
            return super().follow(_as_asked_next(unit, workload, applied), successor)
        if sizes.lacking(unit, workload):
            return _Successor(workload).create(_as_asked_next(unit, workload, applied))
        return None

    def _from_one_to_the_next(self, unit: Unit, last: Workload, workload: Workload) -> Step | None:
        """Kueue has moved the job's quota to `workload`, and its pods still run by the record of `last`."""
        if workload.evicted or workload.deleting:
            return None
        if unit.owner.fault:
            return starting.unreadable(unit)
        if (applied := unit.in_force(last)) is None:
            return starting.record_found(unit, last)
        carried = _carried_on(unit, last, workload, applied)
        if carried is None or sizes.misfit(unit, last, applied):
            return fence.discard(unit, last, _NOT_CARRIED_ON)
        if not workload.admitted:
            return starting.run(unit, last)
        message = f"Runs on under Workload {workload.namespace}/{workload.name}, which replaces {last.name}"
        record = unit.owner.annotating({keys.APPLIED: carried.encode()})
        return Record(unit.owner, record, notices=(Notice(keys.SLICE_REPLACED, message),))


class _Successor(DerivedName):
    def __init__(self, last: Workload) -> None:
        self._last = last

    def identity(self, unit: Unit) -> dict[str, Any]:
        last = self._last
        annotations = {
            keys.ELASTIC_JOB: "true",
            keys.WORKLOAD_SLICE: last.slice_name,
            keys.SLICE_REPLACEMENT_FOR: f"{last.namespace}/{last.name}",
        }
        return super().identity(unit) | {"name": successor_name(last), "annotations": annotations}


def _runs_on(unit: Unit, last: Workload, workload: Workload) -> bool:
    """Kueue's own integration keeps no record, and may have been turned off in the middle of a change."""
    found = last.replaced and not workload.admitted and unit.hold.started(unit) and bool(unit.owner.pod_sets)
    return last.admitted and (found or unit.in_force(last) is not None)


def _follows(other: Workload, workload: Workload) -> bool:
    waits = not (other.holds_quota or other.finished or other.deleting)
    return waits and other.replaces == workload.name and _names(other) == _names(workload)


def _names(side: Owner | Workload) -> list[str]:
    return [pod_set.name for pod_set in side.pod_sets]


def _as_asked_next(unit: Unit, workload: Workload, applied: Applied) -> Unit:
    """Without what the admission added. No count is below the present quota, which Kueue would then free."""
    owner = unit.owner
    pod_sets = tuple(
        replace(pod_set, count=max(sizes.to_run(owner, pod_set), workload.covers(index)), placement=placement)
        for index, (pod_set, placement) in enumerate(
            zip(owner.pod_sets, templates.restored(owner, applied), strict=True)
        )
    )
    details = owner.details and replace(
        owner.details,
        entries=[
            entry | {"count": each.count, "template": with_placement(entry["template"], each.placement)}
            for entry, each in zip(owner.details.entries, pod_sets, strict=False)
        ],
    )
    return Unit(unit.seen, replace(owner, pod_sets=pod_sets, details=details, queue=workload.queue))


def _carried_on(unit: Unit, last: Workload, workload: Workload, applied: Applied) -> Applied | None:
    """The record under the successor, or None if that is no admission for the pods that run."""
    if _charged_to(last) != _charged_to(workload) or _names(last) != _names(workload):
        return None
    # The flavors' values stay as they were recorded, whatever has become of the flavors.
    blank = {name: Flavor() for each in workload.assignments for name in each.flavors}
    before, after = (resolve(each, blank).additions for each in (last, workload))
    now = resolve(workload, unit.seen.references.flavors).additions
    counts = {pod_set.name: pod_set for pod_set in unit.owner.pod_sets}
    pod_sets: dict[str, AppliedPodSet] = {}
    for name, given in applied.pod_sets.items():
        if (index := unit.position(workload, name)) is None or name not in counts:
            continue
        kept = given.for_pods - (before[index].placement - now[index].placement)
        later, conflicts = merge_recorded(name, kept, RECORD, after[index].placement)
        running = min(given.count, last.covers(index), sizes.to_run(unit.owner, counts[name]))
        if conflicts or workload.covers(index) < running or _resized(last, workload, index, applied):
            return None
        pod_sets[name] = replace(given, count=counts[name].count, later=later.placement)
    return replace(
        applied, workload=workload.name, admission=unit.admission_of(workload), pod_sets=pod_sets, honoured=""
    )


def _charged_to(workload: Workload) -> tuple[object, ...]:
    queue = workload.admission and workload.admission.cluster_queue
    return queue, [each.flavors for each in workload.assignments]


def _resized(last: Workload, workload: Workload, index: int, applied: Applied) -> bool:
    """Pods that Kueue had sized otherwise are of Usher's size in the successor."""
    return last.pod_sets[index].size != workload.pod_sets[index].size and not applied.honoured


def _retiring(unit: Unit, other: Workload, workload: Workload) -> Step | None:
    """The first slice stays once it is replaced, as Kueue finds the job of a pod by it."""
    if other.holds_quota and not unit.in_force(workload):
        return fence.discard(unit, other, fence.SURPLUS)
    # No fence from here on: the job's record names `workload`, so no write under way counts on `other`.
    if other.name == workload.replaces and keys.FINALIZER in other.finalizers:
        if workload.active and not other.active:
            return Update(workload, {"spec": {"active": False}})
        if step := status.carry_time(other, workload, unit.seen.now):
            return step
        if not (other.finished or other.deleting):
            return status.finish(other, keys.SLICE_REPLACED, _REPLACED, unit.seen.now)
    if other.replaced and other.name == workload.slice_name:
        return fence.unfinalize(None, other)
    return _removing(unit, other)


def _removing(unit: Unit, workload: Workload) -> Step | None:
    if workload.deleting or workload.finished:
        owner = None if workload.replaced else unit.owner
        if step := fence.unfinalize(owner, workload):
            return step
    return None if workload.deleting else fence.delete(workload)


def _shrinking(unit: Unit, workload: Workload, applied: Applied) -> Update | None:
    """In place, once the surplus pods are gone. Kueue takes reclaimable pods off the new count as well."""
    if not (workload.slice_name and unit.owner.pod_sets):
        return None
    ops = []
    for index, (pod_set, needed) in enumerate(
        zip(workload.pod_sets, sizes.needed(unit, workload), strict=True)
    ):
        given = applied.pod_sets.get(pod_set.name)
        count = max(given.count if given else 0, needed + workload.reclaimable.get(pod_set.name, 0))
        if count < pod_set.count:
            ops.append(put(f"/spec/podSets/{index}/count", count))
    notice = Notice("UpdatedWorkload", f"Scaled down Workload: {workload.namespace}/{workload.name}")
    return Update(workload, ops, notices=(notice,)) if ops else None
