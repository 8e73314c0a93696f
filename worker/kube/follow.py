"""Keep a watch open for as long as the server's history allows."""

import asyncio
import random
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Generic, NoReturn, TypeVar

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


class Expired(Exception):
    """The changes since a version cannot be had: list again."""


class Follower:
    """One resource's changes, in order and with none left out, across lost connections."""

    def __init__(
        self,
        kube: Kube,
        resource: Resource,
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        pace: float = 0,
    ) -> None:
        self.failure: KubeError | None = None
        self._kube = kube
        self._resource, self._pace = resource, pace
        self._namespace, self._labels, self._fields = namespace, labels, fields
        self._heard_at = asyncio.get_running_loop().time()

    @property
    def heard_at(self) -> float:
        """When, on the loop's clock, the server last showed that the watch was alive."""
        return self._heard_at

    def pages(self) -> AsyncGenerator[Object]:
        return self._kube.pages(self._resource, self._namespace, labels=self._labels, fields=self._fields)

    async def changes(self, version: str) -> AsyncGenerator[tuple[str, Object]]:
        """ADDED, MODIFIED and DELETED events after `version`. Raises `Expired`, or a 404's `ApiError`."""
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
                            yield change, obj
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
            pace=self._pace,
        )

    async def _check_history(self, version: str) -> None:
        """After etcd is restored, a watch from a version in its future would wait in silence."""
        async with aclosing(self._kube.pages(self._resource, self._namespace, size=1)) as pages:
            page = await anext(pages)
        if int(page["metadata"]["resourceVersion"]) < int(version):
            raise Expired
        self.failure = None

    async def _recover(self, error: KubeError, failures: int) -> None:
        if isinstance(error, ApiError) and error.expired:
            raise Expired from error
        if isinstance(error, ApiError) and error.code == 404:
            raise error
        self.failure = error
        log.warning("watch failed", resource=self._resource.name, error=str(error))
        metrics.RETRIES.labels("watch").inc()
        await asyncio.sleep(error.retry_after + pause(failures))


class Mirror(Generic[T]):
    def __init__(self, kube: Kube, resource: Resource, trim: Callable[[Object], T], labels: str = "") -> None:
        self.items: dict[str, T] = {}
        self.membership_changed = asyncio.Event()
        self._resource = resource
        self._trim = trim
        self._follower = Follower(kube, resource, labels=labels)
        self._version: str | None = None

    @property
    def failure(self) -> KubeError | None:
        return self._follower.failure

    async def load(self) -> str:
        items: dict[str, T] = {}
        async for page in self._follower.pages():
            items |= {obj["metadata"]["name"]: self._trim(obj) for obj in page["items"]}
        if self._version is not None and items.keys() != self.items.keys():
            self.membership_changed.set()
        version: str = page["metadata"]["resourceVersion"]
        self.items, self._version = items, version
        return version

    async def keep_current(self) -> NoReturn:
        version, failures = self._version, 0
        clock = asyncio.get_running_loop().time
        while True:
            began = clock()
            try:
                await self._follow(version or await self.load())
            except Expired:
                # A version that is refused as soon as it was listed must not make a busy loop.
                failures = failures + 1 if clock() - began < 1 else 0
            except KubeError as error:
                self._follower.failure, failures = error, failures + 1
                log.warning("listing failed", resource=self._resource.name, error=str(error))
                await asyncio.sleep(error.retry_after)
            version = None
            await asyncio.sleep(pause(failures))

    async def _follow(self, version: str) -> None:
        async with aclosing(self._follower.changes(version)) as changes:
            async for change, obj in changes:
                if change == "DELETED":
                    self.items.pop(obj["metadata"]["name"], None)
                else:
                    self.items[obj["metadata"]["name"]] = self._trim(obj)
                if change != "MODIFIED":
                    self.membership_changed.set()


def pause(failures: int) -> float:
    """Jittered backoff for something that is tried for ever."""
    return min(0.1 * 2.0 ** min(failures, 10), LONGEST_PAUSE) * random.uniform(0.5, 1)
