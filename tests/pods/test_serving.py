"""Deployments and StatefulSets under their real controllers."""

import pytest

from tests.support.driver import K, QueuedJob, is_gated, uid, uids
from tests.support.judge import BEYOND_QUOTA, KILLED
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.sandbox.objects import DEPLOYMENTS, QUEUE, a_job, an_object
from worker.sandbox.status import is_true

pytestmark = pytest.mark.pods

STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher, redis_url):
    kinds = [DEPLOYMENTS.name, STATEFUL_SETS.name, "pods"]
    async with charted_usher("--redis-url", redis_url, kinds=kinds, webhook=True) as usher:
        yield usher


def serving(resource, replicas, name="web", queued=True):
    template = a_job(pod={"restartPolicy": "Always"}, pod_metadata={"labels": {"app": name}})["spec"][
        "template"
    ]
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return an_object(resource, name, {K + "queue-name": QUEUE} if queued else {}, spec=spec)


def with_image(image):
    container = {"name": "main", "image": image, "resources": {"requests": {"cpu": "1"}}}
    return {"spec": {"template": {"spec": {"containers": [container]}}}}


@pytest.fixture
def waiting(kube, scheduler, history):
    """The drivers of a Deployment's gated pods, once they are so many."""

    async def find(deployment, count):
        pods = await deployment.pods(lambda pods: sum(map(is_gated, pods)) == count)
        return [QueuedJob(kube, scheduler, PODS, pod, history=history) for pod in pods if is_gated(pod)]

    return find


async def test_each_of_a_deployments_pods_is_queued_by_itself(submit, waiting, make_flavor, history):
    deployment = await submit(serving(DEPLOYMENTS, 2))
    first, second = await waiting(deployment, 2)
    await first.run(await make_flavor({"zone": "a"}))
    assert is_gated(await second.owner())
    await second.run(await make_flavor({"zone": "b"}))
    assert await deployment.workloads() == []

    await first.evict()
    await first.no_workload()
    (third,) = await waiting(deployment, 1)
    (moved,) = await third.run(await make_flavor({"zone": "c"}))
    assert moved["spec"]["nodeSelector"] == {"zone": "c"}

    history.excuse(KILLED)
    await deployment.edit({"spec": {"replicas": 1}}, "scale")
    (old,) = await deployment.running(1)
    await deployment.edit(with_image("second"))
    (surge,) = await waiting(deployment, 1)
    assert uids(await deployment.running(1)) == {uid(old)}
    await surge.run()
    await deployment.pods(lambda pods: uids(pods) == {uid(surge.created)})


async def test_a_stateful_set_is_one_workload_and_moves_as_one(submit, make_flavor, kube, namespace):
    stateful = await submit(serving(STATEFUL_SETS, 3))
    assert await stateful.counts() == {"main": 3}
    await stateful.run(await make_flavor({"zone": "a"}))
    await stateful.workload_with("PodsReady")
    await stateful.evict()
    await stateful.released()
    pods = await stateful.run(await make_flavor({"zone": "b"}))
    assert [pod["spec"]["nodeSelector"] for pod in pods] == [{"zone": "b"}] * 3

    await stateful.may_lose_pods()
    await stateful.edit({"spec": {"replicas": 2}}, "scale")
    await stateful.workload(
        lambda each: each["status"].get("reclaimablePods") == [{"name": "main", "count": 1}]
    )
    await stateful.edit(with_image("second"))
    await stateful.pods(
        lambda pods: [pod["spec"]["containers"][0]["image"] for pod in pods] == ["second"] * 2
    )
    await stateful.running(2)
    (workload,) = await kube.items(WORKLOADS, namespace)
    assert is_true(workload, "Admitted")


async def test_a_deployment_that_joins_the_queue_is_rolled_out_under_it(submit, waiting, history):
    history.excuse(BEYOND_QUOTA, lambda pod: "usher/kind" not in pod["metadata"]["labels"])
    history.excuse(KILLED)
    deployment = await submit(serving(DEPLOYMENTS, 1, queued=False))
    await deployment.running(1)
    await deployment.edit({"metadata": {"labels": {K + "queue-name": QUEUE}}})
    (queued,) = await waiting(deployment, 1)
    await queued.run()
    await deployment.pods(lambda pods: uids(pods) == {uid(queued.created)})
