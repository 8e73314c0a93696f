"""Users and Kueue's scheduler, for many Jobs at once. They go by the recorded history."""

import asyncio

from tests.chaos.history import FLAVOR_LABEL, OWNER_LABEL
from tests.support.samples import a_deployment
from worker.kube.errors import KubeError
from worker.kube.resources import FLAVORS, PODS, WORKLOADS
from worker.sandbox import status
from worker.sandbox.kubelets import OUTCOME, STOP_AFTER, add_node
from worker.sandbox.objects import DEPLOYMENTS, JOBS, a_flavor, a_job

NAMESPACE = "default"
FLAVOR_NAMES = ("red", "green", "blue")
GRACE = 3600  # Outlasts any fault, so only the end of its pods frees a job's quota.


async def create_flavors(kube):
    for name in FLAVOR_NAMES:
        await kube.create(FLAVORS, "", a_flavor(name, {FLAVOR_LABEL: name}))
        await add_node(kube, name, {FLAVOR_LABEL: name})


class Life:
    """One job. Each verb lasts through an outage of the API server, and ends once its write is recorded."""

    def __init__(self, kube, history, name, chance, resource=JOBS):
        self.name, self._resource = name, resource
        self._kube, self._history, self._chance = kube, history, chance

    async def until(self, test):
        await self._history.wait(self.name, test)

    async def submit(self, **fields):
        body = (a_job if self._resource is JOBS else a_deployment)(self.name, grace=GRACE, **fields)
        # The pods linger, so that quota given back too early would show.
        lingering = {STOP_AFTER: f"{self._chance.uniform(0, 1):.2f}"}
        body["spec"]["template"]["metadata"] = {"labels": {OWNER_LABEL: self.name}, "annotations": lingering}
        while self.name not in self._history.jobs:
            try:
                await self._kube.create(self._resource, NAMESPACE, body)
                break
            except KubeError as error:
                await _bear(error)
        await self.until(lambda job, workload: True)

    async def admit(self):
        flavor = self._chance.choice(FLAVOR_NAMES)
        await self._ensure(
            lambda job, workload: workload.reserved,
            lambda: self._schedule(lambda workload: status.admitted(workload, flavor)),
        )

    async def evict(self):
        reason = self._chance.choice(["Preempted", "PodsReadyTimeout", "AdmissionCheck"])
        await self._ensure(
            lambda job, workload: workload.evicted,
            lambda: self._schedule(lambda workload: status.evicted(workload, reason)),
        )

    async def run(self):
        await self.admit()
        await self.until(lambda job, workload: job.running and not job.suspended)

    async def released(self):
        await self.until(lambda job, workload: not workload.reserved)

    async def complete(self):
        await self._ensure(lambda job, workload: job.finished, self._end_pods)

    async def delete(self):
        await self._ensure(
            lambda job, workload: job.gone, lambda: self._kube.delete(self._resource, NAMESPACE, self.name)
        )

    async def let_go(self):
        await self.until(lambda job, workload: workload.gone or not workload.finalizer)

    async def _ensure(self, done, write):
        while not done(self._history.jobs[self.name], self._history.workloads[self.name]):
            try:
                await write()
            except KubeError as error:
                await _bear(error)
            else:
                await self.until(done)

    async def _schedule(self, new_status):
        workload = self._history.objects[self.name]
        metadata = workload["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": new_status(workload)}
        await self._kube.patch(
            WORKLOADS, NAMESPACE, metadata["name"], patch, subresource="status", metadata_only=True
        )

    async def _end_pods(self):
        patch = {"metadata": {"annotations": {OUTCOME: "Succeeded"}}}
        for pod in list(self._history.pods[self.name].values()):
            await self._kube.patch(PODS, NAMESPACE, pod["metadata"]["name"], patch, metadata_only=True)


async def _bear(error):
    """An API server that is starting also answers 403 and 404. Only a 422 says that the write is wrong."""
    if getattr(error, "code", None) == 422:
        raise error
    await asyncio.sleep(0.2)


async def keeps_running(life):
    await life.submit()
    await life.run()


async def completes(life):
    await keeps_running(life)
    await life.complete()
    await life.let_go()


async def is_deleted(life):
    await keeps_running(life)
    await life.delete()
    await life.let_go()


async def is_evicted_and_waits(life):
    await keeps_running(life)
    await life.evict()
    await life.released()


async def is_evicted_and_returns(life):
    await is_evicted_and_waits(life)
    await life.run()


async def is_evicted_as_it_starts(life):
    await life.submit()
    await life.admit()
    await life.evict()
    await life.released()


async def conflicts(life):
    await life.submit(pod={"nodeSelector": {FLAVOR_LABEL: "none-of-them"}})
    await life.admit()
    await life.let_go()


_FOR_BOTH_HOLDS = (
    *[keeps_running] * 2,
    is_deleted,
    is_evicted_and_waits,
    *[is_evicted_and_returns] * 2,
    is_evicted_as_it_starts,
    *[conflicts] * 2,
)
PLOTS = (
    *[(JOBS, plot) for plot in (*_FOR_BOTH_HOLDS, completes, completes)],
    *[(DEPLOYMENTS, plot) for plot in _FOR_BOTH_HOLDS],
)
