"""A job that MultiKueue runs in another cluster. It has no pods here, and its status is a copy.

Kueue keeps that copy current only while the job's Workload has quota and its worker cluster answers.
"""

from datetime import datetime

from msgspec.structs import replace

from worker.api.workload import Workload
from worker.unit.steps import Notice, ReadLive, Reason, Step, Wait
from worker.unit.unit import Observed

PATIENCE_SECONDS = 300  # After an eviction, for the status to say that the job has stopped.
# Kueue's words for a worker from which no status will come. Under other words, it only takes longer.
_SILENT = ("Admitting remote lost", "Admitting remote no longer exists", "is out of sync with its user job")
_NOT_CARRIED = ("No multikueue adapter found", "The owner is not managed by Kueue")


def believed(seen: Observed) -> Observed:
    """Without a status that would call a stopped job active for ever, and so keep its quota."""
    owner = seen.owner
    if not (owner and owner.dispatched and owner.active):
        return seen
    if not owner.suspended or any(_may_yet_report(each, seen.now) for each in seen.workloads):
        return seen
    return replace(seen, owner=replace(owner, active=False, running={}))


def refused(seen: Observed, workload: Workload) -> Step | None:
    """For a job that MultiKueue has rejected, which Kueue says only on its Workload."""
    evicted = workload.holding("Evicted")
    if workload.active or not (evicted and evicted.reason == "DeactivatedDueToAdmissionCheck"):
        return None
    if not seen.live:
        return ReadLive()
    if not any(words in evicted.message for words in _NOT_CARRIED):
        return None
    message = (
        f"MultiKueue cannot dispatch this job: {evicted.message}. `usher doctor` says which kinds it can."
    )
    return Wait(Reason.QUOTA, notices=(Notice("Refused", message, warning=True),))


def _may_yet_report(workload: Workload, now: datetime) -> bool:
    """Kueue stops the copy of an evicted job. After any change of spec, as a pause is, it deletes it."""
    evicted = workload.holding("Evicted")
    if not (evicted and workload.holds_quota) or workload.deleting or not workload.active:
        return False
    if evicted.last_transition_time is None:  # A snapshot. The wait is looked at again, live.
        return True
    waited = (now - datetime.fromisoformat(evicted.last_transition_time)).total_seconds()
    return waited < PATIENCE_SECONDS and not any(words in evicted.message for words in _SILENT)
