"""A stand-in for the status that Kubernetes' Job controller writes."""

from worker.kube.client import Kube, Object
from worker.sandbox.objects import JOBS
from worker.sandbox.status import now


async def report_pods(kube: Kube, job: Object, running: int) -> Object:
    """Say that this many pods are active and ready. `job` is as it was after its start."""
    status: Object = {"active": running, "ready": running}
    if running:
        status["startTime"] = job.get("status", {}).get("startTime") or now()
    metadata = job["metadata"]
    return await kube.patch(
        JOBS, metadata["namespace"], metadata["name"], {"status": status}, subresource="status"
    )
