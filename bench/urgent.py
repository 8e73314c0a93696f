"""The latency of starts while thousands of new Jobs wait for their Workloads."""

from bench.contenders import usher
from bench.effort import Effort, Figures, latencies, spread
from bench.lab import Lab
from bench.starting import trickle


async def run(lab: Lab, effort: Effort) -> Figures:
    timed = range(effort.of(200))
    flood = range(timed.stop, timed.stop + effort.of(5000))
    seconds, left = [], []
    for _ in range(effort.repeats):
        await lab.reset(len(timed))
        async with usher(lab.plane.kubeconfig) as running:
            await lab.put(lab.specimen.queued, flood)
            seconds += await trickle(lab, timed)
            left.append(await running.entries("length"))
    return {"new_jobs": len(flood), "keys_still_waiting": spread(left), "latency_ms": latencies(seconds)}
