"""Namespaces take turns at a stream, and neither a failed job nor a restless one gets ahead of the rest."""

import math

import pytest
from prometheus_client import REGISTRY

from tests.stream.rig import ADMITTED, JOBS, a_workload, an_owner
from tests.support.cluster import eventually
from worker.stream.heartbeat import Heartbeat, census
from worker.stream.keyspace import WORKLOAD_COLLECTION
from worker.stream.passes import Backoff, PassResult, Stream
from worker.stream.store import LostWrites

AHEAD = 4  # As in common.lua.
URGENT, BULK = Stream.urgent, Stream.bulk


@pytest.fixture(autouse=True)
async def known_scripts(rig):
    await rig.publish(an_owner(1, "earlier"))
    await rig.drain()


def names(namespace, count):
    return [f"{namespace}/{number:03}" for number in range(count)]


async def arrive(rig, stream, jobs):
    """A job that runs with no Workload must be stopped, which is urgent."""
    await rig.store.publish(JOBS, [an_owner(2, name, suspended=stream is BULK) for name in jobs])


async def serve(rig, stream, count, slots=4):
    served = []
    while len(served) < count:
        read = await rig.queue.read(stream, slots)
        assert read
        await rig.finish(read.items())
        served += [f"{entry.key.namespace}/{entry.key.name}" for entry in read]
    return served


@pytest.mark.parametrize("stream", [URGENT, BULK])
@pytest.mark.parametrize("other", ["a", "big-too", "z"])
async def test_one_job_does_not_wait_out_another_namespaces_burst(rig, stream, other):
    await arrive(rig, stream, names("big", 60))
    await serve(rig, stream, 4)
    await arrive(rig, stream, names(other, 1))
    assert f"{other}/000" in await serve(rig, stream, AHEAD + 4)


@pytest.mark.parametrize("slots", [1, 2, 6])
async def test_namespaces_get_equal_turns_and_new_jobs_keep_their_order(rig, slots):
    jobs = {"a": names("a", 40)[::-1], "a-b": names("a-b", 20), "c": names("c", 20)}
    for each in jobs.values():
        await arrive(rig, BULK, each)
    served = await serve(rig, BULK, 80, slots)
    for namespace, each in jobs.items():
        assert [name for name in served if name in each] == each
        assert sum(name in each for name in served[AHEAD : AHEAD + 30]) in (9, 10, 11), namespace
    assert not any((await rig.depth()).values())


@pytest.mark.parametrize("slots", [1, 4])
async def test_a_start_does_not_wait_out_its_own_namespaces_burst_and_the_oldest_go_on(rig, slots):
    burst = names("big", 60)
    await arrive(rig, URGENT, [*burst, "big/late"])
    assert {"big/late", *burst[: AHEAD + 2]} <= set(await serve(rig, URGENT, AHEAD + 4, slots))


async def test_one_namespace_alone_fills_every_slot(rig):
    await arrive(rig, URGENT, names("big", 70))
    held = await rig.queue.read(URGENT, 32)
    assert rig.queue.more_waits[URGENT]
    held |= await rig.queue.read(URGENT, 32 - len(held))
    assert len(held) == 32
    await rig.finish(held.items())
    assert len(await rig.queue.read(URGENT, 32)) == 32


async def test_a_key_in_a_line_counts_once_and_ages_from_its_arrival(rig):
    await arrive(rig, BULK, burst := names("big", 20))
    await rig.store.publish(JOBS, [an_owner(3, name) for name in burst])
    assert (await rig.depth())["bulk"] == 20

    async def age():
        return (await census(rig.keyspace)).oldest_seconds["bulk"]

    async def aged():
        return await age() > 0.1

    await eventually(aged)
    await serve(rig, BULK, 16)
    assert await aged()
    await rig.queue.tend([])
    await rig.store.publish(JOBS, [])  # No listing was forced.


async def test_lost_lines_force_a_listing(rig):
    await arrive(rig, BULK, names("big", 20))
    await rig.redis.delete(rig.keyspace.key("lines"))
    await rig.queue.tend([])
    with pytest.raises(LostWrites):
        await rig.store.publish(JOBS, [])


async def test_a_crowded_namespace_is_passed_over_until_that_lapses(rig):
    await rig.queue.pass_over(URGENT, ["slow"], 3600)
    await arrive(rig, URGENT, ["slow/job", "other/job"])
    await rig.queue.tend([])
    assert await serve(rig, URGENT, 1) == ["other/job"]
    assert (await rig.depth())["urgent"] == 1
    await rig.queue.pass_over(URGENT, ["slow"], 0)
    await rig.queue.tend([])
    assert await serve(rig, URGENT, 1) == ["slow/job"]


@pytest.mark.parametrize("why", ["due", "changed"])
async def test_a_failed_start_comes_back_as_a_retry_until_it_passes(rig, why):
    await rig.publish(an_owner(1), a_workload(1, *ADMITTED))
    await rig.drain(PassResult(Backoff("request", 1, 0.0, 60.0, stuck=True)))
    await (rig.queue.tend([], wake_stuck=True) if why == "due" else rig.publish(an_owner(2)))
    assert await rig.depth() == {"urgent": 0, "bulk": 0, "retry": 1}
    await rig.drain()
    await rig.store.publish(WORKLOAD_COLLECTION, [a_workload(2, *ADMITTED)])
    assert await rig.depth() == {"urgent": 1, "bulk": 0, "retry": 0}


async def test_a_failed_jobs_eviction_is_urgent_until_that_fails_too(rig):
    failed = PassResult(Backoff("request", 1, 0.0, 60.0, stuck=True))
    await rig.publish(an_owner(1), a_workload(1, *ADMITTED))
    await rig.drain(failed)
    await rig.publish(a_workload(2, *ADMITTED, "Evicted"))
    assert await rig.depth() == {"urgent": 1, "bulk": 0, "retry": 0}
    await rig.drain(failed)
    await rig.queue.tend([], wake_stuck=True)
    assert await rig.depth() == {"urgent": 0, "bulk": 0, "retry": 1}


async def test_a_job_that_changes_throughout_its_pass_gets_one_more_entry(rig):
    await rig.publish(an_owner(1))
    await rig.queue.read(BULK, 10)
    await rig.publish(an_owner(2))
    waiting = await rig.queue.read(BULK, 10)
    await rig.publish(*map(an_owner, range(3, 9)))
    assert (await rig.depth())["bulk"] == 2
    assert [view.owner.version for view in await rig.queue.observe(list(waiting))] == ["8"]


async def test_only_the_ten_busiest_namespaces_are_named(rig):
    def shares():
        (family,) = (each for each in REGISTRY.collect() if each.name == "usher_namespace_worker_share")
        return {sample.labels["job_namespace"]: sample.value for sample in family.samples}

    heartbeat = Heartbeat(rig.keyspace, "worker")
    await census(rig.keyspace, "worker other")
    await rig.queue.add_usage({f"n{number}": number for number in range(1, 12)})
    await heartbeat.beat("worker")
    assert shares().keys() == {f"n{number}" for number in range(2, 12)}
    for worker in ("one", "other"):
        await rig.worker(worker).add_usage({"n1": 14.5})
    await heartbeat.beat("worker")
    assert shares().keys() == {f"n{number}" for number in (1, *range(3, 12))}
    assert 0.5 / math.e < shares()["n1"] <= 0.501  # One worker of two for 30 s, fading since.
