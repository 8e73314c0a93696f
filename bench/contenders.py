"""The controllers that are measured, as sets of processes."""

import signal
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from redis.asyncio import Redis

from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS
from bench.specimen import FLAVOR
from tests.support import SHARED
from tests.support.kueue import JOBS_LEFT_TO_USHER, JOBS_RUN_BY_KUEUE, KUEUE_BIN, kueue_manager, make_queue
from worker.sandbox.objects import JOBS
from worker.sandbox.process import Process
from worker.sandbox.redis_server import redis_server
from worker.sandbox.usher import usher_process
from worker.sandbox.waiting import GaveUp, until

Processes = dict[str, Process]

USHER, USHER_ALONE, KUEUE_SHIPPED, KUEUE_TUNED = "usher", "usher_alone", "kueue_shipped", "kueue_tuned"

_TUNING = {"concurrency": {"Job.batch": 64, "Pod": 64}, "clientConnection": {"qps": -1}}


def why_no_kueue() -> str:
    if not KUEUE_BIN:
        return "KUEUE_BIN does not name a Kueue manager"
    return "" if (SHARED / "crds" / "kueue").is_dir() else f"Kueue's CRDs are not in {SHARED}/crds/kueue"


@dataclass
class Installation:
    processes: Processes
    redis: Redis

    async def entries(self, count: str) -> int:
        """`length` is those not yet acknowledged, and `entries-added` all that there have been."""
        (state,) = await self.redis.keys("usher:*:state")
        streams = (state.removesuffix(b"state") + lane for lane in (b"urgent", b"bulk", b"retry"))
        in_lines = await self.redis.zcard(state.removesuffix(b"state") + b"lines")
        return int(in_lines) + sum([(await self.redis.xinfo_stream(stream))[count] for stream in streams])

    async def has_stuck(self, count: int) -> bool:
        return sum([await self.redis.zcard(key) for key in await self.redis.keys("usher:*:stuck")]) >= count

    async def drain(self) -> None:
        async def empty() -> bool:
            return await self.entries("length") == 0

        await until(empty, "Usher's streams to empty", PATIENCE_SECONDS)


@asynccontextmanager
async def usher(
    kubeconfig: Path, *options: str, workers: int = 1, kind: str = JOBS.name
) -> AsyncIterator[Installation]:
    """A Redis, a watcher and workers, once they have passed over every key."""
    roles = {"watcher": "watch", "worker": "work"} | {f"worker_{n + 1}": "work" for n in range(1, workers)}
    async with AsyncExitStack() as stack:
        redis = await stack.enter_async_context(redis_server())
        options = ("--kinds", kind, "--redis-url", redis.url, *options)
        processes: Processes = {
            name: await stack.enter_async_context(
                usher_process(role, *options, kubeconfig=kubeconfig, wait=False)
            )
            for name, role in roles.items()
        }
        for process in processes.values():
            await process.until(process.ready, "be ready", PATIENCE_SECONDS)
        client = await stack.enter_async_context(Redis.from_url(redis.url))
        installation = Installation(processes | {"redis": redis}, client)
        await installation.drain()
        yield installation


@asynccontextmanager
async def contender(lab: Lab, name: str) -> AsyncIterator[Processes]:
    """Kueue's core controllers run beside Usher, as they would in a cluster. None runs beside the limit."""
    async with AsyncExitStack() as stack:
        processes: Processes = {}
        if name != USHER_ALONE and not why_no_kueue():
            processes["kueue"] = await stack.enter_async_context(_kueue(lab, name))
        if name in (USHER, USHER_ALONE):
            processes |= (
                await stack.enter_async_context(usher(lab.plane.kubeconfig, kind=lab.specimen.resource.name))
            ).processes
        try:
            yield processes
        except GaveUp as stall:
            last_words = {role: each.output.splitlines()[-3:] for role, each in processes.items()}
            raise GaveUp(f"under {name}, {stall}. The logs end with: {last_words}") from None


async def open_queue(lab: Lab, namespace: str, checks: Sequence[str] = ()) -> None:
    """With quota for every Job. Without Kueue, nothing would read it."""
    if not why_no_kueue():
        await lab.reset(0)
        async with _kueue(lab, USHER):
            await make_queue(lab.kube, namespace, {FLAVOR: 10**6}, checks)


@contextmanager
def paused(processes: Processes) -> Iterator[None]:
    for process in processes.values():
        process.signal(signal.SIGSTOP)
    yield
    for process in processes.values():
        process.signal(signal.SIGCONT)


def _kueue(lab: Lab, name: str) -> AbstractAsyncContextManager[Process]:
    own = JOBS_RUN_BY_KUEUE if lab.specimen.resource == JOBS else {"frameworks": ["pod"]}
    integrations = JOBS_LEFT_TO_USHER if name == USHER else own
    tuning = {} if name == KUEUE_SHIPPED else _TUNING
    return kueue_manager(lab.plane, lab.kube, integrations, webhooks=False, **tuning)
