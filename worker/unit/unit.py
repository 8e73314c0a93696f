"""Everything that a decision may depend on, and the seams through which it asks what differs by kind."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from worker.api import keys
from worker.api.names import workload_name
from worker.api.pointer import Op
from worker.api.workload import Flavor, OwnerReference, Workload, workload_of
from worker.podset.info import Conflict
from worker.podset.resolve import Resolution, SchedulingClass
from worker.text import digest
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.owner import Owner
from worker.unit.pod import Claimants, Pod
from worker.unit.steps import Notice, Part, Step
from worker.unit.verdict import Verdict


class Hold(Protocol):
    """How an owner's pods are kept from running, and let run. `worker/holds` has one file for each."""

    name: str
    queue_label: str
    writes_pods: bool  # The admission goes into the pods, and not the templates.

    def read(self, owner: Owner) -> Owner:
        """Adds what it alone can tell of an owner, such as whether it is held."""

    def started(self, unit: "Unit") -> bool: ...

    def on_quota(self, unit: "Unit") -> list[Pod]:
        """The pods that run, or that a write under way may yet let run."""

    def conflicts(self, unit: "Unit", workload: Workload, applied: Applied) -> list[Conflict]:
        """What stands in the way of a start, and shows in no template."""

    def left_out(self, unit: "Unit", workload: Workload, applied: Applied) -> list[Pod]:
        """The pods that exist, and are held only because the admission has no room for them."""

    def start(self, unit: "Unit", workload: Workload, applied: Applied, started: Notice) -> Step:
        """The next step towards a start. The first write stores `applied`."""

    def found_running(
        self, unit: "Unit", workload: Workload, resolution: Resolution
    ) -> dict[str, AppliedPodSet] | None:
        """What someone else's start gave each pod set, or None if that was not this admission."""

    def keep_running(self, unit: "Unit", workload: Workload, applied: Applied) -> Step:
        """The next step for an owner that was started, and at last a `Wait`."""

    def stop(self, unit: "Unit", why: str) -> Step | None:
        """The next write towards an owner that is held and restored, or None if it is."""

    def resuming(self, owner: Owner) -> list[Op]:
        """What takes the hold off an owner that is to run with no quota. Its pods' gates are not in it."""

    def is_replaced(self, pod: Pod) -> bool:
        """Whether another pod would run in its place, were it deleted."""

    # The rest is asked by the webhook. `old` is None for an owner that is new, or was in no queue.

    def waiting(self, owner: Owner) -> bool:
        """Whether none of its pods has been let run."""

    def amend(self, old: Owner | None, new: Owner) -> Verdict:
        """What must change in a user's write, for a new owner to be held and a running one to run on."""

    def lifted(self, old: Owner, new: Owner) -> str:
        """Why a user may not make this write, if it takes the hold off."""

    def refuses_to_join(self, old: Owner | None, new: Owner) -> str:
        """Here `old` is the owner outside the queue."""

    def refuses_to_leave(self, old: Owner, new: Owner) -> str: ...


class Source(Protocol):
    """What a unit was read by. `worker/sources` says which objects make one."""

    def hold_for(self, owner: Owner) -> Hold: ...

    def before_deleting(self, owner: Owner, pods: Sequence[Pod]) -> list[Op]:
        """What the owner must hold before a stop deletes these. Nothing, once it does."""


class Binding(Protocol):
    """Which Workload is a unit's, and how Usher makes and changes it."""

    def ranked(self, unit: "Unit") -> list[Workload]:
        """The first counts, and the rest are surplus. Every worker gives the same order."""

    def among(self, unit: "Unit", workload: Workload, others: list[Workload]) -> Step | None:
        """What must be done about the others, before the one that counts is looked at."""

    def create(self, unit: "Unit") -> Step: ...

    def mismatch(self, unit: "Unit", workload: Workload) -> str:
        """Why a Workload that has quota, or is finished, will not do for the unit as it is now."""

    def follow(self, unit: "Unit", workload: Workload) -> Step | None:
        """Carry the owner's edits over to it."""


class PodPriority(NamedTuple):
    value: int
    global_default: bool


