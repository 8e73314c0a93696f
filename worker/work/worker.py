"""The worker role: take entries, run a pass for each, and only then acknowledge it.

Each stream has its own reader and room, so bulk work and retries neither delay urgent work nor starve.
An entry whose pass cannot be acknowledged is let go, and is claimed like a dead worker's.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NoReturn
from weakref import WeakValueDictionary

import structlog

from worker import metrics
from worker.api.names import Key
from worker.kube.catalog import Catalog
from worker.kube.client import Kube
from worker.kube.follow import pause
from worker.kube.resources import WORKLOADS
from worker.kube.scope import NamespaceScope
from worker.lifecycle.fence import FAILURE_FIELDS
from worker.stream.connection import StreamError
from worker.stream.heartbeat import Heartbeat
from worker.stream.keyspace import Keyspace
from worker.stream.passes import Stream, StreamEntry, View
from worker.stream.queue import BLOCK_SECONDS, Queue
from worker.unit.steps import Start
from worker.work.batching import LINGER_SECONDS, Batcher
from worker.work.context import Context, Settings
from worker.work.events import EventQueue
from worker.work.finalizers import run_finalizer_pass
from worker.work.passes import run_pass
from worker.work.references import ReferenceSource
from worker.work.rollout import Rollout
from worker.work.room import LOOK_SECONDS, Room

log = structlog.get_logger()

TEND_SECONDS = 0.25
DISMISS_SECONDS = 5
USAGE_SECONDS = 1
BULK_PAUSE_SECONDS = 0.25  # Between reads, while urgent keys wait for room.
DRAIN_SECONDS = 20  # Within a pod's default 30 s of grace.


class Worker:
    def __init__(
        self,
        kube: Kube,
        catalog: Catalog,
        scope: NamespaceScope,
        keyspace: Keyspace,
        name: str,
        settings: Settings,
        rollout: Rollout | None = None,
    ) -> None:
        self._urgent_idle = asyncio.Event()
        self._urgent_idle.set()
        self._queue = Queue(keyspace, name, settings.claim_after)
        self._context = Context(
            settings,
            kube,
            catalog,
            scope,
            self._queue,
            ReferenceSource(kube),
            EventQueue(kube, self._urgent_idle),
            rollout,
        )
        self._heartbeat = Heartbeat(keyspace, name)
        self._observe = Batcher(self._queue.observe)
        # Passes that end together make room together, so under load one read and one look serve many.
        self._acknowledge = {
            stream: Batcher(self._queue.acknowledge, partial(self._quarter_of_held, stream))
            for stream in Stream
        }
        quarter = max(settings.concurrency // 4, 1)
        self._rooms = {
            each: Room(settings.concurrency if each is Stream.urgent else quarter) for each in Stream
        }
        self._freed = {stream: asyncio.Event() for stream in Stream}
        self._turns: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._clock = asyncio.get_running_loop().time
        _start_counters_at_zero(keyspace.resources)

    async def prepare(self) -> None:
        await self._context.references.load()

    def obstacles(self) -> list[str]:
        failures = (self._heartbeat.failure, *(mirror.failure for mirror in self._context.references.mirrors))
        unserved = (
            "no watcher serves this prefix: run one with the same version, kinds, namespaces and --dry-run"
        )
        return sorted({str(failure) for failure in failures if failure}) or (
            [] if self._heartbeat.watchers else [unserved]
        )

    async def run(self, stopping: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            chores = [
                tasks.create_task(chore)
                for chore in (
                    self._observe.keep_calling(),
                    *(batcher.keep_calling() for batcher in self._acknowledge.values()),
                    self._context.events.keep_sending(),
                    self._heartbeat.keep_beating(self._report),
                    self._keep_tending(),
                    self._keep_adding_usage(),
                    *(mirror.keep_current() for mirror in self._context.references.mirrors),
                )
            ]
            readers = [tasks.create_task(self._keep_reading(stream, stopping)) for stream in Stream]
            await stopping.wait()
            with suppress(TimeoutError, StreamError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    await asyncio.wait(readers)
                    await self._context.events.drain()
                    await self._queue.leave()
            for task in (*readers, *chores):
                task.cancel()

    def _report(self) -> str:
        metrics.ROLE_READY.labels("worker").set(not self.obstacles())
        return "worker"

    def _quarter_of_held(self, stream: Stream) -> int:
        return self._rooms[stream].in_slots // 4

    async def _keep_reading(self, stream: Stream, stopping: asyncio.Event) -> None:
        """Returns once the passes that it began have ended."""
        room, claim_at, failures = self._rooms[stream], 0.0, 0
        async with asyncio.TaskGroup() as passes:
            while not stopping.is_set():
                if not (free := room.free):
                    await self._wait_for_room(stream)
                    continue
                try:
                    entries, claim_at = await self._take(stream, free, claim_at)
                except StreamError as error:
                    failures += 1
                    log.warning("waiting for Redis", error=str(error))
                    await asyncio.sleep(min(pause(failures), 1))
                    continue
                failures = 0
                for entry, view in entries.items():
                    if entry not in room.held:
                        room.enter(entry, self._clock())
                        passes.create_task(self._handle(entry, view))
                if entries:  # Or a pause could last from one empty claim to the next, and nothing be read.
                    await self._give_way(stream)

    async def _wait_for_room(self, stream: Stream) -> None:
        if self._rooms[stream].make_room(self._clock()):
            with suppress(StreamError):  # The next read reports it.
                await self._hold_back_crowds(stream)
        else:
            self._freed[stream].clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await self._freed[stream].wait()

    async def _hold_back_crowds(self, stream: Stream) -> None:
        if crowding := self._rooms[stream].crowding(self._clock()):
            await self._queue.pass_over(stream, crowding, 2 * TEND_SECONDS)

    def _note_idleness(self) -> None:
        if not self._rooms[Stream.urgent].in_slots:
            self._urgent_idle.set()

    async def _give_way(self, stream: Stream) -> None:
        """Between two reads."""
        if stream is Stream.urgent:
            if self._rooms[stream].in_slots:
                self._urgent_idle.clear()
                # In one turn of the loop the new passes decide, and in the next their requests leave.
                await asyncio.sleep(0)
                await asyncio.sleep(0)
        elif self._queue.more_waits[Stream.urgent] and not self._urgent_idle.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(BULK_PAUSE_SECONDS):
                    await self._urgent_idle.wait()
        elif not self._queue.more_waits[stream]:
            await asyncio.sleep(LINGER_SECONDS)  # Each write comes back as a bulk key: let them gather.

    async def _take(
        self, stream: Stream, count: int, claim_at: float
    ) -> tuple[dict[StreamEntry, View | None], float]:
        """Entries, and when to look for a dead worker's next."""
        if self._clock() < claim_at:
            return await self._queue.read(stream, count), claim_at
        entries, more = await self._queue.claim(stream, count)
        # Half a read's block, so that the two waits together stay well under a second.
        return dict.fromkeys(entries), 0 if more else self._clock() + BLOCK_SECONDS / 2

    async def _handle(self, entry: StreamEntry, view: View | None) -> None:
        # Not for safety, which needs no lock: it spares the API server a race that one pass must lose.
        turn = self._turns.setdefault(entry.key, asyncio.Lock())
        room, overtaken = self._rooms[entry.stream], turn.locked()
        try:
            async with turn:
                if view is None or overtaken:
                    view = await self._observe(entry)
                run = run_finalizer_pass if entry.key.resource == WORKLOADS.name else run_pass
                began = self._clock()
                result = await run(self._context, entry.key, view)
                room.passed(
                    entry, self._clock() - began, failed=bool(result.backoff and result.backoff.stuck)
                )
                await self._acknowledge[entry.stream]((entry, view, result))
        except StreamError as error:
            log.warning("entry left to be claimed", key=str(entry.key), error=str(error))
        finally:
            room.leave(entry, self._clock())
            self._freed[entry.stream].set()
            self._note_idleness()

    async def _keep_tending(self) -> NoReturn:
        dismiss_at = self._clock() + DISMISS_SECONDS
        while True:
            await asyncio.sleep(min(TEND_SECONDS, self._context.settings.claim_after / 4))
            held = [entry for room in self._rooms.values() for entry in room.held]
            with suppress(StreamError):  # The readers and the heartbeat report it.
                await self._queue.tend(held, wake_stuck=self._context.references.take_news())
                for stream, room in self._rooms.items():
                    room.set_overdue_aside(self._clock())
                    await self._hold_back_crowds(stream)
                self._note_idleness()
                if self._clock() >= dismiss_at:
                    dismiss_at = self._clock() + DISMISS_SECONDS
                    await self._queue.remove_dead_consumers()

    async def _keep_adding_usage(self) -> NoReturn:
        slots = self._context.settings.concurrency
        while True:
            await asyncio.sleep(USAGE_SECONDS)
            usage: dict[str, float] = defaultdict(float)
            for room in self._rooms.values():
                for namespace, seconds in room.take_usage(self._clock()).items():
                    usage[namespace] += seconds / slots
            if usage:
                with suppress(StreamError):
                    await self._queue.add_usage(usage)


def _start_counters_at_zero(resources: list[str]) -> None:
    """`increase()` misses a series' first event unless a zero was scraped before it."""
    for resource in resources:
        metrics.ADMISSION_TO_START.labels(resource)
        metrics.WORKLOAD_CREATION.labels(resource)
        for field in (*FAILURE_FIELDS, "other"):
            metrics.CONFLICTS.labels(resource, field)
        for step in (Start.name, "create", "stop", "release", "finish", "fail"):
            metrics.STEPS.labels(resource, step, "ok")
    for stream in Stream:
        metrics.CLAIMED.labels(stream.name)
    for target in ("kube", "redis", "watch", "pass"):
        metrics.RETRIES.labels(target)
