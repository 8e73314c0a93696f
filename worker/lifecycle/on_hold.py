"""A job that needs no quota for now. Its Workload stays, and Kueue does not queue it."""

from worker.api.workload import Workload
from worker.lifecycle import fence, status
from worker.unit.steps import Reason, Step, Wait
from worker.unit.unit import Unit


def hold(unit: Unit, workload: Workload) -> Step:
    """Also for one that waits in a queue, where it would block or preempt others for nothing."""
    last, has_quota = unit.owner.fence, workload.holds_quota
    # Kueue before 0.17.7 does not know the reason, and queues it again at once.
    unheeded = (
        last and (last.uid, last.reason) == (workload.uid, status.ON_HOLD) and not unit.applied_from(workload)
    )
    unqueued = status.is_on_hold(workload) or not workload.active
    if not has_quota and (unqueued or (unheeded and unit.is_prebuilt(workload))):
        return fence.vacate(unit, status.IS_ON_HOLD) or Wait(Reason.ON_HOLD)
    # Only an eviction makes Kueue run the checks again, so their old answers would admit it.
    if unheeded or (has_quota and workload.checks):
        return fence.discard(unit, workload, status.IS_ON_HOLD)
    return fence.put_on_hold(unit, workload)
