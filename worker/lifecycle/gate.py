"""The `gate` hold: pods are born gated, and only those seated on the owner are ever ungated.

Seating is a conditional write to the owner, so the fence that voids an old start voids an old seating too.
"""

from collections import Counter

from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import Op, assign
from worker.api.workload import Workload
from worker.lifecycle.observed import Case
from worker.lifecycle.suspend import ANNOTATIONS
from worker.podset.info import Conflict, Origin, PodSetInfo
from worker.podset.resolve import Resolution, merge_into
from worker.unit.annotations import encode_seats
from worker.unit.owner import Pod
from worker.unit.site import Site
from worker.unit.steps import START, DeletePods, Notice, PatchOwner, PatchPods


def seated(case: Case) -> list[Pod]:
    """A live pod with no gate counts, however that came about."""
    seats = set(case.owner.seats)
    return [pod for pod in case.seen.pods if not pod.exited and (pod.uid in seats or not pod.gated)]


def set_index(case: Case, pod: Pod) -> int | None:
    names = [pod_set.name for pod_set in case.owner.pod_sets]
    pods = case.seen.kind.declaration.pods
    if pods and not pods.pod_set_label and names:
        return 0
    return names.index(pod.pod_set) if pod.pod_set in names else None


def entering(case: Case, workload: Workload) -> list[tuple[Pod, int]]:
    """The gated pods that have a seat or can have one, each with the position of its pod set."""
    room = Counter(
        {
            index: asked.count if assigned.count is None else assigned.count
            for index, (asked, assigned) in enumerate(
                zip(workload.pod_sets, workload.assignments, strict=False)
            )
        }
    )
    sitting = {pod.uid for pod in seated(case)}
    placed = [(pod, index) for pod in case.seen.pods if (index := set_index(case, pod)) is not None]
    room.subtract(index for pod, index in placed if pod.uid in sitting)
    chosen = []
    for pod, index in sorted(placed, key=lambda pair: (len(pair[0].name), pair[0].name)):
        if pod.gated and not (pod.exited or pod.deleting) and (pod.uid in sitting or room[index] > 0):
            room[index] -= pod.uid not in sitting
            chosen.append((pod, index))
    return chosen


def conflicts(pods: list[tuple[Pod, int]], resolution: Resolution) -> list[Conflict]:
    """A pod can have more than its template shows: the operator and webhooks add to it."""
    return [conflict for pod, index in pods for conflict in _merged(pod, resolution.additions[index])[1]]


def start(
    case: Case, pods: list[tuple[Pod, int]], resolution: Resolution, started: Notice
) -> PatchOwner | PatchPods:
    owner = case.owner
    if all(pod.uid in owner.seats for pod, _ in pods):
        return PatchPods(
            [(pod, _ungating(pod, resolution.additions[index])) for pod, index in pods], name=START
        )
    seats = encode_seats(
        {pod.uid for pod in seated(case) if pod.uid in owner.seats} | {pod.uid for pod, _ in pods}
    )
    ops = assign(case.obj, ANNOTATIONS, {keys.SEATS: seats, keys.SCHEDULING_FAILURE: None})
    return PatchOwner(owner, ops, name="seat", notices=() if owner.seats else (started,))


def stop(case: Case, stopped: Notice) -> PatchOwner | DeletePods | None:
    pods = [pod for pod in seated(case) if not pod.deleting]
    if ops := case.seen.kind.adapter.before_deleting(case.obj, {pod.pod_set for pod in pods}):
        return PatchOwner(case.owner, ops, name="prepare_stop")
    return DeletePods(pods, name="stop", notices=(stopped,)) if pods else None


def _merged(pod: Pod, added: PodSetInfo) -> tuple[PodSetInfo, list[Conflict]]:
    return merge_into(pod.placement, Origin("pod", pod.name), added)


def _ungating(pod: Pod, added: PodSetInfo) -> list[Op]:
    # Gates can only be removed. Kueue takes off its topology gate where it has assigned a topology.
    lifted = {keys.ADMISSION_GATE, keys.TOPOLOGY_GATE} - added.gates.keys()
    gates = tuple(gate for gate in pod.placement.gates if gate not in lifted)
    return Site("").writes(pod.placement, replace(_merged(pod, added)[0].placement, gates=gates))
