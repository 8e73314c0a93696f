"""Where facts come from: the API server, or files."""

import re
from collections import defaultdict
from typing import NamedTuple, Protocol

from worker.api.pointer import dig
from worker.explain.files import Files
from worker.kube.client import Kube
from worker.kube.errors import ApiError
from worker.kube.resources import EVENTS, WORKLOADS, Resource
from worker.kube.transport import HttpRequest
from worker.manifests import Object

_DISCOVERY = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
_METADATA = {"Accept": "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"}


def forbidden(error: Exception) -> bool:
    return isinstance(error, ApiError) and error.code == 403


class Type(NamedTuple):
    resource: Resource
    other_names: tuple[str, ...] = ()

    @classmethod
    def guessed(cls, api_version: str, kind: str) -> "Type":
        group, _, version = api_version.rpartition("/")
        return cls(Resource(group, version, _plural(kind), kind))

    def answers_to(self, spelling: str) -> bool:
        """As for kubectl: job, Jobs, jobs.batch, jobs.v1.batch, or a short name."""
        name, _, group = spelling.lower().partition(".")
        resource = self.resource
        named = name in (resource.plural, resource.kind.lower(), *self.other_names)
        return named and resource.group.startswith(group.removeprefix(f"{resource.version}."))


class ObjectSource(Protocol):
    """Each method may raise `KubeError`."""

    complete: bool  # What it lacks does not exist.

    async def types(self, *, afresh: bool = False) -> list[Type]:
        """Those that live in namespaces, each in its preferred version first."""

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None: ...

    async def workloads(self, namespace: str, labels: str = "") -> list[Object]:
        """At least the metadata, of at least those selected. The server has to look at every one."""

    async def select(self, resource: Resource, namespace: str, labels: str, fields: str) -> list[Object]:
        """`labels` is a label selector. `fields` only saves work, and may be ignored."""

    async def events(self, namespace: str, uid: str) -> list[Object]: ...


class ClusterSource:
    complete = True

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._types: list[Type] = []

    async def types(self, *, afresh: bool = False) -> list[Type]:
        if afresh or not self._types:
            lists = [
                await self._kube.call("get", "discovery", HttpRequest("GET", path, {}, _DISCOVERY))
                for path in ("/api", "/apis")
            ]
            self._types = [
                each for found in lists for group in found.get("items") or () for each in _types(group)
            ]
        return self._types

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        return await self._kube.get(resource, namespace, name)

    async def workloads(self, namespace: str, labels: str = "") -> list[Object]:
        # In one page, which the server can answer from its memory.
        request = HttpRequest("GET", WORKLOADS.path(namespace), {"labelSelector": labels}, _METADATA)
        return (await self._kube.call("list", WORKLOADS.name, request)).get("items") or []

    async def select(self, resource: Resource, namespace: str, labels: str, fields: str) -> list[Object]:
        return await self._kube.items(resource, namespace, labels=labels, fields=fields)

    async def events(self, namespace: str, uid: str) -> list[Object]:
        return await self._kube.items(EVENTS, namespace, fields=f"involvedObject.uid={uid}")


async def resource_in(source: ObjectSource, group: str, kind: str) -> Resource | None:
    for afresh in (False, True):
        for each in await source.types(afresh=afresh):
            if (each.resource.group, each.resource.kind) == (group, kind):
                return each.resource
    return None


def _types(group: Object) -> list[Type]:
    return [
        Type(
            Resource(group["metadata"].get("name", ""), version["version"], entry["resource"], kind),
            (entry.get("singularResource", ""), *entry.get("shortNames", ())),
        )
        for version in group.get("versions") or ()
        for entry in version.get("resources") or ()
        if entry["scope"] == "Namespaced" and (kind := dig(entry, "responseKind", "kind"))
    ]


class FileSource:
    complete = False

    def __init__(self, files: Files) -> None:
        self.objects: dict[tuple[str, str, str, str], Object] = {}
        self._alike: dict[tuple[str, str, str], list[Object]] = defaultdict(list)
        self._types: dict[Type, None] = {}
        self._events: dict[str, list[Object]] = defaultdict(list)
        for saved in files.readable:
            (group, kind), obj = saved.group_kind, saved.obj
            if name := dig(obj, "metadata", "generateName"):  # A job that was not yet submitted.
                obj["metadata"].setdefault("name", name)
            namespace, name = (str(dig(obj, "metadata", field) or "") for field in ("namespace", "name"))
            self.objects[group, kind, namespace, name] = obj
            self._alike[group, kind, namespace].append(obj)
            self._types[Type.guessed(str(obj["apiVersion"]), kind)] = None
            if kind == EVENTS.kind and (uid := dig(obj, "involvedObject", "uid")):
                self._events[str(uid)].append(obj)

    async def types(self, *, afresh: bool = False) -> list[Type]:
        return list(self._types)

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        return self.objects.get((resource.group, resource.kind, namespace, name))

    async def workloads(self, namespace: str, labels: str = "") -> list[Object]:
        return self._alike[WORKLOADS.group, WORKLOADS.kind, namespace]

    async def select(self, resource: Resource, namespace: str, labels: str, fields: str) -> list[Object]:
        return [obj for obj in self._alike[resource.group, resource.kind, namespace] if selects(labels, obj)]

    async def events(self, namespace: str, uid: str) -> list[Object]:
        return self._events.get(uid, [])


def terms_of(selector: str) -> list[tuple[str, list[str]]]:
    """Each key with the values that it may have. With none it must be there, or after a `!` must not."""
    terms = (term.replace(" in ", "=").partition("=") for term in re.findall(r"(?:[^,(]|\(.*?\))+", selector))
    return [(key, values.strip("()").split(",") if equals else []) for key, equals, values in terms]


def selects(selector: str, obj: Object) -> bool:
    labels = dig(obj, "metadata", "labels") or {}
    return all(
        labels.get(key) in values if values else (key.removeprefix("!") in labels) != key.startswith("!")
        for key, values in terms_of(selector)
    )


def _plural(kind: str) -> str:
    """The guess that Kubernetes' own clients make when they have no server to ask."""
    name = kind.lower()
    return name[:-1] + "ies" if name.endswith("y") else name + ("es" if name.endswith("s") else "s")
