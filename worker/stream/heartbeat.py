"""Who is alive, under a prefix or in a whole cluster, and how a prefix's queue stands."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import msgspec
from redis.asyncio import Redis
from redis.exceptions import RedisError

from worker import metrics
from worker.stream.connection import StreamError, cause_of
from worker.stream.keyspace import Keyspace
from worker.stream.passes import Stream

HEARTBEAT_SECONDS = 1
ALIVE_SECONDS = 5

_SHARED_GAUGES = (metrics.QUEUE_DEPTH, metrics.QUEUE_OLDEST, metrics.STUCK_OWNERS)


class Census(NamedTuple):
    watchers: int
    workers: int
    depth: dict[str, int]  # By stream.
    oldest_seconds: dict[str, float]
    stuck: dict[str, int]  # By kind.


async def census(keyspace: Keyspace, member: str = "") -> Census:
    """With no member, this writes nothing."""
    reply = await keyspace.run(
        "heartbeat", [member, ALIVE_SECONDS * 1000, *keyspace.resources], keyspace.collections
    )
    streams = [stream.name for stream in Stream]
    return Census(
        watchers=reply[0],
        workers=reply[1],
        depth=dict(zip(streams, reply[2:6:2], strict=True)),
        oldest_seconds={stream: int(ms) / 1000 for stream, ms in zip(streams, reply[3:6:2], strict=True)},
        stuck=dict(zip(keyspace.resources, reply[6:], strict=True)),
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
        readings: list[Mapping[str, float]] = [counted.depth, counted.oldest_seconds, counted.stuck]
        for gauge, values in zip(_SHARED_GAUGES, readings, strict=True):
            for label, value in values.items():
                gauge.labels(label).set(value)

    async def keep_beating(self, role: Callable[[], str]) -> NoReturn:
        while True:
            await self.beat(role())
            # Until a watcher serves, readiness hangs on the next beat.
            await asyncio.sleep(HEARTBEAT_SECONDS if self.watchers else HEARTBEAT_SECONDS / 4)


class Serving(msgspec.Struct, frozen=True):
    """What a worker acts on. Other releases read this, so a new field needs a default."""

    name: str
    kinds: Sequence[str]
    namespaces: Sequence[str]
    selector: str


class Presence:
    """A worker's heartbeat outside its prefix, where other options and other releases can find it."""

    def __init__(self, keyspace: Keyspace, cluster: str, serving: Serving) -> None:
        self._keyspace, self._key, self._member = (
            keyspace,
            _workers_key(cluster),
            msgspec.json.encode(serving),
        )

    async def announce(self) -> None:
        async def write() -> None:
            redis = self._keyspace.redis
            now, _ = await redis.time()
            await redis.zadd(self._key, {self._member: now})
            await redis.expire(self._key, ALIVE_SECONDS + 1)
            dead: Any = await redis.zrangebyscore(self._key, "-inf", now - ALIVE_SECONDS - 1)
            if dead:
                await redis.zrem(self._key, *dead)

        with suppress(StreamError):  # The readers report it.
            await self._keyspace.ask(write)

    async def keep_current(self) -> NoReturn:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await self.announce()

    async def withdraw(self) -> None:
        with suppress(RedisError, OSError):
            await self._keyspace.redis.zrem(self._key, self._member)


async def serving_workers(redis: Redis, cluster: str) -> list[Serving]:
    try:
        now, _ = await redis.time()
        members: Any = await redis.zrangebyscore(_workers_key(cluster), now - ALIVE_SECONDS, "+inf")
    except (RedisError, OSError) as error:
        raise StreamError(f"Redis: {cause_of(error)}") from error
    return [msgspec.json.decode(member, type=Serving) for member in members]


def _workers_key(cluster: str) -> str:
    return f"usher:workers:{cluster}"
