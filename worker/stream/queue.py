"""A worker's side of Redis: entries out, acknowledged only after their pass."""

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
import structlog

from worker import metrics
from worker.api.names import Key
from worker.stream.connection import StreamError
from worker.stream.keyspace import Keyspace
from worker.stream.passes import Backoff, PassResult, Stream, StreamEntry, View
from worker.stream.store import owner_id, workload_id

log = structlog.get_logger()

GROUP = "workers"
BLOCK_SECONDS = 0.5  # Also how often a reader looks for entries to claim, and how soon it sees SIGTERM.
_START = b"0-0"
# Redis's words for a missing group or stream, for one removed during a read, and fakeredis's.
_GROUP_LOST = ("NOGROUP", "no such key", "UNBLOCKED", "requires the key to exist")


class Queue:
    """Every method raises `StreamError`, and may then be called again."""

    def __init__(self, keyspace: Keyspace, consumer: str, claim_after: float) -> None:
        self.more_waits = dict.fromkeys(Stream, False)  # As of the last read.
        self._keyspace = keyspace
        self._redis: Any = keyspace.redis
        self._consumer = consumer
        self._claim_after_ms = int(claim_after * 1000)
        self._keys = {stream: keyspace.key(stream.name) for stream in Stream}
        self._claim_cursors = dict.fromkeys(Stream, _START)
        # It never goes back. After a rollback, a read brings entries whose passes may still be under way,
        # and beginning those again would hide the changes that have joined them since.
        self._newest_taken = dict.fromkeys(Stream, _START)

    async def read(self, stream: Stream, count: int) -> dict[StreamEntry, View | None]:
        """New entries, each with what `observe` would give now, or None if that must be asked for."""
        key, block = self._keys[stream], int(BLOCK_SECONDS * 1000)
        reply, delivered = await self._on_group(
            self._keyspace.run_behind(
                lambda redis: redis.xreadgroup(GROUP, self._consumer, {key: ">"}, count, block),
                "delivered",
                [stream.value, self._consumer, self._newest_taken[stream], count],
            )
        ) or (None, None)
        raw, (now, in_lines, *begun) = reply[0][1] if reply else [], delivered or [0, 0]
        self.more_waits[stream] = len(raw) == count or bool(in_lines)
        views = {entry_id: _view(int(now) / 1000, *view) for entry_id, view in begun}
        return {entry: views.get(entry.id) for entry in await self._entries(stream, raw)}

    async def claim(self, stream: Stream, count: int) -> tuple[list[StreamEntry], bool]:
        """Take over entries that nobody renews. Also says whether there may be more."""
        key, cursor = self._keys[stream], self._claim_cursors[stream]
        command = partial(
            self._redis.xautoclaim, key, GROUP, self._consumer, self._claim_after_ms, cursor, count
        )
        reply = await self._on_group(self._keyspace.ask(command))
        self._claim_cursors[stream], claimed, *trimmed = reply or (_START, [])
        if any(trimmed):
            await self._keyspace.run("relist", ["1"])
        entries = await self._entries(stream, claimed)
        metrics.CLAIMED.labels(stream.name).inc(len(entries))
        return entries, self._claim_cursors[stream] != _START or len(claimed) == count

    async def observe(self, entries: Sequence[StreamEntry]) -> list[View]:
        args = [field for entry in entries for field in (entry.stream.value, entry.id, str(entry.key))]
        now, *replies = await self._keyspace.run("observe", args)
        return [_view(int(now) / 1000, *reply) for reply in replies]

    async def owner_uid(self, key: Key) -> str | None:
        """That of another key's snapshot, which exists while its owner has a queue label."""
        body = await self._keyspace.ask(lambda: self._redis.hget(self._keyspace.key("bodies"), owner_id(key)))
        view = _view(0, b"", 0, *([body] if body else []))
        return view.owner.uid if view.owner else None

    async def acknowledge(self, passes: Sequence[tuple[StreamEntry, View, PassResult]]) -> list[None]:
        args: list[Any] = []
        for entry, view, result in passes:
            backoff, since = result.backoff, view.admitted_at.get(result.timed)
            args += [entry.stream.value, entry.id, str(entry.key), view.stored_backoff, _encoded(backoff)]
            args += [int(backoff.delay * 1000), int(backoff.stuck)] if backoff else ["", ""]
            args += [result.started_version]
            args += [workload_id(entry.key.namespace, result.timed), since] if since else ["", ""]
        await self._keyspace.run("acknowledge", args)
        return [None] * len(passes)

    async def tend(self, held: Iterable[StreamEntry], *, wake_stuck: bool = False) -> None:
        after = b""
        while wake_stuck and (after := await self._keyspace.run("wake", [after])):
            pass
        renewals = (field for entry in held for field in (entry.stream.value, entry.id))
        await self._keyspace.run("tend", [self._consumer, *renewals])

    async def pass_over(self, stream: Stream, namespaces: Iterable[str], seconds: float) -> None:
        """For that long, no worker is given more of their keys."""
        await self._keyspace.run(
            "crowded", [int(seconds * 1000), *(stream.value + each for each in namespaces)]
        )

    async def add_usage(self, worker_seconds: Mapping[str, float]) -> None:
        """By namespace."""
        await self._keyspace.run("usage", [field for each in worker_seconds.items() for field in each])

    async def remove_dead_consumers(self) -> None:
        for stream, key in self._keys.items():
            consumers = await self._on_group(
                self._keyspace.ask(partial(self._redis.xinfo_consumers, key, GROUP))
            )
            if others := [
                each["name"] for each in consumers or () if each["name"] != self._consumer.encode()
            ]:
                await self._keyspace.run("remove_consumers", [stream.value, self._claim_after_ms, *others])

    async def leave(self) -> None:
        for stream in Stream:
            await self._keyspace.run("remove_consumers", [stream.value, 0, self._consumer])

    async def _on_group(self, call: Awaitable[Any]) -> Any:
        """None if the group was lost, as it is when Redis is flushed. It is then made anew."""
        try:
            return await call
        except StreamError as error:
            if not any(words in str(error) for words in _GROUP_LOST):
                raise
        await self._keyspace.run("relist", [""])
        return None

    async def _entries(
        self, stream: Stream, raw: Iterable[tuple[bytes | None, dict[bytes, bytes] | None]]
    ) -> list[StreamEntry]:
        entries = []
        for entry_id, fields in raw:
            try:
                entries.append(
                    StreamEntry(stream, entry_id or b"", Key.parse((fields or {})[b"key"].decode()))
                )
            except (KeyError, ValueError):
                await self._drop(stream, entry_id)
        if entries:
            self._newest_taken[stream] = max(self._newest_taken[stream], entries[-1].id, key=_in_order)
        return entries

    async def _drop(self, stream: Stream, entry_id: bytes | None) -> None:
        """Its body was trimmed away, so only a listing can tell which key it stood for."""
        log.warning("an entry has no key; asking for a listing", stream=stream.name)
        await self._keyspace.run("relist", ["1"])
        if entry_id:
            await self.acknowledge([(StreamEntry(stream, entry_id, Key("", "", "")), View(0), PassResult())])


def _view(now: float, backoff: bytes, due: int, *bodies: bytes) -> View:
    view = View(now, msgspec.json.decode(backoff, type=Backoff) if backoff else None, bool(due))
    view.stored_backoff = backoff
    for body in bodies:
        try:
            view.add(body)
        except ValueError:
            view.incomplete = True
    return view


def _in_order(entry_id: bytes) -> list[int]:
    return [int(part) for part in entry_id.split(b"-")]


def _encoded(backoff: Backoff | None) -> bytes:
    return msgspec.json.encode(backoff) if backoff else b""
