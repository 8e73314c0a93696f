"""A running owner's change waits for company in the watcher, and that costs an admission nothing."""

import asyncio

from worker.decide.snapshots import Standing
from worker.stream.space import WORKLOAD_FEED
from worker.stream.store import Change
from worker.watch.publisher import Publisher


class Calls(asyncio.Queue):
    async def publish(self, feed, changes, waited):
        self.put_nowait((feed, waited))


async def test_an_admission_ends_the_wait_goes_first_and_is_timed_from_itself(monkeypatch):
    monkeypatch.setattr("worker.watch.publisher.LINGER_SECONDS", 3600)
    calls, now = Calls(), 0
    publisher = Publisher(calls)
    publisher._clock = lambda: now
    async with asyncio.TaskGroup() as tasks:
        publishing = tasks.create_task(publisher.keep_publishing())
        await publisher.put("jobs.batch", Change("o", "1", standing=Standing.OWNER_RUNNING))
        await asyncio.sleep(0)
        now = 5
        await publisher.put(WORKLOAD_FEED, Change("w", "2", standing=Standing.WORKLOAD_MAY_RUN))
        assert [await calls.get(), await calls.get()] == [(WORKLOAD_FEED, 0), ("jobs.batch", 5)]
        publishing.cancel()
