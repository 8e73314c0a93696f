"""A random schedule: a storm of faults over busy users and a restless Kueue, and then calm.

`python -m tests.simulation.schedules SEED...` prints their whole histories.
"""

import asyncio
import sys

from tests.simulation.faults import Storm
from tests.simulation.prebuilt import PREBUILT_SHAPES, PrebuildingUser
from tests.simulation.slices import SLICED_SHAPES, ElasticUser
from tests.simulation.users import user_of
from tests.simulation.world import AS_IF_BULKY, AS_IF_LARGE, Violation, simulate
from worker.kube.resources import WORKLOADS

STORM_SECONDS = 3


# By turns. Those that differ from another in little get fewer.
_TURNS = (
    *("job", "training", "cluster", "group", "pods", "session", "ring", "sized"),
    *("job", "tuning", "cluster", "group", "members"),
)


FIRST_ELASTIC_SEED = 1_000_000
FIRST_PREBUILT_SEED = 2_000_000


def shape_of(seed):
    if seed >= FIRST_PREBUILT_SEED:
        return list(PREBUILT_SHAPES)[seed % len(PREBUILT_SHAPES)]
    if seed >= FIRST_ELASTIC_SEED:
        return list(SLICED_SHAPES)[seed % len(SLICED_SHAPES)]
    return _TURNS[seed % len(_TURNS)]


def run_schedule(seed):
    turn = seed // len(_TURNS)
    limits = (AS_IF_LARGE if turn % 2 else {}) | (AS_IF_BULKY if turn % 7 == 6 else {})
    replay = f"Replay: python -m tests.simulation.schedules {seed}"
    return simulate(_storm, seed, shape_of(seed), replay=replay, limits=limits)


async def _run_and_resize(world, users):
    """What is of interest in an elastic job begins then."""
    for workload in world.server.all(WORKLOADS):
        world.kueue.admit(workload)
    await asyncio.sleep(0.5)
    for user in users:
        user.resize()


async def _storm(world):
    chance = world.chance
    for role in ["watcher"] * chance.choice([1, 1, 2]) + ["worker"] * chance.choice([2, 2, 3]):
        world.spawn(role)
    users = [
        (ElasticUser if world.sliced else PrebuildingUser if world.prebuilt else user_of)(world, name)
        for name in ("a", "b")[: 2 if chance.random() < 0.1 else 1]
    ]
    for user in users:
        user.create()
    await asyncio.sleep(0.3)

    if world.sliced:
        await _run_and_resize(world, users)

    acts, users_share = chance.sample(users[0].ACTS, chance.randint(1, 4)), chance.choice([0.1, 0.4, 0.6])
    acts += ["resize"] * len(acts) if world.sliced else []

    def meddle():
        user = chance.choice(users)
        if not user.owner:
            user.create()
        elif chance.random() < users_share:
            getattr(user, chance.choice(acts))()
        elif user.workload and (chance.random() < 0.3 or not user.is_starting()):
            world.kueue.act(user.workload)

    storm = world.faults = Storm(world, meddle)
    faults_share = chance.choice([0.05, 0.2])
    while world.loop.time() < STORM_SECONDS:
        await asyncio.sleep(world.a_while(0.6))
        (storm.strike if chance.random() < faults_share else meddle)()
    storm.raging = False
    world.note("the storm is over")
    for user in users:
        if "edit_runtime" in acts and user.owner:  # No runtime is watched, so only a pass sees its edit.
            user.annotate()
    await world.settle()
    if chance.random() < 0.3:
        await world.check_at_rest()


if __name__ == "__main__":
    try:
        for argument in sys.argv[1:]:
            print("\n".join(run_schedule(int(argument)).history()))
    except Violation as violation:
        print("\n".join(violation.world.history()))
        sys.exit(str(violation).partition("\n")[0])
