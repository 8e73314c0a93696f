"""A job that needs no quota for now. Its Workload stays, and Kueue does not queue it."""

from worker.api.workload import Workload
from worker.lifecycle import fence, status
from worker.unit.steps import Reason, Step, Wait
from worker.unit.unit import Unit


def hold(unit: Unit, workload: Workload) -> Step:
    if not workload.holds_quota:
        return fence.vacate(unit, status.IS_ON_HOLD) or Wait(Reason.ON_HOLD)
    last = unit.owner.fence
    # Kueue before 0.17.7 does not know the reason, and reserves quota again at once.
    unheeded = (
        last and (last.uid, last.reason) == (workload.uid, status.ON_HOLD) and not unit.applied_from(workload)
    )
    # Only an eviction makes Kueue run the checks again, so their old answers would admit it.
    if unheeded or workload.checks:
        return fence.discard(unit, workload, status.IS_ON_HOLD)
    return fence.put_on_hold(unit, workload)
