"""What Redis keeps for a Job that is stuffed with metadata, and whether a full Redis drains."""

from contextlib import suppress
from typing import Any

from bench.contenders import Installation, usher
from bench.effort import Effort, Figures
from bench.lab import Lab
from bench.meters import settle
from bench.specimen import FLAVOR, NAMESPACE
from worker.kube.client import Object
from worker.kube.resources import WORKLOADS
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.waiting import GaveUp, until

_RESUMING_SECONDS = 30


def _entries(count: int) -> dict[str, str]:
    return {f"example.com/{number:052}": "x" for number in range(count)}


STUFFINGS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "one_annotation_of_200_kb": {"pod_metadata": {"annotations": {"note": "x" * 200_000}}},
    "3000_annotations": {"pod_metadata": {"annotations": _entries(3000)}},
    "3000_labels": {"pod_metadata": {"labels": _entries(3000)}},
    "3000_selectors": {"pod": {"nodeSelector": _entries(3000)}},
    "500_tolerations": {
        "pod": {"tolerations": [{"key": key, "operator": "Exists"} for key in _entries(500)]}
    },
    "labels_just_within_the_bound": {"pod_metadata": {"labels": _entries(220)}},
}


async def run(lab: Lab, effort: Effort) -> Figures:
    count, sizes = effort.of(5), {}
    await lab.reset(0)
    async with usher(lab.plane.kubeconfig) as running:
        for name, stuffing in STUFFINGS.items():
            await _queue(lab, running, count, stuffing)
            sizes[name] = await _snapshot_bytes(running) / count
            print(
                f"  {name}: {sizes[name]:,.0f} bytes a Job: {sizes[name] / sizes['nothing']:.1f}", flush=True
            )
            await lab.reset(0)
            await settle(running.processes.values())
        drained = await _drain(lab, running, 8 * count)
    return {
        "bytes_a_job": sizes,
        "over_a_plain_job": {name: size / sizes["nothing"] for name, size in sizes.items()},
        "full_redis": drained,
    }


async def _drain(lab: Lab, running: Installation, count: int) -> Figures:
    """A new Job comes first, so that the deletions are behind a change that Redis has no room for."""
    await _queue(lab, running, count, STUFFINGS["labels_just_within_the_bound"])
    before, used = await _snapshot_bytes(running), (await running.redis.info("memory"))["used_memory"]
    await running.redis.config_set("maxmemory", used - before // 2)
    new, started = await lab.kube.create(JOBS, NAMESPACE, a_job("new")), False
    watcher = running.processes["watcher"]
    await until(lambda: "Redis is full" in watcher.output, "Redis to be full")
    await settle(running.processes.values())
    for workload in await lab.kube.items(WORKLOADS, NAMESPACE):
        owner = workload["metadata"]["ownerReferences"][0]["name"]
        if owner != "new":
            await lab.kube.delete(JOBS, NAMESPACE, owner)
            # As the collector would.
            await lab.kube.delete(WORKLOADS, NAMESPACE, workload["metadata"]["name"])

    async def is_started() -> bool:
        job: Object = await lab.kube.get(JOBS, NAMESPACE, "new") or {}
        return not job["spec"]["suspend"]

    with suppress(GaveUp):
        scheduler = Scheduler(lab.kube)
        await scheduler.admit(await scheduler.workload_of(new, _RESUMING_SECONDS), FLAVOR)
        started = await until(is_started, "the new Job to start", _RESUMING_SECONDS)
    await settle(running.processes.values())
    freed = 1 - await _snapshot_bytes(running) / before
    print(f"  a full Redis: deleting its Jobs frees {freed:.2f} of their bytes; a new one starts: {started}")
    return {"jobs": count, "share_freed": freed, "starts_resume": started}


async def _queue(lab: Lab, running: Installation, count: int, stuffing: dict[str, Any]) -> None:
    for number in range(count):
        job = await lab.kube.create(JOBS, NAMESPACE, a_job(f"bulky-{number}", **stuffing))
        await Scheduler(lab.kube).workload_of(job)
    await settle((running.processes | lab.processes).values())


async def _snapshot_bytes(running: Installation) -> int:
    names = await running.redis.keys("usher:*:bodies")
    return sum([len(body) for name in names for body in await running.redis.hvals(name)])
