"""Writes to a Workload's status."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from worker.api.pointer import put, remove
from worker.api.workload import Condition, Workload
from worker.lifecycle import sizes
from worker.text import cut
from worker.unit.steps import (
    AwaitPods,
    CarryTime,
    Fail,
    Finish,
    PatchWorkload,
    PodsReady,
    Reclaim,
    Release,
    Requeue,
)
from worker.unit.unit import Unit

W = TypeVar("W", bound=PatchWorkload)

MESSAGE_BYTES = 32768
FAILED_TO_START = "FailedToStart"
OUT_OF_SYNC = "OutOfSync"
ON_HOLD = "OnHold"
IS_ON_HOLD = "The job is on hold"

_AWAITING = "WaitingForReplacementPods"
_REQUEUED_AT_ONCE = ("Preempted", "NodeFailures")
_NOT_READY = "Not all pods are ready or succeeded"
_READY = "All pods reached readiness and the workload is running"


def finish(workload: Workload, reason: str, message: str, now: datetime) -> Finish:
    return _write(Finish, workload, now, [Condition("Finished", "True", reason, message)])


def fail(workload: Workload, message: str, now: datetime) -> Fail:
    return _write(Fail, workload, now, [Condition("Finished", "True", FAILED_TO_START, message)])


def failed_to_start(workload: Workload) -> bool:
    finished = workload.holding("Finished")
    return finished is not None and finished.reason == FAILED_TO_START


def release(workload: Workload, now: datetime) -> Release:
    """Give back an evicted Workload's quota, in the one write that a preemptor waits for."""
    evicted = workload.holding("Evicted") or Condition("Evicted", "True", "Evicted")
    # Kueue reactivates only on the bare reason.
    reason = "Deactivated" if evicted.reason.startswith("Deactivated") else evicted.reason
    conditions = [
        Condition("Requeued", str(reason in _REQUEUED_AT_ONCE), reason, evicted.message),
        Condition("QuotaReserved", "False", "Pending", evicted.message),
    ]
    return _unreserving(workload, conditions, evicted, now)


def put_on_hold(workload: Workload, now: datetime) -> Release:
    held = Condition("QuotaReserved", "False", ON_HOLD, IS_ON_HOLD)
    return _unreserving(workload, [held], held, now)


def is_on_hold(workload: Workload) -> bool:
    quota = workload.condition("QuotaReserved")
    return quota is not None and (quota.status, quota.reason) == ("False", ON_HOLD)


def off_hold(workload: Workload, now: datetime) -> Requeue | None:
    pending = Condition("QuotaReserved", "False", "Pending", "The job is no longer on hold")
    return _write(Requeue, workload, now, [pending]) if is_on_hold(workload) else None


def _unreserving(workload: Workload, conditions: list[Condition], cause: Condition, now: datetime) -> Release:
    fields: dict[str, Any] = {"admission": None} if workload.admission else {}
    if admitted := workload.holding("Admitted"):
        checks_ready = all(check.state == "Ready" for check in workload.checks)
        reason = "NoReservation" if checks_ready else "NoReservationUnsatisfiedChecks"
        conditions.append(Condition("Admitted", "False", reason, "The workload has no reservation"))
        fields["accumulatedPastExecutionTimeSeconds"] = _seconds_run(workload, admitted, cause, now)
    if reset := _pods_ready_change(workload, admitted=False, ready=False):
        conditions.append(reset)
    return _write(Release, workload, now, conditions, fields)


def carry_time(last: Workload, workload: Workload, now: datetime) -> CarryTime | None:
    """Kueue times each slice afresh, so a job that kept growing would never reach its limit."""
    began, ended = last.holding("Admitted"), workload.holding("Admitted")
    if not (workload.max_seconds and began and ended) or workload.past_seconds:
        return None
    until = datetime.fromisoformat(ended.last_transition_time) if ended.last_transition_time else now
    seconds = _seconds_run(last, began, ended, until)
    fields = {"accumulatedPastExecutionTimeSeconds": seconds}
    return _write(CarryTime, workload, now, [], fields) if seconds else None


def pods_ready(unit: Unit, workload: Workload) -> PodsReady | None:
    change = _pods_ready_change(
        workload, admitted=workload.admitted, ready=workload.may_run and _ready(unit, workload)
    )
    return _write(PodsReady, workload, unit.seen.now, [change]) if change else None


def reclaim(unit: Unit, workload: Workload) -> Reclaim | None:
    """Give back the quota of pods that have ended for good, or that the owner no longer asks for."""
    if not workload.holds_quota and sizes.resized(unit.owner, workload):
        return None
    counts = {
        pod_set.name: pod_set.count - needed
        for pod_set, needed in zip(workload.pod_sets, sizes.needed(unit, workload), strict=True)
    }
    if workload.holds_quota:  # Kueue may have given the freed quota away, and refuses a count that shrinks.
        counts = {name: max(count, workload.reclaimable.get(name, 0)) for name, count in counts.items()}
    if all(count == workload.reclaimable.get(name, 0) for name, count in counts.items()):
        return None
    return reclaimable(workload, counts, unit.seen.now)


