"""How long recovery takes. Times come from the recorded history, and are printed; counts are asserted."""

import asyncio
import random
import statistics
import time
from collections import Counter

import pytest

from tests.chaos.fleet import fleet_of, leftovers
from tests.chaos.history import Job, Workload, recording
from tests.chaos.traffic import Life
from tests.faults.sentinel import client_of
from tests.support.cluster import eventually, eventually_passes
from worker.sandbox.objects import JOBS
from worker.sandbox.redis_server import redis_server

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

CLAIM_AFTER = 5  # The default.
OWNERS = 5000


@pytest.fixture
async def redis():
    async with redis_server() as server, client_of(server) as client:
        client.url = server.url
        yield client


@pytest.fixture
async def fleet(plane, kube, redis):
    async with fleet_of(plane, "--redis-url", redis.url) as fleet:
        yield fleet
        assert not fleet.crashes()


async def waiting_jobs(kube, history, count):
    lives = [Life(kube, history, f"job-{number}", random.Random(number)) for number in range(count)]
    room = asyncio.Semaphore(50)

    async def submit(life):
        async with room:
            await life.submit()

    await asyncio.gather(*map(submit, lives))
    return lives


async def idle(redis, fleet):
    async def empty():
        assert not (await leftovers(redis, fleet.prefix))["entries"]
        for watcher in fleet.watchers:
            assert await watcher.ready()

    await eventually_passes(empty, timeout=600, every=0.2)


async def start(life):
    await life.admit()
    await life.until(lambda job, workload: not job.suspended)


def times_of(history, lives):
    """When each was admitted, and when it started."""
    admitted = {
        state.job: at for _, state, at in history.writes if isinstance(state, Workload) and state.reserved
    }
    started = {
        state.job: at for _, state, at in history.writes if isinstance(state, Job) and not state.suspended
    }
    return [(admitted[life.name], started[life.name]) for life in lives]


def spread(seconds):
    return f"median {statistics.median(seconds):.3f} s, longest {max(seconds):.3f} s, of {len(seconds)}"


async def test_losing_a_watcher(plane, kube, redis, fleet):
    async with recording(plane) as history, asyncio.TaskGroup() as tasks:
        lives = await waiting_jobs(kube, history, 200)
        await idle(redis, fleet)
        starts = []
        for number, life in enumerate(lives):
            if number == len(lives) // 2:
                fleet.watchers[0].kill()
            starts.append(tasks.create_task(start(life)))
            await asyncio.sleep(0.1)
        await asyncio.gather(*starts)
    delays = [started - admitted for admitted, started in times_of(history, lives)]
    print(f"\nAdmission to start, with two watchers: {spread(delays[:100])}")
    print(f"From the moment that one is killed: {spread(delays[100:])}. The aim: at most 1 s more.")
    assert not await fleet.watchers[1].metric("usher_relists_total")


async def test_losing_a_worker(plane, kube, redis, fleet):
    victim, held = fleet.workers[0], set()

    async def hold_starts(call):
        if call.verb == "patch" and call.about(JOBS):
            held.add(call.path.rpartition("/")[2])
            await asyncio.Event().wait()

    async with recording(plane) as history:
        lives = await waiting_jobs(kube, history, 60)
        await idle(redis, fleet)
        with fleet.proxies[victim].ruled_by(hold_starts):
            for life in lives:
                await life.admit()
            await eventually(
                lambda: all(each.name in held or not history.jobs[each.name].suspended for each in lives)
            )
            victim.kill()
        killed_at = asyncio.get_running_loop().time()
        orphans = [life for life in lives if history.jobs[life.name].suspended]
        await asyncio.gather(*map(start, orphans))
    delays = [started - killed_at for _, started in times_of(history, orphans)]
    print(f"\nFrom a worker's death to the starts it held: {spread(delays)}. The aim: {CLAIM_AFTER + 1} s.")
    assert sum([await worker.metric("usher_claimed_total") for worker in fleet.workers[1:]]) >= len(orphans)


async def test_a_flush_with_thousands_of_owners(plane, kube, redis, fleet):
    async with recording(plane) as history:
        first, *_ = await waiting_jobs(kube, history, OWNERS)
        await idle(redis, fleet)
        memory = (await redis.info("memory"))["used_memory"]
        await redis.flushall()
        flushed_at = time.monotonic()
        await start(first)
        resumed = time.monotonic() - flushed_at
        await idle(redis, fleet)
        drained = time.monotonic() - flushed_at
    calls = [call for proxy in fleet.proxies.values() for call in proxy.calls if call.at >= flushed_at]
    verbs = Counter(call.verb for call in calls)
    print(f"\nAfter a flush with {OWNERS} owners in {memory / 2**20:.1f} MiB of Redis:")
    print(f"starts resume in {resumed:.1f} s, and every key has had a pass in {drained:.1f} s")
    print(f"{len(calls)} API requests: {dict(verbs)}")
    assert await redis.hlen(f"{fleet.prefix}:bodies") == 2 * OWNERS
    assert verbs["get"] + verbs["list"] < OWNERS / 20
