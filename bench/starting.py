"""The two ways to have Jobs started: all at once for a rate, and one by one for a latency."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from bench.contenders import Processes, paused
from bench.effort import Figures, each
from bench.lab import Lab
from bench.meters import CpuMeter, requests, settle
from bench.sightings import sightings
from bench.specimen import NAMESPACE, number_of
from worker.errors import UsherError
from worker.kube.resources import WORKLOADS
from worker.sandbox.objects import JOBS
from worker.sandbox.waiting import GaveUp, until

ADMISSIONS_A_SECOND = 20
EVENT_SECONDS = 30

# Starts these Jobs, where no controller does.
Start = Callable[[Sequence[int]], Awaitable[None]]


async def burst(lab: Lab, processes: Processes, numbers: range, start: Start | None = None) -> Figures:
    """Admit while `processes` are paused, and time the starts from their waking, or from calling `start`."""
    everything = processes | lab.processes
    async with sightings(lab.api, lab.specimen.resource) as starts:
        await settle(everything.values())
        before = await requests(lab.api)
        with paused(processes):
            await lab.put(lab.specimen.admitted, numbers)
            await settle(lab.processes.values())
            cpu, woken_at = CpuMeter(everything), time.monotonic()
        if start:
            await start(numbers)
        seconds = max(await starts.of(numbers)) - woken_at
    cpu_until_last_start = cpu.milliseconds()
    if processes:
        await _wait_for_events(lab, before["POST events"] + len(numbers))
    await settle(everything.values())
    cpu_until_at_rest, sent = cpu.milliseconds(), await requests(lab.api) - before
    await _require_started(lab, numbers)
    return {
        "starts_per_second": len(numbers) / seconds,
        "cpu_ms_per_start": each(cpu_until_last_start, len(numbers)),
        "cpu_ms_per_start_until_at_rest": each(cpu_until_at_rest, len(numbers)),
        "requests_per_start": each(sent, len(numbers)),
    }


async def trickle(
    lab: Lab,
    numbers: range,
    start: Start | None = None,
    *,
    moments: Sequence[float] = (),
    first: Callable[[], Awaitable[object]] | None = None,
) -> list[float]:
    """For each, the seconds from its admission's watch event to its Job's. `moments` count from `first`."""
    # The same moments for every contender. Even ones would fall in step with the webhook's delay.
    chance = random.Random(0)
    moments = moments or [chance.uniform(0, len(numbers) / ADMISSIONS_A_SECOND) for _ in numbers]

    async def admit(number: int, moment: float) -> None:
        await asyncio.sleep(moment)
        await lab.put(lab.specimen.admitted, [number])
        if start:
            await admissions.of([number])
            await start([number])

    async with sightings(lab.api, WORKLOADS) as admissions, sightings(lab.api, JOBS) as starts:
        if first:
            await first()
        await asyncio.gather(*map(admit, numbers, moments))
        times = zip(await admissions.of(numbers), await starts.of(numbers), strict=True)
    return [started - admitted for admitted, started in times]


async def _wait_for_events(lab: Lab, total: int) -> None:
    """They trail the starts. Any that were dropped show in the count of requests."""

    async def all_sent() -> bool:
        return (await requests(lab.api))["POST events"] >= total

    with suppress(GaveUp):
        await until(all_sent, "each start's Event", EVENT_SECONDS, every=0.5)


async def _require_started(lab: Lab, numbers: range) -> None:
    """The watch tells only that an object changed."""
    for obj in await lab.kube.items(lab.specimen.resource, NAMESPACE):
        name = obj["metadata"]["name"]
        if number_of(name) in numbers and not lab.specimen.runs_as_admitted(obj):
            raise UsherError(f"{name} was changed but not started as admitted, so this run means nothing")
