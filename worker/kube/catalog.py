"""The managed kinds, as the API server serves them. A kind's CRD may come, change and go at any time."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import structlog

from worker.kinds.kind import Kind
from worker.kube.client import Kube
from worker.kube.discovery import discover
from worker.kube.errors import KubeError
from worker.kube.resources import Resource

log = structlog.get_logger()

POLL_SECONDS = 2


class Served(NamedTuple):
    kind: Kind
    resource: Resource


class Catalog:
    def __init__(self, kube: Kube, kinds: Sequence[Kind]) -> None:
        self.kinds = {kind.resource: kind for kind in kinds}
        self.served: dict[str, Served] = {}
        self.by_group_kind: dict[tuple[str, str], Served] = {}
        self.changed = asyncio.Event()
        self._kube = kube
        self._announced: set[str] = set()
        self._doubted: set[str] = set()

    async def refresh(self) -> None:
        """Look for the kinds that are still missing, or in doubt."""
        for name in [name for name in self.kinds if name not in self.served or name in self._doubted]:
            if not await self.rediscover(name) and name not in self._announced:
                self._announced.add(name)
                log.warning("waiting for a CRD; the other kinds go on", kind=name)

    def doubt(self, name: str) -> None:
        """After a 404: the version that was found may be served no more."""
        self._doubted.add(name)

    async def rediscover(self, name: str) -> Served | None:
        resource = await discover(self._kube, name)
        self._doubted.discard(name)
        served = Served(self.kinds[name], resource) if resource else None
        if served != self.served.get(name):
            others = {key: value for key, value in self.served.items() if key != name}
            self.served = others | ({name: served} if served else {})
            self.by_group_kind = {
                (each.resource.group, each.resource.kind): each for each in self.served.values()
            }
            self.changed.set()
        return served

    async def keep_current(self) -> NoReturn:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.refresh()
            except KubeError as error:
                log.warning("discovery failed", error=str(error))
