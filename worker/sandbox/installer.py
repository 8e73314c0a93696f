"""`python -m worker.sandbox.installer PACKAGE PREFIX CACHE`: progress to stderr, an error to stdout.

It is a process of its own because rattler's threads cannot be cancelled, and panic if Python exits first.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def _install(package: str, prefix: Path, cache: Path) -> None:
    gateway = rattler.Gateway(cache_dir=cache / "index", show_progress=True)
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)


async def _main(package: str, prefix: str, cache: str) -> None:
    # Standard input closes when the parent dies.
    asyncio.get_running_loop().add_reader(sys.stdin, os._exit, 1)
    try:
        await _install(package, Path(prefix), Path(cache))
    except Exception as error:  # rattler's errors share no base class.
        print(error, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
