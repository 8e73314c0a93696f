"""The hold of an elastic job whose kind is suspended: that, and seats for its pods while it runs.

A start adds Usher's gate to the templates along with the admission, and a stop takes it out again. A template
that has Kueue's gate for elastic jobs needs no other, and Usher lifts that one.
"""

from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import Placement
from worker.api.pointer import Op
from worker.api.workload import Workload
from worker.holds import gate, templates
from worker.holds.seats import seat, seated
from worker.holds.suspend import MISPLACED_SECONDS, Suspend
from worker.holds.value import Value
from worker.podset.resolve import Resolution
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.steps import DeletePods, Notice, Reason, Step, Wait
from worker.unit.unit import Unit
from worker.unit.verdict import Verdict

_SEATS = gate.Gate(None)
# Kueue would give a free domain to any gated pod, and not to the one with the seat. So Usher steers them.
_KUEUE_STEERS = Placement(gates=(keys.TOPOLOGY_GATE,))


class Elastic(Suspend):
    # The labels by which a watcher finds the pods of a kind whose declaration does not say how.
    mark: dict[str, str] | None = None

    def read(self, owner: Owner) -> Owner:
        return replace(super().read(owner), capped=True, refusal=owner.refusal or gate.too_many(owner))

    def on_quota(self, unit: Unit) -> list[Pod]:
        return seated(unit)

    def left_out(self, unit: Unit, workload: Workload, applied: Applied) -> list[Pod]:
        return _SEATS.left_out(unit, workload, applied)

    def start(self, unit: Unit, workload: Workload, applied: Applied, started: Notice) -> Step:
        """A pod cannot lose a node selector, and the next slice's checks may give another than this one's."""
        if any(pod.gated and not pod.deleting for pod in unit.pods):
            # They have the last admission's values, and its operator has yet to see the stop.
            return Wait(Reason.PODS_STOPPING, recheck=True)
        stamp = self.mark | {keys.STAMP_OWNER: unit.owner.name} if self.mark else {}
        pod_sets = {}
        for pod_set in unit.owner.pod_sets:
            given = applied.pod_sets[pod_set.name]
            info = given.info - _checks_selectors(workload, pod_set.name) - _KUEUE_STEERS
            later = None if info == given.info else given.info
            gate_name = (
                keys.ELASTIC_GATE if keys.ELASTIC_GATE in pod_set.placement.gates else keys.ADMISSION_GATE
            )
            info = replace(info, labels=info.labels | stamp, gates=(*info.gates, gate_name))
            pod_sets[pod_set.name] = AppliedPodSet(given.count, info, info & pod_set.placement, later=later)
        return super().start(unit, workload, replace(applied, pod_sets=pod_sets), started)

    def found_running(
        self, unit: Unit, workload: Workload, resolution: Resolution
    ) -> dict[str, AppliedPodSet] | None:
        owner = unit.owner
        if workload.slice_name is None:
            return super().found_running(unit, workload, resolution)
        if not _is_gated(owner) or any(
            each.placement.chain != workload.slice_name for each in owner.pod_sets
        ):
            return None
        # Kueue's later slices have the first one's admission in their own templates.
        first = next((each for each in unit.workloads if each.name == workload.slice_name), workload)
        found = templates.deduced(owner, replace(workload, pod_sets=first.pod_sets, admission=None))
        added = {each.name: each.placement for each in resolution.additions}
        return {name: _as_found(given, added.get(name, Placement())) for name, given in found.items()}

    def keep_running(self, unit: Unit, workload: Workload, applied: Applied) -> Step:
        usual = super().keep_running(unit, workload, applied)
        if not isinstance(usual, Wait) or workload.slice_name is None:
            return usual
        seats = set(unit.owner.seats)
        running = (pod for pod in unit.pods if not (pod.gated or pod.deleting))
        if unseated := [pod for pod in running if pod.uid not in seats and pod.seated_by != unit.owner.uid]:
            lately = unit.seen.now.timestamp() < applied.reapplied_at + MISPLACED_SECONDS
            if lately and (surplus := _surplus(unit, workload, applied, unseated)):
                message = f"Deleted pod {surplus[0].name}, which was made while its template lacked the gate"
                return DeletePods(surplus, notices=(Notice("Reapplied", message),))
            # Where a pod's controller has gone, only its seat says whose it is.
            return seat(unit, unseated, applied)
        step = _SEATS.keep_running(unit, workload, applied)
        if not isinstance(step, Wait):
            return step
        unwatched = self.mark and any(
            keys.STAMP_KIND not in each.placement.labels for each in unit.owner.pod_sets
        )
        return Wait(Reason.RUNNING, step.recheck or bool(unwatched), (*step.notices, *usual.notices))

    def suspending(self, owner: Owner, suspended: bool) -> list[Op]:
        return self._setting(owner, suspended)

    def amend(self, old: Owner | None, new: Owner) -> Verdict:
        """Any count will do, as its new pods wait at the gate."""
        if old is None or old.suspended or not _is_gated(old):
            return super().amend(old, new)
        counts = {each.name: each.count for each in new.pod_sets}
        grown = tuple(replace(each, count=counts.get(each.name, each.count)) for each in old.pod_sets)
        return super().amend(replace(old, pod_sets=grown), new)


class ElasticValue(Elastic, Value):
    pass


def _is_gated(owner: Owner) -> bool:
    return all(set(keys.HOLDING_GATES).intersection(each.placement.gates) for each in owner.pod_sets)


def _checks_selectors(workload: Workload, name: str) -> Placement:
    updates = (each for check in workload.checks for each in check.pod_set_updates or () if each.name == name)
    return Placement(
        node_selector={key: text for each in updates for key, text in (each.node_selector or {}).items()}
    )


def _as_found(given: AppliedPodSet, added: Placement) -> AppliedPodSet:
    """What the templates have stands, but for the annotations of an earlier slice."""
    info = given.info
    later = replace(
        info,
        annotations=info.annotations | added.annotations,
        node_selector=added.node_selector | info.node_selector,
    )
    if keys.ADMISSION_GATE in info.gates:
        return replace(given, later=later)
    # Kueue's gate is the job's own, and is put back like the admission if an edit drops it.
    gates = tuple(dict.fromkeys((*info.gates, keys.ELASTIC_GATE)))
    return AppliedPodSet(
        given.count, replace(info, gates=gates), Placement(gates=(keys.ELASTIC_GATE,)), later=later
    )


def _surplus(unit: Unit, workload: Workload, applied: Applied, unseated: list[Pod]) -> list[Pod]:
    running, surplus = unit.tally(seated(unit)), []
    for pod in unseated:
        name = unit.pod_set_of(pod)
        if running[name] > unit.allowance(workload, applied, name):
            running[name] -= 1
            surplus.append(pod)
    return surplus
