"""What Usher reads of Kueue's Workloads and ResourceFlavors (v1beta2)."""

from typing import Any

import msgspec
from msgspec import Struct

from worker.api import keys
from worker.api.placement import Placement, Toleration
from worker.api.podset import PodSet, pod_set_of
from worker.api.quantity import parse_quantity
from worker.api.topology import Domain, TopologyAssignment
from worker.text import digest


class OwnerReference(Struct, frozen=True, omit_defaults=True, rename="camel"):
    api_version: str
    kind: str
    name: str
    uid: str = ""
    controller: bool | None = None

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class Metadata(Struct, rename="camel"):
    name: str = ""
    namespace: str | None = None
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    deletion_timestamp: Any = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    finalizers: tuple[str, ...] | None = None
    owner_references: tuple[OwnerReference, ...] | None = None

    @property
    def controller(self) -> OwnerReference | None:
        return next((reference for reference in self.owner_references or () if reference.controller), None)

    @property
    def prebuilt(self) -> str:
        """The name of the Workload that a job asks to be given."""
        named = (self.annotations or {}).get(keys.PREBUILT_WORKLOAD)
        return named or (self.labels or {}).get(keys.PREBUILT_WORKLOAD, "")

    @property
    def unclaimed(self) -> bool:
        """Of a Workload: whether no job controls it, and no group of pods owns it."""
        return not any(each.controller or each.kind == "Pod" for each in self.owner_references or ())


class Condition(Struct, frozen=True, omit_defaults=True, rename="camel"):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    observed_generation: int = 0


class PodSetUpdate(Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] | None = None

    @property
    def placement(self) -> Placement:
        return Placement(
            self.labels or {}, self.annotations or {}, self.node_selector or {}, self.tolerations or ()
        )


class Check(Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    state: str = ""
    message: str = ""
    last_transition_time: str | None = None
    requeue_after_seconds: int | None = None
    retry_count: int | None = None
    pod_set_updates: tuple[PodSetUpdate, ...] | None = None


class Assignment(Struct, frozen=True, omit_defaults=True):
    name: str
    flavors: tuple[str, ...] = ()
    count: int | None = None
    has_topology: bool = False
    each: dict[str, float] = {}  # What Kueue charges for one pod, a LimitRange's defaults included.
    domains: tuple[Domain, ...] = ()  # Live reads only.


class Admission(Struct, frozen=True):
    cluster_queue: str
    assignments: tuple[Assignment, ...]


class PriorityRef(Struct, frozen=True):
    group: str
    kind: str
    name: str


class Workload(Struct, frozen=True, omit_defaults=True, tag="w"):
    namespace: str
    name: str
    uid: str
    version: str
    pod_sets: tuple[PodSet, ...]
    generation: int = 0
    deleting: bool = False
    finalizers: tuple[str, ...] = ()
    owner: OwnerReference | None = None
    queue: str = ""
    active: bool = True
    max_seconds: int | None = None
    priority_ref: PriorityRef | None = None
    gated_by: str = ""
    provisioning: dict[str, str] = {}
    resized_in: int = 0  # The generation in which Usher last gave it other sizes.
    slice_name: str | None = None  # Set on an elastic Workload: the name of its job's first.
    replaces: str = ""  # The slice before it.
    from_multikueue: bool = False
    adopted: bool = False  # It was prebuilt, and Usher has made it a job's.
    cluster_name: str = ""  # The worker cluster on which MultiKueue runs it.
    admission: Admission | None = None
    checks: tuple[Check, ...] = ()
    conditions: tuple[Condition, ...] = ()
    reclaimable: dict[str, int] = {}
    past_seconds: int = 0

    def condition(self, name: str) -> Condition | None:
        for condition in self.conditions:  # A decision asks a dozen times, and a generator costs four loops.
            if condition.type == name:
                return condition
        return None

    def holding(self, name: str) -> Condition | None:
        """The condition, if it is True."""
        condition = self.condition(name)
        return condition if condition and condition.status == "True" else None

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        return self.admission.assignments if self.admission else ()

    def granted(self, index: int) -> int:
        """How many pods of a set were admitted, or else are asked for."""
        assigned = self.assignments[index].count if index < len(self.assignments) else None
        return self.pod_sets[index].count if assigned is None else assigned

    def unreclaimed(self, index: int) -> int:
        """Kueue takes reclaimable pods off the count that was asked for, whatever it granted."""
        asked = self.pod_sets[index]
        return asked.count - self.reclaimable.get(asked.name, 0)

    def covers(self, index: int) -> int:
        return min(self.granted(index), self.unreclaimed(index))

    def reserved_before(self, generation: int) -> bool:
        """Kueue's scheduler writes on no condition, so quota for an old spec can land on a new one."""
        reserved = self.holding("QuotaReserved")
        return reserved is not None and 0 < reserved.observed_generation < generation

    @property
    def reserved(self) -> bool:
        return self.holding("QuotaReserved") is not None

    @property
    def admitted(self) -> bool:
        return self.admission is not None and self.holding("Admitted") is not None

    @property
    def evicted(self) -> bool:
        return self.holding("Evicted") is not None

    @property
    def finished(self) -> bool:
        return self.holding("Finished") is not None

    @property
    def replaced(self) -> bool:
        """By a later slice, which has taken its quota over."""
        finished = self.holding("Finished") if self.slice_name else None
        return finished is not None and finished.reason == keys.SLICE_REPLACED

    @property
    def holds_quota(self) -> bool:
        return (self.reserved or self.admitted) and not self.finished

    @property
    def may_run(self) -> bool:
        return self.admitted and not (self.evicted or self.finished or self.deleting)


class Flavor(Struct, frozen=True, rename="camel"):
    node_labels: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] | None = None


