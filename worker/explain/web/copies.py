"""Copies of the resources that `explain` reads, each begun when it is first asked for, and kept current."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import aclosing
from typing import NamedTuple, NoReturn, Protocol

import msgspec

from worker.api.pointer import dig
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError, KubeError
from worker.kube.follow import Changed, Follower, Listed, ListingBegins, ListingFailed, Page
from worker.kube.resources import (
    CLUSTER_QUEUES,
    COHORTS,
    CONFIG_MAPS,
    EVENTS,
    LOCAL_QUEUES,
    WORKLOADS,
    Resource,
)

AFTER_FAILURE_SECONDS = 2
AFTER_REFUSAL_SECONDS = 10  # What may be read and not watched is also read this often.

_QUEUES = (LOCAL_QUEUES, CLUSTER_QUEUES, COHORTS)

Name = tuple[str, str]  # A namespace, and a name in it.


class Topic(NamedTuple):
    """Some objects of one namespace: all, or those with a name, a label, an owner, or an Event's subject."""

    resource: str
    namespace: str
    by: str = ""
    value: str = ""


class Part(NamedTuple):
    """How much of a resource to copy. One with a name is for whoever may get an object, and not list it."""

    namespace: str = ""
    name: str = ""
    labels: str = ""


class Listener(Protocol):
    def changed(self, resource: Resource, obj: Object) -> None:
        """Called with the object as it was, and as it is."""

    def usage_changed(self) -> None:
        """That of a queue, which comes with each admission and bears on no job's state."""

    def rights_changed(self) -> None: ...


class Copy:
    def __init__(self, kube: Kube, resource: Resource, part: Part, listener: Listener) -> None:
        self.resource = resource
        self.settled = asyncio.Event()  # It was read, or else `refusal` says why not.
        self.refusal: ApiError | None = None
        self._kube, self._part, self._listener = kube, part, listener
        self._follower = Follower(kube, resource, namespace=part.namespace, labels=part.labels)
        self._failure: KubeError | None = None
        self._encoded: dict[Name, bytes] = {}  # Far smaller than the objects.
        self._names: dict[Topic, set[Name]] = defaultdict(set)

    @property
    def failure(self) -> KubeError | None:
        return self._failure or self._follower.failure

    def get(self, name: Name) -> Object | None:
        encoded = self._encoded.get(name)
        return msgspec.json.decode(encoded, type=Object) if encoded else None

    def count(self, topic: Topic) -> int:
        return len(self._names.get(topic, ()))

    def about(self, topic: Topic) -> list[Object]:
        return [obj for name in sorted(self._names.get(topic, ())) if (obj := self.get(name))]

    async def keep_current(self) -> NoReturn:
        while True:
            try:
                await (self._read_one() if self._part.name else self._follow())
            except KubeError as error:
                self._fail(error)
            await asyncio.sleep(AFTER_FAILURE_SECONDS if self._failure else AFTER_REFUSAL_SECONDS)

    async def _read_one(self) -> None:
        if obj := await self._kube.get(self.resource, self._part.namespace, self._part.name):
            self._put(obj)
        self._keep_only({name_of(obj)} if obj else set())

    async def _follow(self) -> None:
        listed: set[Name] = set()
        async with aclosing(self._follower.events()) as events:
            async for event in events:
                match event:
                    case ListingBegins():
                        listed = set()
                    case Page(items):
                        listed.update(map(self._put, items))
                    case Listed(version):
                        self._keep_only(listed)
                        if not await self._may_watch(version):
                            return
                    case ListingFailed(error):
                        raise error
                    case Changed("DELETED", obj):
                        self._drop(name_of(obj))
                    case Changed(_, obj):
                        self._put(obj)

    async def _may_watch(self, version: str) -> bool:
        """A refusal comes at once. A follower would try for ever, while the copy grew old."""
        watch = self._kube.watch(self.resource, version, namespace=self._part.namespace, seconds=1)
        try:
            async with aclosing(watch):
                await anext(watch, None)
        except ApiError as error:
            return error.code != 403
        return True

    def _fail(self, error: KubeError) -> None:
        """A refusal empties the copy, as it would a reading of the cluster. An outage only makes it old."""
        if isinstance(error, ApiError) and error.code in (403, 404):
            self._follower.failure = None
            self._keep_only(set(), error if error.code == 403 else None)
            return
        if isinstance(error, ApiError) and error.code != 401 and not self.settled.is_set():
            self._keep_only(set(), error)  # One broken kind must not hold up the rest.
        self._failure = error

    def _keep_only(self, names: set[Name], refusal: ApiError | None = None) -> None:
        for name in self._encoded.keys() - names:
            self._drop(name)
        if self.settled.is_set() and bool(refusal) != bool(self.refusal):
            self._listener.rights_changed()
        self.refusal, self._failure = refusal, None
        self.settled.set()

    def _put(self, obj: Object) -> Name:
        obj |= {"apiVersion": self.resource.api_version, "kind": self.resource.kind}
        obj["metadata"].pop("managedFields", None)
        old = self.get(name := name_of(obj))
        if old == obj:
            return name
        self._encoded[name] = msgspec.json.encode(obj)
        if old and self.resource in _QUEUES and _without_usage(old) == _without_usage(obj):
            self._listener.usage_changed()
            return name
        if old:
            self._unfile(old)
        for topic in topics_of(self.resource, obj):
            self._names[topic].add(name)
        self._listener.changed(self.resource, obj)
        return name

    def _drop(self, name: Name) -> None:
        if old := self.get(name):
            del self._encoded[name]
            self._unfile(old)

    def _unfile(self, old: Object) -> None:
        for topic in set(topics_of(self.resource, old)):
            self._names[topic].discard(name_of(old))
            if not self._names[topic]:
                del self._names[topic]
        self._listener.changed(self.resource, old)


