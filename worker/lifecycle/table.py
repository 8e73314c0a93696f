"""One step from what was observed. The first rule that applies wins, so stopping outranks starting.

Nothing is remembered between decisions: any step can be decided twice, by two workers at once.
"""

from worker.api.workload import Workload
from worker.lifecycle import composing, freeing, gate, holds, starting, status
from worker.lifecycle.matching import by_precedence, matches, scheduling_differs
from worker.lifecycle.observed import Case, Observed
from worker.unit.steps import (
    PODS_READY,
    RUNNING,
    START,
    Notice,
    PatchOwner,
    ReadLive,
    ReadSchedulingClass,
    Step,
    Stuck,
    Wait,
    Write,
)

_NOT_ADMITTED = "Not admitted by cluster queue"
_OUT_OF_DATE = "The job no longer matches its Workload"


def decide(seen: Observed) -> Step:
    step = _choose(seen)
    return step if seen.live or _safe_on_snapshots(step, seen) else ReadLive()


def _safe_on_snapshots(step: Step, seen: Observed) -> bool:
    if isinstance(step, PatchOwner) and step.name == START:
        owner = step.owner
        # With no fence, Usher never freed this owner's quota, so an old admission is still backed by it.
        # But an owner written since the admission may have been stopped for an eviction not yet seen.
        untouched = all(int(owner.version) < int(each.version) for each in seen.workloads if each.may_run)
        return owner.fence is None and untouched and not owner.starts_live
    if seen.owner is None and any(map(status.failed_to_start, seen.workloads)):
        return False  # Its owner may only have left the queue, and then no collector will remove it.
    return isinstance(step, Wait | ReadSchedulingClass) or (
        isinstance(step, Write) and step.name == PODS_READY
    )


def _choose(seen: Observed) -> Step:
    owner = seen.owner
    uid = owner.uid if owner and not owner.deleting else None
    own = tuple(workload for workload in seen.workloads if workload.owner and workload.owner.uid == uid)
    for workload in seen.workloads:
        if workload not in own and (step := _for_orphan(seen, workload)):
            return step
    if owner is None or owner.deleting:
        return Wait("gone")
    case = Case(seen, owner, own)
    if owner.outcome:
        return _for_finished_owner(case)
    if not (case.queued or own):
        return Wait("not queued")
    if owner.fault:
        return _for_unreadable_owner(case)
    return _for_unfinished_owner(case)


def _for_orphan(seen: Observed, workload: Workload) -> Step | None:
    if not (workload.finished or workload.deleting):
        return status.finish(workload, "OwnerNotFound", "The workload's owner no longer exists", seen.now)
    name_reused = seen.owner and workload.owner and seen.owner.uid != workload.owner.uid
    return freeing.unfinalize(None, workload) or (
        freeing.delete(workload) if name_reused and not workload.deleting else None
    )


def _for_finished_owner(case: Case) -> Step:
    """Its spec is left alone: to some operators, any edit means "run again"."""
    owner = case.owner
    for workload in case.workloads:
        if owner.outcome and not (workload.finished or workload.deleting):
            return status.finish(
                workload, owner.outcome, owner.details.message if owner.details else "", case.seen.now
            )
        if step := freeing.unfinalize(owner, workload):
            return step
    return Wait("finished")


def _for_unreadable_owner(case: Case) -> Step:
    """Nothing is sure enough to start it or to free its quota, but it must not run without any."""
    may_run = any(workload.may_run for workload in case.workloads)
    held = case.owner.suspended or (case.seen.kind.gated and not case.workloads)
    step = None if may_run or held else holds.stop(case, _NOT_ADMITTED)
    return step or Stuck("UnreadableJob", f"Cannot manage this job: {case.owner.fault}.")


def _for_unfinished_owner(case: Case) -> Step:
    owner = case.owner
    if owner.due:
        return PatchOwner(owner, list(owner.due), name="tidy")
    if owner.stopping and (step := holds.stop(case, "An earlier stop was left half done")):
        return step
    if workload := freeing.fenced(case):
        return freeing.carry_out(case, workload)
    workloads = by_precedence(case)
    if not workloads:
        return _without_workload(case)
    if owner.refusal or not case.queued:
        return freeing.discard(case, workloads[-1], owner.refusal or "The job is no longer queued")
    for surplus in workloads[1:]:
        if (step := freeing.discard(case, surplus, "It has more than one Workload")) != Wait(
            "workload being deleted"
        ):
            return step
    return _with_workload(case, workloads[0])


def _without_workload(case: Case) -> Step:
    if not case.owner.refusal:
        return holds.quiesce(case, "No Workload holds quota for it") or composing.create(case)
    refused = Notice("Refused", f"Cannot queue this job: {case.owner.refusal.rstrip('.')}.", warning=True)
    # Deleting pods that were never gated would only make the operator create them again.
    step = None if case.seen.kind.gated else holds.stop(case, refused.message)
    return step or Wait("refused", notice=refused)


def _with_workload(case: Case, workload: Workload) -> Step:
    if workload.deleting:
        return freeing.discard(case, workload, "Its Workload is being deleted")
    if not matches(case, workload):
        return freeing.discard(case, workload, _OUT_OF_DATE)
    if workload.finished:
        return _under_finished_workload(case, workload)
    if workload.evicted and workload.holds_quota:
        return freeing.release(case, workload)
    if workload.may_run:
        return starting.start(case, workload) or _upkeep(case, workload) or _admitted(case)
    return holds.stop(case, _NOT_ADMITTED) or _upkeep(case, workload) or _queued(workload)


def _under_finished_workload(case: Case, workload: Workload) -> Step:
    owner = case.owner
    if step := holds.stop(case, "Its Workload is finished") or freeing.unfinalize(owner, workload):
        return step
    finished = workload.holding("Finished")
    reason = finished.reason if finished else ""
    edited = owner.queue != workload.queue or scheduling_differs(owner, workload)
    runs_again = reason in ("Succeeded", "Failed")
    if runs_again or (reason == status.FAILED_TO_START and edited):
        return freeing.discard(case, workload, _OUT_OF_DATE)
    return Wait("failed" if reason == status.FAILED_TO_START else "workload finished")


def _upkeep(case: Case, workload: Workload) -> Step | None:
    now = case.seen.now
    return (
        status.pods_ready(workload, now, ready=workload.may_run and holds.ready(case))
        or status.reclaim(workload, case.owner.reclaimable, now)
        or freeing.tidy(case)
        or composing.follow(case, workload)
    )


def _admitted(case: Case) -> Wait:
    return Wait("no pods yet" if case.seen.kind.gated and not gate.seated(case) else RUNNING)


def _queued(workload: Workload) -> Wait:
    if not workload.reserved:
        return Wait("quota")
    pending = [
        f"{check.name}: {check.message}"
        for check in workload.checks
        if check.state == "Pending" and check.message
    ]
    return Wait("checks", notice=Notice("UpdatedAdmissionCheck", "; ".join(pending)) if pending else None)
