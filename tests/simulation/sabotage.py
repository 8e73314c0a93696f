"""Each of Usher's protections, taken out from outside. Nothing else about Usher changes."""

import itertools

from worker.holds.gate import Gate
from worker.holds.seating import Seating
from worker.lifecycle import fence, status, table
from worker.unit.steps import Seat, Start, Ungate
from worker.unit.unit import Unit
from worker.work import acting


def without_the_fence(patch):
    """An evicted owner's quota is released as soon as it is seen to be inactive."""
    write = fence._fence

    def release_at_once(unit, workload, action, *why):
        if action == "release":
            return status.release(workload, unit.seen.now)
        return write(unit, workload, action, *why)

    patch.setattr(fence, "_fence", release_at_once)


def without_the_live_read(patch):
    """Every start may be decided on snapshots."""
    safe = table._safe_on_snapshots
    patch.setattr(table, "_safe_on_snapshots", lambda step, seen: isinstance(step, Start) or safe(step, seen))


def without_the_condition(patch):
    patch.setattr(acting, "conditional", lambda body, version: body)


def without_seats(patch):
    """Pods are ungated with no write to their owner first."""

    def seatless(method):
        def ungate(hold, unit, workload, applied, *started):
            step = method(hold, unit, workload, applied, *started)
            return Ungate(Seating(unit, workload, applied).ungatings()) if isinstance(step, Seat) else step

        return ungate

    patch.setattr(Gate, "start", seatless(Gate.start))
    patch.setattr(Gate, "keep_running", seatless(Gate.keep_running))


def without_the_wait_for_pods(patch):
    patch.setattr(Unit, "active", False)


def without_the_events_name(patch):
    numbers = itertools.count()
    patch.setattr(acting, "failure_event_name", lambda workload: f"failure.{next(numbers)}")
