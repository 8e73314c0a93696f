"""One Job's life on a real API server, with the test as its user, its controller and Kueue."""

from tests.support.cluster import events_of, eventually, refreshed
from worker.kube.resources import WORKLOADS
from worker.sandbox.job_controller import report_pods
from worker.sandbox.objects import JOBS
from worker.sandbox.status import condition, is_true, now

K = "kueue.x-k8s.io/"


class Story:
    def __init__(self, kube, scheduler, created):
        self.kube, self.scheduler, self.created = kube, scheduler, created
        self.namespace, self.name = created["metadata"]["namespace"], created["metadata"]["name"]

    @classmethod
    async def begin(cls, kube, scheduler, namespace, job):
        return cls(kube, scheduler, await kube.create(JOBS, namespace, job))

    async def job(self, test=lambda job: True):
        """The Job, once it passes the test."""

        async def passing():
            job = await refreshed(self.kube, JOBS, self.created)
            assert test(job), job
            return job

        return await eventually(passing)

    async def workloads(self):
        selector = f"{K}job-uid={self.created['metadata']['uid']}"
        return await self.kube.items(WORKLOADS, self.namespace, labels=selector)

    async def workload(self, test=lambda workload: True):
        async def passing():
            workload = (await self.workloads())[0]
            assert test(workload), workload
            return workload

        return await eventually(passing)

    async def replacement_of(self, old):
        return await self.workload(lambda new: new["metadata"]["uid"] != old["metadata"]["uid"])

    async def no_workload(self):
        async def gone():
            assert not await self.workloads()

        await eventually(gone)

    async def finished(self):
        """Its Finished condition, once the finalizer is off too."""
        workload = await self.workload(lambda w: is_true(w, "Finished") and "finalizers" not in w["metadata"])
        return condition(workload, "Finished")

    async def events(self, reason):
        return await eventually(lambda: events_of(self.kube, self.created, reason))

    async def edit(self, patch, subresource=""):
        return await self.kube.patch(JOBS, self.namespace, self.name, patch, subresource=subresource)

    async def edit_workload(self, patch):
        name = (await self.workload())["metadata"]["name"]
        return await self.kube.patch(WORKLOADS, self.namespace, name, patch)

    async def start(self, *args, **kwargs):
        await self.scheduler.admit(self.created, *args, **kwargs)
        return await self.job(lambda job: not job["spec"]["suspend"])

    async def run(self, *args, pods=1, **kwargs):
        return await report_pods(self.kube, await self.start(*args, **kwargs), pods)

    async def restored(self):
        template = self.created["spec"]["template"]
        return await self.job(
            lambda job: (
                job["spec"]["suspend"]
                and job["spec"]["template"] == template
                and K + "stopping" not in job["metadata"].get("annotations", {})
            )
        )

    async def pods_gone(self):
        await report_pods(self.kube, self.created, 0)

    async def released(self):
        return await self.workload(lambda w: condition(w, "QuotaReserved").get("status") == "False")

    async def end(self, succeeded):
        interim, final = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
        conditions = [{"type": name, "status": "True", "message": "It ended"} for name in (interim, final)]
        status = {"active": 0, "ready": 0, "conditions": conditions}
        await self.edit({"status": status | ({"completionTime": now()} if succeeded else {})}, "status")


def pod_spec(owner):
    return owner["spec"]["template"]["spec"]


def annotations(obj):
    return obj["metadata"].get("annotations", {})
