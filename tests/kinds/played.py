"""The driver, with what a job's operator would do, for the kinds whose operator does not run here."""

import itertools

from tests.support.driver import QueuedJob, is_gated
from worker.api.pointer import dig
from worker.kube.resources import PODS

GATE = {"name": "usher/admission"}


class Played(QueuedJob):
    def __init__(self, *args, operator, **options):
        super().__init__(*args, **options)
        self.operator, self._numbers = operator, itertools.count()
        self.suspend_path = operator.suspend
        if operator.owner_label:
            self.pod_selector = f"{operator.owner_label}={self.name}"

    async def templates(self):
        return self.operator.templates((await self.owner())["spec"])

    async def report(self, status):
        if status:
            await self.edit({"status": status}, "status")

    async def make_pod(self, pod_set, annotations={}, grace=0):  # noqa: B006
        template = (await self.templates())[pod_set]
        labels = {self.operator.owner_label: self.name, "spark-role": pod_set}
        metadata = {
            "name": f"{self.name}-{next(self._numbers)}",
            "labels": (dig(template, "metadata", "labels") or {}) | labels,
            "annotations": (dig(template, "metadata", "annotations") or {}) | annotations,
        }
        spec = {
            field: template["spec"].get(field) for field in ("nodeSelector", "tolerations", "schedulingGates")
        }
        spec |= {"containers": [{"name": "main", "image": "none"}], "terminationGracePeriodSeconds": grace}
        return await self.kube.create(PODS, self.namespace, {"metadata": metadata, "spec": spec})

    async def ungated(self, count):
        """Its pods that have no gate, once they are so many."""
        pods = await self.pods(lambda pods: sum(not is_gated(pod) for pod in pods) == count)
        return [pod for pod in pods if not is_gated(pod)]
