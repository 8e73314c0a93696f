"""List a resource, then watch it, for ever. All that follows the API server does it through here.

Invariant: a listing's pages and the changes after it leave nothing out. Where the server has forgotten its
history, a new listing begins, and it replaces all that came before.
"""

import asyncio
import itertools
import random
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

import structlog

from worker import metrics
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError, KubeError
from worker.kube.resources import Resource

log = structlog.get_logger()
T = TypeVar("T")

# The server ends each watch after this long, so a connection that is silent for longer is dead.
# Kubernetes' own 5 to 10 minutes would leave admitted quota idle for that long behind a bad proxy.
WATCH_SECONDS = (20, 30)
GRACE_SECONDS = 5
LONGEST_PAUSE = 5.0


class ListingBegins(NamedTuple):
    """Its first request is not yet sent."""


class Page(NamedTuple):
    items: list[Object]
    version: str


class Listed(NamedTuple):
    """What no page has shown is gone."""

    version: str


class ListingFailed(NamedTuple):
    error: KubeError


class Changed(NamedTuple):
    type: str  # ADDED, MODIFIED or DELETED.
    obj: Object


Event = ListingBegins | Page | Listed | ListingFailed | Changed


class _Expired(Exception):
    """The changes since a version cannot be had."""


class Follower:
    def __init__(
        self,
        kube: Kube,
        resource: Resource,
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
    ) -> None:
        self.failure: KubeError | None = None
        self._kube = kube
        self._resource = resource
        self._namespace, self._labels, self._fields = namespace, labels, fields
        self._heard_at = asyncio.get_running_loop().time()

    @property
    def heard_at(self) -> float:
        """When, on the loop's clock, the server last showed that the watch was alive."""
        return self._heard_at

    async def events(self, version: str = "") -> AsyncGenerator[Event]:
        """Never ends. With a version, it begins with the changes after that."""
        clock, expiries = asyncio.get_running_loop().time, 0
        while True:
            if not version:
                async with aclosing(self.until_listed()) as listing:
                    async for event in listing:
                        version = event.version if isinstance(event, Listed) else ""
                        yield event
            began = clock()
            with suppress(_Expired):
                async with aclosing(self._changes(version)) as changes:
                    async for change in changes:
                        yield change
            # A version that is refused as soon as it was listed must not make a busy loop.
            version, expiries = "", expiries + 1 if clock() - began < 1 else 0
            await asyncio.sleep(pause(expiries))

    async def objects(self) -> AsyncGenerator[Changed]:
        """What a listing shows, as ADDED, and each change. A deletion between two listings is not told."""
        async with aclosing(self.events()) as events:
            async for event in events:
                if isinstance(event, Changed):
                    yield event
                elif isinstance(event, Page):
                    for obj in event.items:
                        yield Changed("ADDED", obj)

    async def until_listed(self) -> AsyncGenerator[Event]:
        """Listings, until one is whole."""
        for failures in itertools.count(1):
            try:
                async with aclosing(self.listing()) as listing:
                    async for event in listing:
                        yield event
            except KubeError as error:
                self.failure = error
                log.warning("listing failed", resource=self._resource.name, error=str(error))
                yield ListingFailed(error)
                await asyncio.sleep(error.retry_after + pause(failures))
            else:
                return

    async def listing(self) -> AsyncGenerator[Event]:
        """One try. Raises `KubeError`."""
        yield ListingBegins()
        pages = self._kube.pages(self._resource, self._namespace, labels=self._labels, fields=self._fields)
        async with aclosing(pages):
            async for page in pages:
                version = page["metadata"]["resourceVersion"]
                yield Page(page.pop("items"), version)
        self.failure = None
        yield Listed(version)

    async def _changes(self, version: str) -> AsyncGenerator[Changed]:
        """In order and with none left out, across lost connections."""
        clock = asyncio.get_running_loop().time
        self.failure, self._heard_at, failures = None, clock(), 0
        while True:
            opened_at = clock()
            try:
                if failures:
                    await self._check_history(version)
                async with aclosing(self._open(version)) as events:
                    async for change, obj in events:
                        version, self._heard_at = obj["metadata"]["resourceVersion"], clock()
                        failures = 0
                        if change != "BOOKMARK":
                            yield Changed(change, obj)
            except KubeError as error:
                failures += 1
                await self._recover(error, failures)
            else:
                # A watch that ends at once is a server going down, or a proxy's empty 200.
                brief = clock() - opened_at < 1
                failures, self._heard_at = (failures + 1 if brief else 0), clock()
                if brief:
                    await asyncio.sleep(pause(failures))

    def _open(self, version: str) -> AsyncGenerator[tuple[str, Object]]:
        seconds = random.randint(*WATCH_SECONDS)
        return self._kube.watch(
            self._resource,
            version,
            namespace=self._namespace,
            labels=self._labels,
            fields=self._fields,
            seconds=seconds,
            silence=seconds + GRACE_SECONDS,
        )

    async def _check_history(self, version: str) -> None:
        """After etcd is restored, a watch from a version in its future would wait in silence."""
        pages = self._kube.pages(self._resource, self._namespace, fields=self._fields, size=1)
        async with aclosing(pages):
            page = await anext(pages)
        if int(page["metadata"]["resourceVersion"]) < int(version):
            raise _Expired
        self.failure = None

    async def _recover(self, error: KubeError, failures: int) -> None:
        if isinstance(error, ApiError) and (error.expired or error.code == 404):
            raise _Expired from error
        self.failure = error
        log.warning("watch failed", resource=self._resource.name, error=str(error))
        metrics.RETRIES.labels("watch").inc()
        await asyncio.sleep(error.retry_after + pause(failures))


