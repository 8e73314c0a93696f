"""The steps for a job with no queue label: marking it as held, and letting it run once it is held no more."""

from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import Op, assign, pointer, put, remove
from worker.unit.annotations import ANNOTATIONS
from worker.unit.pod import Pod
from worker.unit.site import Site
from worker.unit.steps import Notice, Step, Stop, Tidy, TidyPods, Wait
from worker.unit.unit import Unit

LABELS = ("metadata", "labels")
PARENT_SECONDS = 60

_WHY = "It has no queue label, and Usher holds such jobs in this namespace"
_LET_RUN = Notice("Started", "Usher no longer holds jobs that have no queue label")


def mark(unit: Unit) -> Step | None:
    """With its stop, so that Usher knows of every such job whether it was Usher that stopped it."""
    owner = unit.owner
    if owner.queue != "" or owner.mark or not unit.queued:
        return None
    stop = unit.hold.stop(unit, _WHY)
    # One that has a Workload was held by Kueue's own integration, or had a queue.
    value = keys.HELD if isinstance(stop, Stop) or unit.workloads else keys.HELD_BY_USER
    ops = assign(owner.obj, LABELS, {keys.UNLABELLED: value})
    return replace(stop, ops=stop.ops + ops) if isinstance(stop, Stop) else Tidy(owner, ops)


def inherit(unit: Unit) -> Step | None:
    """Pods that have Workloads of their own take the queue that their job has been given since."""
    label = put(pointer([*LABELS, keys.GATED_QUEUE_NAME]), unit.seen.parents_queue)
    heirs = [pod for pod in unit.pods if pod.gated and _has_no_queue(pod)]
    return TidyPods([(pod, [label]) for pod in heirs]) if unit.seen.parents_queue and heirs else None


def waiting(unit: Unit, wait: Wait) -> Wait:
    """No watcher follows the job of such pods, and only a live read shows whether they have one."""
    seen, owner = unit.seen, unit.owner
    polls = seen.parents_queue == "" if seen.live else bool(owner.pods) and owner.queue == ""
    return replace(wait, within=PARENT_SECONDS) if polls else wait


def let_run(unit: Unit) -> Step | None:
    """For an owner that is not queued, and has no Workload."""
    owner = unit.owner
    if not owner.mark or owner.queue is not None:
        return None
    if patches := [(pod, _ungating(pod)) for pod in unit.pods if pod.gated and not pod.deleting]:
        return TidyPods(patches, notices=(_LET_RUN,))
    # A child may have its parent's mark as a copy, and only that parent's operator may resume it.
    resuming = unit.hold.resuming(owner) if owner.mark == keys.HELD and not unit.seen.is_child else []
    # Its operator may go on making gated pods, from its templates or a copy of them, so the mark must stay.
    if owner.gated_sets or (unit.hold.writes_pods and not owner.pods):
        ops = [put(pointer([*LABELS, keys.UNLABELLED]), keys.HELD_BY_USER)] if resuming else []
    else:
        names = [keys.UNLABELLED, *(keys.GATED_QUEUE_NAME for pod in owner.pods if _has_no_queue(pod))]
        ops = [remove(pointer([*LABELS, name])) for name in names]
    if owner.stopping:
        ops.append(remove(pointer([*ANNOTATIONS, keys.STOPPING])))
    return Tidy(owner, resuming + ops, notices=(_LET_RUN,) if resuming else ()) if ops else None


def _has_no_queue(pod: Pod) -> bool:
    return pod.placement.labels.get(keys.GATED_QUEUE_NAME) == ""


def _ungating(pod: Pod) -> list[Op]:
    others = tuple(
        gate for gate in pod.placement.gates if gate not in (*keys.HOLDING_GATES, keys.TOPOLOGY_GATE)
    )
    return Site("").writes(pod.placement, replace(pod.placement, gates=others))
