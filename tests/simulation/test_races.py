"""Races that once broke a promise, each steered by hand so that no change of seeds can lose it."""

import asyncio
import itertools

import pytest

from tests.simulation.api_server import Author
from tests.simulation.controllers import Controllers
from tests.simulation.faults import Fate, NoFaults
from tests.simulation.kueue import holds_quota
from tests.simulation.safety import has_failed, quota
from tests.simulation.shapes import CONTROLLER, SHAPES, is_suspended
from tests.simulation.users import USER, user_of
from tests.simulation.world import simulate
from worker.api import keys
from worker.kube.resources import PODS, WORKLOADS

SUSPEND_HELD = ["job", "training", "session"]


class LateWorkloads(NoFaults):
    def delivery(self, process, resource, written_at):
        return written_at + (10 if resource == WORKLOADS else 0)


class HeldUp(NoFaults):
    """For some seconds, writes to these are given up on and land much later. The first sets `act` off."""

    def __init__(self, world, resource, act, seconds=2):
        super().__init__(world)
        self._held, self._acts, self._until = f"PATCH {resource.plural}", [act], world.loop.time() + seconds

    def fate_of(self, process, what):
        if not what.startswith(self._held) or self._world.loop.time() > self._until:
            return super().fate_of(process, what)
        if self._acts:
            self._acts.pop()()
        return Fate(8, abandoned=True)


def race(story, shape, seeds=3, limits=None):
    """With a few seeds, as controllers take their own time."""

    async def told(world):
        world.spawn("watcher")
        world.spawn("worker")
        user = user_of(world, "a")
        user.create()
        await world.settle()
        await story(world, user)
        await world.settle()

    return [simulate(told, seed, shape, limits=limits) for seed in range(seeds)]


async def evict_unwatched(world, user):
    """Usher learns of the eviction only because its write of PodsReady is refused."""
    world.kueue.admit(user.workload)
    await world.settle()
    world.faults = LateWorkloads(world)
    world.unrest_for(10)
    world.kueue.evict(user.workload)
    while not is_suspended(user.owner):
        world.server.update(CONTROLLER, world.shape.resource, "a", _lose_readiness, "status")
        await asyncio.sleep(0.1)


def _lose_readiness(owner):
    owner["status"]["ready"] = 0


@pytest.mark.parametrize("shape", SUSPEND_HELD)
def test_an_owner_stopped_for_an_eviction_is_not_started_again_on_an_old_snapshot(shape):
    race(evict_unwatched, shape)


@pytest.mark.parametrize("shape", SUSPEND_HELD)
def test_nor_is_one_whose_user_wiped_the_fence_after_the_release(shape):
    def wipe(owner):
        del owner["metadata"]["annotations"][keys.FENCE]

    async def story(world, user):
        await evict_unwatched(world, user)
        await asyncio.sleep(5)
        world.server.update(USER, world.shape.resource, "a", wipe)

    race(story, shape)


def test_a_job_admitted_in_part_cannot_be_scaled_back_up_while_it_runs():
    async def story(world, user):
        world.kueue.admit(user.workload, count=1)
        await world.settle()
        user.resize()
        await world.settle()
        assert user.owner["spec"]["parallelism"] == user.owner["status"]["active"] == 1

    race(story, "job")


