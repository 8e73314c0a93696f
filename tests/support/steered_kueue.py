"""The stand-in scheduler's verbs, brought about through a real Kueue.

Each job has a queue of its own, whose quota is opened only while it is being admitted or preempted.
"""

from contextlib import asynccontextmanager

from tests.support import unique
from tests.support.cluster import eventually, refreshed
from tests.support.kueue import CLUSTER_QUEUES, make_check
from worker.kube.resources import FLAVORS, LOCAL_QUEUES, WORKLOADS
from worker.sandbox.objects import a_flavor, a_job, an_object
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.status import NotSchedulable, admitted, condition, is_true

PLENTY = "1P"
RESOURCES = ("cpu", "memory", "ephemeral-storage", "nvidia.com/gpu")
ANYWHERE = "anywhere"


class SteeredKueue(Scheduler):
    """It takes one flavor for all pod sets, and no topology."""

    async def reserve(self, target, flavor=None, *, checks=(), counts={}):  # noqa: B006
        workload = await self._current(target)
        pods = sum(counts.get(each["name"], each["count"]) for each in workload["spec"]["podSets"])
        if not flavor:
            flavor = ANYWHERE
            await self._ensure(FLAVORS, "", a_flavor(ANYWHERE))
        for name in checks:
            await make_check(self._kube, name)
        async with self._alone(workload), self._opened(workload, flavor, pods, checks):
            return await self._until(workload, "QuotaReserved")

    async def admit(self, target, flavor=None, *, checks={}, **how):  # noqa: B006
        workload = await self._current(target)
        if not is_true(workload, "QuotaReserved"):
            workload = await self.reserve(workload, flavor, checks=checks, **how)
        if not is_true(workload, "Admitted"):
            await self.write(
                workload, lambda w: {"admissionChecks": admitted(w, checks=checks)["admissionChecks"]}
            )
        return await self._until(workload, "Admitted")

    async def evict(self, target):
        """By a Workload of the highest priority, which needs the queue's only pod."""
        workload = await self._current(target)
        namespace = workload["metadata"]["namespace"]
        flavor = workload["status"]["admission"]["podSetAssignments"][0]["flavors"]["pods"]
        checks = [check["name"] for check in workload["status"].get("admissionChecks", ())]
        pod_set = {"template": a_job(requests={})["spec"]["template"]}
        spec = {"queueName": workload["spec"]["queueName"], "priority": 2**31 - 1, "podSets": [pod_set]}
        name = unique("preemptor")
        await self._kube.create(WORKLOADS, namespace, an_object(WORKLOADS, name, spec=spec))
        async with self._opened(workload, flavor, 1, checks):
            evicted = await self._until(workload, "Evicted")
        await self._kube.delete(WORKLOADS, namespace, name)
        return evicted

    async def deactivate(self, target):
        workload = await self._current(target)
        metadata = workload["metadata"]
        await self._kube.patch(
            WORKLOADS, metadata["namespace"], metadata["name"], {"spec": {"active": False}}
        )
        return await self._until(workload, "Evicted")

    @asynccontextmanager
    async def _alone(self, workload):
        """A job's pods or groups share its queue, and Kueue might take another's Workload first."""
        namespace = workload["metadata"]["namespace"]
        rivals = [
            each
            for each in await self._kube.items(WORKLOADS, namespace)
            if each["spec"]["queueName"] == workload["spec"]["queueName"]
            and each["metadata"]["name"] != workload["metadata"]["name"]
            and any(owner["kind"] == "Pod" for owner in each["metadata"].get("ownerReferences", ()))
            and each["spec"]["active"]
            and not (is_true(each, "QuotaReserved") or is_true(each, "Finished"))
        ]
        for each in rivals:
            await self.deactivate(each)
        yield
        for each in rivals:
            await self._kube.patch(WORKLOADS, namespace, each["metadata"]["name"], {"spec": {"active": True}})

    @asynccontextmanager
    async def _opened(self, workload, flavor, pods, checks):
        namespace, queue = workload["metadata"]["namespace"], workload["spec"]["queueName"]
        name = f"{namespace}-{queue}"

        def with_room_for(pods):
            quotas = dict.fromkeys(RESOURCES, PLENTY) | {"pods": pods}
            resources = [{"name": resource, "nominalQuota": quota} for resource, quota in quotas.items()]
            strategy = {"admissionChecks": [{"name": check} for check in checks]}
            return {
                "namespaceSelector": {},
                "preemption": {"withinClusterQueue": "LowerPriority"},
                "resourceGroups": [
                    {"coveredResources": list(quotas), "flavors": [{"name": flavor, "resources": resources}]}
                ],
                "admissionChecksStrategy": strategy if checks else None,
            }

        await self._ensure(CLUSTER_QUEUES, "", an_object(CLUSTER_QUEUES, name, spec=with_room_for(pods)))
        await self._ensure(
            LOCAL_QUEUES, namespace, an_object(LOCAL_QUEUES, queue, spec={"clusterQueue": name})
        )
        await self._kube.patch(CLUSTER_QUEUES, "", name, {"spec": with_room_for(pods)})
        yield
        closed = await self._kube.patch(CLUSTER_QUEUES, "", name, {"spec": with_room_for(0)})

        async def kueue_knows():
            active = condition(await self._kube.get(CLUSTER_QUEUES, "", name), "Active")
            return active["observedGeneration"] == closed["metadata"]["generation"]

        await eventually(kueue_knows)

    async def _ensure(self, resource, namespace, obj):
        if not await self._kube.get(resource, namespace, obj["metadata"]["name"]):
            await self._kube.create(resource, namespace, obj)

    async def _until(self, workload, kind):
        async def so():
            current = await refreshed(self._kube, WORKLOADS, workload)
            assert current, "the Workload is gone"
            if "match node affinity" in condition(current, "QuotaReserved").get("message", ""):
                raise NotSchedulable("Kueue gives no flavor that a selector conflicts with. Mark it stand_in")
            assert is_true(current, kind), current.get("status")
            return current

        return await eventually(so)
