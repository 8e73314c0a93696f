"""A worker's side of Redis: entries out, acknowledged only after their pass."""

from collections.abc import Awaitable, Iterable, Sequence
from functools import partial
from typing import Any

import msgspec
import structlog

from worker import metrics
from worker.kinds.key import Key
from worker.stream.connection import StreamError
from worker.stream.passes import Entry, Lane, Trouble, Verdict, View
from worker.stream.space import Space
from worker.stream.store import owner_id, workload_id

log = structlog.get_logger()

GROUP = "workers"
BLOCK_SECONDS = 0.5  # Also how often a lane looks for a dead worker's entries, and how soon it sees SIGTERM.
_START = b"0-0"
# Redis's words for a missing group or stream, for one removed during a read, and fakeredis's.
_GROUP_LOST = ("NOGROUP", "no such key", "UNBLOCKED", "requires the key to exist")


class Queue:
    """Every method raises `StreamError`, and may then be called again."""

    def __init__(self, space: Space, consumer: str, claim_after: float) -> None:
        self._space = space
        self._redis: Any = space.redis
        self._consumer = consumer
        self._claim_after_ms = int(claim_after * 1000)
        self._streams = {lane: space.key(lane.name) for lane in Lane}
        self._claim_cursors = dict.fromkeys(Lane, _START)
        # It never goes back. After a rollback, a read brings entries whose passes may still be under way,
        # and beginning those again would hide the changes that have joined them since.
        self._newest_taken = dict.fromkeys(Lane, _START)

    async def read(self, lane: Lane, count: int) -> dict[Entry, View | None]:
        """New entries, each with what `observe` would give now, or None if that must be asked for."""
        stream, block = self._streams[lane], int(BLOCK_SECONDS * 1000)
        reply, delivered = await self._on_group(
            self._space.run_behind(
                lambda redis: redis.xreadgroup(GROUP, self._consumer, {stream: ">"}, count, block),
                "delivered",
                [lane.value, self._consumer, self._newest_taken[lane], count],
            )
        ) or (None, None)
        if not reply:
            return {}
        raw, (now, *begun) = reply[0][1], delivered or [0]
        views = {entry_id: _view(int(now) / 1000, *view) for entry_id, view in begun}
        return {entry: views.get(entry.id) for entry in await self._entries(lane, raw)}

    async def claim(self, lane: Lane, count: int) -> tuple[list[Entry], bool]:
        """Take over entries that nobody renews. Also says whether there may be more."""
        stream, cursor = self._streams[lane], self._claim_cursors[lane]
        command = partial(
            self._redis.xautoclaim, stream, GROUP, self._consumer, self._claim_after_ms, cursor, count
        )
        reply = await self._on_group(self._space.ask(command))
        self._claim_cursors[lane], claimed, *trimmed = reply or (_START, [])
        if any(trimmed):
            await self._space.run("mend", ["1"])
        entries = await self._entries(lane, claimed)
        metrics.CLAIMED.labels(lane.name).inc(len(entries))
        return entries, self._claim_cursors[lane] != _START or len(claimed) == count

    async def observe(self, entries: Sequence[Entry]) -> list[View]:
        args = [field for entry in entries for field in (entry.lane.value, entry.id, str(entry.key))]
        now, *replies = await self._space.run("observe", args)
        return [_view(int(now) / 1000, *reply) for reply in replies]

    async def owner_uid(self, key: Key) -> str | None:
        """That of another key's snapshot, which exists while its owner has a queue label."""
        body = await self._space.ask(lambda: self._redis.hget(self._space.key("bodies"), owner_id(key)))
        view = _view(0, b"", 0, *([body] if body else []))
        return view.owner.uid if view.owner else None

    async def acknowledge(self, passes: Sequence[tuple[Entry, View, Verdict]]) -> list[None]:
        args: list[Any] = []
        for entry, view, verdict in passes:
            trouble, since = verdict.trouble, view.admitted_at.get(verdict.timed)
            args += [entry.lane.value, entry.id, str(entry.key), view.stored_trouble, _encoded(trouble)]
            args += [int(trouble.delay * 1000), int(trouble.stuck)] if trouble else ["", ""]
            args += [verdict.started_version]
            args += [workload_id(entry.key.namespace, verdict.timed), since] if since else ["", ""]
        await self._space.run("acknowledge", args)
        return [None] * len(passes)

    async def tend(self, held: Iterable[Entry], *, wake_stuck: bool = False) -> None:
        renewals = (field for entry in held for field in (entry.lane.value, entry.id))
        await self._space.run("tend", [self._consumer, int(wake_stuck), *renewals])

    async def dismiss_dead_consumers(self) -> None:
        for lane, stream in self._streams.items():
            consumers = await self._on_group(
                self._space.ask(partial(self._redis.xinfo_consumers, stream, GROUP))
            )
            if others := [
                each["name"] for each in consumers or () if each["name"] != self._consumer.encode()
            ]:
                await self._space.run("dismiss", [lane.value, self._claim_after_ms, *others])

    async def leave(self) -> None:
        for lane in Lane:
            await self._space.run("dismiss", [lane.value, 0, self._consumer])

    async def _on_group(self, call: Awaitable[Any]) -> Any:
        """None if the group was lost, as it is when Redis is flushed. It is then made anew."""
        try:
            return await call
        except StreamError as error:
            if not any(words in str(error) for words in _GROUP_LOST):
                raise
        await self._space.run("mend", [""])
        return None

    async def _entries(
        self, lane: Lane, raw: Iterable[tuple[bytes | None, dict[bytes, bytes] | None]]
    ) -> list[Entry]:
        entries = []
        for entry_id, fields in raw:
            try:
                entries.append(Entry(lane, entry_id or b"", Key.parse((fields or {})[b"key"].decode())))
            except (KeyError, ValueError):
                await self._drop(lane, entry_id)
        if entries:
            self._newest_taken[lane] = max(self._newest_taken[lane], entries[-1].id, key=_in_order)
        return entries

    async def _drop(self, lane: Lane, entry_id: bytes | None) -> None:
        """Its body was trimmed away, so only a listing can tell which key it stood for."""
        log.warning("an entry has no key; asking for a listing", stream=lane.name)
        await self._space.run("mend", ["1"])
        if entry_id:
            await self.acknowledge([(Entry(lane, entry_id, Key("", "", "")), View(0), Verdict())])


def _view(now: float, trouble: bytes, due: int, *bodies: bytes) -> View:
    view = View(now, msgspec.json.decode(trouble, type=Trouble) if trouble else None, bool(due))
    view.stored_trouble = trouble
    for body in bodies:
        try:
            view.add(body)
        except ValueError:
            view.due = True  # Which sends the pass to live reads.
    return view


def _in_order(entry_id: bytes) -> list[int]:
    return [int(part) for part in entry_id.split(b"-")]


def _encoded(trouble: Trouble | None) -> bytes:
    return msgspec.json.encode(trouble) if trouble else b""
