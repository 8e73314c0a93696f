"""An in-memory copy of a cluster-scoped resource that has few objects."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Generic, NoReturn, TypeVar

import structlog

from worker.kube.client import Kube, Object
from worker.kube.errors import KubeError
from worker.kube.follow import Expired, Follower, pause
from worker.kube.resources import Resource

log = structlog.get_logger()
T = TypeVar("T")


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
