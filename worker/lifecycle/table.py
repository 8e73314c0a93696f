"""The lifecycle's table. It reads top to bottom: the first row that applies gives the step.

So stopping outranks starting. The rows ask the unit's hold and binding, and never which ones they are.
"""

from typing import assert_never

from msgspec.structs import replace

from worker.api.workload import Workload
from worker.lifecycle import dispatched, ending, fence, on_hold, retention, starting, status, unlabelled
from worker.lifecycle.bindings import binding_of
from worker.lifecycle.derived import DerivedName
from worker.lifecycle.shortcuts import with_least_reading
from worker.unit import steps
from worker.unit.steps import Notice, Reason, Step, Stuck, Tidy, Wait
from worker.unit.unit import Binding, Observed, Unit

_NOT_ADMITTED = "Not admitted by cluster queue"
_DERIVED_NAME = DerivedName()


def decide(seen: Observed, usual: Binding = _DERIVED_NAME) -> Step:
    step = _next_step(dispatched.believed(seen), binding_of(seen, usual))
    return step if seen.live or _safe_on_snapshots(step, seen) else with_least_reading(step, seen)


def _next_step(seen: Observed, binding: Binding) -> Step:
    for earlier in ending.earlier_units(seen):
        if step := ending.let_go(earlier):
            return step
    if seen.owner is None:
        return Wait(Reason.GONE)

    unit, owner = Unit(seen, seen.owner), seen.owner
    if owner.outcome or owner.deleting:
        return ending.let_go(unit) or Wait(Reason.GONE if owner.deleting else Reason.FINISHED)
    if step := unlabelled.mark(unit) or unlabelled.inherit(unit):
        return step
    if not (unit.queued or unit.workloads):
        return unlabelled.let_run(unit) or Wait(Reason.NOT_QUEUED)
    return _unfinished(unit, binding)


def _unfinished(unit: Unit, binding: Binding) -> Step:
    owner = unit.owner
    if owner.due:
        return Tidy(owner, list(owner.due))
    if owner.due_in_status:
        return steps.TidyStatus(owner, list(owner.due_in_status))
    if owner.stopping and (step := unit.hold.stop(unit, "An earlier stop was left half done")):
        return fence.riding_on(step, unit)
    if workload := fence.fenced(unit):
        return fence.carry_out(unit, workload)
    if not unit.workloads:
        return _without_workload(unit, binding)

    workload, *surplus = binding.ranked(unit)
    if not unit.queued:
        return fence.discard(unit, [workload, *surplus][-1], "The job is no longer queued")
    return binding.among(unit, workload, surplus) or _with_workload(unit, workload, binding)


def _without_workload(unit: Unit, binding: Binding) -> Step:
    owner = unit.owner
    if unit.seen.restore_rejection:
        return _unrestored(unit)
    if owner.fault:
        return unit.hold.stop(unit, _NOT_ADMITTED) or starting.unreadable(unit)
    if owner.refusal:
        refused = Notice("Refused", f"Cannot queue this job: {owner.refusal.rstrip('.')}.", warning=True)
        return unit.hold.stop(unit, refused.message) or Wait(Reason.REFUSED, notices=(refused,))
    if step := fence.vacate(unit, "No Workload holds quota for it"):
        return step
    return Wait(Reason.ON_HOLD) if owner.on_hold else binding.create(unit)


def _with_workload(unit: Unit, workload: Workload, binding: Binding) -> Step:
    if workload.deleting:
        return fence.discard(unit, workload, "Its Workload is being deleted")
    if not unit.is_prebuilt(workload) and (update := fence.deactivate_again(unit.owner, workload)):
        return update
    if workload.finished:
        return _with_finished_workload(unit, workload, binding)
    if workload.evicted and workload.holds_quota:
        return fence.release(unit, workload)
    if unit.seen.restore_rejection:
        return _unrestored(unit)
    if unit.owner.on_hold:
        return on_hold.hold(unit, workload)
    return _with_live_workload(unit, workload, binding)


