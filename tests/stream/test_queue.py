import asyncio
from unittest.mock import AsyncMock

import pytest
from prometheus_client import REGISTRY

from tests.stream.rig import JOBS, an_owner, key
from tests.support.cluster import eventually
from worker.stream.connection import SOCKET_SECONDS, StreamError
from worker.stream.heartbeat import Heartbeat, census
from worker.stream.passes import Backoff, PassResult, Stream
from worker.stream.queue import BLOCK_SECONDS, GROUP
from worker.stream.store import LostWrites

BULK = Stream.bulk


async def assert_a_listing_is_forced(rig):
    with pytest.raises(LostWrites):
        await rig.store.publish(JOBS, [])
    await rig.store.begin()
    await rig.store.queue_every_key()


async def pending(rig):
    return await rig.redis.xpending_range(rig.keyspace.key("bulk"), GROUP, "-", "+", 100)


async def warm_up(rig):
    """Redis learns the script that follows a read when it is first missed."""
    await rig.publish(an_owner(1, "earlier"))
    await rig.drain()


async def test_a_read_brings_each_entrys_snapshots_and_no_other_workers(rig):
    await warm_up(rig)
    await rig.publish(*(an_owner(2, name) for name in "abcd"))
    first, others, second = [
        await queue.read(BULK, count)
        for queue, count in ((rig.queue, 1), (rig.worker("other"), 1), (rig.queue, 2))
    ]
    assert [[view.owner.name for view in read.values()] for read in (first, others, second)] == [
        ["a"],
        ["b"],
        ["c", "d"],
    ]


async def test_a_read_that_was_waiting_brings_snapshots_too(rig):
    await warm_up(rig)
    read, _ = await asyncio.gather(eventually(lambda: rig.queue.read(BULK, 10)), rig.publish(an_owner(7)))
    assert [view.owner.version for view in read.values()] == ["7"]


async def test_a_change_after_a_read_earns_a_new_entry(rig):
    await warm_up(rig)
    await rig.publish(an_owner(1))
    await rig.queue.read(BULK, 10)
    await rig.publish(an_owner(2))
    assert [view.owner.version for _, view in await rig.take()] == ["2"]


async def test_a_read_loses_no_entry_to_a_forgotten_script(rig):
    await rig.publish(an_owner(1, "a"), an_owner(1, "b"))
    await rig.redis.script_flush()
    reads = [await rig.queue.read(BULK, 1) for _ in range(2)]
    told = {entry.key.name: view and view.owner.name for read in reads for entry, view in read.items()}
    assert told == {"a": None, "b": "b"}


@pytest.mark.parametrize("taken_by", ["read", "claim"])
async def test_a_change_that_joins_a_held_entry_after_a_rollback_is_not_lost(rig, taken_by):
    await warm_up(rig)
    await rig.publish(an_owner(2, "a"), an_owner(2, "b"))
    backup = {name: await rig.redis.dump(name) for name in await rig.redis.keys()}
    queue = rig.worker("holder", claim_after=0)
    if taken_by == "read":
        held = list(await queue.read(BULK, 2))
    else:
        await rig.queue.read(BULK, 2)
        held, _ = await queue.claim(BULK, 2)
    views = await queue.observe(held)
    for name, dump in backup.items():
        await rig.redis.restore(name, 0, dump, replace=True)
    await rig.publish(an_owner(9, "b"))
    assert [entry for _ in held for entry in await queue.read(BULK, 1)] == held
    # The pass for a had ended, so it has another. That for b goes on with the snapshots that it has.
    await queue.observe(held[:1])
    await rig.finish(zip(held, views, strict=True))
    await queue.tend([])
    await assert_a_listing_is_forced(rig)


async def test_a_dead_workers_entry_is_claimed(rig):
    await rig.publish(an_owner(1))
    ((entry, _),) = await rig.take()
    assert (await rig.worker("patient").claim(BULK, 10))[0] == []
    heir = rig.worker("heir", claim_after=0.05)

    async def claimed():
        return (await heir.claim(BULK, 10))[0]

    assert await eventually(claimed) == [entry]


async def test_a_live_worker_renews_its_entries(rig):
    await rig.publish(an_owner(1))
    ((entry, _),) = await rig.take()
    await rig.redis.xclaim(rig.keyspace.key("bulk"), GROUP, "worker", 0, [entry.id], idle=120_000)
    await rig.queue.tend([entry])
    assert (await rig.worker("other").claim(BULK, 10))[0] == []


async def test_after_a_flush_the_group_is_made_anew_and_earlier_entries_are_read(rig):
    await rig.redis.flushall()
    await rig.redis.xadd(rig.keyspace.key("bulk"), {"key": str(key())})
    assert await rig.queue.read(BULK, 10) == {}
    assert [entry.key for entry in await rig.queue.read(BULK, 10)] == [key()]


