"""Each of Usher's protections, taken out from outside. Nothing else about Usher changes."""

import itertools

from msgspec.structs import replace

from worker.api.placement import Placement
from worker.holds import seats
from worker.holds.gate import Gate
from worker.holds.seating import Seating
from worker.lifecycle import ending, fence, sizes, starting, status, table
from worker.sources import pods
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


def without_the_count_of_seats(patch):
    """A large owner's new pods are seated by the pods that the snapshots show."""
    patch.setattr(seats, "fit_by_the_count", lambda *_: True)


def without_a_groups_seats(patch):
    """Its pods are ungated as before, but no stop or release knows of their seats."""
    patch.setattr(Gate, "on_quota", lambda hold, unit: [pod for pod in unit.pods if not pod.gated])
    stop = Gate.stop
    patch.setattr(Gate, "stop", lambda hold, unit, why: stop(hold, unit, why) if unit.active else None)


def without_a_groups_second_read(patch):
    patch.setattr(pods, "_has_unseated", lambda seen: False)


def without_deactivating_again(patch):
    patch.setattr(fence, "deactivate_again", lambda owner, workload: None)


def without_the_wait_for_pods(patch):
    patch.setattr(Unit, "active", False)


def without_the_events_name(patch):
    numbers = itertools.count()
    patch.setattr(acting, "failure_event_name", lambda workload: f"failure.{next(numbers)}")


def without_the_lowered_count(patch):
    """Spare quota goes back on the owner's word, and its record keeps the count that it started with."""
    wanted, lowered = sizes.wanted, sizes.lowered

    def as_if_recorded(unit, workload):
        applied = unit.owner.applied and lowered(unit.owner, unit.owner.applied)
        return wanted(Unit(unit.seen, replace(unit.owner, applied=applied)), workload)

    patch.setattr(sizes, "wanted", as_if_recorded)
    patch.setattr(sizes, "lowered", lambda owner, applied: applied)


def without_the_generation_of_a_resize(patch):
    """Quota that Kueue found for the old size counts for the new."""
    fits = sizes._fits_before_a_start
    patch.setattr(
        sizes, "_fits_before_a_start", lambda owner, workload: fits(owner, replace(workload, resized_in=0))
    )


def without_the_wait_after_the_end(patch):
    patch.setattr(ending, "_outlast_pods", lambda unit, workload: None)


def without_the_users_share(patch):
    """The record does not say which of the admission's values the template had already."""
    plan = starting.planned

    def forgetful(*args):
        applied = plan(*args)
        return replace(
            applied,
            pod_sets={name: replace(each, own=Placement()) for name, each in applied.pod_sets.items()},
        )

    patch.setattr(starting, "planned", forgetful)


def without_scaling_down(patch):
    """Any change of size is a misfit."""
    patch.setattr(
        sizes, "_fits_while_running", lambda unit, workload, _: not sizes.resized(unit.owner, workload)
    )
