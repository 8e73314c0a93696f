"""The paths through an owner's life, each as the acts that lead up to it and the act that begins it."""

from tests.simulation.faults import OneCrash
from tests.simulation.users import user_of
from tests.simulation.world import simulate
from worker.kube.resources import WORKLOADS


def admit(world, user):
    for workload in world.server.all(WORKLOADS):
        world.kueue.admit(workload)


def admit_elsewhere(world, user):
    world.kueue.admit(user.workload, "slow")


def admit_with_conflict(world, user):
    world.kueue.admit(user.workload, conflict=True)


def evict(world, user):
    world.kueue.evict(user.workload)


def choose_the_other_disk(world, user):
    user.choose_disk("hdd")


def by_user(act):
    return lambda world, user: getattr(user, act)()


_QUEUED = [by_user("create")]
_RUNNING = [*_QUEUED, admit]
PATHS = {
    "queue": _QUEUED,
    "start": _RUNNING,
    "evict": [*_RUNNING, evict],
    "start again": [*_RUNNING, evict, admit_elsewhere],
    "conflict": [*_QUEUED, admit_with_conflict],
    "mend a conflict": [*_QUEUED, choose_the_other_disk, admit, by_user("choose_disk")],
    "end pods": [*_RUNNING, by_user("end_a_pod"), by_user("end_a_pod")],
    "edit while queued": [*_QUEUED, by_user("change_queue")],
    "unsuspend while queued": [*_QUEUED, by_user("unsuspend")],
    "resize while deactivated": [*_QUEUED, by_user("toggle_active"), by_user("resize")],
    **{
        act.replace("_", " "): [*_RUNNING, by_user(act)]
        for act in (
            "finish",
            "resize",
            "suspend",
            "toggle_active",
            "toggle_queued",
            "delete_workload",
            "delete",
            "recreate",
        )
    },
}


def walk(shape, path, number=None, moment="before"):
    """The worker dies at request `number` of the path's last stretch, and its successor finishes."""

    async def story(world):
        world.spawn("watcher")
        world.spawn("worker")
        user = user_of(world, "a")
        *earlier, last = PATHS[path]
        for act in earlier:
            act(world, user)
            await world.settle()
        world.faults = OneCrash(world, number, moment)
        last(world, user)
        await world.settle()

    return simulate(story, 0, shape, replay=f"It was a crash {moment} request {number} of {path!r}.").faults
