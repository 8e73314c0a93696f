"""Deleting a job some time after Kueue has deactivated its Workload."""

from datetime import datetime, timedelta

from worker.api.workload import Workload
from worker.unit.steps import DeleteOwner, DeletePods, Notice, ReadLive, Reason, Step, Wait
from worker.unit.unit import Unit

SCHEDULED = "DeletionScheduled"


def expire(unit: Unit, workload: Workload) -> Step | None:
    """For a unit that is stopped."""
    seen, evicted = unit.seen, workload.holding("Evicted")
    # On a MultiKueue worker, deactivation is how the manager evicts.
    if seen.retention is None or workload.active or workload.holds_quota or workload.from_multikueue:
        return None
    if not (evicted and evicted.reason.startswith("DeactivatedDueTo")):
        return None
    # The condition outlasts a reactivation, so a user may have paused the job since. That takes two edits.
    if 0 < evicted.observed_generation < workload.generation - 1:
        return None
    if not evicted.last_transition_time:
        return None if seen.live else ReadLive()
    due = datetime.fromisoformat(evicted.last_transition_time) + timedelta(seconds=seen.retention)
    if due > seen.now:
        message = f"Usher deletes it at {due:%Y-%m-%dT%H:%M:%SZ}, unless its Workload is active by then"
        seconds = max((due - seen.now).total_seconds(), 1)
        return Wait(Reason.QUOTA, notices=(Notice(SCHEDULED, message),), within=seconds)
    notices = (Notice("Deleted", "Deleted the job, as its retention after deactivation has run out"),)
    if seen.kind_name != "Pod":
        return DeleteOwner(unit.owner, notices=notices)
    pods = [pod for pod in unit.pods if not pod.deleting]  # A group has no one object to delete.
    return DeletePods(pods, notices=notices) if pods else None
