"""Stop, restore, see inactive, fence, free: the only way to free an unfinished owner's quota.

The condition on a write guards only the object written. What keeps a paused worker's old start from landing
after the quota is gone is the fence, which moves the owner's version first.
"""

from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import assign
from worker.api.workload import Workload
from worker.lifecycle import holds, status
from worker.lifecycle.matching import merged_with
from worker.lifecycle.observed import Case
from worker.lifecycle.suspend import ANNOTATIONS
from worker.text import cut
from worker.unit.annotations import Action, Fence
from worker.unit.owner import Owner
from worker.unit.steps import DeleteWorkload, Notice, PatchOwner, PatchWorkload, ReportFailure, Step, Wait

FAILURE_FIELDS = ("annotations", "labels", "nodeSelector", "podSets", "rejected")
FAILURE_BYTES = 4096


def fenced(case: Case) -> Workload | None:
    """The Workload whose current version the owner's fence names."""
    fence = case.owner.fence
    named = (fence.uid, fence.resource_version) if fence else None
    return next((workload for workload in case.workloads if (workload.uid, workload.version) == named), None)


def release(case: Case, workload: Workload) -> Step:
    evicted = workload.holding("Evicted")
    assert evicted
    return _vacate(case, workload, evicted.message or evicted.reason) or _fence(
        case, workload, "release", evicted.reason
    )


def fail(case: Case, workload: Workload, field: str, message: str) -> Step:
    message = cut(message, FAILURE_BYTES)
    return _vacate(case, workload, message) or _fence(case, workload, "fail", field, message)


def discard(case: Case, workload: Workload, why: str) -> Step:
    """Get rid of a Workload. If it is on its way out already, let it go."""
    if step := _vacate(case, workload, why):
        return step
    if not workload.deleting:
        # A failed Workload's Event is owed first: its fence says which field to count.
        return (workload.finished and unfinalize(case.owner, workload)) or _fence(
            case, workload, "discard", why
        )
    if keys.FINALIZER not in workload.finalizers:
        return Wait("workload being deleted")
    return _fence(case, workload, "discard", why) if workload.holds_quota else _let_go(case.owner, workload)


def carry_out(case: Case, workload: Workload) -> Step:
    fence, now = case.owner.fence, case.seen.now
    assert fence
    if step := _vacate(case, workload, "Its quota is being given back"):
        return step
    match fence.action:
        case "release":
            return status.release(workload, now)
        case "fail":
            return status.finish(workload, status.FAILED_TO_START, case.owner.failure or fence.reason, now)
        case "discard" if workload.deleting:
            return _let_go(case.owner, workload)
        case "discard":
            return delete(workload)


def delete(workload: Workload) -> DeleteWorkload:
    """The finalizer comes off afterwards: taken off first, it could be missing from a Workload that stays."""
    notice = Notice("DeletedWorkload", f"Deleted Workload: {workload.namespace}/{workload.name}")
    return DeleteWorkload(workload, name="delete", notices=(notice,))


def unfinalize(owner: Owner | None, workload: Workload) -> Step | None:
    """For a Workload that is finished, or whose owner is."""
    return _let_go(owner, workload) if keys.FINALIZER in workload.finalizers else None


def tidy(case: Case) -> PatchOwner | None:
    """Once the owner is queued again, take off what was said about its last Workload."""
    owner = case.owner
    changes: dict[str, str | None] = {} if owner.failure is None else {keys.SCHEDULING_FAILURE: None}
    if owner.fence and not owner.fence.active:
        changes[keys.FENCE] = replace(owner.fence, active=True).encode()
    return PatchOwner(owner, assign(case.obj, ANNOTATIONS, changes), name="tidy") if changes else None


def _vacate(case: Case, workload: Workload, why: str) -> Step | None:
    merged = merged_with(case)
    runs_under_another = any(
        other.may_run and other.name == merged for other in case.workloads if other.uid != workload.uid
    )
    # An owner that has left the queue may run as it likes, but not on quota that is about to be freed.
    if runs_under_another or not (case.queued or workload.holds_quota):
        return None
    return holds.quiesce(case, why)


def _fence(
    case: Case, workload: Workload, action: Action, reason: str, failure: str | None = None
) -> PatchOwner:
    old = case.owner.fence
    # Only a replacement that Usher began keeps `active`; a user's delete starts afresh.
    if workload.deleting:
        active = old.active if old and old.uid == workload.uid else True
    else:
        active = workload.active or action != "discard"
    fence = Fence(workload.uid, workload.version, action, cut(reason, 256), active)
    changes = {keys.FENCE: fence.encode(), keys.SCHEDULING_FAILURE: failure}
    if not holds.active(case):
        changes[keys.SEATS] = None
    return PatchOwner(case.owner, assign(case.obj, ANNOTATIONS, changes), name="fence")


def _let_go(owner: Owner | None, workload: Workload) -> Step:
    finalizers = [name for name in workload.finalizers if name != keys.FINALIZER]
    step = PatchWorkload(workload, {"metadata": {"finalizers": finalizers}}, name="remove_finalizer")
    finished = workload.holding("Finished")
    if finished and status.failed_to_start(workload):
        fence = owner.fence if owner else None
        known = fence and fence.uid == workload.uid and fence.reason in FAILURE_FIELDS
        return ReportFailure(
            finished.message, fence.reason if fence and known else "other", step, name="report"
        )
    if finished and owner:
        message = f"Workload {workload.namespace}/{workload.name} is declared finished"
        return replace(step, notices=(Notice("FinishedWorkload", message),))
    return step
