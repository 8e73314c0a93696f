"""The benchmarks by name."""

from pathlib import Path

from bench import (
    bulky,
    eviction,
    growth,
    life,
    listing,
    oversize,
    pages,
    plot,
    pods,
    race,
    results,
    rollout,
    scale,
    stub,
    tenants,
    urgent,
    workers,
)
from bench.effort import Effort
from bench.lab import Lab

BENCHMARKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        race,
        pods,
        life,
        eviction,
        workers,
        urgent,
        tenants,
        growth,
        bulky,
        scale,
        stub,
        oversize,
        rollout,
        listing,
        pages,
    )
}


async def measure(name: str, lab: Lab, effort: Effort, folder: Path) -> Path:
    """Returns the JSON file."""
    result = await results.described(name, lab, effort) | await BENCHMARKS[name].run(lab, effort)
    path = results.save(folder / f"{name}.json", result)
    if BENCHMARKS[name] is race:
        plot.draw(result, path.with_suffix(".png"))
    return path
