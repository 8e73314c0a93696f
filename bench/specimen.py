"""One Job and its Workload, recorded at each stage of a real start, and numbered copies of them."""

import re
from functools import cached_property
from typing import NamedTuple

import msgspec

from bench.etcd import Etcd, key_of
from worker.api.names import workload_name
from worker.api.workload import OwnerReference
from worker.kube.client import Kube, Object
from worker.kube.resources import WORKLOADS, Resource
from worker.kube.transport import HttpRequest
from worker.sandbox import status
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.waiting import until

NAMESPACE = "bench"
FLAVOR = "spot"
CHECK = "capacity"
FLAVOR_LABELS = {"pool": "spot"}
CHECK_LABELS = {"reservation": "r-1"}
UPDATES = {CHECK: [{"name": "main", "nodeSelector": CHECK_LABELS}]}

_DIGITS = 7
_TRANSITION_TIME = re.compile(rb'(?<="lastTransitionTime":")[^"]+')
# Kueue's integration writes this on every new Workload, and would spend the race writing it again.
_NOT_READY = {
    "type": "PodsReady",
    "status": "False",
    "reason": "WaitForStart",
    "message": "Not all pods are ready or succeeded",
    "observedGeneration": 1,
}


def job_name(number: int) -> str:
    return f"job-{number:0{_DIGITS}}"


def number_of(name: str) -> int:
    """From a Job's name or its Workload's."""
    return int(name.rpartition("job-")[2][:_DIGITS])


async def submit(kube: Kube, namespace: str, number: int) -> Object:
    """Under a field manager of its own, as a user's Job is, so that no contender finds its own there."""
    body = msgspec.json.encode(a_job(job_name(number)))
    headers = {"Content-Type": "application/json"}
    request = HttpRequest("POST", JOBS.path(namespace), {"fieldManager": "kubectl"}, headers, body)
    return await kube.call("create", JOBS.name, request)


class Stage(NamedTuple):
    key: bytes
    stored: bytes  # As etcd holds it.
    served: Object

    def stored_now(self) -> bytes:
        """Kueue evicts a Workload that was admitted 30 minutes ago and has no ready pods."""
        return _TRANSITION_TIME.sub(status.now().encode(), self.stored)


class Specimen:
    resource = JOBS
    queued: Stage  # The Job.
    reserved: Stage  # Its Workload, with quota and a pending check.
    admitted: Stage
    started: Stage

    async def record(self, kube: Kube, etcd: Etcd) -> None:
        """Usher must be running."""

        async def stage(resource: Resource, obj: Object) -> Stage:
            key = key_of(resource, NAMESPACE, obj["metadata"]["name"])
            return Stage(key, await etcd.get(key), obj)

        async def started() -> Object | None:
            job = await kube.get(JOBS, NAMESPACE, job_name(0))
            return job if job and not job["spec"]["suspend"] else None

        scheduler, job = Scheduler(kube), await submit(kube, NAMESPACE, 0)
        self.queued = await stage(JOBS, job)
        self.reserved = await stage(WORKLOADS, await scheduler.write(job, reserved_status))
        self.admitted = await stage(WORKLOADS, await scheduler.admit(job, checks=UPDATES))
        self.started = await stage(JOBS, await until(started, "the first Job to start"))

    def runs_as_admitted(self, obj: Object) -> bool:
        placed = obj["spec"]["template"]["spec"].get("nodeSelector") == FLAVOR_LABELS | CHECK_LABELS
        return placed and not obj["spec"]["suspend"]

    def copy(self, original: bytes, number: int) -> bytes:
        """Each name and uid keeps its length, so this suits protobuf as well as JSON."""
        for old, new in zip(self._own_identity, self._identity(number), strict=True):
            original = original.replace(old, new)
        return original

    @cached_property
    def _own_identity(self) -> list[bytes]:
        job, workload = self.queued.served["metadata"], self.reserved.served["metadata"]
        return [text.encode() for text in (workload["name"], job["name"], job["uid"], workload["uid"])]

    def _identity(self, number: int) -> list[bytes]:
        name, uid, workload_uid = job_name(number), *(f"{n:08}-0000-4000-8000-{number:012}" for n in (1, 2))
        workload = workload_name(OwnerReference(self.resource.api_version, self.resource.kind, name, uid))
        return [text.encode() for text in (workload, name, uid, workload_uid)]


def reserved_status(workload: Object) -> Object:
    reserved = status.reserved(workload, FLAVOR, checks=[CHECK], cluster_queue=NAMESPACE)
    reserved["conditions"].append({**_NOT_READY, "lastTransitionTime": status.now()})
    return reserved
