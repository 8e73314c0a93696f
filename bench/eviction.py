"""From an eviction to the release of its quota, which is what a preemptor waits for.

The Jobs have no pods, as a pod's grace period would drown the rest. Their queue is on hold, so none returns.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from bench.contenders import KUEUE_TUNED, USHER, Processes, contender, open_queue, paused, why_no_kueue
from bench.effort import Effort, Figures, each, latencies, ratios_by_round, spreads
from bench.etcd import for_each
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, CpuMeter, requests, settle
from bench.specimen import NAMESPACE, job_name, number_of
from tests.support.kueue import CLUSTER_QUEUES
from worker.kube.client import Object
from worker.kube.follow import Follower
from worker.kube.resources import WORKLOADS
from worker.sandbox import status
from worker.sandbox.objects import JOBS
from worker.sandbox.waiting import until

AT_ONCE = 8
QUIET_SECONDS = 0.1  # Between single evictions.


class Workloads:
    """Each as a watch last showed it, and when it first showed it evicted and released."""

    def __init__(self, lab: Lab) -> None:
        self.latest: dict[int, Object] = {}
        self.evicted_at: dict[int, float] = {}
        self.released_at: dict[int, float] = {}
        self._kube = lab.kube

    async def follow(self) -> None:
        async for _, workload in Follower(self._kube, WORKLOADS, namespace=NAMESPACE).objects():
            number = number_of(workload["metadata"]["name"])
            self.latest[number] = workload
            if status.is_true(workload, "Evicted"):
                held = status.is_true(workload, "QuotaReserved")
                (self.evicted_at if held else self.released_at).setdefault(number, time.monotonic())

    async def evict(self, number: int) -> None:
        workload = self.latest[number]
        patch = {"status": status.evicted(workload)}
        await self._kube.patch(
            WORKLOADS, NAMESPACE, workload["metadata"]["name"], patch, subresource="status"
        )

    async def released(self, numbers: Sequence[int]) -> float:
        """When the last was."""
        await _until(lambda: self.released_at.keys() >= set(numbers), "every release")
        return max(self.released_at[number] for number in numbers)


async def run(lab: Lab, effort: Effort) -> Figures:
    raced = range(effort.of(500))
    timed = range(raced.stop, raced.stop + effort.of(60))
    await open_queue(lab, NAMESPACE)
    runs = defaultdict(list)
    for name in effort.interleaved([USHER] if why_no_kueue() else [USHER, KUEUE_TUNED]):
        runs[name].append(await _measure(lab, name, raced, timed))
        print(f"  {name}: {runs[name][-1]['releases_per_second']:.0f} releases a second", flush=True)
    figures = {"jobs": len(raced), "contenders": {name: spreads(each) for name, each in runs.items()}}
    return figures | ratios_by_round(runs, USHER, KUEUE_TUNED, "median_wait_ms", "releases_per_second")


async def _measure(lab: Lab, name: str, raced: range, timed: range) -> Figures:
    await lab.reset(timed.stop if why_no_kueue() else 0)
    workloads = Workloads(lab)
    async with contender(lab, name) as processes, asyncio.TaskGroup() as tasks:
        watch = tasks.create_task(workloads.follow())
        await _start_all(lab, range(timed.stop))
        await settle((processes | lab.processes).values())
        for number in timed:
            await workloads.evict(number)
            await workloads.released([number])
            await asyncio.sleep(QUIET_SECONDS)
        waits = [workloads.released_at[number] - workloads.evicted_at[number] for number in timed]
        figures = await _burst(lab, processes, workloads, raced)
        watch.cancel()
    return figures | {"median_wait_ms": latencies(waits)["p50"]}


async def _start_all(lab: Lab, numbers: range) -> None:
    """Kueue's own scheduler admits them, since a release takes out only the fields that it wrote."""

    async def all_run() -> bool:
        jobs = await lab.kube.items(JOBS, NAMESPACE)
        return sum(not job["spec"]["suspend"] for job in jobs) == len(numbers)

    async def note_the_start(number: int) -> None:
        patch = {"status": {"startTime": status.now()}}
        await lab.kube.patch(JOBS, NAMESPACE, job_name(number), patch, subresource="status")

    await _set_stop_policy(lab, "None")
    await lab.put(lab.specimen.admitted if why_no_kueue() else lab.specimen.queued, numbers)
    await until(all_run, "every Job to start", PATIENCE_SECONDS, every=1)
    await for_each(numbers, note_the_start, AT_ONCE)
    await _set_stop_policy(lab, "Hold")


async def _burst(lab: Lab, processes: Processes, workloads: Workloads, numbers: range) -> Figures:
    everything = processes | lab.processes
    await settle(everything.values())
    with paused(processes):
        await for_each(numbers, workloads.evict, AT_ONCE)
        await settle(lab.processes.values())
        before, cpu, woken_at = await requests(lab.api), CpuMeter(everything), time.monotonic()
    seconds = await workloads.released(numbers) - woken_at
    await settle(everything.values())
    return {
        "releases_per_second": len(numbers) / seconds,
        "cpu_ms_per_release": each(cpu.milliseconds(), len(numbers)),
        "requests_per_release": each(await requests(lab.api) - before, len(numbers)),
    }


async def _set_stop_policy(lab: Lab, policy: str) -> None:
    if not why_no_kueue():
        await lab.kube.patch(CLUSTER_QUEUES, "", NAMESPACE, {"spec": {"stopPolicy": policy}})


async def _until(test: Callable[[], object], what: str) -> None:
    await until(test, what, PATIENCE_SECONDS, every=0.05)
