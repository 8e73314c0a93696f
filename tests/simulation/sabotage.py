"""Each of Usher's protections, taken out from outside. Nothing else about Usher changes."""

import itertools

from worker.lifecycle import freeing, gate, holds, status, table
from worker.unit.steps import START, PatchPods
from worker.work import acting


def without_the_fence(patch):
    """An evicted owner's quota is released as soon as it is seen to be inactive."""
    fence = freeing._fence

    def release_at_once(case, workload, action, *why):
        if action == "release":
            return status.release(workload, case.seen.now)
        return fence(case, workload, action, *why)

    patch.setattr(freeing, "_fence", release_at_once)


def without_the_live_read(patch):
    """Every start may be decided on snapshots."""
    safe = table._safe_on_snapshots

    def any_start_is_safe(step, seen):
        return (getattr(step, "name", "") == START and not seen.kind.gated) or safe(step, seen)

    patch.setattr(table, "_safe_on_snapshots", any_start_is_safe)


def without_the_condition(patch):
    patch.setattr(acting, "conditional", lambda body, version: body)


def without_seats(patch):
    """Pods are ungated with no write to their owner first."""

    def ungate(case, pods, resolution, started):
        patches = [(pod, gate._ungating(pod, resolution.additions[index])) for pod, index in pods]
        return PatchPods(patches, name=START)

    patch.setattr(gate, "start", ungate)


def without_the_wait_for_pods(patch):
    patch.setattr(holds, "active", lambda case: False)


def without_the_events_name(patch):
    numbers = itertools.count()
    patch.setattr(acting, "failure_event_name", lambda workload: f"failure.{next(numbers)}")
