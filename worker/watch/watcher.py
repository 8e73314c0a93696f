"""Follow every collection into Redis, and start over when Redis, etcd or the kinds call for it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from typing import NoReturn

import structlog

from worker import metrics
from worker.kube.catalog import Catalog
from worker.kube.client import Kube
from worker.kube.errors import ApiError
from worker.kube.follow import Changed, Event, Follower, Listed, ListingBegins, ListingFailed, Page
from worker.kube.scope import NamespaceScope
from worker.stream.heartbeat import Heartbeat
from worker.stream.keyspace import Keyspace
from worker.stream.store import LostWrites, Store
from worker.watch.collection import Collection, collections_of
from worker.watch.publisher import FULL, Publisher

log = structlog.get_logger()

RELIST_SECONDS = 3600


class KindsChanged(Exception):
    pass


class EtcdRestored(Exception):
    pass


_REASONS = {EtcdRestored: "etcd_restored", LostWrites: "redis_lost_writes", KindsChanged: "kinds"}


class Watcher:
    def __init__(
        self, kube: Kube, catalog: Catalog, scope: NamespaceScope, keyspace: Keyspace, name: str
    ) -> None:
        self._kube, self._catalog, self._scope = kube, catalog, scope
        self._store = Store(keyspace, name)
        self._heartbeat = Heartbeat(keyspace, name)
        self._session: Session | None = None
        for reason in (*_REASONS.values(), "expired", "hourly", "namespaces", "redis_was_full"):
            metrics.RELISTS.labels(reason)

    async def prepare(self) -> None:
        """Fail at once on a missing permission, which waiting would not mend."""
        for collection in collections_of(self._catalog, self._scope):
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


class Session:
    """One unbroken stretch of watching: list everything, then follow it, until that is worthless."""

    def __init__(self, kube: Kube, catalog: Catalog, scope: NamespaceScope, store: Store) -> None:
        catalog.changed.clear()
        self._catalog, self._scope, self._store = catalog, scope, store
        self._publisher = Publisher(store)
        self._collections = {
            collection: Follower(kube, collection.resource, labels=collection.labels)
            for collection in collections_of(catalog, scope)
        }
        self._listed = {collection: asyncio.Event() for collection in self._collections}
        self._synced = False
        self._clock = asyncio.get_running_loop().time

    def obstacles(self) -> list[str]:
        failures = (
            self._publisher.failure or (self._publisher.full and FULL),
            *(follower.failure for follower in self._collections.values()),
        )
        return sorted({str(failure) for failure in failures if failure}) or (
            [] if self._synced else ["still listing"]
        )

    def watch_ages(self) -> dict[str, float]:
        return {
            collection.name: self._clock() - follower.heard_at
            for collection, follower in self._collections.items()
        }

    async def run(self, *, wipe: bool) -> None:
        """Ends only by raising a group with `LostWrites`, `KindsChanged` or `EtcdRestored`."""
        await self._publisher.persist(lambda: self._store.begin(wipe=wipe))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._publisher.keep_publishing())
            tasks.create_task(self._publisher.keep_counting())
            tasks.create_task(self._keep_queueing_every_key())
            tasks.create_task(self._keep_filling_in())
            for collection, follower in self._collections.items():
                tasks.create_task(self._publish(collection, follower.events()))
            await self._catalog.changed.wait()
            raise KindsChanged

    async def _keep_queueing_every_key(self) -> NoReturn:
        """Later listings run beside the watches, so they delay no start."""
        rescoped = self._scope.mirror.membership_changed if self._scope.mirror else asyncio.Event()
        for listed in self._listed.values():
            await listed.wait()
        while True:
            await self._publisher.persist(self._store.queue_every_key)
            self._synced = True
            with suppress(TimeoutError):
                async with asyncio.timeout(RELIST_SECONDS):
                    await rescoped.wait()
            metrics.RELISTS.labels("namespaces" if rescoped.is_set() else "hourly").inc()
            rescoped.clear()
            await self._list_again()

    async def _keep_filling_in(self) -> NoReturn:
        """Each snapshot that a full Redis left out queues its key as it arrives."""
        while True:
            await self._publisher.room_again.wait()
            self._publisher.room_again.clear()
            metrics.RELISTS.labels("redis_was_full").inc()
            began = self._clock()
            await self._list_again()
            # At the brim, each listing fills it again.
            await asyncio.sleep(1 + 3 * (self._clock() - began))

    async def _list_again(self) -> None:
        for collection, follower in self._collections.items():
            await self._publish(collection, follower.until_listed())

    async def _publish(self, collection: Collection, events: AsyncGenerator[Event]) -> None:
        name, publisher, stored, listed = collection.name, self._publisher, 0, False
        async with aclosing(events):
            async for event in events:
                match event:
                    case Changed(change_type, obj):
                        as_of, gone = obj["metadata"]["resourceVersion"], change_type == "DELETED"
                        for change in collection.changes(obj, as_of, gone=gone):
                            await publisher.put(name, change)
                    case ListingBegins():
                        metrics.RELISTS.labels("expired").inc(listed)
                        stored, listed = await publisher.persist(partial(self._store.newest, name)), False
                    case Page(items, version):
                        if int(version) < stored:
                            raise EtcdRestored
                        seen_at = self._clock()
                        changes = [each for obj in items for each in collection.changes(obj, version)]
                        await publisher.publish(name, [each for each in changes if each.snapshot], seen_at)
                    case Listed(version):
                        await publisher.persist(partial(self._store.sweep, name, version))
                        self._listed[collection].set()
                        listed = True
                    case ListingFailed(ApiError(code=404)):
                        self._catalog.doubt(name)
