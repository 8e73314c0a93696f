"""Faults that strike between two of a watcher's calls to Redis."""

import asyncio
from contextlib import suppress

import pytest

from tests.stream.rig import JOBS, Rig, an_owner, key
from worker.stream.connection import StreamError, connect
from worker.stream.store import LostWrites, SnapshotChange, owner_id


@pytest.fixture
async def rig():
    async with connect(None) as redis:
        rig = Rig(redis)
        await rig.store.begin()
        await rig.store.queue_every_key()
        yield rig


async def test_a_rollback_to_just_after_a_lost_reply_is_noticed(rig, monkeypatch):
    run, counters = rig.keyspace.run, rig.keyspace.key("counters")

    async def lose_the_reply(*args):
        await run(*args)
        raise StreamError("Redis: timeout")

    with monkeypatch.context() as patch:
        patch.setattr(rig.keyspace, "run", lose_the_reply)
        with pytest.raises(StreamError):
            await rig.publish(an_owner(1))
    earlier = await rig.redis.hgetall(counters)
    await rig.publish(an_owner(2, "other"))
    await rig.redis.hset(counters, mapping=earlier)
    with pytest.raises(LostWrites):
        await rig.store.publish(JOBS, [])


async def test_a_deletion_counts_after_another_watcher_died_halfway_through_a_sweep(rig):
    names = [f"job-{number:03}" for number in range(251)]
    await rig.store.publish(JOBS, [an_owner(1, name) for name in names])
    await rig.watcher("dying")
    await rig.keyspace.run("sweep", ["dying", await rig.count_of("dying"), "9", ""], [JOBS])
    assert 0 < await rig.redis.hlen(rig.keyspace.key("bodies")) < len(names)
    await rig.store.publish(JOBS, [SnapshotChange(owner_id(key(name)), "5") for name in names])
    assert not await rig.redis.hlen(rig.keyspace.key("bodies"))


async def test_a_cancellation_that_the_client_swallows_still_ends_the_task(rig):
    async def swallow():
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(rig.keyspace.ask(swallow))


@pytest.mark.parametrize("evicted", ["bodies", "index", "state", "marks", "bulk", f"versions:{JOBS}"])
async def test_a_listing_makes_up_for_an_evicted_key(rig, evicted):
    await rig.publish(an_owner(1))
    await rig.drain()
    await rig.redis.delete(rig.keyspace.key(evicted))
    await rig.store.begin()
    await rig.publish(an_owner(1, as_of=2))
    await rig.store.sweep(JOBS, "2")
    await rig.store.queue_every_key()
    assert (await rig.drain())["job"].owner.version == "1"
