"""Read one owner's state from the API server.

Invariant: owner, then pods, then Workloads. A fence seen on the owner is then never newer than the Workload
that it is compared with, and a seated pod that is not listed is gone for good.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from worker.api.names import OBJECT_NAME, Key, workload_name
from worker.api.workload import OwnerReference, Workload, workload_of
from worker.kube.ancestry import has_queued_ancestor
from worker.kube.catalog import Catalog, Served
from worker.kube.client import Kube
from worker.kube.resources import PODS, WORKLOADS
from worker.lifecycle.matching import merged_name
from worker.lifecycle.observed import Observed
from worker.unit.owner import Owner, Pod

LONGEST_LABEL_VALUE = 63


async def observe_live(kube: Kube, catalog: Catalog, served: Served, key: Key, before: Observed) -> Observed:
    """The Workloads of `before` existed before the owner is read, so if it is not theirs, theirs is gone."""
    obj = await kube.get_served(served.resource, key.namespace, key.name)
    owner = served.kind.read(obj) if obj else None
    pods: tuple[Pod, ...] = ()
    names = [workload.name for workload in before.workloads]
    is_child = False
    if owner:
        pods = await _pods(kube, served, key) if not (owner.outcome or owner.deleting) else ()
        is_child = await has_queued_ancestor(kube, catalog.by_group_kind, key.namespace, owner.controller)
        names += _named_by(owner, served)
    workloads = await _workloads(kube, served, key, names)
    if owner:  # One that a template names may be another job's, of this name and an earlier or later uid.
        indexed = {workload.uid for workload in before.workloads}
        workloads = [each for each in workloads if each.uid in indexed or _belongs(each, owner)]
    return replace(before, live=True, owner=owner, pods=pods, workloads=tuple(workloads), is_child=is_child)


def _named_by(owner: Owner, served: Served) -> list[str]:
    resource = served.resource
    derived = workload_name(OwnerReference(resource.api_version, resource.kind, owner.name, owner.uid))
    return [derived, *filter(None, map(merged_name, owner.pod_sets))]


def _belongs(workload: Workload, owner: Owner) -> bool:
    return workload.owner is not None and workload.owner.uid == owner.uid


async def _pods(kube: Kube, served: Served, key: Key) -> tuple[Pod, ...]:
    found_by = served.kind.declaration.pods
    if found_by is None or len(key.name) > LONGEST_LABEL_VALUE:  # No pod can carry such a name in a label.
        return ()
    pages = kube.pages(PODS, key.namespace, labels=f"{found_by.owner_label}={key.name}")
    return tuple([served.kind.read_pod(pod) async for page in pages for pod in page["items"]])


async def _workloads(kube: Kube, served: Served, key: Key, names: Iterable[str]) -> list[Workload]:
    ours = (served.resource.group, served.resource.kind, key.name)
    workloads = []
    for name in dict.fromkeys(names):
        if OBJECT_NAME.fullmatch(name) and (obj := await kube.get_served(WORKLOADS, key.namespace, name)):
            workload = workload_of(obj)
            if workload.owner and (workload.owner.group, workload.owner.kind, workload.owner.name) == ours:
                workloads.append(workload)
    return workloads
