"""One JSON file for each benchmark, which says where and how it was run."""

import json
import os
import platform
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from bench.effort import Effort, Figures
from bench.lab import Lab
from worker.sandbox.programs import find_program


async def described(name: str, lab: Lab, effort: Effort) -> Figures:
    return {"benchmark": name, **effort._asdict(), "setting": await _setting(lab)}


def save(path: Path, result: Figures) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(_rounded(result), indent=1) + "\n")
    return path


async def _setting(lab: Lab) -> Figures:
    return {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
        "kubernetes": (await lab.kube.get_path("/version") or {})["gitVersion"],
        "etcd": _version(await find_program("etcd")),
        "redis": _version(await find_program("redis-server")),
    }


def _version(program: Path) -> str:
    words = subprocess.check_output([program, "--version"], text=True).split()
    return words[2].removeprefix("v=")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, 3) if isinstance(value, float) else value
