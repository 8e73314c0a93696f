"""Watches that are expired, throttled or cut short, through a proxy."""

import itertools
import json
import time

import pytest
from aiohttp import web

from tests.faults.proxy import refusal
from tests.support.cluster import eventually
from worker.kube.resources import FLAVORS, WORKLOADS
from worker.sandbox.objects import JOBS


@pytest.fixture
async def usher(start_usher, proxy, redis_url, namespace):
    """Started after its namespace is made: one that joins later brings a listing of its own."""
    async with start_usher("run", "--redis-url", redis_url, kubeconfig=proxy.kubeconfig) as usher:
        yield usher


def gone_as_a_status():
    return refusal(410, "too old resource version")


def gone_inside_a_200():
    return web.Response(
        text=json.dumps({"type": "ERROR", "object": json.loads(gone_as_a_status().text)}) + "\n"
    )


@pytest.mark.parametrize("gone", [gone_as_a_status, gone_inside_a_200])
async def test_an_expired_watch_lists_again_and_acts_on_the_gap(
    usher, proxy, kube, queued, make_flavor, gone
):
    admitted, deleted = await queued("admitted"), await queued("deleted")
    await deleted.start()
    for resource in (JOBS, WORKLOADS, FLAVORS):
        await proxy.silence(resource)
    await kube.delete(JOBS, deleted.namespace, deleted.name)
    workload = await admitted.admit(await make_flavor({"zone": "gap"}))
    horizon, refused = int(workload["metadata"]["resourceVersion"]), []

    async def expire(call):
        if call.verb == "watch" and int(call.query["resourceVersion"]) < horizon:
            refused.append((call.path, call.query.get("labelSelector")))
            return gone()
        return None

    with proxy.ruled_by(expire):
        proxy.cut_watches()
        await admitted.owner(
            lambda job: job["spec"]["template"]["spec"].get("nodeSelector") == {"zone": "gap"}
        )
        assert (await deleted.finished())["reason"] == "OwnerNotFound"
        await (await queued("later")).start()
    assert {JOBS.path(), WORKLOADS.path()} <= {path for path, _ in refused}
    assert len(refused) == len(set(refused)), "an expired version was tried again"


@pytest.mark.parametrize("verb", ["watch", "list"])
async def test_a_429_is_waited_out_for_as_long_as_it_says(usher, proxy, queued, verb):
    story, refused, expired = await queued(), [], []

    async def throttle(call):
        if call.path != WORKLOADS.path():
            return None
        if call.verb == verb:
            refused.append(call.at)
            return refusal(429, retry_after=2)
        if call.verb == "watch" and not expired:  # To bring a listing about.
            expired.append(call)
            return gone_as_a_status()
        return None

    with proxy.ruled_by(throttle):
        proxy.cut_watches()
        await eventually(lambda: refused)
        await story.admit()
        await eventually(lambda: len(refused) >= 3)
        assert (await usher.get("/healthz"))[0] == 200
    assert all(later - earlier >= 2 for earlier, later in itertools.pairwise(refused))
    await story.suspended(False)
    await eventually(usher.ready)


def a_gateways_own_error():
    return web.json_response({"code": 14, "message": "unavailable", "details": ["no upstream"]}, status=503)


@pytest.mark.parametrize("answer", [web.Response, gone_inside_a_200, a_gateways_own_error])
async def test_watches_that_all_end_at_once_cause_no_busy_loop(usher, proxy, queued, answer):
    story, began = await queued(), time.monotonic()

    async def end_at_once(call):
        return answer() if call.verb == "watch" else None

    with proxy.ruled_by(end_at_once):
        proxy.cut_watches()
        for resource in (WORKLOADS, FLAVORS):
            await eventually(lambda resource=resource: len(proxy.seen("watch", resource, began)) >= 5)
            first, *_, last = proxy.seen("watch", resource, began)
            assert last.at - first.at > 0.7
    await story.start()
