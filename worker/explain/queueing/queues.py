"""Kueue's queues, cohorts and flavors. Each reader takes one object, and raises ValueError."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import msgspec
from msgspec import Struct

from worker.api.placement import Toleration
from worker.api.pointer import dig
from worker.api.quantity import parse_quantity
from worker.api.workload import Condition
from worker.explain.queueing.amounts import NONE, Pool
from worker.explain.queueing.selectors import Selector, Taint


class Limits(Struct, frozen=True):
    nominal: Fraction = NONE
    borrowing: Fraction | None = None
    lending: Fraction | None = None


class ResourceGroup(Struct, frozen=True):
    """A pod set takes all of these resources from one of these flavors."""

    resources: tuple[str, ...]
    flavors: tuple[str, ...]


class LocalQueue(Struct, frozen=True):
    namespace: str
    name: str
    cluster_queue: str
    stopped: bool = False
    inactive: Condition | None = None  # `Active=False`, if that is of the present spec.
    active: bool = False  # Kueue has said so, of this queue and its ClusterQueue.
    pools: frozenset[Pool] = frozenset()  # Its ClusterQueue's, for whoever may not read that.


class Cohort(Struct, frozen=True):
    name: str
    parent: str = ""
    limits: dict[Pool, Limits] = {}


class ClusterQueue(Struct, frozen=True):
    name: str
    parent: str = ""  # Its cohort.
    limits: dict[Pool, Limits] = {}
    groups: tuple[ResourceGroup, ...] = ()
    reserved: dict[Pool, Fraction] = {}
    namespaces: Selector | None = None  # None takes no namespace at all.
    strict: bool = False  # StrictFIFO: nothing passes the first in line.
    stopped: bool = False
    inactive: Condition | None = None
    pending: int = 0


class NodeFlavor(Struct, frozen=True, rename="camel"):
    """What Kueue chooses a ResourceFlavor by."""

    node_labels: dict[str, str] | None = None
    node_taints: tuple[Taint, ...] | None = None
    tolerations: tuple[Toleration, ...] | None = None
    topology_name: str | None = None


@dataclass(frozen=True)
class Queues:
    """As much as could be read. What is absent may exist, unless a field says that all were seen."""

    local: Mapping[tuple[str, str], LocalQueue] = field(default_factory=dict)  # By namespace and name.
    cluster: Mapping[str, ClusterQueue] = field(default_factory=dict)
    cohorts: Mapping[str, Cohort] = field(default_factory=dict)
    flavors: Mapping[str, NodeFlavor] = field(default_factory=dict)
    topologies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Their levels.
    namespaces: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Their labels.
    all_local: bool = False  # In the namespace of each Workload that is asked about.
    all_cluster: bool = False
    all_cohorts: bool = False

    def cluster_queue_of(self, namespace: str, queue: str) -> str | None:
        local = self.local.get((namespace, queue))
        return local.cluster_queue if local else None

    def pools_of(self, namespace: str, queue: str) -> Collection[Pool] | None:
        """All that a LocalQueue draws on. None is unknown."""
        if (local := self.local.get((namespace, queue))) is None:
            return None
        shared = self.cluster.get(local.cluster_queue)
        return shared.limits if shared else local.pools or None


class _Quota(Struct, rename="camel"):
    name: str
    nominal_quota: str | float = 0
    borrowing_limit: str | float | None = None
    lending_limit: str | float | None = None
    total: str | float = 0  # In a status.


class _FlavorQuotas(Struct):
    name: str
    resources: list[_Quota] = []


class _Group(Struct, rename="camel"):
    covered_resources: tuple[str, ...] = ()
    flavors: list[_FlavorQuotas] = []


class _Spec(Struct, rename="camel"):
    cluster_queue: str = ""
    cohort_name: str = ""
    parent_name: str = ""
    resource_groups: list[_Group] = []
    namespace_selector: Selector | None = None
    queueing_strategy: str = ""
    stop_policy: str | None = None


class _Status(Struct, rename="camel"):
    conditions: list[Condition] = []
    flavors_reservation: list[_FlavorQuotas] = []
    pending_workloads: int = 0


class _Metadata(Struct):
    name: str
    namespace: str = ""
    generation: int = 0


class _Queue(Struct):
    """The three kinds share most of their fields."""

    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)

    @property
    def stopped(self) -> bool:
        return self.spec.stop_policy in ("Hold", "HoldAndDrain")

    def active_is(self, status: str) -> Condition | None:
        current = (0, self.metadata.generation)
        for each in self.status.conditions:
            if (each.type, each.status) == ("Active", status) and each.observed_generation in current:
                return each
        return None

    @property
    def reserved(self) -> dict[Pool, Fraction]:
        return {
            (flavor.name, each.name): parse_quantity(str(each.total))
            for flavor in self.status.flavors_reservation
            for each in flavor.resources
        }

    @property
    def limits(self) -> dict[Pool, Limits]:
        return {
            (flavor.name, each.name): Limits(
                parse_quantity(str(each.nominal_quota)),
                None if each.borrowing_limit is None else parse_quantity(str(each.borrowing_limit)),
                None if each.lending_limit is None else parse_quantity(str(each.lending_limit)),
            )
            for group in self.spec.resource_groups
            for flavor in group.flavors
            for each in flavor.resources
        }


def local_queue_of(obj: Any) -> LocalQueue:
    it = msgspec.convert(obj, _Queue)
    return LocalQueue(
        namespace=it.metadata.namespace,
        name=it.metadata.name,
        cluster_queue=it.spec.cluster_queue,
        stopped=it.stopped,
        inactive=it.active_is("False"),
        active=bool(it.active_is("True")),
        pools=frozenset(it.reserved),
    )


def cohort_of(obj: Any) -> Cohort:
    it = msgspec.convert(obj, _Queue)
    return Cohort(it.metadata.name, it.spec.parent_name, it.limits)


def cluster_queue_of(obj: Any) -> ClusterQueue:
    it = msgspec.convert(obj, _Queue)
    return ClusterQueue(
        name=it.metadata.name,
        parent=it.spec.cohort_name,
        limits=it.limits,
        groups=tuple(
            ResourceGroup(group.covered_resources, tuple(flavor.name for flavor in group.flavors))
            for group in it.spec.resource_groups
        ),
        reserved=it.reserved,
        namespaces=it.spec.namespace_selector,
        strict=it.spec.queueing_strategy == "StrictFIFO",
        stopped=it.stopped,
        inactive=it.active_is("False"),
        pending=it.status.pending_workloads,
    )


def node_flavor_of(obj: Any) -> NodeFlavor:
    return msgspec.convert(dig(obj, "spec") or {}, NodeFlavor)


def levels_of(topology: Any) -> tuple[str, ...]:
    levels = msgspec.convert(dig(topology, "spec", "levels") or [], list[dict[str, str]])
    return tuple(level.get("nodeLabel", "") for level in levels)


def labels_of(namespace: Any) -> dict[str, str]:
    """A manifest lacks the one that the API server adds."""
    labels = msgspec.convert(dig(namespace, "metadata", "labels") or {}, dict[str, str])
    return labels | {"kubernetes.io/metadata.name": namespace["metadata"]["name"]}