@pytest.mark.parametrize("shape", SUSPEND_HELD)
def test_an_edit_that_kueue_never_saw_does_not_fail_an_owner_for_good(shape):
    async def story(world, user):
        world.kueue.admit(user.workload, "fast", checks_pending=True)
        user.choose_disk("hdd")
        world.kueue.admit(user.workload)
        fenced = asyncio.Event()
        world.server.observers.append(lambda change: change.author.is_usher and fenced.set())
        await fenced.wait()
        user.choose_disk()
        await world.settle()
        assert not has_failed(user.workload)

    race(story, shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_failed_owner_that_leaves_the_queue_leaves_no_workload(shape):
    async def story(world, user):
        world.kueue.admit(user.workload, conflict=True)
        await world.settle()
        user.toggle_queued()
        await world.settle()
        assert user.workload is None

    race(story, shape)


async def evict_under_a_held_up_start(world, user):
    started_by = PODS if world.shape.gated else world.shape.resource
    world.faults = HeldUp(world, started_by, lambda: world.kueue.evict(user.workload))
    world.kueue.admit(user.workload)


async def scale_down_and_up(world, user):
    if world.shape.gated:
        user.resize()
        await world.settle()
    world.kueue.admit(user.workload)
    await world.settle()
    user.resize()
    await world.settle()
    assert world.shape.running(world.server, user.owner)["main"] == 1
    user.resize()


async def resize_under_a_late_admission(world, user):
    world.kueue.admit(user.workload, late=1)
    user.resize()


async def finish_with_pods(world, user):
    world.kueue.admit(user.workload)
    await world.settle()
    user.finish()


async def select_the_flavors_own_value(world, user):
    user.choose_disk("ssd")
    await world.settle()
    world.kueue.admit(user.workload, "fast")
    await world.settle()
    user.choose_zone()
    world.kueue.evict(user.workload)


_STORIES = [
    evict_under_a_held_up_start,
    scale_down_and_up,
    resize_under_a_late_admission,
    finish_with_pods,
    select_the_flavors_own_value,
]


@pytest.mark.parametrize(
    ("story", "shape"),
    # A frozen kind cannot be scaled while it runs.
    [each for each in itertools.product(_STORIES, SHAPES) if each != (scale_down_and_up, "tuning")],
)
def test_the_stories_that_sabotage_breaks_keep_the_promises(story, shape):
    race(story, shape, seeds=1)


def test_a_pod_on_a_lost_node_holds_the_quota_for_its_grace_period_and_no_longer():
    async def story(world, user):
        world.kueue.admit(user.workload)
        await world.settle()
        user.lose_a_node(seconds=60)
        world.kueue.evict(user.workload)
        evicted_at, freed = world.loop.time(), asyncio.Event()
        world.server.observers.append(lambda _: holds_quota(user.workload) or freed.set())
        await freed.wait()
        assert world.loop.time() < evicted_at + 20
        assert any(map(world.server.is_overdue, world.server.all(PODS)))

    race(story, "cluster", seeds=1)


async def edit_flavors_and_keep(world, user):
    world.kueue.admit(user.workload)
    await world.settle()
    for act in (user.edit_flavors, user.end_a_pod, user.delete_and_keep):
        act()
        await world.settle()
    assert world.shape.running(world.server, user.owner) == quota(user.workload) == {"head": 1, "main": 1}
    user.delete_and_keep()


def test_a_kept_owners_pods_run_on_with_their_quota_through_a_flavors_edit():
    race(edit_flavors_and_keep, "cluster", seeds=1)


def test_an_ungating_under_way_does_not_land_after_a_deleted_owners_quota_is_freed(monkeypatch):
    async def story(world, user):
        world.faults = HeldUp(world, PODS, user.delete)
        world.kueue.admit(user.workload)
        await asyncio.sleep(9)
        assert not world.server.all(PODS)

    monkeypatch.setattr(Controllers, "_collect", lambda _: None)  # The garbage collector is behind.
    race(story, "cluster", seeds=1)


async def replace_under_a_held_up_create(world, user):
    first = user.workload

    def land_in_the_gap(change):
        if change.resource == WORKLOADS and not change.new:
            world.loop.call_soon(world.server.create, Author("paused", is_usher=True), WORKLOADS, first)

    world.kueue.admit(user.workload, conflict=True)
    await world.settle()
    user.toggle_active()
    world.server.observers.append(land_in_the_gap)
    user.resize()
    await world.settle()
    assert user.workload["metadata"]["uid"] != first["metadata"]["uid"]


@pytest.mark.parametrize("shape", ["job", "cluster"])
def test_a_held_up_create_does_not_undo_a_deactivation(shape):
    race(replace_under_a_held_up_create, shape, seeds=1)
