"""The Redis keys of one installation, and the scripts that work on them. `lua/common.lua` has the layout."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from typing import Any, TypeVar

import msgspec
import tenacity
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import NoScriptError, ReadOnlyError, RedisError
from redis.exceptions import TimeoutError as RedisTimeoutError

from worker import metrics
from worker.kinds.kind import Kind
from worker.lifecycle.snapshots import Outline, Snapshot, Standing
from worker.stream.connection import StreamError, cause_of
from worker.stream.passes import Backoff

T = TypeVar("T")

WORKLOAD_COLLECTION = "workloads"
STORED_TYPES = (Snapshot | Outline, Standing, Backoff)

_KEYS = (
    "bodies",
    "index",
    "urgent",
    "bulk",
    "marks",
    "delayed",
    "backoffs",
    "stuck",
    "counters",
    "heartbeats",
    "state",
    "retry",
    "lines",
    "passing",
    "crowded",
    "usage",
)
_PASSING = (RedisConnectionError, RedisTimeoutError, ReadOnlyError, OSError)


def pod_collection(resource: str) -> str:
    return f"pods:{resource}"


def marked_collection(resource: str) -> str:
    return f"unlabelled:{resource}"


def scripts() -> dict[str, bytes]:
    """Each script by name, with `common.lua` in front."""
    folder = files("worker.stream") / "lua"
    common = (folder / "common.lua").read_bytes()
    return {file.name.removesuffix(".lua"): common + file.read_bytes() for file in folder.iterdir()}


def stored_format() -> list[object]:
    """Changes whenever a stored type or a script does.

    The release is part of it, because a field can keep its type and change its meaning.
    """
    return [version("kueue-usher"), msgspec.json.schema_components(STORED_TYPES), scripts()]


def prefix_for(
    cluster: str,
    kinds: Iterable[Kind],
    namespaces: Iterable[str] = (),
    namespace_selector: str = "",
    dry_run: bool = False,
) -> str:
    """Processes share state exactly when they would store the same snapshots and act on them alike."""
    declarations = {kind.resource: (kind.declaration, kind.unlabelled) for kind in kinds}
    identity = [stored_format(), cluster, declarations, sorted(namespaces), namespace_selector, dry_run]
    return f"usher:{{{_digest(identity)}}}"  # The braces keep a script's keys in one slot.


def readings_of(kinds: Iterable[Kind]) -> dict[str, str]:
    """By kind, what is equal where workers read its jobs alike. Those of one prefix always do."""
    release = _digest(stored_format())
    return {kind.resource: _digest([release, kind.declaration, kind.unlabelled]) for kind in kinds}


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


class Keyspace:
    def __init__(self, redis: Redis, prefix: str, kinds: Sequence[Kind]) -> None:
        self.redis = redis
        self.prefix = prefix
        self.resources = [kind.resource for kind in kinds]
        self.collections = [
            WORKLOAD_COLLECTION,
            *self.resources,
            *(marked_collection(kind.resource) for kind in kinds if kind.selectors[1:]),
            *(pod_collection(kind.resource) for kind in kinds if kind.finder or kind.can_be_elastic),
        ]
        self._keys = [self.key(name).encode() for name in _KEYS]
        self._scripts = {name: redis.register_script(script) for name, script in scripts().items()}

    def key(self, name: str) -> str:
        return f"{self.prefix}:{name}"

    async def run(self, script: str, args: Sequence[Any], collections: Iterable[str] = ()) -> Any:
        keys = [*self._keys, *(self.key(f"versions:{collection}").encode() for collection in collections)]
        return await self.ask(lambda: self._scripts[script](keys, args))

    async def run_behind(
        self, first: Callable[[Pipeline], object], script: str, args: Sequence[Any]
    ) -> tuple[Any, Any]:
        """A command's reply and a script's, in one exchange. The script's is None if it failed."""
        registered = self._scripts[script]

        async def both() -> tuple[Any, Any]:
            pipeline = self.redis.pipeline(transaction=False)
            first(pipeline)
            pipeline.evalsha(registered.sha, len(self._keys), *self._keys, *args)
            reply, behind = await pipeline.execute(raise_on_error=False)
            if isinstance(reply, RedisError):
                raise reply
            if isinstance(behind, NoScriptError):
                with suppress(RedisError):  # The command's reply must not be lost for it.
                    await self.redis.script_load(registered.script)
            return reply, None if isinstance(behind, RedisError) else behind

        return await self.ask(both)

    async def ask(self, command: Callable[[], Awaitable[T]]) -> T:
        """Raises `StreamError`, after a few quick retries if the fault is one that passes."""
        try:
            try:
                return await _cancellable(command)
            except _PASSING as error:
                if isinstance(error, ReadOnlyError):
                    # After a managed failover, only new connections lead to the new primary.
                    await self.redis.connection_pool.disconnect(inuse_connections=False)
                return await _retried(command)
        except (RedisError, OSError) as error:
            raise StreamError(f"Redis: {cause_of(error)}") from error


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(_PASSING),
    stop=tenacity.stop_after_attempt(2),
    wait=tenacity.wait_random(0.05, 0.2),
    before=lambda _: metrics.RETRIES.labels("redis").inc(),
    reraise=True,
)
async def _retried(command: Callable[[], Awaitable[T]]) -> T:
    return await _cancellable(command)


async def _cancellable(command: Callable[[], Awaitable[T]]) -> T:
    """The clients use `wait_for`, which on Python 3.11 swallows a cancellation that comes as it ends."""
    task = asyncio.current_task()
    assert task
    asked = task.cancelling()
    try:
        return await command()
    finally:
        if task.cancelling() > asked:
            raise asyncio.CancelledError
