"""Which of two sets of workers acts on a kind that they read differently."""

import msgspec
import pytest
from msgspec.structs import replace

from tests.stream.rig import JOBS, key
from worker.kinds.kind import Kind
from worker.kinds.loader import builtin_kinds
from worker.kube.errors import ApiError
from worker.stream.heartbeat import ALIVE_SECONDS, census
from worker.stream.keyspace import Keyspace, readings_of
from worker.stream.presence import Presence, Serving, serving_workers
from worker.unit.owner import Owner
from worker.unit.steps import Create
from worker.unit.unit import Observed
from worker.work.rollout import Rollout

JOB = builtin_kinds()[JOBS]
NEW_JOB = Observed(JOB, "batch/v1", "Job", None, True, Owner("ns", "job", "uid", "1", queue="main"))


class Namespaces:
    """Stands in for the API server, where `ns` has the label `team=a`."""

    forbidden = False

    async def items(self, _resource, *, labels, fields):
        if self.forbidden:
            raise ApiError(403, {})
        return [{}] if (labels, fields) == ("team=a", "metadata.name=ns") else []


class Worker:
    def __init__(self, redis, name, count, prefix, namespaces, selector):
        (rule,) = JOB.declaration.pod_sets
        kinds = [Kind(replace(JOB.declaration, pod_sets=(replace(rule, count=count),)), "test")]
        self.keyspace, self.kube = Keyspace(redis, f"usher:{{{prefix or count}}}", kinds), Namespaces()
        serving = Serving(name, [JOBS], namespaces, selector)
        self.presence = Presence(self.keyspace, "cluster", serving, readings_of(kinds))
        self.rollout = Rollout(self.kube, self.presence)

    async def gain_a_watcher(self, role="watcher"):
        await census(self.keyspace, f"{role} w")

    async def lose_its_watcher(self):
        await self.keyspace.redis.zrem(self.keyspace.key("heartbeats"), "watcher w")

    def let_time_pass(self, seconds):
        clock = self.presence._clock
        self.presence._clock = lambda: clock() + seconds


@pytest.fixture
async def start(redis):
    await redis.flushall()

    async def start(name, count, *, prefix="", namespaces=(), selector=""):
        worker = Worker(redis, name, count, prefix, namespaces, selector)
        await worker.gain_a_watcher()
        await worker.presence.announce()
        return worker

    return start


async def acting(*workers):
    """After two heartbeats of each."""
    for worker in workers * 2:
        await worker.presence.announce()
    return [not await worker.rollout.gives_way(key(), Create({}), NEW_JOB) for worker in workers]


@pytest.mark.parametrize("counts", [(1, 2), (2, 1)], ids=["rollout", "rollback"])
async def test_the_later_workers_act_once_the_earlier_have_gone(start, counts):
    old, new = await start("old", counts[0]), await start("new", counts[1])
    assert await acting(old, new) == [True, False]
    await old.presence.withdraw()
    assert await acting(new) == [True]


async def test_the_earlier_workers_go_on_when_a_rollout_is_given_up(start):
    old, new = await start("old", 1), await start("new", 2)
    await new.presence.withdraw()
    assert await acting(old) == [True]


async def test_an_old_worker_that_is_replaced_in_mid_rollout_keeps_its_place(start):
    old, new, again = await start("old", 1), await start("new", 2), await start("again", 1)
    assert await acting(old, new, again) == [True, False, True]
    await old.presence.withdraw()
    assert await acting(new, again) == [False, True]


async def test_workers_that_lose_their_watchers_lose_their_place_for_good(start, redis):
    old, new = await start("old", 1), await start("new", 2)
    await old.lose_its_watcher()
    assert await acting(old, new) == [False, True]
    await old.gain_a_watcher()
    assert await acting(old, new) == [False, True]
    assert sorted(each.name for each in await serving_workers(redis, "cluster")) == ["new", "old"]


async def test_a_worker_that_was_taken_for_dead_comes_back_as_the_later(start):
    old, peer, new = await start("old", 1), await start("peer", 1), await start("new", 2)
    assert await acting(old, peer, new) == [True, True, False]
    await old.presence.withdraw()
    await peer.presence.withdraw()
    old.let_time_pass(ALIVE_SECONDS + 1)
    assert await old.rollout.gives_way(key(), Create({}), NEW_JOB)  # Before its next heartbeat, too.
    assert await acting(old, new) == [False, True]


async def test_a_flush_changes_nobodys_place(start, redis):
    old, new = await start("old", 1), await start("new", 2)
    await acting(old, new)
    await redis.flushall()
    assert await acting(new) == [False]
    await new.gain_a_watcher()
    await old.gain_a_watcher("starting")
    for _ in range(3):  # Past the time for which a heartbeat counts, with the old watcher still listing.
        assert await acting(new, old) == [False, True]
        old.let_time_pass(ALIVE_SECONDS - 1)
        new.let_time_pass(ALIVE_SECONDS - 1)


@pytest.mark.parametrize("redis", ["redis-server"], indirect=True)
async def test_a_full_redis_does_not_keep_the_later_workers_waiting(start, redis):
    old, new = await start("old", 1), await start("new", 2)
    await redis.config_set("maxmemory", 1)
    try:
        await old.presence.withdraw()
        assert await acting(new) == [True]
    finally:
        await redis.config_set("maxmemory", 0)


async def test_workers_that_read_a_kind_alike_all_act(start):
    assert await acting(await start("old", 1), await start("new", 1, prefix="wider")) == [True, True]


@pytest.mark.parametrize(
    ("scope", "acts"),
    [
        ({"namespaces": ["other"]}, True),
        ({"namespaces": ["ns"]}, False),
        ({"selector": "team=b"}, True),
        ({"selector": "team=a"}, False),
    ],
)
async def test_only_workers_of_the_same_namespace_are_given_way_to(start, scope, acts):
    assert await acting(await start("old", 1, **scope), await start("new", 2)) == [True, acts]


async def test_a_worker_that_cannot_tell_whose_a_namespace_is_acts(start):
    old, new = await start("old", 1, selector="team=a"), await start("new", 2)
    new.kube.forbidden = True
    assert await acting(old, new) == [True, True]


async def test_a_release_that_gives_way_to_nobody_comes_first_while_it_has_a_watcher(start, redis):
    new, earlier = await start("new", 1), Worker(redis, "", 1, "earlier", (), "")
    await earlier.gain_a_watcher()
    await census(earlier.keyspace, "worker earlier")
    announced = {"name": "earlier", "kinds": [JOBS], "namespaces": [], "selector": ""}
    await redis.zadd("usher:workers:cluster", {msgspec.json.encode(announced): (await redis.time())[0]})
    assert await acting(new) == [False]
    await earlier.lose_its_watcher()
    assert await acting(new) == [True]
