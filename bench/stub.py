"""What one watcher, one worker and one Redis can each carry, with 100,000 owners and no real API server."""

import time

from bench import https
from bench.contenders import Installation, usher
from bench.effort import Effort, Figures, each, spreads
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, CpuMeter, settle
from bench.scale import footprint
from bench.stub_server import Stub
from worker.sandbox.waiting import until
from worker.work.events import BACKLOG


async def run(lab: Lab, effort: Effort) -> Figures:
    starts = min(effort.of(10_000), BACKLOG)  # So that no Event is dropped.
    owners = max(effort.of(100_000), starts * effort.repeats)
    stub = Stub(lab, owners)
    async with https.serve(lab.plane.authority, stub.answer) as url:
        began = time.monotonic()
        async with usher(lab.plane.write_kubeconfig("stub", {"token": "any"}, url)) as running:
            cold_start = time.monotonic() - began
            rounds = [
                await _start(stub, running, range(turn * starts, (turn + 1) * starts))
                for turn in range(effort.repeats)
            ]
            sizes = await footprint(running, owners)
    return {"owners": owners, "starts": starts, "cold_start_seconds": cold_start, **sizes, **spreads(rounds)}


async def _start(stub: Stub, running: Installation, numbers: range) -> Figures:
    """The cost is a start's whole: the admission, the patch, its echo on the watch, and the Event."""
    stub.requests.clear()
    stub.admit(numbers)
    cpu, began = CpuMeter(running.processes), time.monotonic()

    await until(lambda: stub.requests["POST"] >= len(numbers), "each start's Event", PATIENCE_SECONDS, 0.01)
    await running.drain()
    seconds = time.monotonic() - began
    await settle(running.processes.values())
    return {
        "starts_per_second": len(numbers) / seconds,
        "cpu_ms_per_start": each(cpu.milliseconds(), len(numbers)),
        "requests_per_start": each(stub.requests, len(numbers)),
    }
