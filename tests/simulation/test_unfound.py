"""The warning for a job whose pods are never found, with real workers on a virtual clock."""

import asyncio

import pytest

from tests.simulation.shapes import SHAPES
from tests.simulation.users import User
from tests.simulation.world import simulate
from worker.kinds.finder import PodFinder
from worker.kube.resources import EVENTS
from worker.lifecycle.unfound import PATIENCE_SECONDS
from worker.sources.owners import OwnerReader


def warnings(world):
    return [each["type"] for each in world.server.all(EVENTS) if each["reason"] == "NoPodsFound"]


async def admit_one(world):
    world.spawn("watcher")
    world.spawn("worker")
    user = User(world, "a")
    user.create()
    await world.settle()
    world.kueue.admit(user.workload)
    await asyncio.sleep(30)


@pytest.fixture
def reads(monkeypatch):
    made, observe = [], OwnerReader.observe
    monkeypatch.setattr(OwnerReader, "observe", lambda *args: made.append(1) or observe(*args))
    return made


# A simulated Job has no pods, and neither has a real one any snapshot of them.
@pytest.mark.parametrize(
    ("shape", "mistaken"), [("job", False), ("job", True), ("cluster", False), ("cluster", True)]
)
def test_only_a_mistaken_label_costs_a_read_and_gets_a_warning(shape, mistaken, reads, monkeypatch):
    if mistaken:  # As in a user's own declaration.
        monkeypatch.setattr(SHAPES[shape].kind, "follows_every_pod", True)
        monkeypatch.setattr(PodFinder, "selector", lambda *_: "mistaken=label")

    async def story(world):
        await admit_one(world)
        reads.clear()
        await asyncio.sleep(PATIENCE_SECONDS - 60)
        assert (warnings(world), reads) == ([], [])
        await asyncio.sleep(90)
        assert (warnings(world), reads) == ((["Warning"], [1]) if mistaken else ([], []))

    simulate(story, 0, shape)
