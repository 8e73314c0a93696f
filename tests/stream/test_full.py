"""A real Redis at its maxmemory."""

import pytest

from tests.stream.rig import ADMITTED, JOBS, Rig, a_workload, an_owner, key
from worker.sandbox.programs import find_program
from worker.sandbox.redis_server import redis_server
from worker.stream.connection import connect
from worker.stream.passes import Backoff, PassResult
from worker.stream.store import SnapshotChange, owner_id

BULKY = {"refusal": "x" * 15_000}


@pytest.fixture(scope="module", params=["redis-server", "valkey-server"])
async def redis(request):
    executable = await find_program(request.param)
    async with redis_server(executable=executable) as server, connect(server.url) as client:
        yield client


@pytest.fixture
async def full(redis):
    """With the job `job` in it."""
    await redis.config_set("maxmemory", 0)
    await redis.flushall()
    rig = Rig(redis)
    await rig.store.begin()
    await rig.store.queue_every_key()
    await rig.publish(an_owner(1))
    await rig.drain()
    await redis.config_set("maxmemory", 1)
    return rig


async def stored_bytes(rig):
    return sum(map(len, await rig.redis.hvals(rig.keyspace.key("bodies"))))


async def test_a_removal_gets_past_a_new_job_that_is_left_out(full):
    assert not await full.store.publish(JOBS, [an_owner(2, "new"), SnapshotChange(owner_id(key()), "3")])
    assert not await full.redis.exists(full.keyspace.key("bodies"))


async def test_a_job_that_it_has_goes_on(full):
    await full.publish(a_workload(2, *ADMITTED))
    assert (await full.drain(PassResult(Backoff("why", 1, 0, 0, stuck=True))))["job"].workloads[0].may_run
    await full.queue.tend([], wake_stuck=True)
    assert (await full.drain())["job"].due


async def test_a_new_watcher_can_list_and_so_remove_what_was_deleted(full):
    store = await full.watcher("new")
    assert await store.newest(JOBS) == 1
    await store.sweep(JOBS, "2")
    assert not await full.redis.exists(full.keyspace.key("bodies"))


async def test_what_was_left_out_is_taken_once_there_is_room(full):
    await full.publish(an_owner(2, "new"))
    await full.redis.config_set("maxmemory", 0)
    assert await full.store.publish(JOBS, [an_owner(2, "new")])
    assert list(await full.drain()) == ["new"]


async def test_the_jobs_that_it_has_grow_only_so_far_past_the_limit(full):
    await full.redis.config_set("maxmemory", 0)
    await full.store.publish(JOBS, [an_owner(1, f"job-{number}") for number in range(700)])
    before = await stored_bytes(full)
    await full.redis.config_set("maxmemory", 1)
    for number in range(700):
        await full.publish(an_owner(2, f"job-{number}", **BULKY))
    assert 8 * 2**20 - 16_000 < await stored_bytes(full) - before <= 8 * 2**20
