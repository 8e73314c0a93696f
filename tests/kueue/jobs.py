"""The Jobs of one test, by name."""

from tests.support.cluster import eventually
from worker.kube.resources import WORKLOADS
from worker.sandbox.job_controller import report_pods
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.status import condition


def pod(job):
    return job["spec"]["template"]["spec"]


class Jobs:
    def __init__(self, kube, scheduler, namespace):
        self._kube, self._scheduler, self._namespace = kube, scheduler, namespace

    async def submit(self, name, **how):
        return await self._kube.create(JOBS, self._namespace, a_job(name, **how))

    async def get(self, name):
        return await self._kube.get(JOBS, self._namespace, name)

    async def workload(self, name):
        return await self._scheduler.workload_of(await self.get(name))

    async def patch_workload(self, name, patch, **options):
        workload = (await self.workload(name))["metadata"]["name"]
        return await self._kube.patch(WORKLOADS, self._namespace, workload, patch, **options)

    async def workload_with(self, name, kind, status="True"):
        async def check():
            workload = await self.workload(name)
            assert condition(workload, kind).get("status") == status, workload.get("status")
            return workload

        return await eventually(check)

    async def running(self, name):
        """Waits for the start, plays the Job controller, and waits until the Workload knows."""

        async def started():
            job = await self.get(name)
            assert not job["spec"]["suspend"]
            return job

        job = await eventually(started)
        job = await report_pods(self._kube, job, job["spec"]["parallelism"])
        await self.workload_with(name, "PodsReady")
        return job

    async def stopped(self, name):
        """Suspended and restored. Its pods are still active."""

        async def check():
            job = await self.get(name)
            assert job["spec"]["suspend"]
            assert "kueue.x-k8s.io/podset" not in job["spec"]["template"]["metadata"]["labels"]
            return job

        return await eventually(check)

    async def drained(self, name):
        """Its pods go. Returns the Workload once it holds no quota."""
        await report_pods(self._kube, await self.get(name), 0)
        return await self.workload_with(name, "QuotaReserved", "False")

    async def complete(self, name):
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        job = await self.get(name)
        status = {
            "active": 0,
            "ready": 0,
            "succeeded": job["spec"]["parallelism"],
            "completionTime": job["status"]["startTime"],
            "conditions": conditions,
        }
        await self._kube.patch(JOBS, self._namespace, name, {"status": status}, subresource="status")
        return await self.workload_with(name, "Finished")
