"""The collections that a watcher follows, and how an object in each becomes a change to the store."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import structlog

from worker.api.names import OBJECT_NAME, Key
from worker.api.workload import Workload, workload_of
from worker.kinds.kind import Kind
from worker.kube.catalog import Catalog
from worker.kube.client import Object
from worker.kube.managed_by import adoption, left_behind
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.kube.scope import NamespaceScope
from worker.stream.keyspace import WORKLOAD_COLLECTION, pod_collection
from worker.stream.store import Change, finalizer_id, owner_id, pod_id, workload_id

log = structlog.get_logger()

# Each start comes back as a change to its owner, and several read together cost little more than one.
OWNER_PACE_SECONDS = 0.02

Translate = Callable[[Object, str, bool], Change | None]


class Collection(NamedTuple):
    name: str
    resource: Resource
    labels: str
    translate: Translate
    scope: NamespaceScope
    pace: float = 0
    finalizer_due: Callable[[Object], object] = lambda _: False

    def changes(self, obj: Object, stamp: str, *, gone: bool = False) -> Iterator[Change]:
        """`stamp` is the version at which the object was so: the event's, or the listing's."""
        if obj["metadata"].get("namespace", "") in self.scope and (
            change := self._snapshot(obj, stamp, gone)
        ):
            yield change
        if not gone and self.finalizer_due(obj):
            yield _for_its_own_key(obj, stamp)

    def _snapshot(self, obj: Object, stamp: str, gone: bool) -> Change | None:
        metadata = obj["metadata"]
        try:
            return self.translate(obj, stamp, gone)
        except Exception:
            # Its old snapshot goes, so whatever needs it is decided on live reads, where the fault shows.
            log.exception(
                "cannot read an object",
                feed=self.name,
                name=f"{metadata['namespace']}/{metadata['name']}",
            )
            return self.translate(obj, stamp, True)


def collections_of(catalog: Catalog, scope: NamespaceScope) -> list[Collection]:
    resources = {pair: served.kind.resource for pair, served in catalog.by_group_kind.items()}

    def finalizer_due(workload: Object) -> object:
        return adoption(workload, catalog, scope) or left_behind(workload, catalog, scope)

    workload = partial(_workload, resources)
    collections = [
        Collection(WORKLOAD_COLLECTION, WORKLOADS, "", workload, scope, finalizer_due=finalizer_due)
    ]
    for kind, resource in catalog.served.values():
        owner = partial(_owner, kind)
        collections.append(
            Collection(kind.resource, resource, kind.queue_label, owner, scope, OWNER_PACE_SECONDS)
        )
        if pods := kind.declaration.pods:
            pod = partial(_pod, kind, pods.owner_label)
            collections.append(Collection(pod_collection(kind.resource), PODS, pods.owner_label, pod, scope))
    return collections


def _owner(kind: Kind, obj: Object, stamp: str, gone: bool) -> Change:
    key = Key(kind.resource, obj["metadata"]["namespace"], obj["metadata"]["name"])
    if gone:
        return Change(owner_id(key), stamp)
    return Change.storing(owner_id(key), stamp, key, kind.read(obj))


def _workload(resources: dict[tuple[str, str], str], obj: Object, stamp: str, gone: bool) -> Change | None:
    metadata = obj["metadata"]
    snapshot_id = workload_id(metadata["namespace"], metadata["name"])
    owner = next((each for each in metadata.get("ownerReferences") or () if each.get("controller")), None)
    if owner is None:  # It may have had one until now.
        return Change(snapshot_id, stamp)
    resource = resources.get((owner["apiVersion"].rpartition("/")[0], owner["kind"]))
    if resource is None or not OBJECT_NAME.fullmatch(owner["name"]):
        return None
    if gone:
        return Change(snapshot_id, stamp)
    return Change.storing(
        snapshot_id, stamp, Key(resource, metadata["namespace"], owner["name"]), workload_of(obj)
    )


def _for_its_own_key(workload: Object, stamp: str) -> Change:
    """It stays until the next listing. Removing it sooner would cost a write for every Workload's change."""
    metadata = workload["metadata"]
    key = Key(WORKLOADS.name, metadata["namespace"], metadata["name"])
    bare = Workload(key.namespace, key.name, metadata["uid"], metadata["resourceVersion"], ())
    return Change.storing(finalizer_id(key.namespace, key.name), stamp, key, bare)


def _pod(kind: Kind, owner_label: str, obj: Object, stamp: str, gone: bool) -> Change:
    metadata = obj["metadata"]
    snapshot_id = pod_id(kind.resource, metadata["namespace"], metadata["name"])
    owner = (metadata.get("labels") or {}).get(owner_label, "")
    if gone or not OBJECT_NAME.fullmatch(owner) or not kind.follows(pod := kind.read_pod(obj)):
        return Change(snapshot_id, stamp)
    return Change.storing(snapshot_id, stamp, Key(kind.resource, metadata["namespace"], owner), pod)
