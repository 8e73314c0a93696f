import pytest

from tests.stream.rig import ADMITTED, JOBS, a_workload, an_owner, key
from worker.kinds.loader import builtin_kinds
from worker.kinds.unlabelled import Unlabelled
from worker.stream.keyspace import WORKLOAD_COLLECTION, prefix_for
from worker.stream.passes import Backoff, PassResult
from worker.stream.store import LostWrites, SnapshotChange, owner_id, pod_id
from worker.unit.pod import Pod

EMPTY = {"urgent": 0, "bulk": 0, "retry": 0}


async def test_a_key_waits_once_and_its_pass_sees_the_newest_of_everything(rig):
    await rig.publish(an_owner(1), a_workload(2), an_owner(4), an_owner(3), a_workload(5, name="second"))
    assert await rig.depth() == EMPTY | {"bulk": 1}
    view = (await rig.drain())["job"]
    assert view.owner.version == "4"
    assert {workload.name for workload in view.workloads} == {"w", "second"}
    assert await rig.depth() == EMPTY


async def test_a_key_does_not_take_the_snapshots_of_a_longer_one(rig):
    await rig.publish(an_owner(1, "job"), an_owner(2, "job-2"), a_workload(3, owner="job-2"))
    assert [len(view.workloads) for view in (await rig.drain()).values()] == [0, 1]


async def test_a_change_during_a_pass_earns_another(rig):
    await rig.publish(an_owner(1))
    passes = await rig.take()
    await rig.publish(an_owner(2))
    await rig.finish(passes)
    assert (await rig.drain())["job"].owner.version == "2"


async def test_a_second_watchers_copies_do_nothing_even_of_what_was_deleted(rig):
    history = [an_owner(1, "kept"), an_owner(2), SnapshotChange(owner_id(key()), "3")]
    await rig.publish(*history)
    assert (await rig.drain())["job"].owner is None
    slow = await rig.watcher("slow")
    for change in history:
        await rig.publish(change, store=slow)
        assert await rig.depth() == EMPTY


@pytest.mark.parametrize(
    ("owner", "conditions", "stream"),
    [
        ({}, ADMITTED, "urgent"),
        ({}, (*ADMITTED, "Evicted"), "urgent"),
        ({"suspended": False}, (), "urgent"),
        ({"suspended": False, "outcome": "Succeeded"}, ADMITTED, "urgent"),
        ({}, (), "bulk"),
        ({}, ("QuotaReserved",), "bulk"),
        ({"suspended": False}, ADMITTED, "bulk"),
        ({"suspended": False, "outcome": "Succeeded"}, (*ADMITTED, "Finished"), "bulk"),
    ],
)
async def test_starts_stops_and_releases_are_urgent(rig, owner, conditions, stream):
    await rig.publish(an_owner(1, **owner))
    await rig.drain()
    await rig.publish(a_workload(2, *conditions))
    assert await rig.depth() == EMPTY | {stream: 1}


async def test_the_pods_of_a_job_that_is_not_queued_queue_nothing(rig):
    await rig.publish(SnapshotChange.storing(pod_id(JOBS, "ns", "p"), "1", key(), Pod("p", "uid", "1")))
    assert await rig.depth() == EMPTY
    await rig.publish(an_owner(2))
    assert [pod.name for pod in (await rig.drain())["job"].pods] == ["p"]


async def test_a_listing_removes_what_it_did_not_see_unless_that_is_newer(rig):
    await rig.publish(an_owner(1, "deleted"), an_owner(2, "same"), an_owner(11, "newer"))
    await rig.publish(a_workload(3, owner="deleted"))
    await rig.drain()
    await rig.publish(an_owner(2, "same", as_of=10))
    await rig.store.sweep(JOBS, "10")
    assert {name: view.owner for name, view in (await rig.drain()).items()} == {"deleted": None}
    await rig.store.queue_every_key()
    assert {name for name, view in (await rig.drain()).items() if view.owner} == {"same", "newer"}
    assert await rig.store.newest(JOBS) == 11


# Across 2**53, where a Lua number begins to round; up to 2**63; and across a change in length.
@pytest.mark.parametrize("base", [2**53 - 1, 2**63 - 8, 10**18 - 3, 7])
async def test_versions_are_compared_exactly(rig, base):
    await rig.publish(an_owner(base + 1, "deleted"), an_owner(base + 3), an_owner(base + 2))
    assert (await rig.drain(PassResult(started_version=str(base + 4))))["job"].owner.version == str(base + 3)
    assert await rig.store.newest(JOBS) == base + 3
    await rig.store.sweep(JOBS, str(base + 2))
    await rig.publish(an_owner(base + 1, "deleted"))
    await rig.store.queue_every_key()
    assert {name: view.outdated for name, view in (await rig.drain()).items() if view.owner} == {"job": True}