async def test_a_lost_group_forces_a_listing(rig):
    await rig.publish(an_owner(1))
    await rig.redis.delete(rig.keyspace.key("bulk"))
    assert await rig.queue.read(BULK, 10) == {}
    await assert_a_listing_is_forced(rig)
    assert list(await rig.drain()) == ["job"]


async def test_an_entry_trimmed_while_pending_leaves_the_list_and_its_job_is_handled(rig):
    await rig.publish(an_owner(1))
    await rig.take()
    await rig.redis.xtrim(rig.keyspace.key("bulk"), maxlen=0, approximate=False)
    assert (await rig.worker("heir", claim_after=0).claim(BULK, 10))[0] == []
    assert await pending(rig) == []
    await assert_a_listing_is_forced(rig)
    assert list(await rig.drain()) == ["job"]


async def test_an_entry_trimmed_before_it_was_read_forces_a_listing(rig):
    await rig.publish(an_owner(1))
    await rig.redis.xtrim(rig.keyspace.key("bulk"), maxlen=0, approximate=False)
    await rig.queue.tend([])
    await assert_a_listing_is_forced(rig)
    assert list(await rig.drain()) == ["job"]


async def test_an_entry_that_is_not_ours_is_dropped(rig):
    await rig.redis.xadd(rig.keyspace.key("bulk"), {"junk": b"\xff"})
    assert await rig.queue.read(BULK, 10) == {}
    assert (await rig.depth())["bulk"] == 0


async def test_dead_consumers_go_once_nothing_is_pending_on_them(rig):
    stream = rig.keyspace.key("bulk")
    await rig.publish(an_owner(1))
    await rig.worker("died-busy").read(BULK, 1)
    for name in [*(f"dead-{number}" for number in range(200)), "alive"]:
        await rig.redis.xgroup_createconsumer(stream, GROUP, name)
    await census(rig.keyspace, "worker alive")
    await rig.queue.remove_dead_consumers()
    assert {each["name"] for each in await rig.redis.xinfo_consumers(stream, GROUP)} == {
        b"died-busy",
        b"alive",
    }
    assert len(await pending(rig)) == 1


async def test_an_idle_read_outlasts_no_timeout_and_wakes_for_the_next_entry(rig):
    def retries():
        return REGISTRY.get_sample_value("usher_retries_total", {"target": "redis"})

    assert 2 * BLOCK_SECONDS < SOCKET_SECONDS
    before = retries()
    assert await rig.queue.read(BULK, 10) == {}
    entries, _ = await asyncio.gather(eventually(lambda: rig.queue.read(BULK, 10)), rig.publish(an_owner(1)))
    assert [entry.key for entry in entries] == [key()]
    assert retries() == before


async def test_a_delayed_key_comes_back_when_due_and_counts_as_stuck_until_it_passes(rig):
    backoff = Backoff("why", 1, 0.0, 60.0, stuck=True)
    await rig.publish(an_owner(1))
    await rig.drain(PassResult(backoff))
    await rig.queue.tend([])
    assert await rig.drain() == {}
    assert (await census(rig.keyspace)).stuck == {JOBS: 1}

    await rig.queue.tend([], wake_stuck=True)
    view = (await rig.drain())["job"]
    assert (view.backoff, view.due) == (backoff, True)
    assert (await census(rig.keyspace)).stuck == {JOBS: 0}


async def test_many_stuck_keys_are_woken_a_page_at_a_time(rig):
    names = [str(key(f"job-{number}")) for number in range(1200)]
    delayed = rig.keyspace.key("delayed")
    await rig.redis.zadd(rig.keyspace.key("stuck"), dict.fromkeys(names, 0))
    await rig.redis.zadd(delayed, dict.fromkeys(names, 2**50))
    await rig.keyspace.run("wake", [""])
    assert await rig.redis.zcount(delayed, 1, "+inf") == 700
    await rig.queue.tend([], wake_stuck=True)
    assert await rig.redis.zcount(delayed, 1, "+inf") == 0


async def test_an_older_pass_does_not_clear_a_newer_ones_delay(rig):
    await rig.publish(an_owner(1))
    older = await rig.take()
    await rig.publish(an_owner(2))
    await rig.drain(PassResult(Backoff("why", 1, 0.0, 0.0, stuck=False)))
    await rig.finish(older)
    await rig.queue.tend([])
    assert (await rig.drain())["job"].due


async def test_a_process_that_has_lost_redis_repeats_no_old_reading(rig, monkeypatch):
    heartbeat = Heartbeat(rig.keyspace, "worker")
    await rig.publish(an_owner(1))
    await heartbeat.beat("worker")
    assert REGISTRY.get_sample_value("usher_queue_depth", {"stream": "bulk"}) == 1
    monkeypatch.setattr(rig.keyspace, "run", AsyncMock(side_effect=StreamError("Redis: timeout")))
    await heartbeat.beat("worker")
    assert REGISTRY.get_sample_value("usher_queue_depth", {"stream": "bulk"}) is None
