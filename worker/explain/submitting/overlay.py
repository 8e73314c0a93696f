"""The cluster as it would be with some more objects in it."""

from worker.api.pointer import dig
from worker.explain.sources import ObjectSource, Type, selects
from worker.kube.resources import Resource
from worker.manifests import Object


class Overlay:
    """A new job has no pods, Events or Workloads but those that were added, whatever a namesake has."""

    complete = True

    def __init__(self, cluster: ObjectSource) -> None:
        self._cluster = cluster
        self._added: dict[tuple[str, str, str, str], Object] = {}

    def add(self, obj: Object) -> None:
        group, metadata = obj["apiVersion"].rpartition("/")[0], obj["metadata"]
        self._added[group, obj["kind"], metadata.get("namespace", ""), metadata["name"]] = obj

    async def types(self, *, afresh: bool = False) -> list[Type]:
        return await self._cluster.types(afresh=afresh)

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        if (added := self._added.get((resource.group, resource.kind, namespace, name))) is None:
            return await self._cluster.get(resource, namespace, name)
        return added

    async def workloads(self, namespace: str, labels: str = "") -> list[Object]:
        return []

    async def select(self, resource: Resource, namespace: str, labels: str, fields: str) -> list[Object]:
        added = {
            key[3]: obj
            for key, obj in self._added.items()
            if key[:3] == (resource.group, resource.kind, namespace) and selects(labels, obj)
        }
        if labels and namespace:  # A job looks for its parts.
            return list(added.values())
        there = await self._cluster.select(resource, namespace, labels, fields)
        return list(({dig(obj, "metadata", "name"): obj for obj in there} | added).values())

    async def events(self, namespace: str, uid: str) -> list[Object]:
        return []
