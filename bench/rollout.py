"""How often each Workload changes in a rollout that changes a declaration's `count`, and in its rollback."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

import yaml

from bench.effort import Effort, Figures
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS
from bench.specimen import number_of
from worker.kube.client import Object
from worker.kube.follow import Follower
from worker.kube.resources import WORKLOADS, Resource
from worker.sandbox.objects import JOBS
from worker.sandbox.redis_server import redis_server
from worker.sandbox.usher import Usher, usher_process
from worker.sandbox.waiting import until

OVERLAP_SECONDS = 10


class History:
    """One field of each Job or its Workload, as a watch sees it. A Workload that is replaced counts on."""

    def __init__(self, field: Callable[[Object], object]) -> None:
        self.now: dict[int, object] = {}
        self.changes: Counter[int] = Counter()
        self._field = field

    async def follow(self, lab: Lab, resource: Resource) -> None:
        async with aclosing(Follower(lab.kube, resource).objects()) as changes:
            async for _, obj in changes:
                number, value = number_of(obj["metadata"]["name"]), self._field(obj)
                self.changes[number] += self.now.get(number, value) != value
                self.now[number] = value

    async def shows(self, value: object, times: int) -> None:
        await until(
            lambda: [*self.now.values()].count(value) == times, f"{times} of {value}", PATIENCE_SECONDS
        )


async def run(lab: Lab, effort: Effort) -> Figures:
    jobs = 2 * effort.of(50)
    await lab.reset(jobs // 2)
    await lab.put(lab.specimen.admitted, range(jobs // 2))
    await lab.put(lab.specimen.queued, range(jobs // 2, jobs))
    counts = History(lambda workload: workload["spec"]["podSets"][0]["count"])
    suspended = History(lambda job: job["spec"]["suspend"])
    figures: Figures = {"jobs": jobs, "running": jobs // 2}

    async with asyncio.TaskGroup() as tasks, redis_server() as redis, AsyncExitStack() as stack:
        watches = [
            tasks.create_task(each) for each in (counts.follow(lab, WORKLOADS), suspended.follow(lab, JOBS))
        ]

        def usher(count: int) -> Awaitable[Usher]:
            options = ("--kind-file", _declaration(lab, count), "--redis-url", redis.url)
            return stack.enter_async_context(usher_process("run", *options, kubeconfig=lab.plane.kubeconfig))

        old = await usher(1)
        await counts.shows(1, jobs)
        await suspended.shows(False, jobs // 2)
        for name, count in (("rollout", 2), ("rollback", 1)):
            counts.changes.clear()
            suspended.changes.clear()
            new = await usher(count)
            await asyncio.sleep(max(OVERLAP_SECONDS * effort.size, 1))
            beside = counts.changes.total()
            await old.stop()
            await counts.shows(count, jobs)
            figures[name] = {
                "changes_while_both_ran": beside,
                "changes_per_workload": counts.changes.total() / jobs,
                "most_changes_of_a_workload": max(counts.changes.values()),
                "most_stops_and_starts_of_a_job": max(suspended.changes.values(), default=0),
            }
            print(f"  {name}: {figures[name]['changes_per_workload']:.2f} changes for each Workload")
            old = new
        for watch in watches:
            watch.cancel()
    return figures


def _declaration(lab: Lab, count: int) -> Path:
    ranks = {"podIndexLabel": "batch.kubernetes.io/job-completion-index"}  # As the specimen has them.
    declaration = {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": JOBS.name,
        "podSets": [{"name": "main", "template": "spec.template", "count": count, "ranks": ranks}],
        "hold": {"suspend": "spec.suspend"},
        "adapter": "job",
        "active": "self.?status.?active.orValue(0) > 0",
        "ready": "self.?status.?ready.orValue(0) >= needed.main",
    }
    path = lab.plane.folder / f"count-{count}.yaml"
    path.write_text(yaml.safe_dump(declaration))
    return path
