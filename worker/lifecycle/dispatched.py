"""A job that MultiKueue runs in another cluster. It has no pods here, and its status is a copy.

Kueue keeps that copy current only while the job's Workload has quota and its worker cluster answers.
"""

from datetime import datetime

from msgspec.structs import replace

from worker.api.workload import Workload
from worker.unit.unit import Observed

PATIENCE_SECONDS = 300  # After an eviction, for the status to say that the job has stopped.
# Kueue's words for a worker from which no status will come. Under other words, it only takes longer.
_SILENT = ("Admitting remote lost", "Admitting remote no longer exists", "is out of sync with its user job")


def believed(seen: Observed) -> Observed:
    """Without a status that would call a stopped job active for ever, and so keep its quota."""
    owner = seen.owner
    if not (owner and owner.dispatched and owner.active):
        return seen
    over = owner.suspended or owner.deleting
    if not over or any(_may_yet_report(each, seen.now) for each in seen.workloads):
        return seen
    return replace(seen, owner=replace(owner, active=False, running={}))


def _may_yet_report(workload: Workload, now: datetime) -> bool:
    """Only an eviction makes Kueue stop the job there and bring back its status. Otherwise it deletes it."""
    evicted = workload.holding("Evicted")
    if not (evicted and workload.holds_quota) or workload.deleting:
        return False
    if evicted.last_transition_time is None:  # A snapshot. The wait is looked at again, live.
        return True
    waited = (now - datetime.fromisoformat(evicted.last_transition_time)).total_seconds()
    return waited < PATIENCE_SECONDS and not any(words in evicted.message for words in _SILENT)
