"""The `gate` hold: pods are born gated, and only those that have a seat on the owner are ever ungated.

Seating is a conditional write to the owner, so the fence that voids an old start voids an old seating too.
"""

from msgspec.structs import replace

from worker.api import keys
from worker.api.edits import if_maps
from worker.api.pointer import Op
from worker.api.workload import Workload
from worker.holds.seating import Seating
from worker.holds.seats import has_spare_seats, seat, seated
from worker.podset.info import Conflict
from worker.podset.resolve import Resolution
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.steps import (
    DeletePods,
    Notice,
    PrepareStop,
    ReadLive,
    Reason,
    Record,
    Step,
    Stuck,
    Ungate,
    Wait,
)
from worker.unit.unit import Unit
from worker.unit.verdict import Verdict

MOST_SEATS = 5000  # At 37 bytes each, within the 256 KiB that an object's annotations may take.

_PRUNED = "unless its CRD drops schedulingGates from templates, which must then be mended"


class Gate:
    name = "gate"
    queue_label = keys.GATED_QUEUE_NAME
    writes_pods = True

    def __init__(self, _options: object) -> None:
        pass

    def read(self, owner: Owner) -> Owner:
        owner = replace(owner, held=True, capped=True, refusal=owner.refusal or too_many(owner))
        if owner.refusal or not (missing := _missing_gate(owner)):
            return owner
        return replace(owner, refusal=missing, unprepared=True)

    def started(self, unit: Unit) -> bool:
        return bool(seated(unit))

    def on_quota(self, unit: Unit) -> list[Pod]:
        return seated(unit)

    def conflicts(self, unit: Unit, workload: Workload, applied: Applied) -> list[Conflict]:
        """A pod can have more than its template shows: the operator and webhooks add to it."""
        return Seating(unit, workload, applied).conflicts

    def left_out(self, unit: Unit, workload: Workload, applied: Applied) -> list[Pod]:
        return Seating(unit, workload, applied).left_out

    def start(self, unit: Unit, workload: Workload, applied: Applied, started: Notice) -> Step:
        seating = Seating(unit, workload, applied)
        if seating.superseded:
            return _making_room(seating.superseded)
        if not seating.entering:
            return Wait(Reason.NO_PODS_YET, notices=seating.notices)
        return replace(seat(unit, seating.entering, applied), notices=(started,))

    def found_running(
        self, unit: Unit, workload: Workload, resolution: Resolution
    ) -> dict[str, AppliedPodSet] | None:
        added = {each.name: each.placement for each in resolution.additions}
        return {
            pod_set.name: AppliedPodSet(pod_set.count, added[pod_set.name])
            for pod_set in unit.owner.pod_sets
            if pod_set.name in added
        }

    def keep_running(self, unit: Unit, workload: Workload, applied: Applied) -> Step:
        seating, seats = Seating(unit, workload, applied), set(unit.owner.seats)
        if not seats.issuperset(pod.uid for pod in seating.entering):
            return replace(seat(unit, seating.entering, applied), needs_listing=seating.seats_need_listing())
        if seating.entering and unit.seen.rejection:
            return _rejected(unit, applied)
        if seating.entering:
            return Ungate(seating.ungatings(), needs_listing=seating.ungatings_need_listing())
        if has_spare_seats(unit):
            return seat(unit, [], applied)
        if seating.may_be_rolling_out() and not unit.seen.live:
            return ReadLive()
        if outdated := seating.superseded or seating.outdated():
            return _making_room(outdated)
        # The end of a grace period frees a seat, and sends no change.
        recheck = bool(seating.left_out) and any(pod.deleting for pod in seating.seated)
        return Wait(Reason.RUNNING if seating.seated else Reason.NO_PODS_YET, recheck, seating.notices)

    def stop(self, unit: Unit, why: str) -> Step | None:
        # Deleting pods that were never gated would only make the operator create them again.
        never_held = not unit.workloads and (unit.owner.refusal or unit.owner.fault)
        pods = [pod for pod in seated(unit) if not pod.deleting]
        if never_held:
            pods = [pod for pod in pods if pod.workload]
        if not pods:
            return None
        if ops := unit.seen.source.before_deleting(unit.owner, pods):
            return PrepareStop(unit.owner, ops)
        return DeletePods(pods, notices=(Notice("Stopped", why),))

    def resuming(self, owner: Owner) -> list[Op]:
        return []

    def is_replaced(self, pod: Pod) -> bool:
        return False

    def waiting(self, owner: Owner) -> bool:
        return bool(owner.pod_sets) and not _ungated_sets(owner) and not (owner.queue and owner.seats)

    def amend(self, old: Owner | None, new: Owner) -> Verdict:
        """A write that drops Usher's gate is left to be refused, and not undone in silence."""
        if old and not old.pod_sets:
            return Verdict()
        before = {pod_set.name: pod_set.placement.gates for pod_set in old.pod_sets} if old else {}
        current, wanted = [], []
        for pod_set in new.pod_sets:
            held = (keys.ADMISSION_GATE,) if pod_set.name in new.gated_sets else ()
            # A pod cannot gain a gate, and only an admission shows whether Kueue needs its own.
            added: tuple[str, ...] = (keys.ADMISSION_GATE, keys.TOPOLOGY_GATE)
            if pod_set.name in before:
                added = (keys.TOPOLOGY_GATE,) if held and keys.TOPOLOGY_GATE in before[pod_set.name] else ()
            has = replace(pod_set.placement, gates=(*pod_set.placement.gates, *held))
            current.append(replace(pod_set, placement=has))
            wanted.append(replace(has, gates=tuple(dict.fromkeys((*has.gates, *added)))))
        return Verdict(if_maps(new.obj, replace(new, pod_sets=tuple(current)).placing(wanted)))

    def lifted(self, old: Owner, new: Owner) -> str:
        if not (ungated := [name for name in _ungated_sets(new) if name in old.gated_sets]):
            return ""
        return (
            f"only Usher may remove the scheduling gate {keys.ADMISSION_GATE}. Keep it in the "
            f"schedulingGates of {', '.join(ungated)}, and list it in your manifest if that replaces them"
        )

    def refuses_to_join(self, old: Owner | None, new: Owner) -> str:
        # Gates that come with the label are too late for the pods that exist.
        if (old is None or self.waiting(old)) and not _ungated_sets(new):
            return ""
        return (
            f"its pods lack the gate {keys.ADMISSION_GATE}. "
            f"Create it again with the label {self.queue_label}, {_PRUNED}"
        )

    def refuses_to_leave(self, old: Owner, new: Owner) -> str:
        if not old.gated_sets:
            return ""
        return f"its pods would stay gated for ever. Keep the label {self.queue_label}, or create it again"


