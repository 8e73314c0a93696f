"""Whose finalizer a Workload has, and whether that installation has left it.

Usher's finalizer has the name of Kueue's, and every installation's is alike. So each installation that
manages a Workload adds its namespace selector to an annotation there, which later releases must read.
"""

import msgspec
from msgspec import Struct

from worker.api import keys
from worker.api.workload import Metadata
from worker.kube.catalog import Catalog
from worker.kube.client import Object
from worker.kube.resources import PODS
from worker.kube.scope import NamespaceScope

ANNOTATION = keys.MANAGED_BY


class ManagedBy(Struct, frozen=True):
    kind: str  # The job's, as plural.group. Where pods own it, or the CRD is gone, nothing else tells.
    selectors: tuple[str, ...] = ()  # "" selects every namespace. With none, Usher has let the Workload go.

    @classmethod
    def of(cls, workload: Object) -> "ManagedBy | None":
        text = (workload["metadata"].get("annotations") or {}).get(ANNOTATION)
        try:
            return msgspec.json.decode(text, type=cls) if text else None
        except msgspec.DecodeError:
            return None

    def written_on(self, workload: Object) -> Object:
        """A copy of a Workload, or of a merge patch for one, that has this annotation."""
        metadata = workload["metadata"]
        annotations = (metadata.get("annotations") or {}) | {ANNOTATION: self.encode()}
        return workload | {"metadata": metadata | {"annotations": annotations}}

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def adoption(workload: Object, catalog: Catalog, scope: NamespaceScope) -> Object | None:
    """The merge patch for a Workload that this installation manages, and that does not say so yet."""
    recorded = ManagedBy.of(workload)
    if (recorded and scope.selector in recorded.selectors) or workload["metadata"]["namespace"] not in scope:
        return None
    metadata = msgspec.convert(workload["metadata"], Metadata)
    finalizers, kind = (
        metadata.finalizers or (),
        recorded.kind if recorded else _owners_kind(metadata, catalog),
    )
    if kind not in catalog.served or not metadata.owner_references:
        return None
    if keys.FINALIZER not in finalizers:
        let_go = recorded and not recorded.selectors
        if not let_go or metadata.deletion_timestamp or _finished(workload):
            return None
        finalizers += (keys.FINALIZER,)
    selectors = (*(recorded.selectors if recorded else ()), scope.selector)
    return ManagedBy(kind, selectors).written_on({"metadata": {"finalizers": finalizers}})


def left_behind(workload: Object, catalog: Catalog, scope: NamespaceScope) -> ManagedBy | None:
    """Its annotation, if it has this installation's finalizer and has lost its namespace or its CRD."""
    recorded, metadata = ManagedBy.of(workload), workload["metadata"]
    if not (recorded and recorded.kind in catalog.kinds and scope.selector in recorded.selectors):
        return None
    if keys.FINALIZER not in (metadata.get("finalizers") or ()) or not scope.names(metadata["namespace"]):
        return None
    return None if metadata["namespace"] in scope and recorded.kind in catalog.served else recorded


def orphaned(workload: Object, scope: NamespaceScope) -> bool:
    """Whether it has this installation's finalizer, and its job was deleted with `--cascade=orphan`."""
    metadata = workload["metadata"]
    if metadata.get("ownerReferences") or keys.JOB_UID not in (metadata.get("labels") or {}):
        return False
    recorded = ManagedBy.of(workload)
    ours = recorded is not None and scope.selector in recorded.selectors and metadata["namespace"] in scope
    return ours and keys.FINALIZER in (metadata.get("finalizers") or ())


def letting_go(workload: Object) -> Object:
    """The merge patch that takes the finalizer off. Whoever manages the Workload next puts it back."""
    finalizers = [name for name in workload["metadata"]["finalizers"] if name != keys.FINALIZER]
    patch, recorded = {"metadata": {"finalizers": finalizers}}, ManagedBy.of(workload)
    return ManagedBy(recorded.kind).written_on(patch) if recorded else patch


def _owners_kind(workload: Metadata, catalog: Catalog) -> str:
    """Kueue and earlier releases left no record. The Workloads of Kueue's pods cannot be taken over."""
    owner = workload.controller
    served = owner and catalog.by_group_kind.get((owner.group, owner.kind))
    return served.kind.resource if served and not (served.kind.by_pod or served.resource == PODS) else ""


def _finished(workload: Object) -> bool:
    conditions = (workload.get("status") or {}).get("conditions") or ()
    return any((each["type"], each["status"]) == ("Finished", "True") for each in conditions)
