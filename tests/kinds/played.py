"""One owner on the API server, with its operator, its kubelet and Kueue's scheduler played by the test."""

import copy
import itertools

from tests.support import unique
from tests.support.cluster import eventually, refreshed
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.status import condition, is_true

GATE = {"name": "usher/admission"}
STILL_RUNNING = "test.example.com/still-running"  # With no kubelet, it keeps a deleted pod terminating.


def is_gated(pod):
    return GATE in pod["spec"].get("schedulingGates", ())


class Played:
    pause = 0.1  # Between two looks at the API server.

    def __init__(self, kube, operator, owner):
        self.kube, self.operator, self.created = kube, operator, owner
        self.namespace, self.name = owner["metadata"]["namespace"], owner["metadata"]["name"]
        self._scheduler, self._workload = Scheduler(kube), None
        self._numbers = itertools.count()

    @classmethod
    async def submit(cls, kube, user, namespace, operator, manifest):
        """As a user does: with a queue label, and with no hold."""
        manifest = copy.deepcopy(manifest)
        metadata = manifest["metadata"]
        metadata |= {"name": unique(metadata.pop("name", "it")[:30].rstrip("-")), "namespace": namespace}
        queue = keys.QUEUE_NAME if operator.suspend else keys.GATED_QUEUE_NAME
        metadata["labels"] = metadata.get("labels", {}) | {queue: "main"}
        manifest["spec"].pop("suspend", None)
        served = operator.resource._replace(version=manifest["apiVersion"].rpartition("/")[2])
        created = await user.create(served, namespace, manifest)
        # Read back in the version that Usher uses, whose defaults may differ.
        return cls(kube, operator, await refreshed(kube, operator.resource, created))

    async def owner(self):
        return await refreshed(self.kube, self.operator.resource, self.created)

    async def workload(self):
        """As it is now. Waits for the first."""
        if self._workload is None:
            (self._workload,) = await self.until(self.workloads)
            return self._workload
        return await refreshed(self.kube, WORKLOADS, self._workload)

    async def admit(self, flavor, **how):
        return await self._scheduler.admit(self._workload or await self.workload(), flavor, **how)

    async def evict(self):
        await self._scheduler.evict(self._workload)

    async def workloads(self):
        selector = f"{keys.JOB_UID}={self.created['metadata']['uid']}"
        return await self.kube.items(WORKLOADS, self.namespace, labels=selector)

    async def counts(self):
        """As first filed."""
        workload = self._workload or await self.workload()
        return {each["name"]: each["count"] for each in workload["spec"]["podSets"]}

    async def suspended(self):
        return dig(await self.owner(), *self.operator.suspend)

    async def templates(self):
        return self.operator.templates((await self.owner())["spec"])

    async def report(self, status):
        if status:
            resource = self.operator.resource
            await self.kube.patch(
                resource, self.namespace, self.name, {"status": status}, subresource="status"
            )

    async def make_pod(self, pod_set, **metadata):
        template = (await self.templates())[pod_set]
        labels = {self.operator.owner_label: self.name, "spark-role": pod_set}
        pod = {
            "metadata": {
                "name": f"{self.name}-{next(self._numbers)}",
                "labels": (dig(template, "metadata", "labels") or {}) | labels,
                "annotations": dig(template, "metadata", "annotations"),
                **metadata,
            },
            "spec": {
                field: template["spec"].get(field)
                for field in ("nodeSelector", "tolerations", "schedulingGates")
            }
            | {"containers": [{"name": "main", "image": "none"}]},
        }
        return await self.kube.create(PODS, self.namespace, pod)

    async def pods(self):
        return await self.kube.items(PODS, self.namespace, labels=f"{self.operator.owner_label}={self.name}")

    async def report_pod(self, pod, status):
        await self.kube.patch(
            PODS, self.namespace, pod["metadata"]["name"], {"status": status}, subresource="status"
        )

    async def end_pods(self):
        for pod in await self.pods():
            name = pod["metadata"]["name"]
            await self.kube.delete(PODS, self.namespace, name)
            if pod["metadata"].get("finalizers"):
                await self.kube.patch(PODS, self.namespace, name, {"metadata": {"finalizers": None}})

    async def until_ungated(self, count):
        async def ungated():
            pods = [pod for pod in await self.pods() if not is_gated(pod)]
            assert len(pods) == count, self.name
            return pods

        return await self.until(ungated)

    async def until_suspended(self, wanted):
        async def so():
            assert await self.suspended() is wanted, self.name

        await self.until(so)

    async def until_workload(self, name, status=True):
        """Returns the condition."""

        async def so():
            workload = await self.workload()
            assert is_true(workload, name) is status, (self.name, workload.get("status"))
            return condition(workload, name)

        return await self.until(so)

    async def until(self, check):
        return await eventually(check, timeout=150, every=self.pause)