class Mirror(Generic[T]):
    """An in-memory copy of a resource, by name, or `namespace/name` where it spans namespaces.

    The first listing shows as it comes, and a later one only once it is whole.
    """

    def __init__(self, kube: Kube, resource: Resource, trim: Callable[[Object], T], **selection: Any) -> None:
        """`selection` is a `namespace`, `labels` or `fields`."""
        self.items: dict[str, T] = {}
        self.changed = asyncio.Event()
        self.membership_changed = asyncio.Event()
        self._trim = trim
        self._follower = Follower(kube, resource, **selection)
        self._name_parts = ("name",) if selection.get("namespace") else ("namespace", "name")
        self._listing = self.items
        self._version = ""

    @property
    def failure(self) -> KubeError | None:
        return self._follower.failure

    @property
    def loaded(self) -> bool:
        return bool(self._version)

    async def load(self) -> None:
        """Raises `KubeError`, where `keep_current` would wait."""
        await self._take(self._follower.listing())

    async def keep_current(self) -> NoReturn:
        await self._take(self._follower.events(self._version))
        raise AssertionError("events never end")

    async def _take(self, events: AsyncGenerator[Event]) -> None:
        async with aclosing(events):
            async for event in events:
                match event:
                    case ListingBegins():
                        self._listing = {}
                        self.items = self.items if self.loaded else self._listing
                    case Page(items):
                        self._listing |= {self._name_of(obj): self._trim(obj) for obj in items}
                    case Listed(version):
                        if self._listing.keys() != self.items.keys():
                            self.membership_changed.set()
                        self.items, self._version = self._listing, version
                        self.changed.set()
                    case Changed(change, obj):
                        if change == "DELETED":
                            self.items.pop(self._name_of(obj), None)
                        else:
                            self.items[self._name_of(obj)] = self._trim(obj)
                        self.changed.set()
                        if change != "MODIFIED":
                            self.membership_changed.set()

    def _name_of(self, obj: Object) -> str:
        return "/".join(filter(None, map(obj["metadata"].get, self._name_parts)))


def pause(failures: int) -> float:
    """Jittered backoff for something that is tried for ever."""
    return min(0.1 * 2.0 ** min(failures, 10), LONGEST_PAUSE) * random.uniform(0.5, 1)
