"""An installation, as the servers' options describe it and as the cluster shows it."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import msgspec

from worker.api.workload import Metadata
from worker.kinds.kind import Kind
from worker.kube.catalog import Served
from worker.kube.client import Kube, Object
from worker.kube.discovery import cluster_identity, discover
from worker.kube.resources import LOCAL_QUEUES, WORKLOADS, Resource, namespaced_name
from worker.kube.scope import NamespaceScope
from worker.stream import connection
from worker.stream.heartbeat import Census, census
from worker.stream.keyspace import Keyspace, prefix_for

NAME_LABEL = "app.kubernetes.io/name"
NAME = "usher"


@dataclass(frozen=True)
class InstallationOptions:
    kinds: Sequence[Kind]
    kueue_config: str  # The ConfigMap, as NAMESPACE/NAME.
    redis_url: str | None = None
    namespaces: Sequence[str] = ()
    namespace_selector: str = ""
    dry_run: bool = False
    retention: int | None = None  # Seconds after a deactivation.

    def __post_init__(self) -> None:
        namespaced_name(self.kueue_config, "--kueue-configmap")

    @property
    def narrowed(self) -> bool:
        return bool(self.namespaces or self.namespace_selector)

    @property
    def manages_unlabelled(self) -> bool:
        return any(kind.unlabelled.managed for kind in self.kinds)


class Installation:
    """Its methods only read, and raise `UsherError`."""

    def __init__(self, kube: Kube, settings: InstallationOptions) -> None:
        self.kube = kube
        self.settings = settings
        self._scope: NamespaceScope | None = None

    async def served(self) -> list[Served]:
        found = [(kind, await discover(self.kube, kind.resource)) for kind in self.settings.kinds]
        return [Served(kind, resource) for kind, resource in found if resource]

    async def scope(self) -> NamespaceScope:
        if self._scope is None:
            scope = NamespaceScope(self.kube, self.settings.namespaces, self.settings.namespace_selector)
            if scope.mirror:
                await scope.mirror.load()
            self._scope = scope
        return self._scope

    async def managed_namespaces(self) -> list[str]:
        """For settings that are narrowed."""
        scope = await self.scope()
        names = scope.mirror.items if scope.mirror else self.settings.namespaces
        return [name for name in names if name in scope]

    async def objects(self, resource: Resource, labels: str = "") -> AsyncIterator[Object]:
        """Those in the managed namespaces, a page at a time."""
        scope = await self.scope()
        for namespace in self.settings.namespaces or [""]:
            async for page in self.kube.pages(resource, namespace, labels=labels):
                for obj in page["items"]:
                    if obj["metadata"].get("namespace") in scope:
                        yield obj

    async def workloads(self, served: Sequence[Served]) -> AsyncIterator[Object]:
        """Those that one of these kinds controls."""
        ours = {(each.resource.group, each.resource.kind) for each in served}
        async for obj in self.objects(WORKLOADS):
            owner = msgspec.convert(obj["metadata"], Metadata).controller
            if owner and (owner.group, owner.kind) in ours:
                yield obj

    async def has_default_queue(self) -> bool:
        """In any managed namespace."""
        return "default" in [queue["metadata"]["name"] async for queue in self.objects(LOCAL_QUEUES)]

    async def census(self) -> Census:
        """Of the processes that run with these very settings."""
        settings, cluster = self.settings, await cluster_identity(self.kube)
        prefix = prefix_for(
            cluster, settings.kinds, settings.namespaces, settings.namespace_selector, settings.dry_run
        )
        async with connection.connect(settings.redis_url) as redis:
            return await census(Keyspace(redis, prefix, settings.kinds))