def _with_live_workload(unit: Unit, workload: Workload, binding: Binding) -> Step:
    running = workload.may_run and unit.in_force(workload)
    if workload.may_run and not running and unit.hold.started(unit):
        return starting.record_found(unit, workload) if unit.owner.pod_sets else _unsized(unit, workload)
    if not running and (step := unit.hold.stop(unit, _NOT_ADMITTED)):
        return step
    if not unit.owner.pod_sets:
        return _unsized(unit, workload)
    if why := binding.mismatch(unit, workload):
        return fence.discard(unit, workload, why)
    if unit.owner.fault:
        return starting.unreadable(unit)

    if workload.may_run:
        step = starting.run(unit, workload)
    else:
        step = dispatched.refused(unit.seen, workload) or unlabelled.waiting(unit, _queued(workload))
    if not isinstance(step, Wait):
        return step
    return (
        status.pods_ready(unit, workload)
        or status.reclaim(unit, workload)
        or fence.tidy(unit)
        or binding.follow(unit, workload)
        or status.off_hold(workload, unit.seen.now)
        or retention.expire(unit, workload)
        or replace(step, recheck=step.recheck or status.owes_spare_quota(unit, workload))
    )


def _with_finished_workload(unit: Unit, workload: Workload, binding: Binding) -> Step:
    """The owner has not finished: it failed to start, or runs again, or Kueue has ended its Workload."""
    if step := unit.hold.stop(unit, "Its Workload is finished") or fence.unfinalize(unit.owner, workload):
        return step
    if unit.owner.fault:
        return starting.unreadable(unit)
    if why := binding.mismatch(unit, workload):
        return fence.discard(unit, workload, why)
    return Wait(Reason.FAILED if status.failed_to_start(workload) else Reason.WORKLOAD_FINISHED)


def _unrestored(unit: Unit) -> Step:
    """That keeps it from starting, and neither from stopping nor from giving its quota back."""
    stuck = Stuck("RestoreRejected", f"Its templates cannot be restored: {unit.seen.restore_rejection}")
    return unit.hold.stop(unit, _NOT_ADMITTED) or stuck


def _unsized(unit: Unit, workload: Workload) -> Step:
    return (
        starting.unreadable(unit) if unit.owner.fault else fence.discard(unit, workload, unit.owner.refusal)
    )


def _queued(workload: Workload) -> Wait:
    if not workload.reserved:
        return Wait(Reason.QUOTA)
    pending = [
        f"{check.name}: {check.message}"
        for check in workload.checks
        if check.state == "Pending" and check.message
    ]
    return Wait(
        Reason.CHECKS, notices=(Notice("UpdatedAdmissionCheck", "; ".join(pending)),) if pending else ()
    )


def _safe_on_snapshots(step: Step, seen: Observed) -> bool:
    """Snapshots may be old, and not of one moment. mypy rejects a step that is in no case here."""
    if seen.owner is None and any(map(status.failed_to_start, seen.workloads)):
        return False  # Its owner may only have left the queue, and then no collector will remove it.
    if seen.owner and seen.owner.counted_live:
        return False
    match step:
        case Wait(reason=Reason.CHECKS) if step.notices:
            return False  # A snapshot has only a digest of each check's message.
        case Wait() | steps.PodsReady() | steps.ReadSchedulingClass() | steps.ReadLive():
            return True
        case steps.Start(owner=owner):
            # With no fence, Usher never freed this owner's quota, so an old admission is still backed by it.
            # But an edit may be the stop for an eviction that the snapshots do not show yet.
            return not (owner.fence or owner.edited or owner.starts_live)
        case (
            Stuck()
            | steps.ReadReferences()
            | (steps.Seat() | steps.Ungate() | steps.Record() | steps.Reapply() | steps.RestoreChildren())
            | (
                steps.PrepareStop()
                | steps.Stop()
                | steps.StopChildren()
                | steps.DeletePods()
                | steps.ClearStartTime()
                | steps.Restore()
            )
            | (steps.WriteFence() | steps.Release() | steps.Fail() | steps.Report() | Tidy())
            | (steps.TidyPods() | steps.DeleteOwner() | steps.Requeue())
            | (steps.Create() | steps.Update() | steps.Reclaim() | steps.AwaitPods() | steps.CarryTime())
            | (steps.Adopt() | steps.Finish() | steps.Delete() | steps.RemoveFinalizer())
        ):
            return False
        case _:
            assert_never(step)
