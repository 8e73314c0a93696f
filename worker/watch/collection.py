"""The collections that a watcher follows, and how an object in each becomes a change to the store."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import structlog

from worker.api.names import OBJECT_NAME, Key
from worker.api.workload import Metadata, Workload, workload_of
from worker.kube.catalog import Catalog
from worker.kube.client import Object
from worker.kube.managed_by import ManagedBy, adoption, left_behind, orphaned
from worker.kube.resources import WORKLOADS, Resource
from worker.kube.scope import NamespaceScope
from worker.sources import units_of
from worker.sources.protocols import Units
from worker.stream.keyspace import WORKLOAD_COLLECTION
from worker.stream.store import SnapshotChange, finalizer_id, naming, offering, workload_id

log = structlog.get_logger()

Translate = Callable[[Object, str, bool], SnapshotChange | None]


class Collection(NamedTuple):
    name: str
    resource: Resource
    labels: str
    translate: Translate
    scope: NamespaceScope
    finalizer_due: Callable[[Object], object] = lambda _: False

    def changes(self, obj: Object, as_of: str, *, gone: bool = False) -> Iterator[SnapshotChange]:
        """`as_of` is the version at which the object was so: the event's, or the listing's."""
        if obj["metadata"].get("namespace", "") in self.scope and (
            change := self._snapshot(obj, as_of, gone)
        ):
            yield change
            yield from _about_prebuilt(obj, change, gone=gone)
        if not gone and self.finalizer_due(obj):
            yield _for_its_own_key(obj, as_of)

    def _snapshot(self, obj: Object, as_of: str, gone: bool) -> SnapshotChange | None:
        metadata = obj["metadata"]
        try:
            return self.translate(obj, as_of, gone)
        except Exception:
            # Its old snapshot goes, so whatever needs it is decided on live reads, where the fault shows.
            log.exception(
                "cannot read an object",
                feed=self.name,
                name=f"{metadata['namespace']}/{metadata['name']}",
            )
            return self.translate(obj, as_of, True)


def collections_of(catalog: Catalog, scope: NamespaceScope) -> list[Collection]:
    kinds = {name: units_of(served) for name, served in catalog.served.items()}

    def finalizer_due(workload: Object) -> object:
        return (
            adoption(workload, catalog, scope)
            or left_behind(workload, catalog, scope)
            or orphaned(workload, scope)
        )

    workload = partial(_workload, kinds)
    return [
        Collection(WORKLOAD_COLLECTION, WORKLOADS, "", workload, scope, finalizer_due=finalizer_due),
        *(
            Collection(each.name, each.resource, each.labels, each.translate, scope)
            for units in kinds.values()
            for each in units.watched()
        ),
    ]


def _workload(kinds: dict[str, Units], obj: Object, as_of: str, gone: bool) -> SnapshotChange | None:
    metadata, recorded = msgspec.convert(obj["metadata"], Metadata), ManagedBy.of(obj)
    namespace = metadata.namespace or ""
    snapshot_id = workload_id(namespace, metadata.name)
    for resource, units in kinds.items():
        name = units.name_of(metadata, recorded.kind if recorded else None)
        if name and OBJECT_NAME.fullmatch(name.rpartition(":")[2]):
            if gone:
                return SnapshotChange(snapshot_id, as_of)
            return SnapshotChange.storing(
                snapshot_id, as_of, Key(resource, namespace, name), workload_of(obj)
            )
    return (
        None if metadata.controller else SnapshotChange(snapshot_id, as_of)
    )  # It may have had one until now.


def _about_prebuilt(obj: Object, change: SnapshotChange, *, gone: bool) -> Iterator[SnapshotChange]:
    """Nothing on a Workload that has no job says which one waits for it."""
    own = obj["metadata"]
    if change.id.startswith("w") and not (change.snapshot or gone):
        if (workload := msgspec.convert(own, Metadata)).unclaimed:
            yield offering(workload, change.as_of)
    elif change.id.startswith("o") and OBJECT_NAME.fullmatch(name := msgspec.convert(own, Metadata).prebuilt):
        yield naming(change, own["namespace"], name)


def _for_its_own_key(workload: Object, as_of: str) -> SnapshotChange:
    """It stays until the next listing. Removing it sooner would cost a write for every Workload's change."""
    metadata = workload["metadata"]
    key = Key(WORKLOADS.name, metadata["namespace"], metadata["name"])
    bare = Workload(key.namespace, key.name, metadata["uid"], metadata["resourceVersion"], ())
    return SnapshotChange.storing(finalizer_id(key.namespace, key.name), as_of, key, bare)
