"""A gate-held Deployment under its real controllers: whose pods they are, and which of them may run."""

import copy

import pytest

from tests.support.driver import K, is_gated, uid, uids
from tests.support.judge import BEYOND_QUOTA, KILLED
from tests.support.samples import GATED_DEPLOYMENTS, a_deployment
from worker.kube.resources import FLAVORS, PODS, Resource
from worker.sandbox.objects import a_job, an_object
from worker.sandbox.status import is_true

pytestmark = pytest.mark.pods

REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet")
GATE = [{"name": "usher/admission"}]


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher, redis_url):
    async with charted_usher("--redis-url", redis_url, declarations=[GATED_DEPLOYMENTS]) as usher:
        yield usher


@pytest.fixture
def add_pod(kube, namespace):
    """With the Deployment's label and no controller."""

    def add(name, cpu="1", **spec):
        template = a_job(requests={"cpu": cpu}, pod={"schedulingGates": GATE} | spec)["spec"]["template"]
        return kube.create(PODS, namespace, an_object(PODS, name, {"app": "server"}, spec=template["spec"]))

    return add


def with_image(image):
    container = {"name": "main", "image": image, "resources": {"requests": {"cpu": "1"}}}
    return {"spec": {"template": {"spec": {"containers": [container]}}}}


def images(pods):
    return sorted(pod["spec"]["containers"][0]["image"] for pod in pods)


@pytest.mark.parametrize("replicas", [1, 3])
async def test_a_rollout_and_its_rollback_finish_within_the_quota(submit, history, replicas):
    job = await submit(a_deployment(replicas=replicas))
    await job.run()
    workload = await job.workload()
    history.excuse(KILLED)
    for image in ("second", "busybox"):
        await job.edit(with_image(image))
        await job.pods(lambda pods, image=image: images(pods) == [image] * replicas)
        await job.running(replicas)
    await job.owner(lambda owner: owner["status"].get("availableReplicas") == owner["status"]["replicas"])
    assert uid(await job.workload()) == uid(workload)


async def test_a_revision_that_is_never_ready_costs_one_pod(submit, history, caught_up):
    job = await submit(a_deployment(replicas=3, strategy={"rollingUpdate": {"maxSurge": 3}}))
    old = await job.run()
    history.excuse(KILLED)
    faulty = with_image("faulty")
    faulty["spec"]["template"]["metadata"] = {"annotations": {"sandbox/ready": "false"}}
    await job.edit(faulty)
    await job.pods(
        lambda pods: "faulty" in images(pod for pod in pods if pod["status"]["phase"] == "Running")
    )
    await caught_up()
    assert len(uids(await job.running(3)) & uids(old)) == 2


async def test_another_controllers_pods_are_neither_ungated_nor_counted_nor_deleted(
    submit, kube, namespace, history, caught_up
):
    history.excuse(BEYOND_QUOTA, lambda pod: "other" in pod["metadata"]["labels"])
    for name, gates in (("free", []), ("gated", GATE)):
        spec = copy.deepcopy(a_deployment(pod={"schedulingGates": gates})["spec"])
        spec["selector"]["matchLabels"]["other"] = spec["template"]["metadata"]["labels"]["other"] = name
        await kube.create(REPLICA_SETS, namespace, an_object(REPLICA_SETS, name, spec=spec))
    job = await submit(a_deployment())
    await job.run()
    await job.evict()
    await job.released()
    await caught_up()
    others = await kube.items(PODS, namespace, labels="other")
    assert {pod["metadata"]["labels"]["other"]: is_gated(pod) for pod in others} == {
        "free": False,
        "gated": True,
    }
    assert not any("deletionTimestamp" in pod["metadata"] for pod in others)
    assert [
        each for each in history.changes if each.gone and "other" in each.obj["metadata"].get("labels", {})
    ] == []


async def test_a_pod_with_no_controller_is_the_owners_and_gets_what_the_first_got(
    submit, kube, make_flavor, add_pod
):
    job = await submit(a_deployment(replicas=2, paused=True), pods="app=server")
    flavor = await make_flavor({"zone": "a"})
    await add_pod("first")
    await job.run(flavor, pods=1)
    await kube.patch(FLAVORS, "", flavor, {"spec": {"nodeLabels": {"zone": "b"}}})
    await add_pod("conflicting", nodeSelector={"zone": "c"})
    (event,) = await job.events("PodConflict")
    assert (
        'Pod conflicting stays gated: conflict in pod set main: nodeSelector key zone is "c"'
        in event["message"]
    )
    await add_pod("large", cpu="1001m")
    (event,) = await job.events("PodExceedsPodSet")
    assert "Pod large stays gated: it asks for 1.001 cpu, and pod set main for 1." in event["message"]

    await add_pod("later")
    running = await job.running(2)
    assert {pod["metadata"]["name"]: pod["spec"]["nodeSelector"] for pod in running} == {
        name: {"zone": "a"} for name in ("first", "later")
    }
    assert is_true(await job.workload(), "Admitted")
    await kube.patch(FLAVORS, "", flavor, {"spec": {"nodeLabels": {"zone": "a"}}})  # The judge goes by this.


async def test_scaling_down_keeps_the_rest_and_gives_quota_back(submit):
    job = await submit(a_deployment(replicas=3))
    pods = await job.run()
    await job.may_lose_pods()
    await job.edit({"spec": {"replicas": 1}}, "scale")
    await job.workload(lambda each: each["status"].get("reclaimablePods") == [{"name": "main", "count": 2}])
    assert uids(await job.running(1)) < uids(pods)


@pytest.mark.stand_in
@pytest.mark.parametrize("kueues_gate", [False, True])
async def test_pods_follow_a_topology_that_they_did_not_ask_for(submit, kueues_gate):
    gates = [*GATE, {"name": K + "topology"}] if kueues_gate else GATE
    job = await submit(a_deployment(replicas=2, pod={"schedulingGates": gates}))
    await job.admit(topology=True)
    if kueues_gate:  # Kueue takes over from here, and knows such pods by the annotation.
        for pod in await job.pods(lambda pods: len(pods) == 2 and not any(map(is_gated, pods))):
            assert pod["spec"]["schedulingGates"] == [{"name": K + "topology"}]
            assert pod["metadata"]["annotations"][K + "podset-unconstrained-topology"] == "true"
    else:
        selectors = [pod["spec"]["nodeSelector"] for pod in await job.running(2)]
        assert selectors == [{"kubernetes.io/hostname": "node-1"}] * 2
