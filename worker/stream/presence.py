"""The workers of a whole cluster, whatever their prefix or release, and which of them came first."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import msgspec
from msgspec.structs import replace
from redis.asyncio import Redis
from redis.exceptions import NoPermissionError, RedisError

from worker.stream.connection import StreamError, cause_of
from worker.stream.heartbeat import ALIVE_SECONDS, HEARTBEAT_SECONDS
from worker.stream.keyspace import Keyspace

RELISTING_SECONDS = 300  # How long after a flush a watcher that still lists counts as one.

_HEARTBEATS = ":heartbeats"
# The removal comes first, as a full Redis then takes the rest. A rollout, with its two queues, may fill it.
_ANNOUNCE = """
local key, old, new, now, lifetime = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local dead = redis.call('ZRANGEBYSCORE', key, '-inf', now - lifetime, 'LIMIT', 0, 100)
redis.call('ZREM', key, old, unpack(dead))
redis.call('ZADD', key, now, new)
redis.call('EXPIRE', key, lifetime)
"""


class Serving(msgspec.Struct, frozen=True):
    """What a worker acts on. Other releases read this, so a new field needs a default."""

    name: str
    kinds: Sequence[str]
    namespaces: Sequence[str]
    selector: str
    prefix: str = ""
    readings: Mapping[str, str] = {}  # By kind, a digest of its declaration, the release and `Unlabelled`.
    since: float | None = None  # From when, on Redis's clock, its prefix has had a worker and a watcher.

    @property
    def rank(self) -> tuple[float, str]:
        return math.inf if self.since is None else self.since, self.prefix


class Presence:
    """A worker's heartbeat outside its prefix, where other options and other releases can find it."""

    def __init__(
        self, keyspace: Keyspace, cluster: str, serving: Serving, readings: Mapping[str, str]
    ) -> None:
        self.serving = replace(serving, prefix=keyspace.prefix, readings=readings)
        self._keyspace, self._key = keyspace, _workers_key(cluster)
        self._redis: Any = keyspace.redis
        self._clock = asyncio.get_running_loop().time
        self._announce = self._redis.register_script(_ANNOUNCE)
        self._member = b""
        self._announced_at = self._lost_at = -math.inf
        self._others: dict[str, Serving] = {}
        self._found_prefixes: dict[str, str] = {}

    def seniors(self) -> list[Serving]:
        """Those of other prefixes that share a kind with it and rank before it, in their order."""
        own = replace(self.serving, since=None) if self._is_lapsed() else self.serving
        earlier = (
            each for each in self._others.values() if each.prefix != own.prefix and each.rank < own.rank
        )
        return sorted(earlier, key=lambda each: each.rank)

    async def announce(self) -> None:
        with suppress(StreamError):  # The readers report it.
            await self._keyspace.ask(self._exchange)

    async def keep_current(self) -> NoReturn:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await self.announce()

    async def withdraw(self) -> None:
        with suppress(RedisError, OSError):
            await self._redis.zrem(self._key, self._member)

    def _is_lapsed(self) -> bool:
        """The others may then have taken it for dead, and taken over."""
        return self._clock() - self._announced_at > ALIVE_SECONDS

    async def _exchange(self) -> None:
        redis, own = self._redis, self.serving
        seconds, microseconds = await redis.time()
        now = seconds + microseconds / 1e6
        if self._member and await redis.zscore(self._key, self._member) is None:
            self._lost_at = self._clock()
        if self._is_lapsed():
            own = replace(own, since=None)
            self._others = {name: each for name, each in self._others.items() if each.prefix != own.prefix}
        since = None
        if await self._has_a_watcher(own.prefix, now):
            peers = (each.since for each in self._others.values() if each.prefix == own.prefix)
            since = min(filter(None, (now, own.since, *peers)))

        member = msgspec.json.encode(own := replace(own, since=since))
        await self._announce([self._key], [self._member, member, seconds, ALIVE_SECONDS + 1])
        self._member = member

        others = {
            each.name: each if each.prefix else await self._ranked(each, now)
            for each in await _alive(redis, self._key, seconds)
            if each.name != own.name and not set(each.kinds).isdisjoint(own.kinds)
        }
        self._others = self._others | others if self._lost_within(ALIVE_SECONDS) else others
        self.serving, self._announced_at = own, self._clock()

    def _lost_within(self, seconds: float) -> bool:
        """When Redis has lost this worker it has lost the others too, which are no more gone than it is."""
        return self._clock() - self._lost_at < seconds

    async def _has_a_watcher(self, prefix: str, now: float) -> bool:
        if self._lost_within(ALIVE_SECONDS):
            return True
        roles = (b"watcher ", b"starting ") if self._lost_within(RELISTING_SECONDS) else (b"watcher ",)
        alive = await self._redis.zrangebyscore(prefix + _HEARTBEATS, 1000 * (now - ALIVE_SECONDS), "+inf")
        return any(member.startswith(roles) for member in alive)

    async def _ranked(self, other: Serving, now: float) -> Serving:
        """An earlier release gives way to nobody, so it comes first for as long as it has a watcher."""
        prefix = await self._prefix_of(other.name)
        return replace(other, since=0 if not prefix or await self._has_a_watcher(prefix, now) else None)

    async def _prefix_of(self, name: str) -> str | None:
        if name not in self._found_prefixes:
            try:
                async for key in self._redis.scan_iter(f"usher:*{_HEARTBEATS}", count=10_000):
                    if await self._redis.zscore(key, f"worker {name}") is not None:
                        self._found_prefixes[name] = key.decode().removesuffix(_HEARTBEATS)
                        break
            except NoPermissionError:
                self._found_prefixes[name] = ""
        return self._found_prefixes.get(name)


async def serving_workers(redis: Redis, cluster: str) -> list[Serving]:
    try:
        now, _ = await redis.time()
        return await _alive(redis, _workers_key(cluster), now)
    except (RedisError, OSError) as error:
        raise StreamError(f"Redis: {cause_of(error)}") from error


async def _alive(redis: Redis, key: str, now: int) -> list[Serving]:
    members: Any = await redis.zrangebyscore(key, now - ALIVE_SECONDS, "+inf")
    return [msgspec.json.decode(member, type=Serving) for member in members]


def _workers_key(cluster: str) -> str:
    return f"usher:workers:{cluster}"
