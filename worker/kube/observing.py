"""Read one owner's state from the API server.

Invariant: owner, then pods, then Workloads. A fence seen on the owner is then never newer than the Workload
that it is compared with, and a seated pod that is not listed is gone for good.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from worker.api.names import OBJECT_NAME, Key, workload_name
from worker.api.workload import Workload, workload_of
from worker.kinds.loader import builtin_kinds
from worker.kube.ancestry import has_queued_ancestor, with_own_pods
from worker.kube.catalog import Catalog, Served
from worker.kube.client import Reader
from worker.kube.errors import ApiError
from worker.kube.resources import JOBS, PODS, WORKLOADS
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.unit import Observed

_NOT_EXITED = "status.phase!=Succeeded,status.phase!=Failed"


async def observe_live(
    kube: Reader, catalog: Catalog, served: Served, key: Key, before: Observed
) -> Observed:
    """The Workloads of `before` existed before the owner is read, so if it is not theirs, theirs is gone."""
    obj = await kube.get_served(served.resource, key.namespace, key.name)
    owner = served.kind.read(obj) if obj else None
    seen = replace(before, live=True, owner=owner, is_child=False)
    pods = await _pods(kube, served, key, seen)
    names = [workload.name for workload in before.workloads]
    if owner:
        is_child = await has_queued_ancestor(kube, catalog.by_group_kind, key.namespace, owner.controller)
        seen = replace(seen, is_child=is_child)
        names += [
            workload_name(seen.reference_to(owner)),
            *(each.placement.workload for each in owner.pod_sets),
        ]
    workloads = await _workloads(kube, served, key, names)
    if owner:  # One that a template names may be another job's, of this name and an earlier or later uid.
        indexed = {workload.uid for workload in before.workloads}
        workloads = [each for each in workloads if each.uid in indexed or _belongs(each, owner)]
    return await _with_dependents(kube, served, key, replace(seen, workloads=tuple(workloads)), pods)


async def observe_dependents(kube: Reader, served: Served, key: Key, seen: Observed) -> Observed:
    """Its pods and child Jobs afresh."""
    return await _with_dependents(kube, served, key, seen, await _pods(kube, served, key, seen))


async def _with_dependents(
    kube: Reader, served: Served, key: Key, seen: Observed, pods: list[Pod]
) -> Observed:
    if (
        pods and served.kind.declaration.pods is None
    ):  # With no label to go by, only the admission marks them.
        marks = seen.claimants.by_workload
        pods = [pod for pod in pods if pod.workload in marks]
    seen = await with_own_pods(kube, key.namespace, seen, pods)
    return replace(seen, children=await _children(kube, served, seen))


def _belongs(workload: Workload, owner: Owner) -> bool:
    return workload.owner is not None and workload.owner.uid == owner.uid


async def _pods(kube: Reader, served: Served, key: Key, seen: Observed) -> list[Pod]:
    owner, kind = seen.owner, served.kind
    never_ran = owner is None or (owner.suspended and not owner.edited)
    if never_ran and all(owner and _belongs(each, owner) for each in seen.workloads):
        return []
    pod_sets = [each.name for side in (owner, *seen.workloads) if side for each in side.pod_sets]
    if (labels := kind.pod_selector(key.name, pod_sets)) is None:
        return []
    pages = kube.pages(PODS, key.namespace, labels=labels, fields=_NOT_EXITED)
    try:
        return [kind.read_pod(pod) async for page in pages for pod in page["items"]]
    except ApiError as error:
        if error.code == 403 and kind.declaration.pods is None:
            return []  # Its declaration leaves the word to its status.
        raise


async def _children(kube: Reader, served: Served, seen: Observed) -> tuple[Owner, ...]:
    owner, found_by = seen.owner, served.kind.declaration.child_jobs
    if not (
        found_by and owner and owner.suspended and owner.applied and any(w.may_run for w in seen.workloads)
    ):
        return ()
    pages = kube.pages(JOBS, owner.namespace, labels=f"{found_by.owner_label}={owner.name}")
    children = [builtin_kinds()[JOBS.name].read(job) async for page in pages for job in page["items"]]
    return tuple(child for child in children if child.controller and child.controller.uid == owner.uid)


async def _workloads(kube: Reader, served: Served, key: Key, names: Iterable[str]) -> list[Workload]:
    ours = (served.resource.group, served.resource.kind, key.name)
    workloads = []
    for name in dict.fromkeys(names):
        if OBJECT_NAME.fullmatch(name) and (obj := await kube.get_served(WORKLOADS, key.namespace, name)):
            workload = workload_of(obj)
            if workload.owner and (workload.owner.group, workload.owner.kind, workload.owner.name) == ours:
                workloads.append(workload)
    return workloads
