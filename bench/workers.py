"""One worker against four, where the API server's delay is the bottleneck."""

from collections import defaultdict

from bench.contenders import usher
from bench.delay import held_updates
from bench.effort import Effort, Figures, spread
from bench.lab import Lab
from bench.starting import burst

# So slow and so narrow that four workers still leave a small machine's cores idle.
DELAY_MS = 200
CONCURRENCY = 4
WORKERS = (1, 4)


async def run(lab: Lab, effort: Effort) -> Figures:
    jobs, rates = range(effort.of(480)), defaultdict(list)
    for workers in effort.interleaved(WORKERS):
        await lab.reset(len(jobs))
        installation = usher(lab.plane.kubeconfig, "--concurrency", str(CONCURRENCY), workers=workers)
        async with held_updates(lab, DELAY_MS), installation as running:
            rates[workers].append((await burst(lab, running.processes, jobs))["starts_per_second"])
    few, many = (spread(rates[workers]) for workers in WORKERS)
    return {
        "jobs": len(jobs),
        "delay_ms": DELAY_MS,
        "concurrency": CONCURRENCY,
        "starts_per_second": dict(zip(map(str, WORKERS), (few, many), strict=True)),
        "speedup": many["median"] / few["median"],
    }
