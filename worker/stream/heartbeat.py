"""Who is alive, under a prefix or in a whole cluster, and how a prefix's queue stands."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple, NoReturn

from worker import metrics
from worker.stream.connection import StreamError
from worker.stream.keyspace import Keyspace
from worker.stream.passes import Stream

HEARTBEAT_SECONDS = 1
ALIVE_SECONDS = 5

_SHARED_GAUGES = (metrics.QUEUE_DEPTH, metrics.QUEUE_OLDEST, metrics.STUCK_OWNERS, metrics.NAMESPACE_SHARE)


class Census(NamedTuple):
    watchers: int
    workers: int
    depth: dict[str, int]  # By stream.
    oldest_seconds: dict[str, float]
    stuck: dict[str, int]  # By kind.
    shares: dict[str, float]  # Of all the workers, for the busiest namespaces.


async def census(keyspace: Keyspace, member: str = "") -> Census:
    """With no member, this writes nothing."""
    watchers, workers, queued, busiest, *stuck = await keyspace.run(
        "heartbeat", [member, ALIVE_SECONDS * 1000, *keyspace.resources], keyspace.collections
    )
    streams = dict(zip((stream.name for stream in Stream), queued, strict=True))
    return Census(
        watchers,
        workers,
        depth={stream: depth for stream, (depth, _) in streams.items()},
        oldest_seconds={stream: int(ms) / 1000 for stream, (_, ms) in streams.items()},
        stuck=dict(zip(keyspace.resources, stuck, strict=True)),
        shares={namespace.decode(): float(used) / max(workers, 1) for namespace, used in busiest},
    )


class Heartbeat:
    """One process's heartbeat, which also keeps the shared gauges current."""

    def __init__(self, keyspace: Keyspace, name: str) -> None:
        self.watchers = 0
        self.failure: StreamError | None = None
        self._keyspace = keyspace
        self._name = name

    async def beat(self, role: str) -> None:
        try:
            counted = await census(self._keyspace, f"{role} {self._name}")
        except StreamError as error:
            self.failure = error
            for gauge in _SHARED_GAUGES:  # A last reading would keep an alert firing, and the workers scaled.
                gauge.clear()
            return
        self.watchers, self.failure = counted.watchers, None
        readings: list[Mapping[str, float]] = [
            counted.depth,
            counted.oldest_seconds,
            counted.stuck,
            counted.shares,
        ]
        metrics.NAMESPACE_SHARE.clear()  # Of those that are no longer among the busiest.
        for gauge, values in zip(_SHARED_GAUGES, readings, strict=True):
            for label, value in values.items():
                gauge.labels(label).set(value)

    async def keep_beating(self, role: Callable[[], str]) -> NoReturn:
        while True:
            await self.beat(role())
            # Until a watcher serves, readiness hangs on the next beat.
            await asyncio.sleep(HEARTBEAT_SECONDS if self.watchers else HEARTBEAT_SECONDS / 4)
