"""Who is alive under a prefix, and how its queue stands."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from worker import metrics
from worker.stream.connection import StreamError
from worker.stream.passes import Lane
from worker.stream.space import Space

PULSE_SECONDS = 1
ALIVE_SECONDS = 5


class Census(NamedTuple):
    watchers: int
    workers: int
    depth: dict[str, int]  # By stream.
    oldest_seconds: dict[str, float]
    stuck: dict[str, int]  # By kind.


async def census(space: Space, member: str = "") -> Census:
    """With no member, this writes nothing."""
    reply = await space.run("pulse", [member, ALIVE_SECONDS * 1000, *space.resources], space.feeds)
    lanes = [lane.name for lane in Lane]
    return Census(
        watchers=reply[0],
        workers=reply[1],
        depth=dict(zip(lanes, reply[2:6:2], strict=True)),
        oldest_seconds={lane: int(ms) / 1000 for lane, ms in zip(lanes, reply[3:6:2], strict=True)},
        stuck=dict(zip(space.resources, reply[6:], strict=True)),
    )


class Pulse:
    """One process's heartbeat, which also keeps the shared gauges current."""

    def __init__(self, space: Space, name: str) -> None:
        self.watchers = 0
        self.failure: StreamError | None = None
        self._space = space
        self._name = name

    async def beat(self, role: str) -> None:
        try:
            counted = await census(self._space, f"{role} {self._name}")
        except StreamError as error:
            self.failure = error
            return
        self.watchers, self.failure = counted.watchers, None
        for gauge, values in (
            (metrics.QUEUE_DEPTH, counted.depth),
            (metrics.QUEUE_OLDEST, counted.oldest_seconds),
            (metrics.STUCK_OWNERS, counted.stuck),
        ):
            for label, value in values.items():
                gauge.labels(label).set(value)

    async def keep_beating(self, role: Callable[[], str]) -> NoReturn:
        while True:
            await self.beat(role())
            # Until a watcher serves, readiness hangs on the next beat.
            await asyncio.sleep(PULSE_SECONDS if self.watchers else PULSE_SECONDS / 4)
