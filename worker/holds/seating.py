"""Which of an owner's gated pods get a seat under its admission, and what each is given."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import Placement
from worker.api.pointer import Op
from worker.api.workload import Workload
from worker.holds import seats
from worker.podset.info import Conflict, Origin, PodSetInfo
from worker.podset.problems import clash
from worker.podset.resolve import merge_recorded
from worker.unit.annotations import Applied, encode_seat
from worker.unit.pod import Pod
from worker.unit.site import Site
from worker.unit.steps import Notice
from worker.unit.unit import Unit


class Seating:
    def __init__(self, unit: Unit, workload: Workload, applied: Applied) -> None:
        self._unit, self._workload, self._applied = unit, workload, applied
        self.seated = seats.seated(unit)
        self.entering: list[Pod] = []  # Gated, and with a seat or room for one.
        self.left_out: list[Pod] = []  # For want of room alone.
        self.superseded: list[Pod] = []  # Cannot run under this admission, and its successor may.
        self.conflicts: list[Conflict] = []
        warnings: dict[str, Notice] = {}

        room, sitting = self._room(), {pod.uid for pod in self.seated}
        waiting = (pod for pod in unit.pods if pod.gated and not pod.deleting)
        for pod in sorted(waiting, key=lambda pod: (-pod.revision, len(pod.name), pod.name)):
            if (name := unit.pod_set_of(pod)) not in applied.pod_sets:
                continue
            has_room = pod.uid in sitting or room[name] > 0
            conflicts = self._merged(pod)[1]
            # A kind that is suspended runs such a pod with a warning, and so do its elastic jobs.
            excess = unit.excess(workload, pod) if unit.hold.writes_pods else None
            warning = _conflicting(pod, conflicts) or excess
            if warning and pod.made_from and unit.owner.pod_revision not in ("", pod.made_from):
                self.superseded.append(pod)
                continue
            if has_room:
                self.conflicts += conflicts
            if warning:
                warnings.setdefault(warning.reason, warning)
            elif has_room:
                if pod.uid not in sitting:
                    room[name] -= 1
                self.entering.append(pod)
            else:
                self.left_out.append(pod)
        self._room_left = room
        self.notices = tuple(warnings.values())
        if unit.seen.unplaced:
            self.notices += (_unplaced(unit.seen.unplaced[0]),)

    def ungatings(self) -> list[tuple[Pod, list[Op]]]:
        domains = {name: self._free_domains(name) for name in self._applied.pod_sets}
        patches, is_large = [], seats.is_large(self._unit)
        for pod in self.entering:
            name, placement = self._unit.pod_set_of(pod), self._merged(pod)[0].placement
            # Gates can only be removed. Kueue takes off its own, once it has put the pod in a domain.
            given = self._applied.pod_sets[name].info.gates
            lifted = {keys.TOPOLOGY_GATE}.difference(given).union(keys.HOLDING_GATES)
            gates = tuple(gate for gate in pod.placement.gates if gate not in lifted)
            domain = {} if keys.TOPOLOGY_GATE in gates else next(domains[name], {})
            wanted = replace(placement, gates=gates, node_selector=domain | placement.node_selector)
            if is_large:
                seat = encode_seat(self._unit.owner.uid, pod.uid)
                wanted = replace(wanted, annotations=wanted.annotations | {keys.SEAT: seat})
            patches.append((pod, Site("").writes(pod.placement, wanted)))
        return patches

    def seats_need_listing(self) -> bool:
        if self.left_out or self.superseded or self.ungatings_need_listing():
            return True
        return not seats.fit_by_the_count(self._unit, self.entering, self._applied, self._room_left)

    def ungatings_need_listing(self) -> bool:
        """A pod that Kueue cannot place is given a domain by where the others are."""
        has_topology = any(each.has_topology for each in self._workload.assignments)
        # A snapshot has no gates, so only a pod that was read can tell.
        gates = (pod.placement.gates for pod in self.entering if pod.placement.gates)
        unplaced = has_topology and any(keys.TOPOLOGY_GATE not in each for each in gates)
        return unplaced or not seats.few_are_gated(self._unit)

    def may_be_rolling_out(self) -> bool:
        """Only a live read has the revisions that tell."""
        return bool(self.left_out) and len({pod.controller for pod in (*self.seated, *self.left_out)}) > 1

    def outdated(self) -> list[Pod]:
        """A rollout ends an old pod only once a new one is ready, and there is no quota for both.

        So one old pod goes, and the next only once its successor is ready: a faulty revision costs one pod.
        """
        for pod in self.left_out:
            peers = [each for each in self.seated if each.pod_set == pod.pod_set]
            older = [each for each in peers if each.revision < pod.revision]
            settled = all(
                not each.deleting and (each.ready or each.revision < pod.revision) for each in peers
            )
            if older and settled:
                return [min(older, key=lambda each: (each.ready, each.revision, each.name))]
        return []

    def _room(self) -> Counter[str]:
        room = Counter[str]()
        for pod_set in self._unit.owner.pod_sets:
            left = self._unit.owner.remaining.get(pod_set.name, pod_set.count)
            allowed = self._unit.allowance(self._workload, self._applied, pod_set.name)
            room[pod_set.name] = min(pod_set.count, left, allowed)
        room.subtract(self._unit.tally(self.seated))
        return room

    def _position(self, name: str) -> int | None:
        return self._unit.position(self._workload, name)

    def _merged(self, pod: Pod) -> tuple[PodSetInfo, list[Conflict]]:
        name = self._unit.pod_set_of(pod)
        given, placement = self._applied.pod_sets[name], pod.placement
        if given.later:  # Its template still has what an earlier slice gave.
            earlier = given.info - given.own - given.later
            placement -= Placement(
                annotations=earlier.annotations,
                labels={key: text for key, text in earlier.labels.items() if key in given.later.labels},
            )
        return merge_recorded(name, placement, Origin("pod", pod.name), given.for_pods)

    def _free_domains(self, name: str) -> Iterator[dict[str, str]]:
        """For pods that were born without Kueue's gate, which Kueue cannot place."""
        index = self._position(name)
        placed = [
            pod.placement for pod in self.seated if self._unit.pod_set_of(pod) == name and not pod.gated
        ]
        for selector, pods in self._workload.assignments[index].domains if index is not None else ():
            taken = sum(not (Placement(node_selector=selector) - placement) for placement in placed)
            yield from [selector] * (pods - taken)


def _conflicting(pod: Pod, conflicts: list[Conflict]) -> Notice | None:
    if not conflicts:
        return None
    message = f"Pod {pod.name} stays gated: {clash(conflicts[0])}. Remove that key from the job's pods."
    return Notice("PodConflict", message, warning=True)


def _unplaced(pod: str) -> Notice:
    message = (
        f"Pod {pod} stays gated: Usher may not read its controller, "
        "and so cannot tell whether it is this job's. "
        "Grant `get` on that kind, with the chart's intermediateKinds."
    )
    return Notice("PodOwnerUnknown", message, warning=True)