class Copies:
    def __init__(self, kube: Kube, listener: Listener, namespace: str) -> None:
        self.namespace = namespace  # Empty for all.
        self.tasks = asyncio.TaskGroup()  # Whoever asks for copies must first enter it.
        self._kube, self._listener = kube, listener
        self._copies: dict[tuple[Resource, Part], Copy] = {}

    @property
    def failure(self) -> KubeError | None:
        """Why a copy that is in use is growing old."""
        return next(
            (each.failure for each in self._copies.values() if each.failure and not each.refusal), None
        )

    def begun(self, resource: Resource, part: Part) -> Copy:
        if (resource, part) not in self._copies:
            copy = self._copies[resource, part] = Copy(self._kube, resource, part, self._listener)
            self.tasks.create_task(copy.keep_current())
        return self._copies[resource, part]

    async def holding(self, resource: Resource, wanted: Part) -> Copy:
        """The widest that may be read. Raises `ApiError`."""
        if resource == CONFIG_MAPS:  # They are many and large, and one or two matter.
            parts = [wanted]
        elif wanted.namespace:
            parts = [Part(self.namespace and wanted.namespace), Part(wanted.namespace)]
        else:
            parts = [Part(), Part(name=wanted.name)]
        for part in parts:
            await (copy := self.begun(resource, part)).settled.wait()
            if copy.refusal is None:
                return copy
        assert copy.refusal
        raise copy.refusal.with_traceback(None)


def _without_usage(queue: Object) -> list[object]:
    return [queue["metadata"].get("labels"), queue.get("spec"), dig(queue, "status", "conditions")]


def name_of(obj: Object) -> Name:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def topics_of(resource: Resource, obj: Object) -> Iterator[Topic]:
    (namespace, name), metadata = name_of(obj), obj["metadata"]
    if resource == EVENTS:
        yield Topic(resource.name, namespace, "about", dig(obj, "involvedObject", "uid") or "")
        return
    yield Topic(resource.name, "")
    yield Topic(resource.name, namespace)
    yield Topic(resource.name, namespace, "name", name)
    if resource == WORKLOADS:
        for owner in metadata.get("ownerReferences") or ():
            yield Topic(resource.name, namespace, "owner", owner["name"])
    for key, value in (metadata.get("labels") or {}).items():
        yield Topic(resource.name, namespace, "label", f"{key}={value}")
