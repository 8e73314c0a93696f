"""A stand-in for Kueue's scheduler. It counts no quota and does only as it is told."""

from collections.abc import Callable
from typing import Any

from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.resources import WORKLOADS
from worker.sandbox import status
from worker.sandbox.waiting import until


class Scheduler:
    """Each verb takes a Workload, however old, or its owner, and returns the Workload as written.

    The arguments are those of the functions in `status`.
    """

    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    async def workload_of(self, owner: Object, timeout: float = 60) -> Object:
        """The owner's Workload as it is now. Waits until there is one."""
        metadata = owner["metadata"]
        selector = f"kueue.x-k8s.io/job-uid={metadata['uid']}"
        found: list[Object] = await until(
            lambda: self._kube.items(WORKLOADS, metadata["namespace"], labels=selector),
            f"a Workload for {metadata['name']}",
            timeout,
        )
        return found[0]

    async def reserve(
        self, target: Object, flavors: status.Flavors = status.NO_FLAVORS, **how: Any
    ) -> Object:
        return await self.write(target, lambda workload: status.reserved(workload, flavors, **how))

    async def admit(self, target: Object, flavors: status.Flavors = status.NO_FLAVORS, **how: Any) -> Object:
        return await self.write(target, lambda workload: status.admitted(workload, flavors, **how))

    async def evict(self, target: Object, reason: str = "Preempted", message: str = "") -> Object:
        return await self.write(target, lambda workload: status.evicted(workload, reason, message))

    async def deactivate(self, target: Object) -> Object:
        workload = await self._current(target)
        metadata = workload["metadata"]
        await self._kube.patch(
            WORKLOADS, metadata["namespace"], metadata["name"], {"spec": {"active": False}}
        )
        return await self.evict(workload, "Deactivated", "The workload is deactivated")

    async def write(self, target: Object, new_status: Callable[[Object], Object]) -> Object:
        """A conditional write, worked out anew for as long as someone else gets there first."""
        workload = target if target.get("kind") == WORKLOADS.kind else await self.workload_of(target)
        namespace, name = workload["metadata"]["namespace"], workload["metadata"]["name"]
        while current := await self._kube.get(WORKLOADS, namespace, name):
            version = current["metadata"]["resourceVersion"]
            patch = {"metadata": {"resourceVersion": version}, "status": new_status(current)}
            try:
                return await self._kube.patch(WORKLOADS, namespace, name, patch, subresource="status")
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
        raise status.NotSchedulable(f"Workload {name} is gone")

    async def _current(self, target: Object) -> Object:
        if target.get("kind") != WORKLOADS.kind:
            return await self.workload_of(target)
        name = target["metadata"]["name"]
        if workload := await self._kube.get(WORKLOADS, target["metadata"]["namespace"], name):
            return workload
        raise status.NotSchedulable(f"Workload {name} is gone")
