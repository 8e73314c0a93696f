"""Work that is cut off halfway: by a refused write, a death, or Usher being down."""

import pytest

from tests.faults.proxy import refusal
from tests.lifecycle.story import K, Story, annotations, pod_spec
from tests.support.cluster import events_of, eventually
from worker.kube.resources import EVENTS, WORKLOADS
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.status import condition, is_true, now


@pytest.fixture(scope="module")
async def usher(start_usher, proxy, redis_url):
    options = ("--redis-url", redis_url, "--claim-after", "1")
    async with start_usher("run", *options, kubeconfig=proxy.kubeconfig) as usher:
        yield usher


@pytest.mark.parametrize(("writes_let_through", "dies"), [(1, False), (2, False), (1, True), (2, True)])
async def test_a_half_done_stop_is_finished(usher, proxy, queued, make_flavor, writes_let_through, dies):
    """A stop is three writes: suspend, clear `startTime`, restore."""
    story, writes = await queued(), []
    await story.run(await make_flavor({"first": "yes"}, [{"key": "first", "operator": "Exists"}]))

    async def refuse_the_rest(call):
        if call.verb == "patch" and call.about(JOBS) and story.namespace in call.path:
            writes.append(call)
            return refusal(500) if len(writes) > writes_let_through else None
        return None

    with proxy.ruled_by(refuse_the_rest):
        await story.scheduler.evict(story.created)
        await eventually(lambda: len(writes) > writes_let_through)
        if dies:
            usher.kill()
        await story.pods_gone()
        job = await story.job()
        assert job["spec"]["suspend"]
        assert K + "stopping" in annotations(job)
        assert is_true(await story.workload(), "QuotaReserved")
    if dies:
        await usher.start()

    await story.released()
    job = await story.start(await make_flavor({"second": "yes"}))
    assert pod_spec(job)["nodeSelector"] == {"second": "yes"}
    assert "tolerations" not in pod_spec(job)
    assert "startTime" not in job["status"]


@pytest.mark.parametrize("code", [403, 500])
async def test_a_refused_event_keeps_the_finalizer_and_not_the_quota(
    usher, proxy, kube, queued, make_flavor, code
):
    story, refused = await queued(pod={"nodeSelector": {"zone": "a"}}), []

    async def refuse_events(call):
        if call.about(EVENTS) and b"SchedulingFailure" in call.body:
            refused.append(call)
            return refusal(code)
        return None

    with proxy.ruled_by(refuse_events):
        await story.scheduler.admit(story.created, await make_flavor({"zone": "b"}))
        await eventually(lambda: len(refused) >= 2)
        await eventually(lambda: usher.metric("usher_stuck_owners"))
        workload = await story.workload()
        assert (is_true(workload, "Finished"), condition(workload, "Finished")["reason"]) == (
            True,
            "FailedToStart",
        )
        assert workload["metadata"]["finalizers"]
        assert not await events_of(kube, story.created, "SchedulingFailure")
    await story.finished()
    assert len(await events_of(kube, story.created, "SchedulingFailure")) == 1


@pytest.mark.timeout(900)
async def test_hundreds_finish_and_are_deleted_some_while_usher_is_down(usher, kube, scheduler, namespace):
    stories = [await Story.begin(kube, scheduler, namespace, a_job(f"job-{number}")) for number in range(200)]

    async def each_one(resource, test):
        async def passing():
            items = await kube.items(resource, namespace)
            return len(items) == len(stories) and all(map(test, items)) and items

        return await eventually(passing, 240, every=1)

    async def end(some):
        for story in some:
            await story.edit({"status": {"startTime": now()}}, "status")
            await story.end(succeeded=True)
            await kube.delete(JOBS, namespace, story.name)

    for workload in await each_one(WORKLOADS, lambda workload: workload["metadata"]["finalizers"]):
        await scheduler.admit(workload)
    await each_one(JOBS, lambda job: not job["spec"]["suspend"])
    await end(stories[:100])
    usher.kill()
    await end(stories[100:])
    await usher.start()
    await each_one(WORKLOADS, lambda each: is_true(each, "Finished") and "finalizers" not in each["metadata"])
