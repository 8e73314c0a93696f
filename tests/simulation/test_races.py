"""Races that once broke a promise, each steered by hand so that no change of seeds can lose it."""

import asyncio

import pytest

from tests.simulation.faults import NoFaults
from tests.simulation.safety import has_failed
from tests.simulation.shapes import CONTROLLER, SHAPES
from tests.simulation.users import USER, User
from tests.simulation.world import simulate
from worker.api import keys
from worker.kube.resources import WORKLOADS

SUSPEND_HELD = ["job", "training"]


class LateWorkloads(NoFaults):
    def delivery(self, process, resource, written_at):
        return written_at + (10 if resource == WORKLOADS else 0)


def race(story, shape):
    """With a few seeds, as controllers take their own time."""

    async def told(world):
        world.spawn("watcher")
        world.spawn("worker")
        user = User(world, "a")
        user.create()
        await world.settle()
        await story(world, user)
        await world.settle()

    for seed in range(3):
        simulate(told, seed, shape)


async def evict_unwatched(world, user):
    """Usher learns of the eviction only because its write of PodsReady is refused."""
    world.kueue.admit(user.workload)
    await world.settle()
    world.faults = LateWorkloads(world)
    world.unrest_for(10)
    world.kueue.evict(user.workload)
    while not user.owner["spec"]["suspend"]:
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