class References(Struct, frozen=True):
    """The cluster-wide objects that an owner or its Workload names."""

    flavors: Mapping[str, Flavor] = {}
    workload_priorities: Mapping[str, int] = {}
    pod_priorities: Mapping[str, PodPriority] = {}
    confirmed: bool = False  # The ones that matter were just read live.
    unread_class: str = ""  # The namespace's scheduling class, until it has been read.
    scheduling_class: SchedulingClass | None = None


class Offer(NamedTuple):
    """The Workload that an owner names as prebuilt, while it is not that owner's."""

    workload: Workload
    references: list[dict[str, Any]]  # Its `ownerReferences`, whole.

    @classmethod
    def of(cls, obj: dict[str, Any]) -> "Offer":
        return cls(workload_of(obj), obj["metadata"].get("ownerReferences") or [])


class Observed(Struct, frozen=True):
    """All that has one key: the owner, and what it or an earlier owner of its name has left."""

    source: Source
    api_version: str
    kind_name: str
    now: datetime
    live: bool  # Read from the API server in this order: owner, pods, Workloads. Otherwise snapshots.
    owner: Owner | None
    workloads: tuple[Workload, ...] = ()
    pods: tuple[Pod, ...] = ()  # Each with its `owner` worked out.
    children: tuple[Owner, ...] = ()  # Its Jobs, where they outlast a stop. Read for a restart or a deletion.
    offer: Offer | None = None  # Live reads only.
    is_child: bool = False
    parents_queue: str | None = None  # Of the job whose pod this is, if the pod was born with no queue.
    references: References = References()
    rejection: str = ""  # Why the API server will not store the admission.
    restore_rejection: str = ""  # Why it will not store the restored templates.
    unplaced: tuple[str, ...] = ()  # Gated pods with its label, whose controller Usher may not read.
    copied_labels: tuple[str, ...] = ()
    live_part: Part | None = None  # Among snapshots, what has been read from the API server since.
    retention: float | None = None  # For how many seconds a job is kept after Kueue has deactivated it.

    def reference_to(self, owner: Owner) -> OwnerReference:
        return OwnerReference(self.api_version, self.kind_name, owner.name, owner.uid)

    def with_pods(self, pods: Sequence[Pod]) -> "Observed":
        """With no read: a pod of which only its controllers could tell is taken for the owner's."""
        claimants = self.claimants
        owners = (claimants.present if (uid := claimants.of(pod)) is None else uid for pod in pods)
        return replace(
            self, pods=tuple(replace(pod, owner=uid) for pod, uid in zip(pods, owners, strict=True))
        )

    @property
    def claimants(self) -> Claimants:
        by_workload = {
            name: each.owner.uid
            for each in self.workloads
            if each.owner
            for name in (each.name, each.slice_name or each.name)
        }
        if (owner := self.owner) is None:
            return Claimants("", by_workload)
        by_workload[workload_name(self.reference_to(owner))] = owner.uid
        if owner.applied and owner.applied.workload == owner.prebuilt:
            by_workload.setdefault(owner.prebuilt, owner.uid)
        return Claimants(owner.uid, by_workload, frozenset(owner.seats))


