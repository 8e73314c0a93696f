"""An elastic owner's races, steered by hand, and the protection that each needs."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.simulation.faults import OneCrash
from tests.simulation.slices import SLICED_SHAPES, ElasticUser, slices_of
from tests.simulation.test_races import HeldUp, LateWorkloads
from tests.simulation.world import Violation, simulate
from worker.kube.resources import WORKLOADS
from worker.lifecycle import sizes, slices
from worker.sources.owners import OwnerReader


def race(story, shape):
    async def told(world):
        world.spawn("watcher")
        world.spawn("worker")
        user = ElasticUser(world, "a")
        user.create()
        user.resize(2)
        await world.settle()
        world.kueue.admit(world.workload_of(user.owner))
        await world.settle()
        await story(world, user)
        await world.settle()

    return simulate(told, 0, shape)


def waiting_slice(world, user):
    return slices_of(world.server, user.owner["metadata"]["uid"])[1]


async def grow_back_under_a_held_up_shrink(world, user):
    world.faults = HeldUp(world, WORKLOADS, lambda: user.resize(2), seconds=7)
    world.unrest_for(11)
    user.resize(1)


async def grow_with_workloads_unwatched(world, user):
    world.faults = LateWorkloads(world)
    world.unrest_for(12)
    user.resize(3)
    await asyncio.sleep(2)
    world.processes[-1].stop()  # The worker that made the slice would wait for its snapshot.
    world.spawn("worker")
    world.kueue.admit(waiting_slice(world, user))
    await asyncio.sleep(1)
    user.end_a_pod()


async def shrink_while_a_slice_waits(world, user):
    user.resize(3)
    await world.settle()
    for pod in world.shape.pods(world.server, user.owner):
        world.controllers.lose_the_node_of(pod, 12)
    user.resize(1)
    await asyncio.sleep(2)
    world.kueue.admit(waiting_slice(world, user))


def raising_the_count_under_one_slice(patch):
    def follows_the_owner(owner, applied):
        counts = {each.name: each.count for each in owner.pod_sets}
        given = {name: replace(each, count=counts[name]) for name, each in applied.pod_sets.items()}
        return replace(applied, pod_sets=given)

    shrink = slices._shrinking
    patch.setattr(sizes, "lowered", follows_the_owner)
    patch.setattr(
        slices,
        "_shrinking",
        lambda unit, *rest: None if sizes.lacking(unit, rest[0]) else shrink(unit, *rest),
    )


def without_reading_successors(patch):
    async def unchanged(reader, workloads):
        return workloads

    patch.setattr(OwnerReader, "_with_successors", unchanged)


def asking_for_less_than_it_has(patch):
    ask = slices._as_asked_next
    patch.setattr(
        slices,
        "_as_asked_next",
        lambda unit, last, applied: ask(unit, replace(last, reclaimable={"main": 9}), applied),
    )


@pytest.mark.parametrize(
    ("story", "take_out", "symptom"),
    [
        (grow_back_under_a_held_up_shrink, raising_the_count_under_one_slice, "quota given back"),
        (grow_with_workloads_unwatched, without_reading_successors, "stopped with no cause"),
        (shrink_while_a_slice_waits, asking_for_less_than_it_has, "quota given back"),
    ],
)
def test_the_story_keeps_the_promises_only_with_its_protection(monkeypatch, story, take_out, symptom):
    for shape in SLICED_SHAPES:
        race(story, shape)
    take_out(monkeypatch)
    with pytest.raises(Violation, match=symptom):
        race(story, "elastic cluster")


@pytest.mark.long
@pytest.mark.parametrize("shape", SLICED_SHAPES)
@pytest.mark.parametrize("evicted", [False, True])
def test_a_worker_may_die_at_any_request_of_a_growth(shape, evicted):
    async def story(world, user):
        world.faults = OneCrash(world, number, "after")
        world.spawn("worker")
        user.resize(3)
        await world.settle()
        if evicted:
            world.kueue.evict(world.workload_of(user.owner))
        else:
            world.kueue.admit(waiting_slice(world, user))

    number = 0
    while race(story, shape).faults.struck:
        number += 1
    assert number > 10
