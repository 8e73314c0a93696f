"""Races and turns of a pod group's life, each steered by hand."""

import asyncio

import pytest

from tests.simulation.controllers import Controllers
from tests.simulation.faults import NoFaults
from tests.simulation.pod_shapes import POD_SHAPES, PodGroup
from tests.simulation.safety import quota
from tests.simulation.shapes import is_gated
from tests.simulation.test_races import HeldUp, race
from tests.simulation.users import USER, succeed
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.status import is_true


class SlowListing(NoFaults):
    """The next listing of pods takes long enough for another worker to claim the key. It sets `act` off."""

    def __init__(self, world, act):
        super().__init__(world)
        self._acts = [act]

    def fate_of(self, process, what):
        fate = super().fate_of(process, what)
        if what != "GET pods" or process.role != "worker" or not self._acts:
            return fate
        self._acts.pop()()
        return fate._replace(before=lambda: process.pause(8))


async def running(world, user):
    world.kueue.admit(user.workload)
    await world.settle()


async def evict_under_a_held_up_ungating(world, user):
    workload = user.workload["metadata"]["name"]
    world.faults = HeldUp(world, PODS, lambda: world.kueue.evict(world.server.find(WORKLOADS, workload)))
    world.kueue.admit(user.workload)


async def admit_under_a_slow_listing(world, user):
    def admit():
        world.spawn("worker")
        world.kueue.admit(user.workload)

    world.faults = SlowListing(world, admit)
    world.server.update(USER, WORKLOADS, user.workload["metadata"]["name"], _reprioritize)
    world.unrest_for(1)


def _reprioritize(workload):
    workload["spec"]["priority"] = 1


@pytest.mark.parametrize("shape", POD_SHAPES)
def test_a_held_up_ungating_does_not_land_after_the_release(shape):
    race(evict_under_a_held_up_ungating, shape, seeds=1)


@pytest.mark.parametrize("shape", ["group", "sized"])
def test_a_group_is_not_stopped_on_a_workload_that_was_read_before_its_start(shape):
    race(admit_under_a_slow_listing, shape, seeds=1)


@pytest.mark.parametrize("edit", ["resize", "choose_disk"])
def test_other_pods_that_take_a_groups_name_get_a_workload_of_their_own(monkeypatch, edit):
    async def story(world, user):
        await running(world, user)
        before = user.workload["metadata"]["uid"]
        if edit == "choose_disk":
            user.lose_a_node(seconds=1)  # So old and new pods overlap.
        getattr(user, edit)()
        await world.settle()
        assert user.workload["metadata"]["uid"] != before

    monkeypatch.setattr(Controllers, "_collect", lambda _: None)  # The garbage collector is behind.
    race(story, "group", seeds=1)


def test_a_spare_pod_does_not_take_the_place_of_one_that_has_succeeded():
    async def story(world, user):
        await running(world, user)
        user.toggle_spare()
        await world.settle()
        for _ in range(2):
            user.finish()
            await world.settle()
        assert is_true(user.workload, "Finished")
        assert is_gated(world.server.find(PODS, "a-2"))

    race(story, "group", seeds=1)


def test_a_group_finishes_though_a_pod_was_deleted_after_its_success(monkeypatch):
    async def story(world, user):
        await running(world, user)
        monkeypatch.setattr(PodGroup, "reconcile", lambda *_: None)
        user.finish()
        await world.settle()
        world.server.delete(USER, PODS, "a-0")
        await world.settle()
        user.finish()
        await asyncio.sleep(2)
        assert is_true(user.workload, "Finished")

    race(story, "group", seeds=1)


def test_a_pod_that_exits_with_0_as_it_is_deleted_is_replaced():
    async def story(world, user):
        await running(world, user)
        user.lose_a_node(seconds=1)
        world.server.delete(USER, PODS, "a-1")
        world.server.update(USER, PODS, "a-1", succeed, "status")
        await world.settle()
        assert quota(user.workload).total() == 2

    race(story, "group", seeds=1)
