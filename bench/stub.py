"""What one watcher, one worker and one Redis can each carry, with 100,000 owners and no real API server."""

import time

from bench import https
from bench.contenders import Installation, usher
from bench.effort import Effort, Figures, each, spreads
from bench.lab import Lab
from bench.meters import MIB, PATIENCE_SECONDS, CpuMeter, cpu_seconds, settle
from bench.scale import footprint
from bench.stub_server import Stub
from worker.sandbox.usher import Usher
from worker.sandbox.waiting import until
from worker.work.events import BACKLOG


async def run(lab: Lab, effort: Effort) -> Figures:
    starts = min(effort.of(10_000), BACKLOG)  # So that no Event is dropped.
    owners = max(effort.of(100_000), starts * effort.repeats + 1)
    stub = Stub(lab, owners)
    async with https.serve(lab.plane.authority, stub.answer) as url:
        began = time.monotonic()
        async with usher(lab.plane.write_kubeconfig("stub", {"token": "any"}, url)) as running:
            cold_start = time.monotonic() - began
            cold = {"cpu_seconds": {name: cpu_seconds(each) for name, each in running.processes.items()}}
            cold |= await _redis(running)
            flush = await _flush(stub, running, owners - 1)
            rounds = [
                await _start(stub, running, range(turn * starts, (turn + 1) * starts))
                for turn in range(effort.repeats)
            ]
            sizes = await footprint(running, owners)
    ratio = sum(flush["cpu_seconds"].values()) / sum(cold["cpu_seconds"].values())
    print(f"  recovery from a flush takes {ratio:.2f} times the CPU of a cold start")
    return {
        "owners": owners,
        "starts": starts,
        "cold_start_seconds": cold_start,
        "cold_start": cold,
        "flush": flush | {"cpu_over_cold_start": ratio},
        **sizes,
        **spreads(rounds),
    }


async def _flush(stub: Stub, running: Installation, number: int) -> Figures:
    """That Job is admitted as soon as the watcher has noticed."""
    watcher = running.processes["watcher"]
    assert isinstance(watcher, Usher)
    stub.requests.clear()
    cpu, began = CpuMeter(running.processes), time.monotonic()
    await running.redis.flushall(asynchronous=True)
    await until(lambda: stub.requests["LIST"], "a new listing", PATIENCE_SECONDS)
    stub.admit([number])
    await until(lambda: stub.requests["POST"], "a start's Event", PATIENCE_SECONDS)
    resumed = time.monotonic() - began
    await watcher.until(watcher.ready, "queue every key", PATIENCE_SECONDS)
    await running.drain()
    return {
        "seconds_to_a_start": resumed,
        "seconds": time.monotonic() - began,
        "cpu_seconds": each(cpu.milliseconds(), 1000),
        "requests": dict(stub.requests),
        **await _redis(running),
    }


async def _redis(running: Installation) -> Figures:
    """Its peak so far, and the longest that one command has blocked it since the last look, if over 10 ms."""
    memory, slow = await running.redis.info("memory"), await running.redis.slowlog_get(128)
    await running.redis.slowlog_reset()
    return {
        "redis_used_mib": memory["used_memory"] / MIB,
        "redis_peak_mib": memory["used_memory_peak"] / MIB,
        "longest_command_ms": max((command["duration"] for command in slow), default=0) / 1000,
    }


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
