"""`python -m bench [NAME…]`, from the top of the repository."""

import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from bench.contenders import why_no_kueue
from bench.effort import Effort
from bench.lab import open_lab
from bench.suite import BENCHMARKS, measure
from worker.errors import UsherError

Name = StrEnum("Name", list(BENCHMARKS))


def main(
    names: Annotated[list[Name] | None, typer.Argument(help="All of them, if none is named.")] = None,
    size: Annotated[float, typer.Option(min=0.001, max=10, help="Multiplies every number of Jobs.")] = 1,
    repeats: Annotated[int, typer.Option(min=1, help="Runs of each contender, interleaved.")] = 3,
    out: Annotated[Path, typer.Option(file_okay=False, help="For JSON and the plot.")] = Path(
        "bench/results"
    ),
) -> None:
    """Measure Usher on a local control plane. Set KUEUE_BIN to measure Kueue beside it."""
    if reason := why_no_kueue():
        print(f"{reason}: going on without Kueue.")
    try:
        for name in names or Name:
            uvloop.run(_run(name.value, Effort(size, repeats), out))
    except UsherError as error:
        sys.exit(f"bench: {error}")


async def _run(name: str, effort: Effort, folder: Path) -> None:
    print(f"{name}: {BENCHMARKS[name].__doc__.splitlines()[0]}", flush=True)
    began = time.monotonic()
    async with open_lab() as lab:
        path = await measure(name, lab, effort, folder)
    print(f"  wrote {path} after {time.monotonic() - began:.0f} s", flush=True)


typer.run(main)