def owes_spare_quota(unit: Unit, workload: Workload) -> bool:
    """Whether more will be reclaimable, once pods have gone that the owner no longer asks for."""
    # With no pod to watch, only the owner's status can tell, and that sends a change.
    if not workload.may_run or (unit.seen.live and not unit.hold.on_quota(unit)):
        return False
    if sizes.lacking(unit, workload) and not any(pod.deleting for pod in unit.hold.on_quota(unit)):
        return False  # It has grown back, and keeps the pods that were surplus.
    return any(count < workload.covers(index) for index, count in enumerate(sizes.wanted(unit, workload)))


def reclaimable(workload: Workload, counts: dict[str, int], now: datetime) -> Reclaim:
    entries = [{"name": name, "count": count} for name, count in counts.items() if count]
    return _write(Reclaim, workload, now, [], {"reclaimablePods": entries})


def awaiting_replacements(workload: Workload, now: datetime, *, waiting: bool) -> AwaitPods | None:
    """While it is true, Kueue does not admit a group again."""
    if waiting == bool(workload.holding(_AWAITING)):
        return None
    reason, message = (
        ("PodsFailed", "Some pods need replacing") if waiting else ("PodsReady", "No pod needs replacing")
    )
    return _write(AwaitPods, workload, now, [Condition(_AWAITING, str(waiting), reason, message)])


def _ready(unit: Unit, workload: Workload) -> bool:
    owner, needed = unit.owner, unit.owner.needed
    # Kueue would evict a job that is unready only because it waits to grow.
    if lacking := sizes.lacking(unit, workload):
        asked = {each.name: sizes.to_run(owner, each) - lacking.get(each.name, 0) for each in owner.pod_sets}
        needed = {name: min(count, asked[name]) for name, count in needed.items()}
    elif owner.ready is not None:
        return owner.ready
    ready = unit.tally(pod for pod in unit.pods if pod.ready)
    return all(ready[name] >= count for name, count in needed.items())


def _seconds_run(workload: Workload, admitted: Condition, evicted: Condition, now: datetime) -> int:
    # At the limit Kueue means to reset the count, but cannot clear a value that Usher wrote.
    before = 0 if evicted.reason == "DeactivatedDueToMaximumExecutionTimeExceeded" else workload.past_seconds
    since = datetime.fromisoformat(admitted.last_transition_time) if admitted.last_transition_time else now
    return before + max(int((now - since).total_seconds()), 0)


def _pods_ready_change(workload: Workload, *, admitted: bool, ready: bool) -> Condition | None:
    old = workload.condition("PodsReady")
    if old is None and not (admitted and ready):
        return None  # Kueue reads a missing condition as not ready, which saves a write for each waiting job.
    was_ready, reason = (old.status == "True", old.reason) if old else (False, "")
    if admitted and ready:
        new = Condition("PodsReady", "True", "Recovered" if "Recover" in reason else "Started", _READY)
    elif admitted and (was_ready or reason == "WaitForRecovery"):
        new = Condition("PodsReady", "False", "WaitForRecovery", "At least one pod has failed")
    else:
        new = Condition("PodsReady", "False", "WaitForStart", _NOT_READY)
    return None if old and (old.status, old.reason) == (new.status, new.reason) else new


def _write(
    step: type[W],
    workload: Workload,
    now: datetime,
    conditions: Sequence[Condition],
    fields: dict[str, Any] | None = None,
) -> W:
    """Conditions are set by position, so the others need not be known in full, and stay as they are."""
    fields = fields or {}
    stamped = [_stamped(condition, workload, now) for condition in conditions]
    if not workload.conditions:  # There may be no status yet for a JSON Patch to add to.
        status = fields | ({"conditions": stamped} if stamped else {})
        return step(workload, {"status": status})
    positions = {condition.type: index for index, condition in enumerate(workload.conditions)}
    ops = [
        {"op": "replace", "path": f"/status/conditions/{positions[each['type']]}", "value": each}
        if each["type"] in positions
        else put("/status/conditions/-", each)
        for each in stamped
    ]
    ops += [
        remove(f"/status/{key}") if value is None else put(f"/status/{key}", value)
        for key, value in fields.items()
    ]
    return step(workload, ops)


def _stamped(condition: Condition, workload: Workload, now: datetime) -> dict[str, Any]:
    old = workload.condition(condition.type)
    unchanged_since = old.last_transition_time if old and old.status == condition.status else None
    return {
        "type": condition.type,
        "status": condition.status,
        "reason": condition.reason,
        "message": cut(condition.message, MESSAGE_BYTES),
        "lastTransitionTime": unchanged_since or f"{now:%Y-%m-%dT%H:%M:%SZ}",
        "observedGeneration": workload.generation,
    }