@dataclass
class Unit:
    """What Kueue admits as one: an owner, whose version guards its starts, with Workloads and pods."""

    seen: Observed
    owner: Owner

    def __post_init__(self) -> None:
        seen, uid = self.seen, self.owner.uid
        self.hold = seen.source.hold_for(self.owner)
        self.workloads = [
            each for each in seen.workloads if each.owner and each.owner.uid == uid and not self._left(each)
        ]
        self.pods = [
            pod for pod in seen.pods or self.owner.pods if pod.owner == uid and pod.is_active(seen.now)
        ]

    def _left(self, workload: Workload) -> bool:
        """Whether it was prebuilt for the owner, which has done with it and names it no more."""
        if not self.is_prebuilt(workload) or workload.name == self.owner.prebuilt:
            return False
        return workload.finished and keys.FINALIZER not in workload.finalizers

    def is_prebuilt(self, workload: Workload) -> bool:
        return workload.adopted or workload.from_multikueue or workload.name == self.owner.prebuilt

    @property
    def reference(self) -> OwnerReference:
        return self.seen.reference_to(self.owner)

    @property
    def queued(self) -> bool:
        is_child = self.seen.is_child and not self._started_on_its_own_quota()
        return self.owner.queue is not None and not (self.owner.ignored or is_child)

    def _started_on_its_own_quota(self) -> bool:
        """Then no ancestor would resume it after a stop. A pod is the child of the group that it joins."""
        applied = self.owner.applied
        names = self.started_with | ({applied.workload} if applied else set())
        own = {workload_name(self.reference), *(each.name for each in self.workloads if each.adopted)}
        return not (self.owner.pods or own.isdisjoint(names))

    @property
    def active(self) -> bool:
        return self.owner.active or bool(self.hold.on_quota(self))

    @cached_property
    def started_with(self) -> set[str]:
        """The names of the Workloads whose admission is in its templates or its pods."""
        templates = (pod_set.placement.workload for pod_set in self.owner.pod_sets)
        return {*templates, *(pod.workload for pod in self.pods)} - {""}

    def pod_set_of(self, pod: Pod) -> str:
        """Its name, which need not be that of any."""
        if pod.pod_set is None:
            return self.owner.pod_sets[0].name if self.owner.pod_sets else ""
        return pod.pod_set

    def tally(self, pods: Iterable[Pod]) -> Counter[str]:
        """By pod set. One snapshot can stand for many pods."""
        counts = Counter[str]()
        for pod in pods:
            counts[self.pod_set_of(pod)] += pod.copies
        return counts

    def admission_of(self, workload: Workload) -> str:
        """Usher frees no quota without a new fence. The flavors catch what Kueue's integration did."""
        fence = self.owner.fence
        flavors = [assignment.flavors for assignment in workload.assignments]
        return digest([workload.uid, flavors, fence and [fence.uid, fence.resource_version]])

    def applied_from(self, workload: Workload) -> Applied | None:
        """The owner's record, if it is of the admission that the Workload has now."""
        applied = self.owner.applied
        return applied if applied and applied.admission == self.admission_of(workload) else None

    def in_force(self, workload: Workload) -> Applied | None:
        applied = self.applied_from(workload)
        return applied if applied and not applied.restored else None

    def position(self, workload: Workload, name: str) -> int | None:
        """Where a pod set that was started is in the Workload, which may know it by another name."""
        applied, ours = self.owner.applied, self.owner.pod_sets
        if self.owner.prebuilt and len(ours) == len(workload.pod_sets):  # Its maker chose the names.
            return next((index for index, each in enumerate(ours) if each.name == name), None)
        if applied and name in applied.pod_sets:
            name = applied.pod_sets[name].info.labels.get(keys.POD_SET, name)
        return next((index for index, each in enumerate(workload.pod_sets) if each.name == name), None)

    def allowance(self, workload: Workload, applied: Applied, name: str) -> int:
        """How many pods of a set both the record and the quota let run."""
        given, index = applied.pod_sets.get(name), self.position(workload, name)
        return min(given.count, workload.covers(index)) if given and index is not None else 0

    def excess(self, workload: Workload, pod: Pod) -> Notice | None:
        """A warning, if the pod asks for more than its pod set has quota for."""
        name = self.pod_set_of(pod)
        if (index := self.position(workload, name)) is None or index >= len(workload.assignments):
            return None
        asked, charged = workload.pod_sets[index].requests, workload.assignments[index].each
        for resource, amount in sorted(pod.requests.items()):
            if amount > (allowed := max(asked.get(resource, 0), charged.get(resource, 0))):
                message = (
                    f"Pod {pod.name} {'stays gated' if pod.gated else 'runs beyond quota'}: it asks for "
                    f"{amount:.15g} {resource}, and pod set {name} for {allowed:.15g}. Put what is added "
                    "to its pods in the job's template, or in the extraContainers of its kind's declaration."
                )
                return Notice("PodExceedsPodSet", message, warning=True)
        return None
