"""The driver, for units that are known by their Workload's name: a group, or one pod of another kind."""

from tests.support.cluster import events_of, eventually
from tests.support.driver import K, QueuedJob
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import QUEUE, a_job, an_object


def a_pod(name="it", labels={}, annotations={}, *, queued=True, cpu="1", grace=0, **spec):  # noqa: B006
    template = a_job(requests={"cpu": cpu}, pod=spec, grace=grace)["spec"]["template"]
    pod = an_object(PODS, name, ({K + "queue-name": QUEUE} if queued else {}) | labels, spec=template["spec"])
    pod["metadata"]["annotations"] = dict(annotations)
    return pod


class NamedUnit(QueuedJob):
    async def workloads(self):
        return await self.kube.items(WORKLOADS, self.namespace, fields=f"metadata.name={self.name}")

    async def admit(self, *flavor, **how):
        return await self.scheduler.admit(await self.workload(), *flavor, **how)

    async def evict(self, *reason):
        return await self.scheduler.evict(await self.workload(), *reason)

    async def events_of(self, pod, reason):
        return await eventually(lambda: events_of(self.kube, pod, reason))


def unit_of(kube, scheduler, namespace, history, workload, pods):
    named = {"metadata": {"namespace": namespace, "name": workload}}
    return NamedUnit(kube, scheduler, WORKLOADS, named, history=history, pods=pods)
