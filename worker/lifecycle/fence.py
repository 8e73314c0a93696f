"""Stop, restore, see inactive, fence, free: the only way to free an unfinished owner's quota.

The condition on a write guards only the object written. What keeps a paused worker's old start from landing
after the quota is gone is the fence, which moves the owner's version first.
"""

from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import assign
from worker.api.workload import Workload
from worker.lifecycle import status
from worker.text import cut
from worker.unit.annotations import ANNOTATIONS, Action, Fence
from worker.unit.owner import Owner
from worker.unit.steps import (
    Delete,
    Notice,
    Reason,
    RemoveFinalizer,
    Report,
    Restore,
    Step,
    Tidy,
    Update,
    Wait,
    WriteFence,
)
from worker.unit.unit import Unit

FAILURE_FIELDS = ("annotations", "labels", "nodeSelector", "podSets", "rejected")
FAILURE_BYTES = 4096
REASON_BYTES = 256
SURPLUS = "It has more than one Workload"


def fenced(unit: Unit) -> Workload | None:
    """The Workload whose current version the owner's fence names."""
    fence = unit.owner.fence
    named = (fence.uid, fence.resource_version) if fence else None
    return next((workload for workload in unit.workloads if (workload.uid, workload.version) == named), None)


def vacate(unit: Unit, why: str) -> Step | None:
    """None once the owner is held and restored, and no pod is active."""
    return unit.hold.stop(unit, why) or (Wait(Reason.PODS_STOPPING, recheck=True) if unit.active else None)


def release(unit: Unit, workload: Workload) -> Step:
    evicted = workload.holding("Evicted")
    assert evicted
    why = evicted.message or evicted.reason
    return _vacate_for(unit, workload, why) or _fence(unit, workload, "release", evicted.reason)


def riding_on(step: Step, unit: Unit) -> Step:
    """The last write of an eviction's stop takes the fence along, which spares a preemptor one write.

    Pods may remain: whoever carries a fence out waits for them.
    """
    if not (isinstance(step, Restore) and unit.queued and len(unit.workloads) == 1):
        return step
    (workload,) = unit.workloads
    evicted = workload.holding("Evicted")
    if not (evicted and workload.holds_quota) or workload.deleting:
        return step
    return replace(step, ops=step.ops + _fence(unit, workload, "release", evicted.reason).ops)


def put_on_hold(unit: Unit, workload: Workload) -> Step:
    return _vacate_for(unit, workload, status.IS_ON_HOLD) or _fence(unit, workload, "release", status.ON_HOLD)


def fail(unit: Unit, workload: Workload, field: str, message: str) -> Step:
    again = " As its Workload is prebuilt, you must also delete that and create it again."
    message = cut(message, FAILURE_BYTES) + (
        again if workload.adopted and not workload.from_multikueue else ""
    )
    return _vacate_for(unit, workload, message) or _fence(unit, workload, "fail", field, message)


def discard(unit: Unit, workload: Workload, why: str) -> Step:
    """Get rid of a Workload, or finish a prebuilt one. If it is on its way out already, let it go."""
    if step := _vacate_for(unit, workload, why):
        return step
    if workload.finished and unit.is_prebuilt(workload) and not workload.deleting:
        return unfinalize(unit.owner, workload) or Wait(Reason.WORKLOAD_FINISHED)
    if not workload.deleting:
        # A failed Workload's Event is owed first: its fence says which field to count.
        owed = unfinalize(unit.owner, workload) if workload.finished else None
        return owed or _fence(unit, workload, "discard", why)
    if keys.FINALIZER not in workload.finalizers:
        return Wait(Reason.WORKLOAD_DELETING)
    return _fence(unit, workload, "discard", why) if workload.holds_quota else _let_go(unit.owner, workload)


