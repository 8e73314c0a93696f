"""What a verdict needs to know of the cluster. It only reads.

The reads are live, because a namespace, its queue and its first job often come in one `kubectl apply`.
"""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import NoReturn

import structlog

from worker.api import keys
from worker.api.names import OBJECT_NAME
from worker.api.pointer import dig
from worker.api.workload import Metadata, OwnerReference
from worker.kube.ancestry import has_queued_ancestor, owners_above
from worker.kube.catalog import Catalog, Served
from worker.kube.client import Kube, Object
from worker.kube.errors import KubeError
from worker.kube.kueue import is_external_framework
from worker.kube.multikueue import DispatchingQueues
from worker.kube.resources import (
    LOCAL_QUEUES,
    NAMESPACES,
    PODS,
    SCHEDULING_CLASSES,
    WORKLOAD_PRIORITY_CLASSES,
)
from worker.kube.scope import NamespaceScope
from worker.webhook.hold import DEFAULT_PRIORITY_CLASS, DEFAULT_QUEUE
from worker.webhook.review import metadata_of

log = structlog.get_logger()

PROBE_SECONDS = 2
PATIENCE_SECONDS = 3


# A stamp, or a queue label that an operator has copied from the owner.
_QUEUED_MARKS = {keys.STAMP_KIND, keys.GATED_QUEUE_NAME}


class Untraceable(Exception):
    """A pod is marked as a queued job's, and its references break off before they reach one."""


