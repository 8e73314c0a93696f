"""Units that are one object with its own Workload, and the pods that come of it."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from worker.api import keys
from worker.api.names import OBJECT_NAME, Key, successor_name, workload_name
from worker.api.pointer import dig
from worker.api.workload import Metadata, Workload, workload_of
from worker.kinds.finder import mark_of
from worker.kinds.loader import builtin_kinds
from worker.kinds.references import Referred
from worker.kube.ancestry import has_queued_ancestor, with_own_pods
from worker.kube.catalog import ByGroupKind, Served
from worker.kube.client import Object, Reader
from worker.kube.errors import ApiError, KubeError
from worker.kube.managed_by import ManagedBy
from worker.kube.resources import JOBS, NOT_EXITED, PODS, WORKLOADS, Resource
from worker.lifecycle.derived import DerivedName
from worker.lifecycle.snapshots import likeness
from worker.sources.protocols import Watched
from worker.sources.referred import referred_by
from worker.stream.keyspace import marked_collection, pod_collection
from worker.stream.store import SnapshotChange, marked_id, owner_id, pod_id
from worker.unit.annotations import decode_applied
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.steps import Part, PatchOwner
from worker.unit.unit import Observed, Offer

READS_AT_ONCE = 16

IdOf = Callable[[Key], str]


def watched_owners(
    name: str,
    resource: Resource,
    selectors: Sequence[str],
    translate: Callable[[IdOf, Object, str, bool], SnapshotChange],
) -> list[Watched]:
    """`selectors` are as `Kind.selectors`."""
    collections = ((name, owner_id), (marked_collection(name), marked_id))
    return [
        Watched(collection, resource, labels, partial(translate, id_of))
        for (collection, id_of), labels in zip(collections, selectors, strict=False)
    ]


class Owners:
    def __init__(self, served: Served) -> None:
        self._served = served

    def watched(self) -> list[Watched]:
        kind, resource = self._served
        watched = watched_owners(kind.resource, resource, kind.selectors, self._owner)
        if kind.finder:
            watched.append(
                Watched(pod_collection(kind.resource), PODS, kind.finder.selector() or "", self._pod)
            )
        elif kind.can_be_elastic:  # A start stamps the templates of an elastic job.
            stamped = f"{keys.STAMP_KIND}={mark_of(kind.resource)[keys.STAMP_KIND]}"
            watched.append(Watched(pod_collection(kind.resource), PODS, stamped, self._pod))
        return watched

    def name_of(self, workload: Metadata, recorded: str | None) -> str | None:
        owner, resource = workload.controller, self._served.resource
        return owner.name if owner and (owner.group, owner.kind) == (resource.group, resource.kind) else None

    def reader(self, kube: Reader, kinds: ByGroupKind, key: Key) -> "OwnerReader":
        return OwnerReader(kube, kinds, self._served, key)

    def _owner(self, id_of: IdOf, obj: Object, as_of: str, gone: bool) -> SnapshotChange:
        kind = self._served.kind
        key = Key(kind.resource, obj["metadata"]["namespace"], obj["metadata"]["name"])
        # A job's children take its snapshot to mean that it is queued.
        if gone or ((owner := kind.read(obj)).queue is None and not owner.mark):
            return SnapshotChange(id_of(key), as_of)
        return SnapshotChange.storing(id_of(key), as_of, key, owner)

    def _pod(self, obj: Object, as_of: str, gone: bool) -> SnapshotChange:
        (kind, resource), namespace = self._served, obj["metadata"]["namespace"]
        snapshot_id = pod_id(kind.resource, namespace, obj["metadata"]["name"])
        if gone:
            return SnapshotChange(snapshot_id, as_of)
        metadata = msgspec.convert(obj["metadata"], Metadata)
        if kind.finder:
            owner = kind.finder.owner_name(metadata, resource.group, resource.kind)
        else:
            owner = (metadata.labels or {}).get(keys.STAMP_OWNER, "")
        if not (OBJECT_NAME.fullmatch(owner) and kind.follows(pod := kind.read_pod(obj))):
            return SnapshotChange(snapshot_id, as_of)
        change = SnapshotChange.storing(snapshot_id, as_of, Key(kind.resource, namespace, owner), pod)
        return change._replace(likeness=likeness(pod, seats_matter=kind.hold.writes_pods or pod.elastic))


class OwnerReader:
    binding = DerivedName()

    def __init__(self, kube: Reader, kinds: ByGroupKind, served: Served, key: Key) -> None:
        self.source, self.resource = served
        self._kube, self._kinds, self._key = kube, kinds, key
        self.has_snapshots = self.source.references is None
        self._referred: Referred | None = None

    async def observe(self, before: Observed) -> Observed:
        """The Workloads of `before` are older than this read: if the owner is not theirs, theirs is gone."""
        return await self._observe(before, every_pod=True)

    async def _observe(self, before: Observed, *, every_pod: bool) -> Observed:
        obj = await self._kube.get_served(self.resource, self._key.namespace, self._key.name)
        self._referred = await referred_by(self._kube.get, self.source, obj) if obj else None
        owner = self.source.read(obj, self._referred) if obj else None
        seen = replace(before, live=True, owner=owner, is_child=False)
        if not every_pod and (pods := await self._with_gated_afresh(before.pods)) is not None:
            seen = replace(seen, live=False, live_part=Part.GATED_PODS)
        else:
            pods = await self._pods(seen)
        seen = replace(seen, offer=await offer_to(self._kube, owner) if owner else None)
        workloads = await self._afresh(seen)
        if owner:
            if await self._has_moved_on(owner, workloads):
                return await self.observe(before)
            try:
                seen = replace(seen, is_child=await self._is_child(owner))
            except KubeError:
                # Another kind's outage must not keep it from stopping, and it can run only on that quota.
                if not any(each.holds_quota and _belongs(each, owner) for each in workloads):
                    raise
        if obj and self.source.references:
            seen = replace(seen, owner=self.source.read(obj, self._referred, workloads))
        return await self._with_dependents(replace(seen, workloads=tuple(workloads)), pods)

    async def observe_only(self, part: Part, before: Observed) -> Observed:
        if part is Part.GATED_PODS:
            return await self._observe(before, every_pod=False)
        if part is Part.WORKLOADS:
            return replace(before, live_part=part, workloads=tuple(await self._afresh(before)))
        obj = await self._kube.get_served(self.resource, self._key.namespace, self._key.name)
        if obj is None:
            return await self.observe(before)
        return replace(before, live_part=part, owner=self.source.read(obj))

    async def observe_dependents(self, seen: Observed) -> Observed:
        return await self._with_dependents(seen, await self._pods(seen))

    def anchor(self) -> tuple[Resource, str]:
        return self.resource, self._key.name

    def with_anchor(self, seen: Observed, step: PatchOwner, reply: Object) -> Observed:
        return replace(seen, owner=self.source.read(reply, self._referred, seen.workloads))

    def with_workload(self, seen: Observed, name: str, reply: Object | None) -> Observed:
        others = [each for each in seen.workloads if each.name != name]
        return replace(seen, workloads=(*others, *([workload_of(reply)] if reply else [])))

    async def _with_successors(self, workloads: list[Workload]) -> list[Workload]:
        """Each is read after the slice that it replaces, which Kueue finishes only once it has the quota."""
        found = {each.name: each for each in workloads}
        slices = [each for each in workloads if each.slice_name]
        for last in slices:
            names = [successor_name(last)]
            if last.finished:
                names += [each.name for each in workloads if each.replaces == last.name and not each.finished]
            for successor in await self._workloads(names):
                slices += [] if successor.name in found else [successor]
                found[successor.name] = successor
        return list(found.values())

    async def _has_moved_on(self, owner: Owner, workloads: list[Workload]) -> bool:
        """To a later slice, while these were read. The ones in between may be gone, and with them the way."""
        applied = owner.applied
        if not (owner.elastic and applied) or any(
            each.name == applied.workload and not each.finished for each in workloads
        ):
            return False
        now = await self._kube.get_metadata(self.resource, self._key.namespace, self._key.name)
        recorded = decode_applied(dig(now, "metadata", "annotations", keys.APPLIED))
        return recorded is not None and recorded.workload != applied.workload

    async def _is_child(self, owner: Owner) -> bool:
        return await has_queued_ancestor(
            self._kube, self._kinds, owner.namespace, owner.controller, self.source.resource
        )

    async def _with_dependents(self, seen: Observed, pods: list[Pod]) -> Observed:
        if pods and self.source.finder is None:  # With no label to go by, only the admission marks them.
            marks = seen.claimants.by_workload
            pods = [pod for pod in pods if pod.workload in marks]
        elif pods and self.source.finder and not self.source.finder.names_the_owner:
            pods = [pod for pod in pods if pod.controller or pod.referred]
        seen = await with_own_pods(self._kube, self._key.namespace, seen, pods)
        return replace(seen, children=await self._children(seen))

    async def _pods(self, seen: Observed) -> list[Pod]:
        owner, kind = seen.owner, self.source
        never_ran = owner is None or (owner.suspended and not owner.edited)
        if never_ran and all(owner and _belongs(each, owner) for each in seen.workloads):
            return []
        pod_sets = [each.name for side in (owner, *seen.workloads) if side for each in side.pod_sets]
        if (labels := kind.pod_selector(self._key.name, pod_sets)) is None:
            return []
        pages = self._kube.pages(PODS, self._key.namespace, labels=labels, fields=NOT_EXITED)
        try:
            return [kind.read_pod(pod) async for page in pages for pod in page["items"]]
        except ApiError as error:
            if error.code == 403 and kind.finder is None:
                return []  # Its declaration leaves the word to its status.
            raise

    async def _with_gated_afresh(self, snapshots: Sequence[Pod]) -> list[Pod] | None:
        """None if one was edited since: only a listing can tell whether it still has the owner's labels."""
        gated = {pod.name: pod.version for pod in snapshots if pod.gated}
        names, pods = list(gated), []
        for first in range(0, len(names), READS_AT_ONCE):
            reads = (
                self._kube.get(PODS, self._key.namespace, name) for name in names[first:][:READS_AT_ONCE]
            )
            pods += [self.source.read_pod(obj) for obj in await asyncio.gather(*reads) if obj]
        if any(pod.gated and pod.version != gated[pod.name] for pod in pods):
            return None
        return [*(pod for pod in snapshots if not pod.gated), *pods]

    async def _children(self, seen: Observed) -> tuple[Owner, ...]:
        owner, found_by = seen.owner, self.source.declaration.child_jobs
        if not (found_by and owner) or owner.outcome:
            return ()
        restarting = owner.suspended and owner.applied and any(each.may_run for each in seen.workloads)
        if not (restarting or (owner.deleting and any(each.holds_quota for each in seen.workloads))):
            return ()
        jobs = await listed(self._kube, JOBS, owner.namespace, f"{found_by.owner_label}={owner.name}")
        children = map(builtin_kinds()[JOBS.name].read, jobs)
        return tuple(child for child in children if _comes_of(child, owner))

    async def _afresh(self, seen: Observed) -> list[Workload]:
        """The Workloads that were seen, and those that the owner names."""
        owner, names = seen.owner, [workload.name for workload in seen.workloads]
        if owner is None:
            return await self._workloads(names)
        names += [
            workload_name(seen.reference_to(owner)),
            owner.prebuilt,
            *(each.placement.workload for each in owner.pod_sets),
            *([owner.applied.workload] if owner.applied else ()),
        ]
        # One that a template names may be another job's, of this name and an earlier or later uid.
        indexed = {workload.uid for workload in seen.workloads}
        found = await self._with_successors(await self._workloads(names))
        return [each for each in found if each.uid in indexed or _belongs(each, owner)]

    async def _workloads(self, names: Iterable[str]) -> list[Workload]:
        ours, workloads = (self.resource.group, self.resource.kind, self._key.name), []
        for name in filter(OBJECT_NAME.fullmatch, dict.fromkeys(names)):
            if obj := await self._kube.get_served(WORKLOADS, self._key.namespace, name):
                workload, recorded = workload_of(obj), ManagedBy.of(obj)
                named = (
                    workload.owner
                    and (workload.owner.group, workload.owner.kind, workload.owner.name) == ours
                )
                # Several kinds have Workloads that a pod owns.
                if named and (
                    self.resource != PODS or recorded is None or recorded.kind == self._key.resource
                ):
                    workloads.append(workload)
        return workloads


async def offer_to(kube: Reader, owner: Owner) -> Offer | None:
    named = OBJECT_NAME.fullmatch(owner.prebuilt)
    obj = await kube.get_served(WORKLOADS, owner.namespace, owner.prebuilt) if named else None
    offer = Offer.of(obj) if obj else None
    return offer if offer and not _belongs(offer.workload, owner) else None


async def listed(kube: Reader, resource: Resource, namespace: str, labels: str) -> list[Object]:
    return [obj async for page in kube.pages(resource, namespace, labels=labels) for obj in page["items"]]


def _comes_of(child: Owner, owner: Owner) -> bool:
    """Where another object stands between them, the Job is known by the admission that it has kept."""
    kept = owner.applied and any(each.placement.workload == owner.applied.workload for each in child.pod_sets)
    return bool(child.controller and (kept or child.controller.uid == owner.uid))


def _belongs(workload: Workload, owner: Owner) -> bool:
    return workload.owner is not None and workload.owner.uid == owner.uid
