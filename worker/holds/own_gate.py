"""The `ownGate` hold: the owner is itself a pod. One patch starts it, and its only stop is its deletion."""

from msgspec.structs import replace

from worker.api import keys
from worker.api.edits import if_maps
from worker.api.pointer import dig, pointer, put, remove
from worker.api.workload import Workload
from worker.holds.gate import Gate
from worker.holds.seating import Seating
from worker.unit.annotations import ANNOTATIONS, Applied
from worker.unit.owner import Owner
from worker.unit.site import Site
from worker.unit.steps import Notice, ReadLive, Reason, Start, Step, Wait
from worker.unit.unit import Unit
from worker.unit.verdict import Verdict


class OwnGate(Gate):
    queue_label = keys.QUEUE_NAME

    def read(self, owner: Owner) -> Owner:
        gated = any(pod.gated for pod in owner.pods)
        owner = replace(owner, held=gated)
        if gated or owner.refusal or owner.outcome or any(pod.workload for pod in owner.pods):
            return owner
        refusal = (
            f"it lacks the scheduling gate {keys.ADMISSION_GATE}, so it cannot be held. "
            "Create it again while Usher's webhook is running, or with the gate in place"
        )
        return replace(owner, refusal=refusal, unprepared=True)

    def start(self, unit: Unit, workload: Workload, applied: Applied, started: Notice) -> Step:
        seating = Seating(unit, workload, applied)
        if not seating.entering:
            return Wait(Reason.NO_PODS_YET, notices=seating.notices)
        ((pod, ops),) = seating.ungatings()
        needs_a_domain = (
            workload.assignments[0].has_topology and keys.TOPOLOGY_GATE not in pod.placement.gates
        )
        if needs_a_domain and not unit.seen.live:
            return ReadLive()
        # The admission's own annotation has made the map.
        ops.append(put(pointer([*ANNOTATIONS, keys.APPLIED]), applied.encode()))
        if unit.owner.failure is not None:
            ops.append(remove(pointer([*ANNOTATIONS, keys.SCHEDULING_FAILURE])))
        return Start(unit.owner, ops, notices=(started,))

    def keep_running(self, unit: Unit, workload: Workload, applied: Applied) -> Step:
        return Wait(Reason.RUNNING)

    def waiting(self, owner: Owner) -> bool:
        return owner.held

    def amend(self, old: Owner | None, new: Owner) -> Verdict:
        return Verdict() if old else gating(new)

    def lifted(self, old: Owner, new: Owner) -> str:
        return GATE_IS_USHERS if old.held and not new.held else ""

    def refuses_to_join(self, old: Owner | None, new: Owner) -> str:
        if new.held:
            return ""
        return f"a pod can be gated only at its creation. Create it again with the label {self.queue_label}"

    def refuses_to_leave(self, old: Owner, new: Owner) -> str:
        return f"a pod cannot leave its queue. Keep the label {self.queue_label}, or create it again"


GATE_IS_USHERS = (
    f"only Usher may remove the scheduling gate {keys.ADMISSION_GATE}, once Kueue admits the job. "
    "`usher explain` says what the job waits for"
)


def gating(new: Owner) -> Verdict:
    """For a pod that is being created. It may be a copy of one that was started."""
    if dig(new.obj, "spec", "nodeName"):
        return Verdict(
            refusals=[
                "a pod that names its node cannot wait in a queue. Use a nodeSelector in place of nodeName"
            ]
        )
    ops = []
    for pod in new.pods:
        placement = pod.placement - pod.placement.kueues
        for given in new.applied.pod_sets.values() if new.applied else ():
            placement -= given.info - given.own
        gates = tuple(dict.fromkeys((*placement.gates, keys.ADMISSION_GATE, keys.TOPOLOGY_GATE)))
        ops += Site("").writes(pod.placement, replace(placement, gates=gates))
    return Verdict(if_maps(new.obj, ops))
