"""A unit whose owner has finished or is going. Its quota is free once its pods are gone.

The owner's spec is left alone: to some operators, any edit means "run again".
"""

from datetime import datetime

from worker.api.pointer import put
from worker.api.workload import Workload
from worker.lifecycle import fence, status
from worker.unit.owner import Owner
from worker.unit.steps import DeletePods, Finish, Notice, Reason, Step, Stop, StopChildren, Wait
from worker.unit.unit import Observed, Unit


def earlier_units(seen: Observed) -> list[Unit]:
    """Those whose owner is gone, each with as much of it as its Workloads tell."""
    present = seen.owner.uid if seen.owner else None
    # Its seats went with it, so any of its pods may have had one.
    seats = tuple(pod.uid for pod in seen.pods)
    gone = {
        each.owner.uid: Owner(each.namespace, each.owner.name, each.owner.uid, "", deleting=True, seats=seats)
        for each in seen.workloads
        if each.owner and each.owner.uid != present
    }
    return [Unit(seen, owner) for owner in gone.values()]


def let_go(unit: Unit) -> Step | None:
    owner, present = unit.owner, unit.seen.owner
    for workload in unit.workloads:
        if workload.holds_quota and (step := _outlast_pods(unit, workload)):
            return step
        if not (workload.finished or workload.deleting):
            if owner.outcome:
                message = owner.details.message if owner.details else owner.last_words or ""
                return status.finish(workload, owner.outcome, message, unit.seen.now)
            if workload.from_multikueue:  # A finish would be the manager's too, which must dispatch it again.
                return fence.delete(workload)
            return owner_not_found(workload, unit.seen.now)
        if step := fence.unfinalize(None if owner.deleting else owner, workload):
            return step
        if present and present.uid != owner.uid and not workload.deleting:
            return fence.delete(workload)
    return None


def owner_not_found(workload: Workload, now: datetime) -> Finish:
    return status.finish(workload, "OwnerNotFound", "The workload's owner no longer exists", now)


def _outlast_pods(unit: Unit, workload: Workload) -> Step | None:
    owner, pods = unit.owner, unit.hold.on_quota(unit)
    exists = owner is unit.seen.owner
    # Whoever keeps a deleted job with a finalizer may want it to run to its end.
    kept = exists and not (owner.outcome or workload.evicted or workload.deleting)
    # Its operator no longer looks at them, and they go on making pods.
    children = unit.seen.children if exists else ()
    jobs = [each for each in children if not (each.outcome or each.suspended or each.deleting)]
    if jobs and not kept:
        stops = [Stop(job, [put("/spec/suspend", True)]) for job in jobs]
        return StopChildren(stops, notices=(Notice("Stopped", "The job is deleted, and left Jobs running"),))
    doomed = [
        pod for pod in pods if not (pod.deleting or unit.hold.is_replaced(pod)) and (pod.gated or not kept)
    ]
    if doomed:
        why = "has finished" if owner.outcome else "is deleted"
        return DeletePods(doomed, notices=(Notice("Stopped", f"The job {why}, and left pods running"),))
    if pods or jobs or (kept and owner.active):
        leaving = pods and all(pod.deleting for pod in pods)
        return Wait(Reason.PODS_STOPPING if leaving else Reason.PODS_LEFT_RUNNING, recheck=True)
    return None
