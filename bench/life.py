"""What the API server does for a Job from its creation to its finish, under Usher and under Kueue.

Kueue's scheduler admits for both, or a stand-in where there is no Kueue. This writes the Jobs' status
itself, since the requests for real pods would be counted too.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable

from bench.contenders import KUEUE_SHIPPED, KUEUE_TUNED, USHER, contender, open_queue, why_no_kueue
from bench.effort import Effort, Figures, each, ratios_by_round, spreads
from bench.etcd import for_each
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, CpuMeter, requests, settle
from bench.specimen import FLAVOR, number_of, submit
from worker.kube.client import Kube, Object
from worker.kube.follow import Follower
from worker.kube.resources import NAMESPACES, WORKLOADS, Resource
from worker.sandbox import status
from worker.sandbox.objects import JOBS, a_namespace
from worker.sandbox.waiting import until

NAMESPACE = "life"
AT_ONCE = 4

_READS = ("GET", "LIST")


class Latest:
    """Each object of a resource as a watch last showed it, so that waiting costs no request."""

    def __init__(self, kube: Kube, resource: Resource) -> None:
        self._follower = Follower(kube, resource, namespace=NAMESPACE)
        self._objects: dict[int, Object] = {}

    async def follow(self) -> None:
        async for _, obj in self._follower.objects():
            self._objects[number_of(obj["metadata"]["name"])] = obj

    async def once(self, number: int, test: Callable[[Object], object]) -> Object:
        def passes() -> object:
            return number in self._objects and test(self._objects[number])

        await until(passes, f"the next step of job {number}", PATIENCE_SECONDS, every=0.01)
        return self._objects[number]


async def run(lab: Lab, effort: Effort) -> Figures:
    jobs, runs = effort.of(80), defaultdict(list)
    await lab.kube.create(NAMESPACES, "", a_namespace(NAMESPACE))
    await open_queue(lab, NAMESPACE)
    for name in effort.interleaved([USHER] if why_no_kueue() else [USHER, KUEUE_SHIPPED, KUEUE_TUNED]):
        runs[name].append(await _measure(lab, name, jobs))
    figures = {"jobs": jobs, "contenders": {name: spreads(each) for name, each in runs.items()}}
    return figures | ratios_by_round(runs, USHER, KUEUE_TUNED, "controllers_cpu_ms_per_job")


async def _measure(lab: Lab, name: str, count: int) -> Figures:
    await lab.reset(0)
    jobs, workloads = Latest(lab.kube, JOBS), Latest(lab.kube, WORKLOADS)
    async with asyncio.TaskGroup() as tasks:
        watches = [tasks.create_task(latest.follow()) for latest in (jobs, workloads)]
        async with contender(lab, name) as processes:
            everything = processes | lab.processes
            await settle(everything.values())
            before, cpu = await requests(lab.api), CpuMeter(everything)
            await for_each(range(count), lambda number: _live(lab.kube, jobs, workloads, number), AT_ONCE)
            await settle(everything.values())
            spent, sent = cpu.milliseconds(), await requests(lab.api) - before
        for watch in watches:
            watch.cancel()
    writes = Counter({request: n for request, n in sent.items() if not request.startswith(_READS)})
    return {
        "writes_per_job": writes.total() / count,
        "reads_per_job": (sent - writes).total() / count,
        "controllers_cpu_ms_per_job": sum(spent[process] for process in processes) / count,
        "requests_per_job": each(sent, count),
        "cpu_ms_per_job": each(spent, count),
    }


async def _live(kube: Kube, jobs: Latest, workloads: Latest, number: int) -> None:
    await submit(kube, NAMESPACE, number)
    if why_no_kueue():
        workload = await workloads.once(number, bool)
        admitted = {"status": status.admitted(workload, FLAVOR)}
        await kube.patch(WORKLOADS, NAMESPACE, workload["metadata"]["name"], admitted, subresource="status")
    name = (await jobs.once(number, lambda job: not job["spec"]["suspend"]))["metadata"]["name"]
    running = {"active": 1, "ready": 1, "startTime": status.now()}
    await kube.patch(JOBS, NAMESPACE, name, {"status": running}, subresource="status")
    await workloads.once(number, lambda workload: status.is_true(workload, "PodsReady"))
    conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
    counts = {"active": 0, "ready": 0, "terminating": 0, "succeeded": 1}
    done = counts | {"completionTime": status.now(), "conditions": conditions}
    await kube.patch(JOBS, NAMESPACE, name, {"status": done}, subresource="status")
    await workloads.once(number, lambda workload: not workload["metadata"].get("finalizers"))
