"""Memory, cold start, idle cost and needless requests, at 2,000 and 20,000 queued Jobs."""

import asyncio
import time

from bench.contenders import Installation, usher
from bench.effort import Effort, Figures, each
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, CpuMeter, requests, rss_mib
from worker.sandbox.waiting import until

IDLE_SECONDS = 60  # Long enough for each watch to be opened again, and for a round of pings.


async def run(lab: Lab, effort: Effort) -> Figures:
    return {"scales": [await _at(lab, effort.of(jobs), effort) for jobs in (2000, 20_000)]}


async def _at(lab: Lab, jobs: int, effort: Effort) -> Figures:
    await lab.reset(jobs)
    before, began = await requests(lab.api), time.monotonic()
    async with usher(lab.plane.kubeconfig) as running:
        return {
            "jobs": jobs,
            "cold_start_seconds": time.monotonic() - began,
            "cold_start_requests": await requests(lab.api) - before,
            **await footprint(running, jobs),
            "idle_percent_of_a_core": await _idle(running, IDLE_SECONDS * effort.size),
            "needless_changes": await _needless_changes(lab, running, effort.of(1000)),
        }


async def footprint(running: Installation, owners: int) -> Figures:
    keys = await running.redis.keys()
    stored = sum([await running.redis.memory_usage(key, samples=0) for key in keys])
    return {
        "rss_mib": {name: rss_mib(process) for name, process in running.processes.items()},
        "redis_bytes_per_owner": stored / owners,
    }


async def _idle(running: Installation, seconds: float) -> Figures:
    cpu = CpuMeter(running.processes)
    await asyncio.sleep(seconds)
    return each(cpu.milliseconds(), seconds * 10)


async def _needless_changes(lab: Lab, running: Installation, changes: int) -> Figures:
    """Each of these Jobs gets a new version, and so a pass."""
    before, entries = await requests(lab.api), await running.entries("entries-added")
    await lab.put(lab.specimen.queued, range(changes))

    async def all_queued() -> bool:
        return await running.entries("entries-added") - entries >= changes

    await until(all_queued, "the watcher to see each change", PATIENCE_SECONDS)
    await running.drain()
    return {"changes": changes, "requests": (await requests(lab.api) - before).total()}
