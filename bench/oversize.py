"""What a RayCluster of 10,000 worker groups costs the webhook, and how long other reviews wait for it."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
import msgspec

from bench.effort import Effort, Figures, spreads
from bench.lab import Lab
from bench.meters import CpuMeter
from bench.specimen import NAMESPACE
from tests.webhook.harness import Webhook
from worker.api import keys
from worker.errors import UsherError
from worker.kube.client import Object
from worker.kube.resources import Resource
from worker.sandbox.objects import JOBS, QUEUE, a_job, an_object

RAY_CLUSTERS = Resource("ray.io", "v1", "rayclusters", "RayCluster")
UNMANAGED = RAY_CLUSTERS._replace(group="example.com")

Send = Callable[[bytes], Awaitable[bool]]


async def run(lab: Lab, effort: Effort) -> Figures:
    groups, times = max(effort.of(10_000), 300), effort.of(10)
    cluster = _cluster(groups)
    async with (
        Webhook(lab.plane, "--kinds", f"{JOBS.name},{RAY_CLUSTERS.name}") as webhook,
        aiohttp.ClientSession(webhook.url, connector=aiohttp.TCPConnector(ssl=webhook.tls)) as session,
    ):
        send, reviews = partial(_write, session), {"unread": UNMANAGED, "refused": RAY_CLUSTERS}
        rounds = []
        for _ in range(effort.repeats):
            figures: Figures = {}
            for name, resource in reviews.items():
                review = _review(resource, cluster)
                waits = [await _longest_wait(send, review, name == "unread") for _ in range(times)]
                figures[name] = {"longest_wait_ms": 1000 * statistics.median(waits)}
                cpu = CpuMeter({"webhook": webhook})
                for _ in range(times):
                    await send(review)
                figures[name]["cpu_ms"] = cpu.milliseconds()["webhook"] / times
            rounds.append(figures)
    summary = spreads(rounds)
    ratios = {
        figure: refused["median"] / max(summary["unread"][figure]["median"], 1)
        for figure, refused in summary["refused"].items()
    }
    print(
        f"  refusing it takes {ratios['cpu_ms']:.2f} times the CPU of only receiving it, "
        f"and another review waits {ratios['longest_wait_ms']:.2f} times as long"
    )
    return {"groups": groups, "bytes": len(review), **summary, "refused_over_unread": ratios}


async def _longest_wait(send: Send, review: bytes, allowed: bool) -> float:
    """Of a small Job's reviews, one after another, for as long as this one lasts."""
    large, small, waits = asyncio.ensure_future(send(review)), _review(JOBS, a_job()), []
    while not large.done():
        began = time.monotonic()
        if not await send(small):
            raise UsherError("the webhook refused a small Job")
        waits.append(time.monotonic() - began)
    if large.result() != allowed:
        raise UsherError("the webhook gave the large object the wrong verdict")
    return max(waits)


async def _write(session: aiohttp.ClientSession, review: bytes) -> bool:
    """Through both routes, as the API server sends it. True if it is allowed."""
    for route in ("/mutate-owner", "/validate-owner"):
        async with session.post(route, data=aiohttp.BytesPayload(review), raise_for_status=True) as reply:
            if not (await reply.json())["response"]["allowed"]:
                return False
    return True


def _cluster(groups: int) -> Object:
    template = {"spec": {"containers": [{"name": "ray", "resources": {"requests": {"cpu": "1"}}}]}}
    workers = [{"groupName": f"g{number}", "replicas": 1, "template": template} for number in range(groups)]
    spec = {"suspend": True, "headGroupSpec": {"template": template}, "workerGroupSpecs": workers}
    return an_object(RAY_CLUSTERS, "large", {keys.QUEUE_NAME: QUEUE}, spec=spec)


def _review(resource: Resource, obj: Object) -> bytes:
    request = {
        "uid": "bench",
        "operation": "CREATE",
        "namespace": NAMESPACE,
        "resource": {"group": resource.group, "version": resource.version, "resource": resource.plural},
        "userInfo": {"username": "tenant"},
        "object": obj,
    }
    return msgspec.json.encode(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    )
