"""A watcher's side of Redis: snapshots in, keys queued.

Invariant: every call compares and raises this watcher's counter, in the script that does the work. So if
Redis has lost any of its writes, the next call fails with `LostWrites` and the watcher lists again.
"""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from worker.api.names import Key
from worker.api.workload import Metadata
from worker.lifecycle.snapshots import Snapshot, Standing, can_wait, encoded, standing
from worker.stream.keyspace import Keyspace


class LostWrites(Exception):
    pass


def owner_id(key: Key) -> str:
    return f"o{key}"


def marked_id(key: Key) -> str:
    """Another watch brings an owner while it has a mark and no queue label, and may be ahead or behind."""
    return f"u{key}"


def workload_id(namespace: str, name: str) -> str:
    return f"w{namespace}/{name}"


def finalizer_id(namespace: str, name: str) -> str:
    return f"f{namespace}/{name}"


def pod_id(resource: str, namespace: str, name: str) -> str:
    return f"z{resource}/{namespace}/{name}"


class SnapshotChange(NamedTuple):
    id: str
    as_of: str  # The version at which this was true: the event's, or the listing's.
    version: str = ""
    standing: str = ""
    key: str = ""
    snapshot: bytes = b""  # Empty removes it.
    likeness: str = ""  # A pod's.
    can_wait: bool = False  # For company on its way to Redis.

    @property
    def arguments(self) -> tuple[object, ...]:
        """As `lua/publish.lua` takes them."""
        return self[:-1]

    @classmethod
    def storing(cls, id_: str, as_of: str, key: Key, observed: Snapshot) -> "SnapshotChange":
        letter, body = standing(observed).value, encoded(observed)
        return cls(id_, as_of, observed.version, letter, str(key), body, can_wait=can_wait(observed))


def naming(owner: SnapshotChange, namespace: str, workload: str) -> SnapshotChange:
    """Files an owner under the name of its prebuilt Workload, so that `offering` queues its key."""
    if not owner.snapshot:
        return SnapshotChange(f"n{owner.id}", owner.as_of)
    return _under_its_name(f"n{owner.id}", owner.as_of, "0", namespace, workload)


def offering(workload: Metadata, as_of: str) -> SnapshotChange:
    """For a Workload that has no job. Once it has one, this stays until the next listing."""
    namespace = workload.namespace or ""
    id_ = f"u{namespace}/{workload.name}"
    return _under_its_name(id_, as_of, workload.resource_version, namespace, workload.name)


def _under_its_name(id_: str, as_of: str, version: str, namespace: str, workload: str) -> SnapshotChange:
    return SnapshotChange(id_, as_of, version, Standing.OTHER.value, f"prebuilt/{namespace}/{workload}", b"-")


class Store:
    """Every method raises `StreamError`, and may then be called again."""

    def __init__(self, keyspace: Keyspace, watcher: str) -> None:
        self._keyspace = keyspace
        self._watcher = watcher
        self._count = 0
        self._in_doubt = False
        self._in_order = asyncio.Lock()

    async def begin(self, *, wipe: bool = False) -> None:
        # Past all that was ever stored, or a rollback to an earlier stretch of watching could match.
        self._count += 2
        await self._keyspace.run(
            "begin", [self._watcher, self._count, "wipe" if wipe else ""], self._keyspace.collections
        )
        self._in_doubt = False

    async def publish(self, collection: str, changes: Iterable[SnapshotChange], waited: float = 0) -> bool:
        """False if Redis is full. It has then taken every removal, and may have left other changes out."""
        args = [int(waited * 1000), *(field for change in changes for field in change.arguments)]
        return bool(await self._counted("publish", collection, args) != b"full")

    async def newest(self, collection: str) -> int:
        return int(await self._counted("newest", collection, []) or 0)

    async def sweep(self, collection: str, version: str) -> None:
        after = b""
        while after := await self._counted("sweep", collection, [version, after]):
            pass

    async def queue_every_key(self) -> None:
        after = b""
        while after := await self._counted("queue_all", self._keyspace.collections[0], [after]):
            pass

    async def _counted(self, script: str, collection: str, args: Sequence[Any]) -> Any:
        async with self._in_order:
            if self._in_doubt:
                # The failed call may have raised the counter. Were this one to share that number,
                # a rollback to between the two would go unnoticed.
                await self._call("publish", collection, [0])
            return await self._call(script, collection, args)

    async def _call(self, script: str, collection: str, args: Sequence[Any]) -> Any:
        self._in_doubt = True
        reply = await self._keyspace.run(script, [self._watcher, self._count, *args], [collection])
        self._in_doubt = False
        if reply is None or reply is False:
            raise LostWrites
        self._count += 1
        return reply
