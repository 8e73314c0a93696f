"""Watch events on their way to Redis, in batches. A full buffer holds the watches back, and loses nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

import structlog

from worker.kube.follow import pause
from worker.stream.connection import StreamError
from worker.stream.keyspace import WORKLOAD_COLLECTION
from worker.stream.store import SnapshotChange, Store

log = structlog.get_logger()
T = TypeVar("T")

BUFFER = 256
GATHER_SECONDS = 0.05
IDLE_SECONDS = 1  # So that lost writes are noticed even when nothing changes.
FULL = "Redis has reached its maxmemory, so new jobs wait. Delete jobs, or raise maxmemory"


class Publisher:
    def __init__(self, store: Store) -> None:
        self.failure: StreamError | None = None
        self.full = False
        self.room_again = asyncio.Event()  # What a full Redis left out can now be listed.
        self._store = store
        self._buffer: asyncio.Queue[tuple[str, SnapshotChange, float]] = asyncio.Queue(BUFFER)
        self._pressed = asyncio.Event()  # Something in the buffer cannot wait.
        self._clock = asyncio.get_running_loop().time

    async def put(self, collection: str, change: SnapshotChange) -> None:
        if not change.can_wait or self._buffer.qsize() >= BUFFER // 2:
            self._pressed.set()
        await self._buffer.put((collection, change, self._clock()))

    async def keep_publishing(self) -> NoReturn:
        while True:
            waiting = [await self._buffer.get()]
            await self._gather()
            waiting += [self._buffer.get_nowait() for _ in range(self._buffer.qsize())]
            batches: dict[str, list[SnapshotChange]] = defaultdict(list)
            seen_at: dict[str, float] = {}  # So that no admission is timed from another change.
            for collection, change, at in waiting:
                batches[collection].append(change)
                if not change.can_wait:
                    seen_at.setdefault(collection, at)
            for collection in sorted(
                batches, key=lambda name: name != WORKLOAD_COLLECTION
            ):  # Admissions first.
                await self.publish(collection, batches[collection], seen_at.get(collection, self._clock()))

    async def _gather(self) -> None:
        if not self._pressed.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(GATHER_SECONDS):
                    await self._pressed.wait()
        self._pressed.clear()

    async def keep_counting(self) -> NoReturn:
        while True:
            await asyncio.sleep(IDLE_SECONDS)
            await self.publish(WORKLOAD_COLLECTION, [], self._clock())

    async def publish(self, collection: str, changes: list[SnapshotChange], seen_at: float) -> None:
        room = await self.persist(lambda: self._store.publish(collection, changes, self._clock() - seen_at))
        if room and self.full:
            self.room_again.set()
        elif not (room or self.full):
            log.warning("Redis is full", error=FULL)
        self.full = not room

    async def persist(self, call: Callable[[], Awaitable[T]]) -> T:
        """Wait for Redis for as long as it takes."""
        failures = 0
        while True:
            try:
                result = await call()
            except StreamError as error:
                self.failure, failures = error, failures + 1
                log.warning("waiting for Redis", error=str(error))
                await asyncio.sleep(min(pause(failures), IDLE_SECONDS))
            else:
                self.failure = None
                return result