class Cluster:
    """Its questions raise `KubeError`."""

    def __init__(self, kube: Kube, catalog: Catalog, names: Sequence[str], selector: str) -> None:
        self.catalog = catalog
        self.dispatching_queues = DispatchingQueues(kube)
        self._kube = kube
        self._named = NamespaceScope(kube, names)
        self._scope = NamespaceScope(kube, names, selector)
        self._selector = selector
        self._probed_namespace = names[0] if names else kube.default_namespace
        self._obstacle = ""

    async def load(self) -> None:
        await self.catalog.load()
        await self.dispatching_queues.load()
        if self._scope.mirror:
            await self._scope.mirror.load()
        await self._probe()

    def upkeep(self) -> list[Coroutine[None, None, NoReturn]]:
        mirrors = [self._scope.mirror.keep_current()] if self._scope.mirror else []
        return [
            self.catalog.keep_current(),
            self._keep_probing(),
            *mirrors,
            *self.dispatching_queues.upkeep(),
        ]

    def obstacles(self) -> list[str]:
        failure = self._scope.mirror.failure if self._scope.mirror else None
        return [str(obstacle) for obstacle in (self._obstacle, failure) if obstacle]

    async def manages(self, namespace: str) -> bool:
        if namespace in self._scope:
            return True
        # The mirror may not have seen it yet.
        return namespace in self._named and bool(
            await self._kube.items(NAMESPACES, labels=self._selector, fields=f"metadata.name={namespace}")
        )

    async def has_default_queue(self, namespace: str) -> bool:
        return await self._kube.get(LOCAL_QUEUES, namespace, DEFAULT_QUEUE) is not None

    async def has_default_priority_class(self) -> bool:
        return await self._kube.get(WORKLOAD_PRIORITY_CLASSES, "", DEFAULT_PRIORITY_CLASS) is not None

    async def owner(self, resource: str, namespace: str, name: str) -> Object | None:
        served = self.catalog.served.get(resource) or await self.catalog.rediscover(resource)
        return await self._kube.get(served.resource, namespace, name) if served else None

    async def is_managed_kind(self, controller: OwnerReference | None) -> bool:
        if controller is None:
            return False
        await self._discover(controller.group)
        served = self.catalog.by_group_kind.get((controller.group, controller.kind))
        return served is not None and is_external_framework(served.kind)

    async def leads_up_to_a_managed_kind(self, namespace: str, resource: str, metadata: Metadata) -> bool:
        """Of a pod, or of what a declaration says stands between a job and its pods."""
        above = {
            name
            for name, kind in self.catalog.kinds.items()
            if resource == PODS.name or (kind.declaration.pods and resource in kind.declaration.pods.through)
        }
        if not above:
            return False
        line, _ = await owners_above(self._kube, namespace, metadata)
        for reference, _ in line:
            await self._discover(reference.group)
            served = self.catalog.by_group_kind.get((reference.group, reference.kind))
            if served and served.kind.resource in above:
                return True
        return False

    async def has_queued_ancestor(
        self, namespace: str, controller: OwnerReference | None, child: str
    ) -> bool:
        if controller is None:
            return False
        await self._discover(controller.group)
        return await has_queued_ancestor(self._kube, self.catalog.by_group_kind, namespace, controller, child)

    async def gating_owner(self, namespace: str, pod: Metadata) -> tuple[Served, Metadata] | None:
        """The queued owner of a new pod, if its kind is held at the pod."""
        kinds = [
            kind
            for kind in self.catalog.kinds.values()
            if kind.declaration.hold.pod_gate and kind.finder and kind.finder.may_own(pod.labels or {})
        ]
        found = [
            self.catalog.served.get(kind.resource) or await self.catalog.rediscover(kind.resource)
            for kind in kinds
        ]
        if not (candidates := {(each.resource.group, each.resource.kind): each for each in found if each}):
            return None
        line, whole = await owners_above(self._kube, namespace, pod)
        owners = [(served, each) for (ref, each) in line if (served := candidates.get((ref.group, ref.kind)))]
        # Where no reference can tell, the label must: a pod that is not gated now never can be.
        for served in candidates.values():
            assert served.kind.finder
            unreferred = not (pod.owner_references or served.kind.by_pod)
            name = served.kind.finder.named_at_birth(pod.labels or {})
            if not owners and (unreferred or not whole) and OBJECT_NAME.fullmatch(name):
                obj = await self._kube.get_metadata(served.resource, namespace, name)
                owners += [(served, metadata_of(obj))] if obj else []
        top = line[-1].metadata if line else pod
        if not owners and top.owner_references and (pod.labels or {}).keys() & _QUEUED_MARKS:
            raise Untraceable("is gone" if whole else "may not be read by Usher")
        for served, owner in owners:
            if await self._is_queued(namespace, served, owner):
                return served, owner
        return None

    async def _is_queued(self, namespace: str, served: Served, owner: Metadata) -> bool:
        kind = served.kind
        if kind.queue_of(owner) is None or await self.has_queued_ancestor(
            namespace, owner.controller, kind.resource
        ):
            return False
        if kind.declaration.ignore is False:
            return True
        obj = await self._kube.get(served.resource, namespace, owner.name)
        return obj is not None and not kind.read(obj).ignored

    async def scheduling_class(self, namespace: str) -> str | None:
        """The class that a namespace names, if that class can be read."""
        labels = dig(await self._kube.get(NAMESPACES, "", namespace), "metadata", "labels") or {}
        if not (name := labels.get(keys.SCHEDULING_CLASS)):
            return None
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return str(name) if await self._kube.get(SCHEDULING_CLASSES, "", name) else None
        except (KubeError, TimeoutError) as error:
            log.warning("cannot read a scheduling class", name=name, error=str(error) or "timeout")
            return None

    async def _discover(self, group: str) -> None:
        """A controller's CRD may be newer than the catalog's last look."""
        for name in self.catalog.kinds.keys() - self.catalog.served.keys():
            if name.partition(".")[2] == group:
                await self.catalog.rediscover(name)

    async def _keep_probing(self) -> NoReturn:
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            await self._probe()

    async def _probe(self) -> None:
        """Ask what reviews ask most, which tests the connection, the credentials and a permission."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self.has_default_queue(self._probed_namespace)
            self._obstacle = ""
        except (KubeError, TimeoutError) as error:
            self._obstacle = str(error) or f"the API server gave no answer in {PATIENCE_SECONDS} s"
