"""Units that are pods, alone or in groups: plain ones, and those of a kind that has a Workload for each."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from worker.api import keys
from worker.api.names import OBJECT_NAME, Key
from worker.api.pointer import dig
from worker.api.workload import Metadata
from worker.kinds.groups import Group, GroupSource
from worker.kinds.kind import Kind
from worker.kinds.loader import member_kind
from worker.kube.ancestry import has_queued_ancestor, owners_above
from worker.kube.catalog import ByGroupKind, Served
from worker.kube.client import Object, Reader
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.lifecycle.grouped import GroupName
from worker.sources.owners import IdOf, OwnerReader, listed, watched_owners
from worker.sources.protocols import UnitReader, Watched
from worker.stream.store import SnapshotChange
from worker.text import digest
from worker.unit.owner import Owner
from worker.unit.steps import Part, PatchOwner, WriteFence
from worker.unit.unit import Observed

GROUP = "group:"  # Before a group's name in its key. No pod can be named so.


def queues_pod(kind: Kind, pod: Object) -> bool:
    """Whether the pod is one of this kind's units, or in one, as far as the pod alone can tell."""
    labels = dig(pod, "metadata", "labels") or {}
    if kind.by_pod and kind.finder and kind.finder.mark.items() <= labels.items():
        return True
    held = kind.queue_label in labels or keys.UNLABELLED in labels
    plain = kind.resource == PODS.name and held and keys.STAMP_KIND not in labels
    return plain and (keys.POD_GROUP in labels or not dig(pod, "metadata", "ownerReferences"))


class Pods:
    def __init__(self, served: Served) -> None:
        kind = served.kind
        self.parent = served if kind.finder else None
        self._resource = kind.resource
        if kind.finder:
            self.lone, self.group_label = member_kind(kind.unlabelled), keys.STAMP_GROUP
            self.any_queue = f"{kind.finder.selector()},{keys.GATED_QUEUE_NAME}"
            self.selectors = [self.any_queue]
        else:
            self.lone, self.group_label = kind, keys.POD_GROUP
            self.any_queue = f"!{keys.STAMP_KIND}"
            self.selectors = [f"{each},{self.any_queue}" for each in kind.selectors]

    def watched(self) -> list[Watched]:
        return watched_owners(self._resource, PODS, self.selectors, self._pod)

    def name_of(self, workload: Metadata, recorded: str | None) -> str | None:
        if (recorded or PODS.name) != self._resource:
            return None
        if (workload.annotations or {}).get(keys.IS_GROUP_WORKLOAD) == "true":
            return GROUP + workload.name if recorded else None
        owner = workload.controller
        return owner.name if owner and (owner.group, owner.kind) == (PODS.group, PODS.kind) else None

    def unit_of(self, pod: Object) -> str:
        group = dig(pod, "metadata", "labels", self.group_label) or ""
        return (
            GROUP + group
            if OBJECT_NAME.fullmatch(group) and self.holds(pod)
            else str(pod["metadata"]["name"])
        )

    def holds(self, pod: Object) -> bool:
        return self.lone.queue_of(msgspec.convert(pod["metadata"], Metadata)) is not None

    async def parents_queue(self, kube: Reader, pods: Sequence[Object]) -> str | None:
        """None unless one of these was born while its job had no queue label."""
        heirs = (pod for pod in pods if dig(pod, "metadata", "labels", keys.GATED_QUEUE_NAME) == "")
        if not (self.parent and (heir := next(heirs, None))):
            return None
        (kind, resource), metadata = self.parent, msgspec.convert(heir["metadata"], Metadata)
        namespace, name = metadata.namespace or "", (metadata.labels or {}).get(keys.STAMP_OWNER)
        if not name:  # It was too long for a label.
            line, _ = await owners_above(kube, namespace, metadata)
            name = next((each.name for each, _ in line if each.kind == resource.kind), "")
        parent = await kube.get(resource, namespace, name) if name else None
        return str(dig(parent, "metadata", "labels", kind.queue_label) or "")

    def reader(self, kube: Reader, kinds: ByGroupKind, key: Key) -> UnitReader:
        if key.name.startswith(GROUP):
            return GroupReader(kube, kinds, self, key)
        return LoneReader(kube, kinds, self, key)

    def _pod(self, id_of: IdOf, obj: Object, as_of: str, gone: bool) -> SnapshotChange:
        own = Key(self._resource, obj["metadata"]["namespace"], obj["metadata"]["name"])
        if gone:
            return SnapshotChange(id_of(own), as_of)
        unit, alone = own._replace(name=self.unit_of(obj)), self.lone.read(obj)
        change = SnapshotChange.storing(id_of(own), as_of, unit, alone)
        return change if unit == own else change._replace(version=_as_a_member(obj, alone))


