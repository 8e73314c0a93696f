"""The cluster as it would be with some more objects in it."""

from worker.api.pointer import dig
from worker.explain.sources import ObjectSource, Type, selects
from worker.kube.resources import Resource
from worker.manifests import Object

_Key = tuple[str, str, str, str]  # Group, kind, namespace and name.


class Overlay:
    """A new job has no pods, Events or Workloads but those that were added, whatever a namesake has."""

    complete = True

    def __init__(self, cluster: ObjectSource) -> None:
        self._cluster = cluster
        self._added: dict[_Key, Object] = {}
        self._applied: dict[_Key, Object] = {}

    def add(self, obj: Object) -> None:
        """In the place of any that has its name."""
        self._added[_key(obj)] = obj

    def apply(self, obj: Object) -> None:
        """One that has its name keeps its status, and the labels that others gave it."""
        self._applied[_key(obj)] = obj

    async def types(self, *, afresh: bool = False) -> list[Type]:
        return await self._cluster.types(afresh=afresh)

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        if (key := (resource.group, resource.kind, namespace, name)) in self._added:
            return self._added[key]
        there = await self._cluster.get(resource, namespace, name)
        return _merged(there, self._applied[key]) if key in self._applied else there

    async def workloads(self, namespace: str, labels: str = "") -> list[Object]:
        return []

    async def select(self, resource: Resource, namespace: str, labels: str, fields: str) -> list[Object]:
        alike = (resource.group, resource.kind, namespace)
        if labels and namespace:  # A job looks for its parts.
            return [obj for key, obj in self._added.items() if key[:3] == alike and selects(labels, obj)]
        listed = await self._cluster.select(resource, namespace, labels, fields)
        there = {obj["metadata"]["name"]: obj for obj in listed}
        for key, obj in self._applied.items():
            if key[:3] == alike:
                there[key[3]] = _merged(there.get(key[3]), obj)
        return list(there.values())

    async def events(self, namespace: str, uid: str) -> list[Object]:
        return []


def _key(obj: Object) -> _Key:
    metadata = obj["metadata"]
    return obj["apiVersion"].rpartition("/")[0], obj["kind"], metadata.get("namespace", ""), metadata["name"]


def _merged(there: Object | None, applied: Object) -> Object:
    """Its conditions are of the spec that goes."""
    labels = (dig(there, "metadata", "labels") or {}) | (dig(applied, "metadata", "labels") or {})
    status: Object = (dig(there, "status") or {}) | {"conditions": []}
    return applied | {"metadata": applied["metadata"] | {"labels": labels}, "status": status}