def _making_room(pods: list[Pod]) -> DeletePods:
    notice = Notice("MadeRoom", f"Deleted pod {pods[0].name}, so that a newer one can take its quota")
    return DeletePods(pods, notices=(notice,))


def _missing_gate(owner: Owner) -> str:
    for pod_set in owner.pod_sets:
        if pod_set.count and pod_set.name not in owner.gated_sets:
            return (
                f"the template of pod set {pod_set.name} lacks the scheduling gate {keys.ADMISSION_GATE}, "
                "so its pods cannot be held. Create the job again while Usher's webhook is running, "
                f"or with the gate in place, {_PRUNED}"
            )
    return ""


def too_many(owner: Owner) -> str:
    total = sum(pod_set.count for pod_set in owner.pod_sets)
    if total <= MOST_SEATS:
        return ""
    return f"it has {total} pods, and one job of this kind may have {MOST_SEATS}. Ask for fewer"


def _ungated_sets(owner: Owner) -> list[str]:
    return [pod_set.name for pod_set in owner.pod_sets if pod_set.name not in owner.gated_sets]


def _rejected(unit: Unit, applied: Applied) -> Step:
    """One pod that cannot be written is no cause to stop those that run."""
    owner, rejection = unit.owner, unit.seen.rejection
    if any(not pod.gated for pod in unit.pods):
        return Stuck("StartRejected", rejection)
    return Record(owner, owner.annotating({keys.APPLIED: replace(applied, rejection=rejection).encode()}))
