"""What processes and the API server have done so far."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from worker.kube.transport import HttpRequest, Transport
from worker.sandbox.process import Process
from worker.sandbox.waiting import until

MIB = 2**20
PATIENCE_SECONDS = 600

_COUNTED = ("jobs", "pods", "workloads", "events")
_GLANCE_SECONDS = 0.2
_BUSY_SHARE = 0.2


def cpu_seconds(process: Process) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return float(times.user + times.system)


def rss_mib(process: Process) -> float:
    return float(psutil.Process(process.pid).memory_info().rss / MIB)


def peak_rss_mib(process: Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


class CpuMeter:
    def __init__(self, processes: Mapping[str, Process]) -> None:
        self._processes = processes
        self._before = {name: cpu_seconds(process) for name, process in processes.items()}

    def milliseconds(self) -> dict[str, float]:
        return {name: 1000 * (cpu_seconds(self._processes[name]) - old) for name, old in self._before.items()}


async def settle(processes: Iterable[Process]) -> None:
    """Wait until they have nothing left to do."""
    watched = list(processes)

    async def at_rest() -> bool:
        before = sum(map(cpu_seconds, watched))
        await asyncio.sleep(_GLANCE_SECONDS)
        return sum(map(cpu_seconds, watched)) - before < _BUSY_SHARE * _GLANCE_SECONDS

    await until(at_rest, "the processes to come to rest", PATIENCE_SECONDS, every=0)


async def requests(api: Transport) -> Counter[str]:
    """By the API server's own count, as `PATCH jobs` or `PUT workloads/status 409`. Watches are left out."""
    text = (await api.send(HttpRequest("GET", "/metrics", {}, {}))).body.decode()
    lines = "\n".join(line for line in text.splitlines() if line.startswith("apiserver_request_total{"))
    counts: Counter[str] = Counter()
    for family in text_string_to_metric_families(lines):
        for _, labels, value, *_ in family.samples:
            if labels["resource"] in _COUNTED and labels["verb"] != "WATCH":
                target = f"{labels['resource']}/{labels['subresource']}".rstrip("/")
                refusal = "" if labels["code"].startswith("2") else labels["code"]
                counts[f"{labels['verb']} {target} {refusal}".rstrip()] += int(value)
    return counts