class LoneReader(OwnerReader):
    def __init__(self, kube: Reader, kinds: ByGroupKind, pods: Pods, key: Key) -> None:
        super().__init__(kube, kinds, Served(pods.lone, PODS), key)
        self._units = pods

    async def observe_only(self, part: Part, before: Observed) -> Observed:
        return await self.observe(before)  # It may have joined a group.

    async def observe(self, before: Observed) -> Observed:
        seen = await super().observe(before)
        pods = [seen.owner.obj] if seen.owner else []
        return replace(seen, parents_queue=await self._units.parents_queue(self._kube, pods))

    async def _is_child(self, owner: Owner) -> bool:
        """A pod in a group is part of that. One of another kind was judged by the webhook."""
        if self._units.unit_of(owner.obj) != owner.name:
            return True
        return self._units.parent is None and await super()._is_child(owner)


class GroupReader:
    """No one snapshot tells of a group, so each pass reads it."""

    resource = PODS
    has_snapshots = False

    def __init__(self, kube: Reader, kinds: ByGroupKind, pods: Pods, key: Key) -> None:
        self.source = GroupSource(pods.lone, pods.parent.kind if pods.parent else None)
        self._kube, self._kinds, self._units, self._namespace = kube, kinds, pods, key.namespace
        self._name = key.name.removeprefix(GROUP)
        self._pods: list[Object] = []
        self._parent: Object | None = None
        self._workload: Object | None = None
        self.binding = GroupName(self._name, Group(None, (), ()))

    async def observe(self, before: Observed) -> Observed:
        workload = await self._get_workload()
        while True:
            self._workload = workload
            seen = await self.observe_dependents(replace(before, live=True, is_child=False))
            # A pod that runs with no seat may have got one since. Then nothing read so far may stop it.
            if not _has_unseated(seen) or (workload := await self._get_workload()) == self._workload:
                break
        if seen.owner is None or self._units.parent:
            return seen
        kinds, controller = self._kinds, seen.owner.controller
        return replace(
            seen, is_child=await has_queued_ancestor(self._kube, kinds, self._namespace, controller)
        )

    async def observe_only(self, part: Part, before: Observed) -> Observed:
        return await self.observe(before)

    async def observe_dependents(self, seen: Observed) -> Observed:
        units = self._units
        labels = f"{units.any_queue},{units.group_label}={self._name}"
        self._pods = [*filter(units.holds, await listed(self._kube, PODS, self._namespace, labels))]
        seen = replace(seen, parents_queue=await units.parents_queue(self._kube, self._pods))
        if units.parent and self._pods:
            name = self._pods[0]["metadata"]["labels"].get(keys.STAMP_OWNER, "")
            self._parent = (
                await self._kube.get(units.parent.resource, self._namespace, name) if name else None
            )
        return self._composed(seen)

    def anchor(self) -> tuple[Resource, str]:
        return WORKLOADS, self._name

    def with_anchor(self, seen: Observed, step: PatchOwner, reply: Object) -> Observed:
        seen = self.with_workload(seen, self._name, reply)
        if not (isinstance(step, WriteFence) and (owner := seen.owner) and owner.fence):
            return seen
        # Writing the fence has moved the version that it names. Only this pass can know it for current.
        fence = replace(owner.fence, resource_version=owner.version)
        return replace(seen, owner=replace(owner, fence=fence))

    def with_workload(self, seen: Observed, name: str, reply: Object | None) -> Observed:
        self._workload = reply
        return self._composed(seen)

    async def _get_workload(self) -> Object | None:
        return await self._kube.get_served(WORKLOADS, self._namespace, self._name)

    def _composed(self, seen: Observed) -> Observed:
        group = self.source.compose(self._pods, self._workload, self._parent)
        self.binding = GroupName(self._name, group)
        return replace(seen, owner=group.owner, workloads=group.workloads, pods=group.pods, offer=group.offer)


def _as_a_member(pod: Object, alone: Owner) -> str:
    """In place of its version, a number that a mere status report leaves as it is."""
    metadata = {
        key: pod["metadata"][key] for key in pod["metadata"].keys() - {"resourceVersion", "managedFields"}
    }
    read = replace(
        alone, version="", details=None, pods=tuple(replace(each, version="") for each in alone.pods)
    )
    return str(int(digest([metadata, pod.get("spec"), read]), 16))


def _has_unseated(seen: Observed) -> bool:
    seats = set(seen.owner.seats if seen.owner else ())
    return any(not (pod.gated or pod.exited or pod.uid in seats) for pod in seen.pods)
