"""The managed kinds, as the API server serves them.

A kind's CRD may come, change and go at any time, and so may Kueue's claim on it. Every role asks here, and
to each a kind that Kueue claims is like one that Usher was never given.
"""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, NoReturn

import structlog

from worker import metrics
from worker.kinds.kind import Kind
from worker.kube.client import Kube
from worker.kube.discovery import discover
from worker.kube.errors import KubeError
from worker.kube.kueue import KueueConfigMap
from worker.kube.resources import Resource

log = structlog.get_logger()

POLL_SECONDS = 2


class Served(NamedTuple):
    kind: Kind
    resource: Resource


ByGroupKind = Mapping[tuple[str, str], Served]


class Catalog:
    def __init__(
        self, kube: Kube, kinds: Sequence[Kind], kueue: KueueConfigMap | None = None, *, dry_run: bool = False
    ) -> None:
        """A dry run writes nothing, so it keeps the kinds that Kueue claims, to rehearse taking them over."""
        self.given = {kind.resource: kind for kind in kinds}
        self.kinds = self.given  # Those that Kueue leaves to Usher.
        self.served: dict[str, Served] = {}
        self.by_group_kind: dict[tuple[str, str], Served] = {}
        self.changed = asyncio.Event()
        self._kube, self._kueue, self._dry_run = kube, kueue, dry_run
        self._announced: set[str] = set()
        self._doubted: set[str] = set()

    @property
    def copied_labels(self) -> tuple[str, ...]:
        """Kueue's `labelKeysToCopy`."""
        return self._kueue.config.copied_labels if self._kueue and self._kueue.config else ()

    @property
    def defaults_the_priority_class(self) -> bool:
        """Whether Kueue's own integrations do."""
        return self._kueue is not None and self._kueue.defaults_the_priority_class

    async def load(self) -> None:
        if self._kueue:
            await self._kueue.load()
            self._heed_claims(self._kueue)
        await self.refresh()

    async def may_gain(self, name: str) -> bool:
        """Of a kind that is not managed: whether another process may have seen Kueue let go of it."""
        return (
            name in self.given
            and self._kueue is not None
            and (await self._kueue.is_behind() or name in self.kinds)
        )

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
        served = Served(self.kinds[name], resource) if resource and name in self.kinds else None
        self._serve(name, served)
        return served

    async def keep_current(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            if self._kueue:
                tasks.create_task(self._kueue.keep_current(partial(self._heed_claims, self._kueue)))
            while True:
                await asyncio.sleep(POLL_SECONDS)
                try:
                    await self.refresh()
                except KubeError as error:
                    log.warning("discovery failed", error=str(error))

    def _serve(self, name: str, served: Served | None) -> None:
        if served != self.served.get(name):
            others = {key: value for key, value in self.served.items() if key != name}
            self.served = others | ({name: served} if served else {})
            self.by_group_kind = {
                (each.resource.group, each.resource.kind): each for each in self.served.values()
            }
            self.changed.set()

    def _heed_claims(self, kueue: KueueConfigMap) -> None:
        kinds = {}
        for name, kind in self.given.items():
            framework = kueue.config.claim_on(name) if kueue.config and not self._dry_run else None
            metrics.LEFT_TO_KUEUE.labels(name).set(bool(framework))
            if not framework:
                kinds[name] = kind
                if name not in self.kinds:
                    log.info("taking a kind over from Kueue", kind=name)
            elif name in self.kinds:
                self._serve(name, None)
                log.warning(
                    "leaving a kind to Kueue",
                    kind=name,
                    cause=f"the ConfigMap {kueue.place} turns Kueue's own integration {framework} on",
                    remedy="Move the kind to integrations.externalFrameworks, and restart Kueue.",
                )
        self.kinds = kinds
