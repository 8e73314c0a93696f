"""What another tenant may do beside a healthy Job. Each is made ready, and then set off."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from bench.delay import Verdict, reviewed_updates
from bench.etcd import for_each, key_of
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS
from bench.specimen import FLAVOR, NAMESPACE, Stage, job_name
from tests.support.samples import a_deployment
from worker.errors import UsherError
from worker.kube.resources import PODS
from worker.sandbox.objects import DEPLOYMENTS, JOBS, an_object
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.waiting import until

ELSEWHERE = "crowd"  # As long as NAMESPACE, so that a stored object can be moved there.
FIRST = 1_000_000  # Healthy Jobs have lower numbers.
WEBHOOK_SECONDS = 1  # The least, so that a short run sees retries as well as first tries.

SetOff = Callable[[], Awaitable[object]]


@asynccontextmanager
async def burst(lab: Lab, namespace: str, count: int) -> AsyncIterator[SetOff]:
    def moved(stage: Stage) -> Stage:
        key, stored = (each.replace(NAMESPACE.encode(), namespace.encode()) for each in stage[:2])
        return stage._replace(key=key, stored=stored)

    specimen, numbers = lab.specimen, range(FIRST, FIRST + count)
    await lab.put(moved(specimen.queued), numbers)
    await lab.put(moved(specimen.reserved), numbers)
    yield partial(lab.put, moved(specimen.admitted), numbers)


@asynccontextmanager
async def _refused(allows: Verdict, lab: Lab, namespace: str, count: int) -> AsyncIterator[SetOff]:
    asked = asyncio.Event()

    async def noted() -> bool:
        asked.set()
        return await allows()

    theirs = [{"name": "theirs", "expression": f"object.metadata.name >= '{job_name(FIRST)}'"}]
    webhook = reviewed_updates(
        lab, noted, namespace, job_name(FIRST), matchConditions=theirs, timeoutSeconds=WEBHOOK_SECONDS
    )
    async with burst(lab, namespace, count) as admit, webhook:
        yield admit
        await until(asked.is_set, "a neighbour's start to reach the webhook")
        jobs = await lab.kube.items(JOBS, namespace)
        if any(job["metadata"]["name"] >= job_name(FIRST) and not job["spec"]["suspend"] for job in jobs):
            raise UsherError("a start got past the webhook, so this run means nothing")


timing_out = partial(_refused, partial(asyncio.sleep, 2 * WEBHOOK_SECONDS, True))
denied = partial(_refused, partial(asyncio.sleep, 0, False))


@asynccontextmanager
async def ungating(lab: Lab, namespace: str, count: int) -> AsyncIterator[SetOff]:
    """One gate-held Deployment. No controller runs, so its pods are copies of one that is made here."""
    name, first = job_name(FIRST), job_name(0)
    owner = await lab.kube.create(DEPLOYMENTS, namespace, a_deployment(name, replicas=count))
    body = an_object(PODS, first, {"app": name}, spec=owner["spec"]["template"]["spec"])
    body["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": owner["metadata"]["uid"]}
        | {"controller": True}
    ]
    uid = (await lab.kube.create(PODS, namespace, body))["metadata"]["uid"]
    stored = await lab.etcd.get(key_of(PODS, namespace, first))

    async def copy(number: int) -> None:
        renamed = stored.replace(first.encode(), job_name(number).encode())
        own_uid = f"00000003-0000-4000-8000-{number:012}"
        await lab.etcd.put(
            key_of(PODS, namespace, job_name(number)), renamed.replace(uid.encode(), own_uid.encode())
        )

    async def all_ungated() -> bool:
        return not any(pod["spec"].get("schedulingGates") for pod in await lab.kube.items(PODS, namespace))

    await for_each(range(1, count), copy, 16)
    scheduler = Scheduler(lab.kube)
    yield partial(scheduler.admit, await scheduler.workload_of(owner), FLAVOR)
    await until(all_ungated, "the neighbour's pods to be ungated", PATIENCE_SECONDS, every=0.5)