async def test_versions_of_different_resources_are_not_compared(rig):
    await rig.publish(an_owner(10**18))
    await rig.store.sweep(JOBS, str(10**18))
    await rig.publish(a_workload(5))
    assert [each.version for each in (await rig.drain())["job"].workloads] == ["5"]
    assert await rig.store.newest(WORKLOAD_COLLECTION) == 5


async def test_a_sweep_goes_on_past_pages_that_it_keeps(rig):
    await rig.store.publish(
        JOBS, [an_owner(2, f"job-{number}") for number in range(500)] + [an_owner(1, "z")]
    )
    await rig.store.sweep(JOBS, "2")
    assert await rig.redis.hlen(rig.keyspace.key("bodies")) == 500


async def test_nothing_is_queued_until_every_resource_is_listed(rig):
    await rig.store.begin(wipe=True)
    await rig.store.publish(JOBS, [an_owner(1, f"job-{number}") for number in range(600)])
    assert await rig.depth() == EMPTY
    await rig.store.queue_every_key()
    assert len(await rig.drain()) == 600


@pytest.mark.parametrize("loss", ["flush", "rollback"])
async def test_lost_writes_are_noticed_by_the_next_call(rig, loss):
    counters = rig.keyspace.key("counters")
    earlier = await rig.redis.hgetall(counters)
    await rig.publish(an_owner(1))
    await (rig.redis.flushall() if loss == "flush" else rig.redis.hset(counters, mapping=earlier))
    with pytest.raises(LostWrites):
        await rig.store.publish(JOBS, [])


async def test_no_count_is_used_again_after_a_new_listing(rig):
    """Else a rollback to before that listing could land on the count that the watcher expects."""
    for _ in range(3):
        await rig.store.publish(JOBS, [])
    earlier = await rig.count_of("watcher")
    await rig.store.begin()
    await rig.redis.hset(rig.keyspace.key("counters"), "watcher", earlier + 1)  # A call whose reply was lost.
    with pytest.raises(LostWrites):
        await rig.store.publish(JOBS, [])
    await rig.store.begin()
    assert await rig.count_of("watcher") > earlier + 1


async def test_a_call_whose_reply_was_lost_can_be_repeated(rig):
    count = await rig.count_of("watcher")
    for _ in range(2):
        assert await rig.keyspace.run("publish", ["watcher", count, 0, *an_owner(1).arguments], [JOBS]) == 1
    assert await rig.depth() == EMPTY | {"bulk": 1}


async def test_snapshots_older_than_a_start_decide_nothing_more(rig):
    await rig.publish(an_owner(1), a_workload(2, *ADMITTED))
    views = await rig.drain(PassResult(started_version="5", timed="w"))
    assert views["job"].admitted_at["w"] <= views["job"].now * 1000
    await rig.publish(a_workload(3, *ADMITTED))
    view = (await rig.drain())["job"]
    assert (view.outdated, view.admitted_at) == (True, {})
    await rig.publish(an_owner(5, suspended=False))
    assert not (await rig.drain())["job"].outdated


async def test_every_key_expires(rig):
    await rig.publish(an_owner(1), an_owner(2, "other"))
    await rig.drain(PassResult(Backoff("why", 1, 0.0, 60.0, stuck=True)))
    await rig.publish(an_owner(3))
    names = await rig.redis.keys()
    assert len(names) >= 10
    assert [name for name in names if await rig.redis.ttl(name) < 0] == []


def test_processes_that_would_act_differently_share_nothing():
    first, second, *_ = builtin_kinds().values()
    prefixes = [
        prefix_for("cluster", [first, second]),
        prefix_for("other", [first, second]),
        prefix_for("cluster", [first]),
        prefix_for("cluster", [first, second], namespaces=["a"]),
        prefix_for("cluster", [first, second], namespace_selector="a"),
        prefix_for("cluster", [first, second], dry_run=True),
        prefix_for("cluster", [first.under(Unlabelled(managed=True)), second]),
    ]
    assert len(set(prefixes)) == len(prefixes)
    assert prefix_for("cluster", [second, first]) == prefixes[0]
