"""The `suspend` hold: a field of the owner stops its pods, and the admission goes in its templates."""

import json

from msgspec.structs import replace

from worker.api import keys
from worker.api.edits import assign_if_maps, if_maps
from worker.api.pointer import Op, assign, dig, pointer, put, remove
from worker.api.workload import Workload
from worker.holds import templates
from worker.podset.info import Conflict
from worker.podset.resolve import Resolution
from worker.unit.annotations import ANNOTATIONS, Applied, AppliedPodSet
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.steps import (
    ClearStartTime,
    DeletePods,
    Notice,
    Reapply,
    Reason,
    Record,
    Restore,
    RestoreChildren,
    Start,
    Step,
    Stop,
    Wait,
)
from worker.unit.unit import Unit
from worker.unit.verdict import Verdict

HOW_TO_PAUSE = "To pause it, set spec.active to false on its Workload"
# How long after a put-back pods are checked. Not for ever: an operator may have pods of no template.
MISPLACED_SECONDS = 60


class Suspend:
    name = "suspend"
    queue_label = keys.QUEUE_NAME
    writes_pods = False

    _held: bool | str = True
    # False, and not removed: a RayCluster whose field is removed stays suspended.
    _released: bool | str | None = False

    def __init__(self, field: str) -> None:
        self._field, self._path = field, field.split(".")

    def read(self, owner: Owner) -> Owner:
        value = dig(owner.obj, *self._path)
        suspended = isinstance(value, bool | str) and value == self._held
        return replace(owner, suspended=suspended, held=suspended)

    def started(self, unit: Unit) -> bool:
        return not unit.owner.suspended

    def on_quota(self, unit: Unit) -> list[Pod]:
        return unit.pods

    def conflicts(self, unit: Unit, workload: Workload, applied: Applied) -> list[Conflict]:
        return []

    def left_out(self, unit: Unit, workload: Workload, applied: Applied) -> list[Pod]:
        return []

    def start(self, unit: Unit, workload: Workload, applied: Applied, started: Notice) -> Step:
        owner = unit.owner
        if owner.start_time_set:
            return _clear_start_time(owner)
        # A restore that came late has recorded the last admission's values under this one's name.
        last = unit.applied_from(workload)
        again = last is not None and last.pod_sets == applied.pod_sets
        if owner.applied and not again and (step := _restore_children(unit, owner.applied)):
            return step
        ops = templates.merging(owner, applied) + owner.annotating({keys.APPLIED: applied.encode()})
        path = pointer(self._path)
        ops.append(remove(path) if self._released is None else put(path, self._released))
        if owner.failure is not None:
            ops.append(remove(pointer([*ANNOTATIONS, keys.SCHEDULING_FAILURE])))
        return Start(owner, ops, notices=(started,))

    def found_running(
        self, unit: Unit, workload: Workload, resolution: Resolution
    ) -> dict[str, AppliedPodSet] | None:
        # A flavor may have changed since the templates were marked.
        for pod_set, added in zip(unit.owner.pod_sets, resolution.additions, strict=False):
            lacking = added.placement - added.placement.kueues - pod_set.placement
            if lacking and not pod_set.placement.is_marked_for(workload.name):
                return None
        return templates.deduced(unit.owner, workload)

    def keep_running(self, unit: Unit, workload: Workload, applied: Applied) -> Step:
        owner, now = unit.owner, int(unit.seen.now.timestamp())
        lately_reapplied = now < applied.reapplied_at + MISPLACED_SECONDS
        # Kueue starts a job that its user has suspended, and so does Usher, from clean templates.
        if owner.suspended:
            return self._restore(
                unit, applied, Notice("Stopped", f"Suspended while admitted. {HOW_TO_PAUSE}")
            )
        if templates.conflicts(owner, applied):
            return self._suspend(unit, applied, "An edit contradicts its admission")
        if ops := templates.merging(owner, applied):
            if rejection := unit.seen.rejection:
                return Record(
                    owner, owner.annotating({keys.APPLIED: replace(applied, rejection=rejection).encode()})
                )
            notice = Notice(
                "Reapplied", "An edit took the admission out of its templates, and it was put back"
            )
            if not lately_reapplied:  # Else a put-back that is dropped would still change something.
                ops += owner.annotating({keys.APPLIED: replace(applied, reapplied_at=now).encode()})
            return Reapply(owner, ops, notices=(notice,))
        if lately_reapplied and (misplaced := _misplaced(unit, applied)):
            message = f"Deleted pod {misplaced[0].name}, which was made while its template lacked the flavor"
            return DeletePods(misplaced, notices=(Notice("Reapplied", message),))
        excess = next(filter(None, (unit.excess(workload, pod) for pod in unit.pods if not pod.gated)), None)
        return Wait(Reason.RUNNING, notices=(excess,) if excess else ())

    def stop(self, unit: Unit, why: str) -> Step | None:
        owner, restorable = unit.owner, not unit.seen.restore_rejection
        applied = templates.carried(unit) if restorable else None
        if not owner.suspended:
            return self._suspend(unit, applied, why)
        if applied or (owner.stopping and restorable):
            return self._restore(unit, applied)
        present = {pod.uid for pod in unit.pods}
        strays = [pod for pod in unit.pods if not pod.deleting and _is_stray(pod, owner, present)]
        return DeletePods(strays) if strays else None

    def resuming(self, owner: Owner) -> list[Op]:
        return self._setting(owner, False) if owner.suspended else []

    def is_replaced(self, pod: Pod) -> bool:
        controller = pod.controller
        return controller is not None and controller.uid != pod.owner and controller.kind != "Pod"

    def _suspend(self, unit: Unit, applied: Applied | None, why: str) -> Stop:
        owner, stopped = unit.owner, Notice("Stopped", why)
        if owner.details:
            ops = assign(owner.obj, self._path[:-1], {self._path[-1]: self._held})
        else:  # A snapshot does not show the field's parents. If one is missing, the write fails.
            ops = [put(pointer(self._path), self._held)]
        if owner.stops_in_stages:
            return Stop(owner, ops + owner.annotating({keys.STOPPING: "true"}), notices=(stopped,))
        restore = self._restoring(unit, applied)
        return Stop(owner, restore.ops + ops, notices=(stopped, *restore.notices))

    def _restore(self, unit: Unit, applied: Applied | None, *notices: Notice) -> Step:
        if unit.owner.restores_when_idle and unit.owner.active:
            return Wait(Reason.PODS_STOPPING, recheck=True)
        if unit.owner.start_time_set:
            return _clear_start_time(unit.owner)
        restore = self._restoring(unit, applied)
        ops = restore.ops + assign(unit.owner.obj, ANNOTATIONS, {keys.STOPPING: None})
        return Restore(unit.owner, ops, notices=(*notices, *restore.notices))

    def _restoring(self, unit: Unit, applied: Applied | None) -> Restore:
        owner = unit.owner
        if applied is None:
            return Restore(owner, [])
        record = owner.annotating({keys.APPLIED: replace(applied, restored=True).encode()})
        return Restore(
            owner, templates.restoring(owner, applied) + record, notices=templates.lost(unit, applied)
        )

    def waiting(self, owner: Owner) -> bool:
        return owner.suspended

    def amend(self, old: Owner | None, new: Owner) -> Verdict:
        if old is None:  # It may be a copy of one that was started.
            restore = templates.restoring(new, _unrestored(new))
            return Verdict(self._setting(new, True) + if_maps(new.obj, restore))
        if old.suspended or old.outcome:
            return Verdict()
        applied = _unrestored(old)
        kept = Verdict(if_maps(new.obj, templates.merging(new, applied)) if applied else [])
        if templates.outgrows(old, new):
            then = "its prebuilt Workload is finished" if new.prebuilt else "queued again"
            warning = f"it asks for more than it was admitted with, so it is stopped and {then}"
            return kept + Verdict(self._setting(new, True), warnings=[warning])
        if new.suspended:
            warning = (
                f"{self._field} stays {_spelt(self._released)}, since Kueue has admitted it. {HOW_TO_PAUSE}"
            )
            return kept + Verdict(self._setting(new, False), warnings=[warning])
        return kept

    def lifted(self, old: Owner, new: Owner) -> str:
        if not old.suspended or new.suspended:
            return ""
        return (
            f"only Usher may unsuspend it, once Kueue admits it. "
            f"Leave {self._field} at {_spelt(self._held)}: "
            "take the field out of the manifest that you apply, and do not use kubectl replace"
        )

    def refuses_to_join(self, old: Owner | None, new: Owner) -> str:
        if new.suspended or (old and old.outcome):
            return ""
        return (
            f"it would run without quota. Set {self._field} to {_spelt(self._held)} "
            f"along with the label {self.queue_label}"
        )

    def refuses_to_leave(self, old: Owner, new: Owner) -> str:
        if old.suspended:
            return self.lifted(old, new)
        return (
            "it cannot leave its queue while it runs. Stop it first, by setting spec.active to false on its "
            f"Workload, or keep the label {self.queue_label}"
        )

    def _setting(self, owner: Owner, suspended: bool) -> list[Op]:
        value = self._held if suspended else self._released
        return assign_if_maps(owner.obj, self._path[:-1], {self._path[-1]: value})


