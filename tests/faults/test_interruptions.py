"""Work that is cut off halfway: by a refused write, a death, or Usher being down."""

import pytest

from tests.faults.proxy import refusal
from tests.support.cluster import events_of, eventually
from tests.support.driver import K, annotations, pod_spec, uid
from worker.kube.resources import CONFIG_MAPS, EVENTS, PODS, WORKLOADS
from worker.sandbox.kubelets import OUTCOME
from worker.sandbox.objects import JOBS, a_job, an_object
from worker.sandbox.status import condition, is_true

pytestmark = pytest.mark.pods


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
        await story.evict()
        await eventually(lambda: len(writes) > writes_let_through)
        if dies:
            usher.kill()
        await story.running(0)
        job = await story.owner()
        assert job["spec"]["suspend"]
        assert K + "stopping" in annotations(job)
        assert is_true(await story.workload(), "QuotaReserved")
    if dies:
        await usher.start()

    await story.released()
    assert "startTime" not in (await story.owner())["status"]
    (pod,) = await story.run(await make_flavor({"second": "yes"}))
    assert pod["spec"]["nodeSelector"] == {"second": "yes"}
    assert "tolerations" not in pod_spec(await story.owner())


@pytest.mark.stand_in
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
        await story.admit(await make_flavor({"zone": "b"}))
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


@pytest.mark.long
@pytest.mark.timeout(900)
async def test_hundreds_finish_and_are_deleted_some_while_usher_is_down(
    usher, kube, stand_in, namespace, history
):
    names = [f"job-{number}" for number in range(200)]
    for name in names:
        await kube.create(JOBS, namespace, a_job(name))

    async def once_there_are(count, resource, fields=""):
        async def so_many():
            items = await kube.items(resource, namespace, fields=fields)
            assert len(items) == count
            return [items]

        return (await eventually(so_many, 240, every=1))[0]

    async def end(pods):
        for pod in pods:
            ending = {"metadata": {"annotations": {OUTCOME: "Succeeded"}}}
            await kube.patch(PODS, namespace, pod["metadata"]["name"], ending)
        for job in await once_there_are(len(pods), JOBS, "status.successful=1"):
            await kube.delete(JOBS, namespace, job["metadata"]["name"])

    for workload in await once_there_are(len(names), WORKLOADS):
        assert workload["metadata"]["finalizers"]
        await stand_in.admit(workload)
    pods = await once_there_are(len(names), PODS, "status.phase=Running")
    await end(pods[:100])
    usher.kill()
    await end(pods[100:])
    await usher.start()
    await once_there_are(0, WORKLOADS)


async def test_an_ancestor_that_cannot_be_read_just_now_blocks_no_release(usher, proxy, queued, kube):
    job = await queued()
    await job.run()
    parent = await kube.create(CONFIG_MAPS, job.namespace, an_object(CONFIG_MAPS, "parent"))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": uid(parent)}

    async def its_kind_is_down(call):
        return refusal(500) if call.about(CONFIG_MAPS) and job.namespace in call.path else None

    with proxy.ruled_by(its_kind_is_down):
        await job.edit({"metadata": {"ownerReferences": [reference | {"controller": True}]}})
        await job.evict()
        await job.released()
