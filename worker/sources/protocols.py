"""What a watcher and a worker ask of a source, whichever it is."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from worker.api.names import Key
from worker.api.workload import Metadata
from worker.kube.catalog import ByGroupKind
from worker.kube.client import Object, Reader
from worker.kube.resources import Resource
from worker.stream.store import SnapshotChange
from worker.unit.steps import Part, PatchOwner
from worker.unit.unit import Binding, Observed, Source


class Watched(NamedTuple):
    name: str
    resource: Resource
    labels: str
    # From an object, the version at which it was so, and whether it is gone.
    translate: Callable[[Object, str, bool], SnapshotChange | None]


class UnitReader(Protocol):
    """Of one unit, for one pass."""

    @property
    def source(self) -> Source: ...

    @property
    def binding(self) -> Binding: ...

    @property
    def resource(self) -> Resource:
        """That of the unit's owner."""

    @property
    def has_snapshots(self) -> bool:
        """Whether they hold enough to decide on."""

    async def observe(self, before: Observed) -> Observed: ...

    async def observe_only(self, part: Part, before: Observed) -> Observed:
        """At least that part afresh, beside the snapshots of the rest."""

    async def observe_dependents(self, seen: Observed) -> Observed:
        """Its pods afresh."""

    def anchor(self) -> tuple[Resource, str]:
        """Where a write to the owner goes."""

    def with_anchor(self, seen: Observed, step: PatchOwner, reply: Object) -> Observed: ...

    def with_workload(self, seen: Observed, name: str, reply: Object | None) -> Observed: ...


class Units(Protocol):
    def watched(self) -> list[Watched]: ...

    def name_of(self, workload: Metadata, recorded: str | None) -> str | None:
        """The last part of its unit's key, if that is one of these. `recorded` is the kind that it names."""

    def reader(self, kube: Reader, kinds: ByGroupKind, key: Key) -> UnitReader: ...
