"""Changes that can wait gather on their way to Redis, and that costs an admission nothing."""

import asyncio

from worker.stream.keyspace import WORKLOAD_COLLECTION
from worker.stream.store import SnapshotChange
from worker.watch.publisher import Publisher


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
    waiting, admitted = SnapshotChange("w", "1", can_wait=True), SnapshotChange("w", "2")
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
