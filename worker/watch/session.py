"""One unbroken stretch of watching: list everything, then follow it, until something makes that worthless."""

import asyncio
from contextlib import aclosing, suppress
from typing import NoReturn

import structlog

from worker import metrics
from worker.kube.catalog import Catalog
from worker.kube.client import Kube
from worker.kube.errors import ApiError, KubeError
from worker.kube.follow import Expired, Follower, pause
from worker.kube.scope import NamespaceScope
from worker.stream.store import Store
from worker.watch.collection import Collection, collections_of
from worker.watch.publisher import Publisher

log = structlog.get_logger()

RELIST_SECONDS = 3600


class KindsChanged(Exception):
    pass


class EtcdRestored(Exception):
    pass


class Session:
    def __init__(self, kube: Kube, catalog: Catalog, scope: NamespaceScope, store: Store) -> None:
        catalog.changed.clear()
        self._catalog, self._scope, self._store = catalog, scope, store
        self._publisher = Publisher(store)
        self._collections = {
            collection: Follower(kube, collection.resource, labels=collection.labels, pace=collection.pace)
            for collection in collections_of(catalog)
        }
        self._listed = {collection: asyncio.Event() for collection in self._collections}
        self._synced = False
        self._clock = asyncio.get_running_loop().time

    def obstacles(self) -> list[str]:
        failures = (self._publisher.failure, *(follower.failure for follower in self._collections.values()))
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
            for collection in self._collections:
                tasks.create_task(self._keep_following(collection))
            await self._catalog.changed.wait()
            raise KindsChanged

    async def _keep_following(self, collection: Collection) -> NoReturn:
        expiries = 0
        while True:
            version = await self._list(collection)
            self._listed[collection].set()
            began = self._clock()
            with suppress(Expired, ApiError):
                await self._follow(collection, version)
            metrics.RELISTS.labels("expired").inc()
            # A version that is refused as soon as it was listed must not make a busy loop.
            expiries = expiries + 1 if self._clock() - began < 1 else 0
            await asyncio.sleep(pause(expiries))

    async def _follow(self, collection: Collection, version: str) -> None:
        async with aclosing(self._collections[collection].changes(version)) as events:
            async for event, obj in events:
                stamp = obj["metadata"]["resourceVersion"]
                if change := collection.change(obj, stamp, self._scope, gone=event == "DELETED"):
                    await self._publisher.put(collection.name, change)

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
            for collection in self._collections:
                await self._list(collection)

    async def _list(self, collection: Collection) -> str:
        follower, failures = self._collections[collection], 0
        while True:
            try:
                version = await self._list_once(collection)
            except KubeError as error:
                follower.failure, failures = error, failures + 1
                log.warning("listing failed", resource=collection.name, error=str(error))
                if isinstance(error, ApiError) and error.code == 404:
                    self._catalog.doubt(collection.name)
                await asyncio.sleep(error.retry_after + pause(failures))
            else:
                follower.failure = None
                return version

    async def _list_once(self, collection: Collection) -> str:
        stored = await self._publisher.persist(lambda: self._store.newest(collection.name))
        async with aclosing(self._collections[collection].pages()) as pages:
            async for page in pages:
                version: str = page["metadata"]["resourceVersion"]
                if int(version) < stored:
                    raise EtcdRestored
                seen_at = self._clock()
                changes = (collection.change(obj, version, self._scope) for obj in page.pop("items"))
                await self._publisher.publish(
                    collection.name, [each for each in changes if each and each.snapshot], seen_at
                )
        await self._publisher.persist(lambda: self._store.sweep(collection.name, version))
        return version
