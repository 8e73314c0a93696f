"""Everything that a decision may depend on."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from worker.api.workload import Flavor, OwnerReference, Workload
from worker.kinds.kind import Kind
from worker.podset.resolve import SchedulingClass
from worker.unit.owner import Owner, Pod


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


class Observed(Struct, frozen=True):
    kind: Kind
    api_version: str
    kind_name: str
    now: datetime
    live: bool  # Read from the API server in this order: owner, pods, Workloads. Otherwise snapshots.
    owner: Owner | None
    workloads: tuple[Workload, ...] = ()
    pods: tuple[Pod, ...] = ()
    is_child: bool = False
    references: References = References()
    rejection: str = ""  # What the API server has said to every start for five minutes.
    copied_labels: tuple[str, ...] = ()


class Case(Struct, frozen=True):
    """An owner that exists, with the Workloads that are its own."""

    seen: Observed
    owner: Owner
    workloads: tuple[Workload, ...]

    @property
    def reference(self) -> OwnerReference:
        return OwnerReference(self.seen.api_version, self.seen.kind_name, self.owner.name, self.owner.uid)

    @property
    def queued(self) -> bool:
        return self.owner.queue is not None and not (self.owner.ignored or self.seen.is_child)

    # A snapshot has neither of these. A step built without them is one that only a live read may decide.
    @property
    def obj(self) -> dict[str, Any]:
        return self.owner.details.obj if self.owner.details else {}

    @property
    def entries(self) -> list[dict[str, Any]]:
        return self.owner.details.entries if self.owner.details else []
