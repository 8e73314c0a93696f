"""Starts a second, latency and requests: Usher, Kueue's own Job integration, and a bare loop."""

from collections import defaultdict
from contextlib import nullcontext

import msgspec

from bench.contenders import (
    KUEUE_SHIPPED,
    KUEUE_TUNED,
    USHER,
    USHER_ALONE,
    contender,
    open_queue,
    why_no_kueue,
)
from bench.delay import held_updates
from bench.effort import Effort, Figures, latencies, ratios_by_round, spreads
from bench.etcd import for_each
from bench.lab import Lab
from bench.meters import settle
from bench.sightings import METADATA_ONLY
from bench.specimen import CHECK, NAMESPACE, job_name
from bench.starting import Start, burst, trickle
from worker.api.pointer import put
from worker.kube.client import NO_WARNINGS
from worker.kube.standby import Standby
from worker.kube.transport import HttpRequest
from worker.sandbox.objects import JOBS
from worker.sandbox.usher import Usher

LIMIT = "limit"
DELAYS_MS = (0, 50)
LIMIT_AT_ONCE = 64


async def run(lab: Lab, effort: Effort) -> Figures:
    raced = range(effort.of(1000))
    timed = range(raced.stop, raced.stop + effort.of(150))
    names = [LIMIT, USHER, *(() if why_no_kueue() else (USHER_ALONE, KUEUE_TUNED, KUEUE_SHIPPED))]
    await open_queue(lab, NAMESPACE, [CHECK])
    bursts, seconds = defaultdict(list), defaultdict(list)
    for case in effort.interleaved([(delay, name) for delay in DELAYS_MS for name in names]):
        delay, name = case
        figures, times = await _run_once(lab, name, delay, raced, timed)
        seconds[case] += times
        bursts[case].append(figures | {"median_wait_ms": latencies(times)["p50"]})
        print(f"  {name}, {delay} ms: {figures['starts_per_second']:.0f} starts a second", flush=True)

    def summary(delay: int) -> Figures:
        figures = {name: spreads(bursts[delay, name]) for name in names}
        for name in names:
            figures[name]["latency_ms"] = latencies(seconds[delay, name])
        print(f"With {delay} ms of delay:")
        runs, ratios = {name: bursts[delay, name] for name in names}, {}
        for other in names:
            if other != USHER:
                ratios |= ratios_by_round(runs, USHER, other, "starts_per_second", "median_wait_ms")
        return {"delay_ms": delay, "contenders": figures} | ratios

    return {"jobs": len(raced), "delays": [summary(delay) for delay in DELAYS_MS]}


async def _run_once(
    lab: Lab, name: str, delay: int, raced: range, timed: range
) -> tuple[Figures, list[float]]:
    await lab.reset(timed.stop)
    running = nullcontext({}) if name == LIMIT else contender(lab, name)
    start = _bare_loop(lab) if name == LIMIT else None
    async with held_updates(lab, delay), running as processes:
        await lab.collect_garbage()
        await Standby(lab.api, LIMIT_AT_ONCE if start else 0).open_connections()
        await settle((processes | lab.processes).values())
        seconds = await trickle(lab, timed, start)
        inside = {"trickle_mean_ms": await _timed_by(processes["worker"])} if "worker" in processes else {}
        return await burst(lab, processes, raced, start) | inside, seconds


async def _timed_by(worker: Usher) -> Figures:
    """Usher's own histograms, which tell its share of a latency from the API server's."""

    async def mean(name: str, **labels: str) -> float:
        total, count = [await worker.metric(f"{name}_{part}", **labels) for part in ("sum", "count")]
        return 1000 * total / count

    return {
        "watcher_to_reply": await mean("usher_admission_to_start_seconds"),
        "patch": await mean("usher_step_seconds", step="start"),
    }


def _bare_loop(lab: Lab) -> Start:
    """It changes the spec as Usher does, with no condition and no record, and reads nothing."""
    template = lab.specimen.started.served["spec"]["template"]
    values = {f"template/spec/{field}": template["spec"][field] for field in ("nodeSelector", "tolerations")}
    values |= {"template/metadata": template["metadata"], "suspend": False}
    body = msgspec.json.encode([put(f"/spec/{path}", value) for path, value in values.items()])
    headers = {"Content-Type": "application/json-patch+json", "Accept": METADATA_ONLY}

    async def patch(number: int) -> None:
        path, own_body = JOBS.path(NAMESPACE, job_name(number)), lab.specimen.copy(body, number)
        await lab.kube.call("patch", JOBS.name, HttpRequest("PATCH", path, NO_WARNINGS, headers, own_body))

    return lambda numbers: for_each(numbers, patch, LIMIT_AT_ONCE)
