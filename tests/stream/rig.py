from worker.kinds.key import Key
from worker.kinds.loader import builtin_kinds
from worker.kinds.owner import Owner
from worker.podset.workload import Admission, Condition, Workload
from worker.stream.passes import Lane, Verdict
from worker.stream.pulse import census
from worker.stream.queue import Queue
from worker.stream.space import WORKLOAD_FEED, Space
from worker.stream.store import Change, Store, owner_id, workload_id

JOBS = "jobs.batch"
ADMITTED = ("QuotaReserved", "Admitted")


def key(name="job"):
    return Key(JOBS, "ns", name)


def an_owner(version, name="job", *, stamp=None, suspended=True, **fields):
    owner = Owner("ns", name, "uid", str(version), suspended=suspended, **fields)
    return Change.storing(owner_id(key(name)), str(stamp or version), key(name), owner)


def a_workload(version, *true, name="w", owner="job"):
    conditions = tuple(Condition(kind, "True") for kind in true)
    workload = Workload(
        "ns", name, "uid", str(version), (), admission=Admission("q", ()), conditions=conditions
    )
    return Change.storing(workload_id("ns", name), str(version), key(owner), workload)


class Rig:
    """One watcher's store and one worker's queue."""

    def __init__(self, redis):
        self.redis = redis
        self.space = Space(redis, "usher:{test}", [builtin_kinds()[JOBS]])
        self.store = Store(self.space, "watcher")
        self.queue = self.worker("worker")

    def worker(self, name, claim_after=60):
        return Queue(self.space, name, claim_after)

    async def watcher(self, name):
        store = Store(self.space, name)
        await store.begin()
        return store

    async def publish(self, *changes, store=None):
        for change in changes:
            await (store or self.store).publish(
                JOBS if change.id.startswith("o") else WORKLOAD_FEED, [change]
            )

    async def count_of(self, watcher):
        return int(await self.redis.hget(self.space.key("counters"), watcher))

    async def depth(self):
        return (await census(self.space)).depth

    async def take(self):
        """Begin a pass for every entry that waits."""
        waiting = [lane for lane in Lane if (await self.depth())[lane.name]]
        read = [each for lane in waiting for each in (await self.queue.read(lane, 5000)).items()]
        return [(entry, view or (await self.queue.observe([entry]))[0]) for entry, view in read]

    async def finish(self, passes, verdict=Verdict()):  # noqa: B008
        await self.queue.acknowledge([(entry, view, verdict) for entry, view in passes])

    async def drain(self, verdict=Verdict()):  # noqa: B008
        """The views that the waiting keys' passes saw, by name."""
        passes = await self.take()
        await self.finish(passes, verdict)
        return {entry.key.name: view for entry, view in passes}
