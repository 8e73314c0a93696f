"""Watchers and workers, each behind a proxy of its own, started again when they die as a kubelet would."""

import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager

from tests.faults.proxy import proxy_to
from worker.sandbox.usher import usher_process


class Fleet:
    def __init__(self):
        self.watchers, self.workers = [], []
        self.proxies = {}
        self._crashes = []

    @property
    def processes(self):
        return self.watchers + self.workers

    @property
    def prefix(self):
        return self.watchers[0].logs("started")[0]["prefix"]

    async def ready(self):
        for process in self.processes:
            while not (process.returncode is None and process.port and await process.ready()):  # noqa: ASYNC110
                await asyncio.sleep(0.2)

    def crashes(self):
        """The last words of each process that logged a traceback, or ended by itself once it had started."""
        return self._crashes + [words for process in self.processes if (words := _crash(process))]

    async def keep_alive(self):
        while True:
            await asyncio.sleep(0.2)
            for process in self.processes:
                if process.returncode is not None:
                    self._crashes += filter(None, [_crash(process)])
                    process.kill()
                    process.spawn()


def _crash(process):
    output = process.output
    if "Traceback" in output:
        return output[output.index("Traceback") :][:8000]
    ended = process.returncode not in (None, -signal.SIGKILL) and process.logs("started")
    return output[-2000:] if ended else ""


@asynccontextmanager
async def fleet_of(plane, *args, watchers=2, workers=3):
    fleet = Fleet()
    async with AsyncExitStack() as stack:
        for role in ["watch"] * watchers + ["work"] * workers:
            proxy = await stack.enter_async_context(proxy_to(plane))
            process = await stack.enter_async_context(
                usher_process(role, *args, kubeconfig=proxy.kubeconfig, wait=False)
            )
            (fleet.watchers if role == "watch" else fleet.workers).append(process)
            fleet.proxies[process] = proxy
        for process in fleet.processes:
            await process.until(lambda process=process: process.port and process.ready(), "be ready", 120)
        yield fleet


async def leftovers(redis, prefix):
    """What is in the queue. An idle fleet leaves nothing but its live workers' consumers."""
    assert await redis.hexists(f"{prefix}:state", "synced"), "no watcher has listed everything"
    found = {"entries": await redis.zcard(f"{prefix}:lines"), "pending": 0, "consumers": 0}
    for lane in ("urgent", "bulk", "retry"):
        (group,) = await redis.xinfo_groups(f"{prefix}:{lane}")
        found["entries"] += await redis.xlen(f"{prefix}:{lane}")
        found["pending"] += group["pending"]
        found["consumers"] = max(found["consumers"], group["consumers"])
    return found | {"delayed": await redis.zcard(f"{prefix}:delayed")}