def _unrestored(owner: Owner) -> Applied | None:
    return owner.applied if owner.applied and not owner.applied.restored else None


def _spelt(value: bool | str | None) -> str:
    return "unset" if value is None else json.dumps(value)


def _is_stray(pod: Pod, owner: Owner, present: set[str]) -> bool:
    """Nobody else removes such a pod, as a Spark executor whose driver has gone."""
    if pod.controller is None:
        # The collector spares a pod that has another owner, and takes off the reference to the one that went.
        return owner.uid in pod.referred
    return pod.controller.kind == "Pod" and pod.controller.uid not in present


def _misplaced(unit: Unit, applied: Applied) -> list[Pod]:
    """Those without their flavor's node labels, if others show that the templates reach the pods."""
    selectors = {name: given.info.node_selector for name, given in applied.pod_sets.items()}

    def is_placed(pod: Pod) -> bool:
        name = unit.pod_set_of(pod)  # Its label may have been lost with the flavor.
        wanted = [selectors[name]] if name in selectors else [*filter(None, selectors.values())]
        return not wanted or any(each.items() <= pod.placement.node_selector.items() for each in wanted)

    pods = unit.pods if any(pod.workload for pod in unit.pods) else []
    return [pod for pod in pods if pod.controller and not (pod.deleting or is_placed(pod))]


def _clear_start_time(owner: Owner) -> ClearStartTime:
    return ClearStartTime(owner, [remove("/status/startTime")])


def _restore_children(unit: Unit, last: Applied) -> Step | None:
    """Their operator adds a new admission to them, and never takes the last one away."""
    patches: list[ClearStartTime | Restore] = []
    for child in unit.seen.children:
        if child.outcome or child.deleting or not (ops := templates.restoring(child, last, counts=False)):
            continue
        if not child.suspended:
            return Wait(Reason.PODS_STOPPING, recheck=True)
        patches.append(_clear_start_time(child) if child.start_time_set else Restore(child, ops))
    return RestoreChildren(patches) if patches else None
