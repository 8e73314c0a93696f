"""Carry one step to the API server.

Invariant: every patch and delete names the resourceVersion that its decision saw, and every create has a name
derived from what it is for. Of two racing workers one wins; the other gets a 409 and observes again.
No step is resent with a newer version.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from worker import metrics
from worker.api.names import Key
from worker.api.pointer import Op
from worker.api.workload import Workload
from worker.errors import UsherError
from worker.kube.client import Kube, Object
from worker.kube.managed_by import ManagedBy
from worker.kube.resources import JOBS, PODS, WORKLOADS
from worker.sources.protocols import UnitReader
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.steps import (
    Adopt,
    Create,
    Delete,
    DeleteOwner,
    DeletePods,
    Notice,
    PatchOwner,
    PatchWorkload,
    PodsReady,
    Reapply,
    RemoveFinalizer,
    Report,
    RestoreChildren,
    Start,
    StopChildren,
    TidyPods,
    Ungate,
    Write,
)
from worker.unit.unit import Observed
from worker.work import waits
from worker.work.events import Event, create_event

T = TypeVar("T")

PODS_AT_ONCE = 16


class NoEffect(UsherError):
    def __init__(self, step: Write) -> None:
        super().__init__(
            f"the API server accepted the step {step.name!r} and changed nothing. "
            "Look for a mutating webhook or a schema that drops the fields written."
        )


def conditional(patch: list[Op] | Object, version: str) -> list[Op] | Object:
    if isinstance(patch, list):  # Last, so that no other operation can take it away.
        return [*patch, {"op": "replace", "path": "/metadata/resourceVersion", "value": version}]
    return patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": version}}


def preconditions(observed: Workload | Pod | Owner) -> dict[str, str]:
    return {"uid": observed.uid, "resourceVersion": observed.version}


def failure_event_name(workload: Workload) -> str:
    return f"scheduling-failure.{workload.uid}"


class Actor:
    def __init__(self, kube: Kube, reader: UnitReader, key: Key, selector: str) -> None:
        self._kube, self._reader, self._key = kube, reader, key
        self._managed_by = ManagedBy(key.resource, (selector,))

    async def act(self, step: Write, seen: Observed) -> Observed | None:
        """What was observed, with the reply in its place; or None where only a new reading can tell."""
        kube, namespace = self._kube, self._key.namespace
        match step:
            case PatchOwner():
                return await self._patch_owner(step, seen)
            case Create():
                body = self._managed_by.written_on(step.body)
                reply = await kube.create(WORKLOADS, namespace, body)
                waits.observe_creation(self._key.resource, seen.owner, reply)
                return self._reader.with_workload(seen, body["metadata"]["name"], reply)
            case Adopt(patch=dict(patch)):  # A copy from MultiKueue comes with the manager's record.
                await self._patch_workload(replace(step, patch=self._managed_by.written_on(patch)), seen)
                return None
            case PatchWorkload():
                return await self._patch_workload(step, seen)
            case Delete(workload=workload):
                reply = await kube.delete(
                    WORKLOADS, namespace, workload.name, preconditions=preconditions(workload)
                )
                return self._reader.with_workload(seen, workload.name, reply if workload.finalizers else None)
            case DeleteOwner(owner=owner):
                resource, name = self._reader.anchor()
                await kube.delete(resource, namespace, name, preconditions=preconditions(owner))
                return None
            case Report():
                await self._report(step, seen)
                return await self._patch_workload(step.then, seen)
            case Ungate():
                await _for_each(step.patches, self._patch_pod)
                return seen
            case TidyPods():
                await _for_each(step.patches, self._patch_pod)
                return None
            case DeletePods():
                await _for_each(step.pods, self._delete_pod)
                return None
            case RestoreChildren() | StopChildren():
                await _for_each(step.patches, self._patch_child)
                return None
        raise TypeError(step.name)

    async def _patch_owner(self, step: PatchOwner, seen: Observed) -> Observed:
        owner, starting = step.owner, isinstance(step, Start)
        resource, name = self._reader.anchor()
        reply = await self._kube.patch(
            resource,
            owner.namespace,
            name,
            conditional(step.ops, owner.version),
            subresource=step.subresource,
            metadata_only=starting,
            strict=isinstance(step, Start | Reapply) and resource.is_custom,
        )
        version = reply["metadata"]["resourceVersion"]
        if version == owner.version:
            raise NoEffect(step)
        if starting:
            return replace(seen, owner=replace(owner, version=version))
        return self._reader.with_anchor(seen, step, reply)

    async def _patch_workload(self, step: PatchWorkload, seen: Observed) -> Observed:
        workload = step.workload
        patch = conditional(step.patch, workload.version)
        reply = await self._kube.patch(
            WORKLOADS, workload.namespace, workload.name, patch, subresource=step.subresource
        )
        # The write that takes the last finalizer off is not stored, and its reply can still show it.
        if workload.deleting and isinstance(step, RemoveFinalizer) and len(workload.finalizers) == 1:
            return self._reader.with_workload(seen, workload.name, None)
        if reply["metadata"]["resourceVersion"] == workload.version:
            raise NoEffect(step)
        if isinstance(step, PodsReady):
            waits.observe_readiness(self._key.resource, reply)
        return self._reader.with_workload(seen, workload.name, reply)

    async def _report(self, step: Report, seen: Observed) -> None:
        workload = step.then.workload
        assert workload.owner
        notice = Notice("SchedulingFailure", step.message, warning=True)
        event = Event(failure_event_name(workload), workload.namespace, workload.owner, notice, seen.now)
        if await create_event(self._kube, event):
            metrics.CONFLICTS.labels(self._key.resource, step.field).inc()

    async def _patch_child(self, step: PatchOwner) -> None:
        child = step.owner
        patch = conditional(step.ops, child.version)
        await self._kube.patch(
            JOBS, child.namespace, child.name, patch, subresource=step.subresource, metadata_only=True
        )

    async def _patch_pod(self, patch: tuple[Pod, list[Op]]) -> None:
        pod, ops = patch
        await self._kube.patch(
            PODS, self._key.namespace, pod.name, conditional(ops, pod.version), metadata_only=True
        )

    async def _delete_pod(self, pod: Pod) -> None:
        await self._kube.delete(PODS, self._key.namespace, pod.name, preconditions=preconditions(pod))


async def _for_each(items: Iterable[T], write: Callable[[T], Awaitable[None]]) -> None:
    """One pod's failure keeps no other from being written."""
    room = asyncio.Semaphore(PODS_AT_ONCE)

    async def in_turn(item: T) -> None:
        async with room:
            await write(item)

    for result in await asyncio.gather(*map(in_turn, items), return_exceptions=True):
        if result is not None:
            raise result