class _Assignment(Struct, rename="camel"):
    name: str = "main"
    flavors: dict[str, str] | None = None
    count: int | None = None
    resource_usage: dict[str, str | int] | None = None
    topology_assignment: TopologyAssignment | None = None


class _Admission(Struct, rename="camel"):
    cluster_queue: str = ""
    pod_set_assignments: list[_Assignment] | None = None


class _Reclaimable(Struct):
    name: str
    count: int


class _Status(Struct, rename="camel"):
    admission: _Admission | None = None
    admission_checks: tuple[Check, ...] | None = None
    conditions: tuple[Condition, ...] | None = None
    reclaimable_pods: list[_Reclaimable] | None = None
    accumulated_past_execution_time_seconds: int | None = None
    cluster_name: str | None = None


class _Spec(Struct, rename="camel"):
    pod_sets: list[Any]
    queue_name: str | None = None
    active: bool | None = None
    maximum_execution_time_seconds: int | None = None
    priority_class_ref: PriorityRef | None = None


class _Workload(Struct):
    metadata: Metadata
    spec: _Spec
    status: _Status | None = None


class _Flavor(Struct):
    spec: Flavor | None = None


def workload_of(obj: object) -> Workload:
    """Raises ValueError, which names the field."""
    typed = msgspec.convert(obj, _Workload)
    metadata, spec, status = typed.metadata, typed.spec, typed.status or _Status()
    annotations = metadata.annotations or {}
    elastic = annotations.get(keys.ELASTIC_JOB) == "true"
    return Workload(
        namespace=metadata.namespace or "",
        name=metadata.name,
        uid=metadata.uid,
        version=metadata.resource_version,
        pod_sets=tuple(_pod_set(index, entry) for index, entry in enumerate(spec.pod_sets)),
        generation=metadata.generation,
        deleting=metadata.deletion_timestamp is not None,
        finalizers=metadata.finalizers or (),
        owner=metadata.controller,
        queue=spec.queue_name or "",
        active=spec.active is not False,
        max_seconds=spec.maximum_execution_time_seconds,
        priority_ref=spec.priority_class_ref,
        gated_by=annotations.get(keys.ADMISSION_GATED_BY, ""),
        provisioning=provisioning_of(annotations),
        resized_in=int(resized) if (resized := annotations.get(keys.RESIZED_IN, "")).isdecimal() else 0,
        slice_name=annotations.get(keys.WORKLOAD_SLICE, metadata.name) if elastic else None,
        replaces=annotations.get(keys.SLICE_REPLACEMENT_FOR, "").rpartition("/")[2],
        from_multikueue=keys.MULTIKUEUE_ORIGIN in (metadata.labels or {}),
        adopted=keys.ADOPTED in annotations and not metadata.unclaimed,
        cluster_name=status.cluster_name or "",
        admission=_admission(status.admission) if status.admission else None,
        checks=status.admission_checks or (),
        conditions=status.conditions or (),
        reclaimable={entry.name: entry.count for entry in status.reclaimable_pods or ()},
        past_seconds=status.accumulated_past_execution_time_seconds or 0,
    )


def provisioning_of(annotations: dict[str, str]) -> dict[str, str]:
    """The parameters for a ProvisioningRequest, each as a digest."""
    return {
        key: digest(text) for key, text in annotations.items() if key.startswith(keys.PROVISIONING_PREFIX)
    }


def flavor_of(obj: object) -> Flavor:
    """Raises ValueError, which names the field."""
    return msgspec.convert(obj, _Flavor).spec or Flavor()


def _pod_set(index: int, entry: object) -> PodSet:
    try:
        return pod_set_of(entry)
    except ValueError as error:
        raise ValueError(f"spec.podSets[{index}]: {error}") from error


def _admission(admission: _Admission) -> Admission:
    return Admission(
        admission.cluster_queue,
        tuple(
            Assignment(
                name=entry.name,
                flavors=tuple(sorted(set((entry.flavors or {}).values()))),
                count=entry.count,
                has_topology=entry.topology_assignment is not None,
                each={
                    name: float(parse_quantity(str(amount)) / entry.count)
                    for name, amount in (entry.resource_usage or {}).items()
                    if entry.count
                },
                domains=entry.topology_assignment.domains() if entry.topology_assignment else (),
            )
            for entry in admission.pod_set_assignments or ()
        ),
    )