def carry_out(unit: Unit, workload: Workload) -> Step:
    fence, now = unit.owner.fence, unit.seen.now
    assert fence
    if step := _vacate_for(unit, workload, "Its quota is being given back"):
        return step
    match fence.action:
        case "release" if fence.reason == status.ON_HOLD:
            return status.put_on_hold(workload, now)
        case "release":
            return status.release(workload, now)
        case "fail":
            return status.fail(workload, unit.owner.failure or fence.reason, now)
        case "discard" if workload.deleting:
            return _let_go(unit.owner, workload)
        case "discard" if unit.is_prebuilt(workload):
            notice = Notice(
                status.OUT_OF_SYNC, f"{fence.reason}, so Workload {workload.name} is finished", True
            )
            return replace(status.finish(workload, status.OUT_OF_SYNC, fence.reason, now), notices=(notice,))
        case "discard":
            return delete(workload)


def delete(workload: Workload) -> Delete:
    """The finalizer comes off afterwards: taken off first, it could be missing from a Workload that stays."""
    notice = Notice("DeletedWorkload", f"Deleted Workload: {workload.namespace}/{workload.name}")
    return Delete(workload, notices=(notice,))


def unfinalize(owner: Owner | None, workload: Workload) -> Step | None:
    """For a Workload that is finished, or whose owner is."""
    return _let_go(owner, workload) if keys.FINALIZER in workload.finalizers else None


def deactivate_again(owner: Owner, workload: Workload) -> Update | None:
    """No create is conditional. One that was held up can take the place of a deactivated Workload."""
    replaced = owner.fence and not owner.fence.active and owner.fence.uid != workload.uid
    born_active = workload.active and workload.generation == 1
    return Update(workload, {"spec": {"active": False}}) if replaced and born_active else None


def tidy(unit: Unit) -> Tidy | None:
    """Once the owner is queued again, take off what was said about its last Workload."""
    owner = unit.owner
    changes: dict[str, str | None] = {} if owner.failure is None else {keys.SCHEDULING_FAILURE: None}
    if owner.fence and not owner.fence.active:
        changes[keys.FENCE] = replace(owner.fence, active=True).encode()
    elif owner.fence and owner.fence.reason == status.ON_HOLD:  # Or its next hold would look unheeded.
        changes[keys.FENCE] = replace(owner.fence, reason="Resumed").encode()
    return Tidy(owner, assign(owner.obj, ANNOTATIONS, changes)) if changes else None


def _vacate_for(unit: Unit, workload: Workload, why: str) -> Step | None:
    # Every pod of an elastic job names its first slice, whichever it runs under.
    runs_under_another = workload.slice_name is None and any(
        other.may_run and other.name in unit.started_with for other in unit.workloads if other is not workload
    )
    # An owner that has left the queue may run as it likes, but not on quota that is about to be freed.
    if runs_under_another or not (unit.queued or workload.holds_quota):
        return None
    return vacate(unit, why)


def _fence(
    unit: Unit, workload: Workload, action: Action, reason: str, failure: str | None = None
) -> WriteFence:
    old = unit.owner.fence
    # Only a replacement that Usher began keeps `active`; a user's delete starts afresh.
    if workload.deleting:
        active = old.active if old and old.uid == workload.uid else True
    else:
        active = workload.active or action != "discard"
    fence = Fence(workload.uid, workload.version, action, cut(reason, REASON_BYTES), active)
    changes = {keys.FENCE: fence.encode(), keys.SCHEDULING_FAILURE: failure}
    if not unit.active:
        changes[keys.SEATS] = None
    return WriteFence(unit.owner, assign(unit.owner.obj, ANNOTATIONS, changes))


def _let_go(owner: Owner | None, workload: Workload) -> Step:
    finalizers = [name for name in workload.finalizers if name != keys.FINALIZER]
    step = RemoveFinalizer(workload, {"metadata": {"finalizers": finalizers}})
    finished = workload.holding("Finished")
    if finished and finished.reason == status.FAILED_TO_START:
        fence = owner.fence if owner else None
        field = fence.reason if fence and fence.uid == workload.uid else ""
        return Report(finished.message, field if field in FAILURE_FIELDS else "other", step)
    if finished and owner:
        message = f"Workload {workload.namespace}/{workload.name} is declared finished"
        return replace(step, notices=(Notice("FinishedWorkload", message),))
    return step
