from worker.api.names import Key
from worker.api.workload import Admission, Condition, Workload
from worker.kinds.loader import builtin_kinds
from worker.stream.heartbeat import census
from worker.stream.keyspace import WORKLOAD_COLLECTION, Keyspace
from worker.stream.passes import PassResult, Stream
from worker.stream.queue import GROUP, Queue
from worker.stream.store import SnapshotChange, Store, owner_id, workload_id
from worker.unit.owner import Owner

JOBS = "jobs.batch"
ADMITTED = ("QuotaReserved", "Admitted")


def key(name="job"):
    """A name may begin with its namespace and a slash."""
    namespace, _, name = name.rpartition("/")
    return Key(JOBS, namespace or "ns", name)


def an_owner(version, name="job", *, as_of=None, suspended=True, **fields):
    owner = Owner("ns", name, "uid", str(version), suspended=suspended, held=suspended, **fields)
    return SnapshotChange.storing(owner_id(key(name)), str(as_of or version), key(name), owner)


def a_workload(version, *true, name="w", owner="job"):
    conditions = tuple(Condition(kind, "True") for kind in true)
    workload = Workload(
        "ns", name, "uid", str(version), (), admission=Admission("q", ()), conditions=conditions
    )
    return SnapshotChange.storing(workload_id("ns", name), str(version), key(owner), workload)


class Rig:
    """One watcher's store and one worker's queue."""

    def __init__(self, redis):
        self.redis = redis
        self.keyspace = Keyspace(redis, "usher:{test}", [builtin_kinds()[JOBS]])
        self.store = Store(self.keyspace, "watcher")
        self.queue = self.worker("worker")

    def worker(self, name, claim_after=60):
        return Queue(self.keyspace, name, claim_after)

    async def watcher(self, name):
        store = Store(self.keyspace, name)
        await store.begin()
        return store

    async def publish(self, *changes, store=None):
        for change in changes:
            await (store or self.store).publish(
                JOBS if change.id.startswith("o") else WORKLOAD_COLLECTION, [change]
            )

    async def count_of(self, watcher):
        return int(await self.redis.hget(self.keyspace.key("counters"), watcher))

    async def depth(self):
        return (await census(self.keyspace)).depth

    async def take(self):
        """Begin a pass for every entry that waits."""
        read = []
        for stream in Stream:
            pending = (await self.redis.xpending(self.keyspace.key(stream.name), GROUP))["pending"]
            wanted = len(read) + (await self.depth())[stream.name] - pending
            while len(read) < wanted:
                # Chores deal too, in case Redis has yet to learn the script that follows a read.
                read += (await self.queue.read(stream, 5000)).items() or await self.queue.tend([]) or ()
        return [(entry, view or (await self.queue.observe([entry]))[0]) for entry, view in read]

    async def finish(self, passes, result=PassResult()):  # noqa: B008
        await self.queue.acknowledge([(entry, view, result) for entry, view in passes])

    async def drain(self, result=PassResult()):  # noqa: B008
        """The views that the waiting keys' passes saw, by name."""
        passes = await self.take()
        await self.finish(passes, result)
        return {entry.key.name: view for entry, view in passes}
