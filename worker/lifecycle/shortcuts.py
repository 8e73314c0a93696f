"""The steps of an ordinary life that need less than a whole live read, and why that is enough."""

from worker.unit import steps
from worker.unit.steps import Part, ReadLive, Step
from worker.unit.unit import Observed


def with_least_reading(step: Step, seen: Observed) -> Step:
    """For a step that was decided on snapshots: itself, or what must be read before deciding again."""
    if _lets_go_of_an_ended_owner(step, seen):
        return step
    if (part := _only_needs(step, seen)) is None:
        return ReadLive()
    return step if seen.live_part is part else ReadLive(part)


def _lets_go_of_an_ended_owner(step: Step, seen: Observed) -> bool:
    """However old the snapshots, an owner that had ended for good still has, and so has a Workload."""
    owner = seen.owner
    if not (owner and isinstance(step, steps.Finish | steps.RemoveFinalizer)):
        return False
    workload = step.workload
    if workload.owner is None or workload.owner.uid != owner.uid:
        return False
    return owner.last_words is not None and (isinstance(step, steps.Finish) or workload.finished)


def _only_needs(step: Step, seen: Observed) -> Part | None:
    if isinstance(step, steps.Seat | steps.Ungate) and not step.needs_listing:
        return Part.GATED_PODS  # `holds/seats.py` says why.
    owner = seen.owner
    if owner is None or owner.controller:  # Only its ancestors can tell whether it is queued.
        return None
    match step:
        case steps.Create() if owner.suspended and not (owner.edited or owner.fence or seen.workloads):
            # It has never had a pod. Should it have a Workload, the name is taken and the create fails.
            marked = any(pod_set.placement.workload for pod_set in owner.pod_sets)
            return None if marked else Part.OWNER
        case steps.Stop() if owner.elastic:
            return None  # Whether it can run on under the next slice takes its whole record to tell.
        case steps.Stop() if owner.stops_in_stages and any(each.evicted for each in seen.workloads):
            # The write's condition makes the owner's snapshot as good as a read that came first.
            # It only suspends, so it needs no template, and the pods are listed after it.
            # The first stop of a job with no queue label also marks it, which needs its labels.
            return Part.WORKLOADS if owner.queue or owner.mark else None
    return None
