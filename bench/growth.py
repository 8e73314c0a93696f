"""What one more pod costs, and one more status report, when its owner has 200 pods and when it has 2,000."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from importlib.resources import files

from bench.contenders import Installation, usher
from bench.effort import Effort, Figures, each
from bench.etcd import for_each, key_of
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, CpuMeter, requests, settle
from bench.specimen import FLAVOR, NAMESPACE
from worker.api import keys
from worker.kube.client import Object
from worker.kube.resources import PODS, Resource
from worker.sandbox.objects import JOBS, QUEUE, a_job, an_object
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.waiting import until

STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
OWNER = "large"
CASES = GATED, WAITING, SUSPENDED = "gate", "gate_without_quota", "suspend"

_REPORTS_FOR_EACH_POD = 3  # One alone is below what the kernel's ticks resolve.
_READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


async def run(lab: Lab, effort: Effort) -> Figures:
    window, most = effort.of(100), effort.of(2000)
    cases = {}
    for case in CASES:
        async with _an_owner(lab, case, most) as owner:
            cases[case] = figures = await _grow(owner, window, most)
        for what in figures:
            small, large = (sum(figures[what][size]["cpu_ms"].values()) for size in ("small", "large"))
            figures[what]["large_over_small"] = ratio = large / small if small else None
            print(f"  {case}, {what}: {small:.1f} ms of CPU, then {large:.1f}: {ratio or 0:.2f}", flush=True)
    return {"pods": most, "window": window, "cases": cases}


async def _grow(owner: "_Owner", window: int, most: int) -> Figures:
    figures: Figures = {"pod": {}} if owner.case == WAITING else {"pod": {}, "status_report": {}}
    for size, pods in (("small", 2 * window), ("large", most)):
        await owner.fill_up_to(pods - window)
        last = range(pods - window, pods)
        figures["pod"][size] = await owner.cost(owner.add, last)
        if "status_report" in figures:
            figures["status_report"][size] = await owner.cost(owner.report, [*last] * _REPORTS_FOR_EACH_POD)
    return figures


class _Owner:
    """The benchmark is its controller and its kubelets. Its pods are copies of the first, put in etcd."""

    def __init__(self, lab: Lab, running: Installation, case: str, resource: Resource) -> None:
        self.case = case
        self._lab, self._running, self._resource = lab, running, resource
        self._processes = running.processes | {"api_server": lab.plane.api_server}
        self._pods, self._ungated, self._news = 1, set[str](), asyncio.Event()

    async def record_first_pod(self, owner: Object) -> None:
        kube, key = self._lab.kube, key_of(PODS, NAMESPACE, _name(0))
        self._uid = (await kube.create(PODS, NAMESPACE, _first_pod(owner)))["metadata"]["uid"].encode()
        self._born = await self._lab.etcd.get(key)
        if self.case == GATED:
            await Scheduler(kube).admit(owner, FLAVOR)
            await self._until_ungated([0])
        if self.case != WAITING:
            await kube.patch(PODS, NAMESPACE, _name(0), _READY, subresource="status")
        self._ready = await self._lab.etcd.get(key)

    async def cost(self, act: Callable[[int], Awaitable[None]], numbers: Sequence[int]) -> Figures:
        await self._lab.collect_garbage()
        await settle(self._processes.values())
        before, meter = await requests(self._lab.api), CpuMeter(self._processes)
        for number in numbers:
            await act(number)
        spent, sent = meter.milliseconds(), await requests(self._lab.api) - before
        return {"cpu_ms": each(spent, len(numbers)), "requests": each(sent, len(numbers))}

    async def add(self, number: int) -> None:
        """Each change is done with before the next, so that no pass serves two."""
        await self._put(self._born, number)
        await self._until_ungated([number])
        self._pods += 1
        await self._tell_status()
        if self.case != WAITING:
            await self.report(number)

    async def report(self, number: int) -> None:
        await self._put(self._ready, number)
        await self._passed()

    async def fill_up_to(self, pods: int) -> None:
        numbers, self._pods = range(self._pods, pods), pods
        await for_each(numbers, lambda number: self._put(self._born, number), 16)
        await self._until_ungated(numbers)
        await self._tell_status()

    async def keep_watching(self, version: str) -> None:
        while True:
            watch = self._lab.kube.watch(PODS, version, namespace=NAMESPACE, seconds=3000, silence=3000)
            async with aclosing(watch) as changes:
                async for change, pod in changes:
                    version = pod["metadata"]["resourceVersion"]
                    if change == "MODIFIED":
                        self._ungated.add(pod["metadata"]["name"])
                        self._news.set()

    async def _until_ungated(self, numbers: Sequence[int]) -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            for number in numbers if self.case == GATED else ():
                while _name(number) not in self._ungated:
                    self._news.clear()
                    await self._news.wait()

    async def _tell_status(self) -> None:
        status = {"status": {"active" if self.case == SUSPENDED else "replicas": self._pods}}
        await self._lab.kube.patch(self._resource, NAMESPACE, OWNER, status, subresource="status")
        await asyncio.sleep(0.02)  # The watch of owners rests for so long.
        await self._passed()

    async def _passed(self) -> None:
        await asyncio.sleep(0.01)
        await self._running.drain()

    async def _put(self, first: bytes, number: int) -> None:
        uid = f"00000003-0000-4000-8000-{number:012}".encode()
        copy = first.replace(_name(0).encode(), _name(number).encode()).replace(self._uid, uid)
        await self._lab.etcd.put(key_of(PODS, NAMESPACE, _name(number)), copy)


@asynccontextmanager
async def _an_owner(lab: Lab, case: str, pods: int) -> AsyncIterator[_Owner]:
    await lab.etcd.clear(STATEFUL_SETS)
    await lab.reset(0)
    kube, resource = lab.kube, JOBS if case == SUSPENDED else STATEFUL_SETS
    # As a user's own declaration, under which every pod is followed.
    declared = (
        ["--kind-file", str(files("worker.kinds") / "builtin" / "job.yaml")] if resource == JOBS else []
    )
    async with usher(lab.plane.kubeconfig, *declared, kind=resource.name) as running:
        manifest = a_job(OWNER, parallelism=pods) if resource == JOBS else _a_stateful_set(pods)
        stored = await kube.create(resource, NAMESPACE, manifest)
        await Scheduler(kube).workload_of(stored)
        if case == SUSPENDED:
            await Scheduler(kube).admit(stored, FLAVOR)
            stored = await until(lambda: _started_job(lab), "the Job to start")
        owner, page = _Owner(lab, running, case, resource), await anext(kube.pages(PODS, NAMESPACE))
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(owner.keep_watching(page["metadata"]["resourceVersion"]))
            await owner.record_first_pod(stored)
            yield owner
            watching.cancel()


async def _started_job(lab: Lab) -> Object | None:
    job = await lab.kube.get(JOBS, NAMESPACE, OWNER)
    return job if job and not job["spec"]["suspend"] else None


def _a_stateful_set(pods: int) -> Object:
    """As the webhook leaves it."""
    labels = {"app": OWNER, keys.STAMP_KIND: STATEFUL_SETS.name}
    template = a_job(pod={"restartPolicy": "Always"}, pod_metadata={"labels": labels})["spec"]["template"]
    spec = {"replicas": pods, "selector": {"matchLabels": {"app": OWNER}}, "template": template}
    return an_object(STATEFUL_SETS, OWNER, {keys.QUEUE_NAME: QUEUE}, spec=spec)


def _first_pod(owner: Object) -> Object:
    template = owner["spec"]["template"]
    pod = an_object(PODS, _name(0), template["metadata"]["labels"], spec=template["spec"])
    reference = {name: owner[name] for name in ("apiVersion", "kind")} | {"controller": True}
    pod["metadata"]["ownerReferences"] = [reference | {"name": OWNER, "uid": owner["metadata"]["uid"]}]
    pod["metadata"]["annotations"] = template["metadata"].get("annotations", {})
    if owner["kind"] == STATEFUL_SETS.kind:
        pod["metadata"]["labels"][keys.STAMP_OWNER] = OWNER
        pod["spec"]["schedulingGates"] = [{"name": keys.ADMISSION_GATE}, {"name": keys.TOPOLOGY_GATE}]
    return pod


def _name(number: int) -> str:
    return f"pod-{number:07}"
