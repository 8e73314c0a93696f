"""Bulk passes give way to urgent ones without being starved, and the passes of one key take turns."""

import asyncio
from contextlib import asynccontextmanager

from redis.asyncio import Redis

from tests.support.cluster import eventually
from worker.sandbox.objects import JOBS
from worker.sandbox.redis_server import redis_server
from worker.stream.queue import GROUP
from worker.work.room import CEILING


class HeldStarts:
    def __init__(self, named=""):
        self.calls, self.release, self._named = [], asyncio.Event(), named

    async def __call__(self, call):
        if call.verb == "patch" and call.about(JOBS) and self._named in call.path:
            self.calls.append(call)
            await self.release.wait()


@asynccontextmanager
async def beside_held_starts(start_usher, proxy, queued, scheduler, count):
    """Under `--concurrency 1`, with the starts of that many admitted Jobs held on their way."""
    async with start_usher("run", "--concurrency", "1", kubeconfig=proxy.kubeconfig) as usher:
        admitted = [await queued(f"held-{number}") for number in range(count)]
        usher.kill()  # So that no bulk entry is left for these, which could start them too.
        for story in admitted:
            await scheduler.admit(story.created)
        with proxy.ruled_by(held := HeldStarts("held-")):
            await usher.start()
            await usher.until(lambda: len(held.calls) >= min(count, CEILING), "send the starts")
            yield held
            held.release.set()
        for story in admitted:
            await story.suspended(False)


async def test_new_jobs_get_workloads_while_starts_wait_for_room(start_usher, proxy, queued, scheduler):
    async with beside_held_starts(start_usher, proxy, queued, scheduler, CEILING + 1) as held:
        for number in range(3):
            await queued(f"new-{number}")
        assert len(held.calls) == CEILING


async def test_a_start_that_hangs_holds_up_no_other(start_usher, proxy, queued, scheduler):
    async with beside_held_starts(start_usher, proxy, queued, scheduler, 1) as held:
        healthy = await queued("healthy")
        await scheduler.admit(healthy.created)
        await healthy.suspended(False)
        assert len(held.calls) == 1  # It has not timed out and been sent again.


async def test_a_pass_that_waited_its_turn_does_not_repeat_the_start(start_usher, proxy, queued, scheduler):
    async with (
        redis_server() as server,  # Its own, as it counts entries.
        start_usher("run", "--redis-url", server.url, kubeconfig=proxy.kubeconfig),
        Redis.from_url(server.url) as redis,
    ):
        story = await queued()
        (urgent,) = await redis.keys("usher:*:urgent")

        async def taken(count):
            return (await redis.xpending(urgent, GROUP))["pending"] == count

        with proxy.ruled_by(held := HeldStarts()):
            await scheduler.admit(story.created)
            await eventually(lambda: held.calls)
            await eventually(lambda: taken(1))
            await story.edit_workload({"metadata": {"labels": {"touched": "yes"}}})
            await eventually(lambda: taken(2))
            held.release.set()
            await eventually(lambda: taken(0))
        assert len(held.calls) == 1
