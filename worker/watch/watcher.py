"""The watcher role. Any number run at once, all alike: a second copy of a change does nothing."""

import asyncio
from contextlib import aclosing
from typing import NoReturn

import structlog

from worker import metrics
from worker.kube.catalog import Catalog
from worker.kube.client import Kube
from worker.kube.scope import NamespaceScope
from worker.stream.heartbeat import Heartbeat
from worker.stream.keyspace import Keyspace
from worker.stream.store import LostWrites, Store
from worker.watch.collection import collections_of
from worker.watch.session import EtcdRestored, KindsChanged, Session

log = structlog.get_logger()

_REASONS = {EtcdRestored: "etcd_restored", LostWrites: "redis_lost_writes", KindsChanged: "kinds"}


class Watcher:
    def __init__(
        self, kube: Kube, catalog: Catalog, scope: NamespaceScope, keyspace: Keyspace, name: str
    ) -> None:
        self._kube, self._catalog, self._scope = kube, catalog, scope
        self._store = Store(keyspace, name)
        self._heartbeat = Heartbeat(keyspace, name)
        self._session: Session | None = None
        for reason in (*_REASONS.values(), "expired", "hourly", "namespaces"):
            metrics.RELISTS.labels(reason)

    async def prepare(self) -> None:
        """Fail at once on a missing permission, which waiting would not mend."""
        for collection in collections_of(self._catalog):
            async with aclosing(self._kube.pages(collection.resource, size=1)) as pages:
                await anext(pages)

    def obstacles(self) -> list[str]:
        return self._session.obstacles() if self._session else ["still listing"]

    async def run(self, stopping: asyncio.Event) -> None:
        """There is nothing to drain: the next watcher's listing sees whatever this one had not published."""
        async with asyncio.TaskGroup() as tasks:
            owned = [
                tasks.create_task(self._keep_watching()),
                tasks.create_task(self._heartbeat.keep_beating(self._report)),
            ]
            await stopping.wait()
            for task in owned:
                task.cancel()

    def _report(self) -> str:
        ready = not self.obstacles()
        metrics.ROLE_READY.labels("watcher").set(ready)
        for name, age in (self._session.watch_ages() if self._session else {}).items():
            metrics.WATCH_AGE.labels(name).set(age)
        return "watcher" if ready else "starting"

    async def _keep_watching(self) -> NoReturn:
        reason = ""
        while True:
            self._session = Session(self._kube, self._catalog, self._scope, self._store)
            try:
                await self._session.run(wipe=reason == _REASONS[EtcdRestored])
            except* (EtcdRestored, LostWrites, KindsChanged) as group:
                reason = next(name for cause, name in _REASONS.items() if group.subgroup(cause))
            metrics.RELISTS.labels(reason).inc()
            metrics.WATCH_AGE.clear()
            log.info("listing again", reason=reason)
