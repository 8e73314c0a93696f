"""Owners' changes gather on their way to Redis, and that costs an admission nothing."""

import asyncio
from contextlib import aclosing

from worker.kinds.loader import builtin_kinds
from worker.kube.catalog import Catalog
from worker.kube.resources import Resource
from worker.kube.scope import NamespaceScope
from worker.kube.transport import HttpRequest, open_transport
from worker.stream.keyspace import WORKLOAD_COLLECTION, pod_collection
from worker.stream.store import SnapshotChange
from worker.watch.collection import collections_of
from worker.watch.publisher import Publisher

CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")


class Calls(asyncio.Queue):
    async def publish(self, collection, changes, waited):
        self.put_nowait((collection, waited))
        return True


async def test_an_admission_goes_first_and_is_timed_from_itself():
    calls, now = Calls(), 0
    publisher = Publisher(calls)
    publisher._clock = lambda: now
    await publisher.put("jobs.batch", SnapshotChange("o", "1"))
    now = 5
    await publisher.put(WORKLOAD_COLLECTION, SnapshotChange("w", "2"))
    async with asyncio.TaskGroup() as tasks:
        publishing = tasks.create_task(publisher.keep_publishing())
        assert [await calls.get(), await calls.get()] == [(WORKLOAD_COLLECTION, 0), ("jobs.batch", 5)]
        publishing.cancel()


async def test_a_waiting_workload_goes_with_the_next_admission_or_after_a_while(monkeypatch):
    calls, now = Calls(), 0
    publisher = Publisher(calls)
    publisher._clock = lambda: now
    waiting, admitted = (SnapshotChange("w", "1", "1", letter) for letter in "-a")
    monkeypatch.setattr("worker.watch.publisher.GATHER_SECONDS", 3600)
    async with asyncio.TaskGroup() as tasks:
        publishing = tasks.create_task(publisher.keep_publishing())
        await publisher.put(WORKLOAD_COLLECTION, waiting)
        for _ in range(10):  # More turns of the loop than a call takes.
            await asyncio.sleep(0)
        assert calls.empty()
        now = 5
        await publisher.put(WORKLOAD_COLLECTION, admitted)
        assert await calls.get() == (WORKLOAD_COLLECTION, 0)
        monkeypatch.setattr("worker.watch.publisher.GATHER_SECONDS", 0)
        await publisher.put(WORKLOAD_COLLECTION, waiting)
        assert await calls.get() == (WORKLOAD_COLLECTION, 0)
        publishing.cancel()


async def test_only_owners_are_paced(kube):
    catalog = Catalog(kube, [builtin_kinds()["jobs.batch"]])
    await catalog.refresh()
    assert {
        collection.name: collection.pace > 0 for collection in collections_of(catalog, NamespaceScope(kube))
    } == {
        WORKLOAD_COLLECTION: False,
        "jobs.batch": True,
        pod_collection("jobs.batch"): False,
    }


async def test_a_paced_watch_rests_only_once_it_has_caught_up(plane, kube, namespace, monkeypatch):
    version = (await anext(kube.pages(CONFIG_MAPS, namespace)))["metadata"]["resourceVersion"]
    request = HttpRequest(
        "GET", CONFIG_MAPS.path(namespace), {"watch": "true", "resourceVersion": version}, {}
    )
    pace, real_sleep, told = 3600, asyncio.sleep, []

    async def create(*names):
        for name in names:
            await kube.create(CONFIG_MAPS, namespace, {"metadata": {"name": name}})

    async def sleep(seconds, *args):
        if seconds != pace:
            return await real_sleep(seconds, *args)
        told.append("rest")
        # Creating the later ones gives the first ones time to arrive.
        return await create(*(f"m{len(told)}-{n}" for n in range(10)))

    monkeypatch.setattr(asyncio, "sleep", sleep)
    await create("first")
    async with open_transport(str(plane.kubeconfig)) as api, aclosing(api.stream(request, 60, pace)) as lines:
        async for _ in lines:
            told.append("line")
            if len(told) == 4:
                break
    assert told == ["line", "rest", "line", "line"]
