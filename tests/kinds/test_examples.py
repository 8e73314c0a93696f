"""Every upstream example, from the hold to a second start on another flavor, and on to its finish."""

import asyncio
from collections import defaultdict

import pytest

from tests.kinds.operators import OPERATORS, Job, RayJob
from tests.support.cluster import eventually
from tests.support.driver import is_gated, pod_spec, uids
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.errors import ApiError
from worker.kube.resources import PODS
from worker.manifests import read_objects
from worker.sandbox.kubelets import READY
from worker.sandbox.status import is_true

# The examples ask for topologies and resources that no queue here has.
pytestmark = [pytest.mark.pods, pytest.mark.stand_in]

KEEPS_ITS_CLUSTER = "Set spec.shutdownAfterJobFinishes to true"
REFUSED = {
    "agent-sandbox-ray-cluster.yaml": KEEPS_ITS_CLUSTER,
    "pytorch-mnist-ray-job.pytorch-mnist.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.interactive-mode.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.platform-events.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.tpu-v6e-16-multihost.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.tpu-v6e-singlehost.yaml": KEEPS_ITS_CLUSTER,
}
LEFT_ALONE = "ray-job.use-existing-raycluster.yaml"
NOT_JOBS = {"ConfigMap", "Queue", "ResourceClaimTemplate", "Role", "RoleBinding", "ServiceAccount"}
NOT_READY = {READY: "false"}


@pytest.fixture(scope="module")
def examples(shared):
    """By resource: each job, with its file's name."""
    resources = {(each.resource.group, each.resource.kind): each.resource for each in OPERATORS}
    found = defaultdict(list)
    for file in sorted(shared.glob("examples/*/*.yaml")):
        for obj in read_objects(file):
            if obj["kind"] not in NOT_JOBS:
                found[resources[obj["apiVersion"].partition("/")[0], obj["kind"]]].append((file.name, obj))
    return found


@pytest.fixture(scope="module")
async def flavors(make_flavor):
    return {
        zone: await make_flavor({"test/zone": zone, f"test/{zone}": "1"}, [{"key": f"test/{zone}"}])
        for zone in ("first", "second")
    }


@pytest.fixture(scope="module")
def make_room(make_node):
    """As an autoscaler would, it makes a node for each new selector."""
    made = []

    async def make(pods):
        for selector in (pod["spec"]["nodeSelector"] for pod in pods):
            if selector not in made:
                made.append(selector)
                await make_node(selector, capacity={"example.com/gpu": "100"})

    return make


def with_slow_pods(manifest):
    """A Job's pods turn ready, and end, only when they are told to. `make_pod` sees to the other kinds'."""
    if manifest["kind"] == "Job":
        spec = pod_spec(manifest)
        spec["terminationGracePeriodSeconds"] = 600
        if spec.pop("resourceClaims", None):  # No driver here would serve them.
            del spec["containers"][0]["resources"]["claims"]
        manifest["spec"]["template"].setdefault("metadata", {}).setdefault("annotations", {}).update(
            NOT_READY
        )
    return manifest


def sized(manifest):
    """Most SparkClusters among the examples request nothing, and would be refused."""
    for role in ("master", "worker") if manifest["kind"] == "SparkCluster" else ():
        container = {"name": role, "resources": {"requests": {"cpu": "1"}}}
        template = {"spec": {"containers": [container]}}
        manifest["spec"].setdefault(f"{role}Spec", {}).setdefault("statefulSetSpec", {"template": template})
    return manifest


def update(pod_set, zone):
    """What the admission check adds."""
    added = {"test/check": zone, f"test/{zone}-check": pod_set}
    fields = dict.fromkeys(["labels", "annotations", "nodeSelector"], added)
    return {"name": pod_set, "tolerations": [{"key": f"test/{zone}-check"}], **fields}


def assert_placed(pod, pod_set, zone, workload):
    """It has all of this admission, and nothing of another."""
    # An elastic job's pods get the check's selector as they are ungated, which `run` looks at.
    is_elastic = keys.ELASTIC_JOB in workload["metadata"].get("annotations", {})

    def added(*path):
        return {key: value for key, value in dig(pod, *path).items() if key.startswith("test/")}

    by_check = update(pod_set, zone)["labels"]
    assert added("metadata", "labels") == added("metadata", "annotations") == by_check
    assert added("spec", "nodeSelector") == ({} if is_elastic else by_check) | {
        "test/zone": zone,
        f"test/{zone}": "1",
    }
    tolerated = [each.get("key", "") for each in pod["spec"]["tolerations"]]
    assert [key for key in tolerated if key.startswith("test/")] == [f"test/{zone}", f"test/{zone}-check"]
    assert pod["metadata"]["labels"][keys.POD_SET] == pod_set
    assert pod["metadata"]["annotations"][keys.WORKLOAD] == workload["metadata"]["name"]


def meaning(value):
    """To Kubernetes, an empty map or list means the same as none."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := meaning(item)) not in ({}, [])}
    return [meaning(item) for item in value] if isinstance(value, list) else value


async def hold(job):
    counts = await job.counts()
    assert list(counts) == list(await job.templates())
    if job.operator.suspend:
        assert dig(job.created, *job.operator.suspend) is True
    else:
        assert is_gated(await job.make_pod(next(iter(counts)), NOT_READY, grace=600))


async def start(job, flavors, zone):
    counts = await job.counts()
    checks = {"capacity": [update(pod_set, zone) for pod_set in counts]}
    workload = await job.admit(flavors[zone], checks=checks)
    if job.operator.suspend:
        await job.suspended(False)
        placed = (await job.templates()).items()
    else:
        await job.ungated(1)
        later = list(counts)[1]  # As executors do, these come once the first pod runs.
        for _ in range(counts[later]):
            await job.make_pod(later, NOT_READY)
        placed = [
            (pod["metadata"]["labels"]["spark-role"], pod) for pod in await job.ungated(1 + counts[later])
        ]
    for pod_set, pod in placed:
        assert_placed(pod, pod_set, zone, workload)
    assert not is_true(await job.workload(), "PodsReady")


async def running_pods(job, make_room):
    """All that the real Job controller makes, or that have been made for another kind."""
    count = (await job.counts())["main"] if isinstance(job.operator, Job) else len(await job.pods())
    await make_room(await job.pods(lambda pods: len(pods) == count and not any(map(is_gated, pods))))
    return await job.running(count)


async def run(job, make_room):
    counts = await job.counts()
    if job.operator.suspend and job.operator.owner_label:
        await job.make_pod(next(iter(counts)), grace=600)
    pods = await running_pods(job, make_room)
    assert all("test/check" in pod["spec"]["nodeSelector"] for pod in pods)
    await job.annotate_pods({READY: "true"}, pods)
    await job.report(job.operator.running(await job.owner(), counts))
    await job.workload_with("PodsReady")


async def evict(job):
    before = job.created["spec"]
    if isinstance(job.operator, RayJob) and "submitterPodTemplate" not in before:
        # The template that KubeRay would have made is now written out.
        before = before | {"submitterPodTemplate": (await job.workload())["spec"]["podSets"][-1]["template"]}
    await job.evict()
    if job.operator.suspend:
        await job.owner(lambda owner: meaning(owner["spec"]) == meaning(before))
    else:
        await job.pods(lambda pods: ["deletionTimestamp" in pod["metadata"] for pod in pods] == [True])


async def release(job):
    assert is_true(await job.workload(), "QuotaReserved"), "its quota was freed while it was active"
    if job.operator.owner_label:
        for pod in await job.pods():
            await job.kube.delete(PODS, job.namespace, pod["metadata"]["name"], gracePeriodSeconds=0)
    else:
        await job.finish_pods()
    await job.report(job.operator.stopped(await job.owner()))
    await job.released()


async def finish(job, make_room):
    before = (await job.owner())["spec"]
    await running_pods(job, make_room)

    async def no_more_pods_come():
        await job.finish_pods()
        return is_true(await job.workload(), "Finished")

    if isinstance(job.operator, Job):
        await eventually(no_more_pods_come)
    else:
        await job.finish_pods()
        await job.running(0)
        await job.report(job.operator.finished(await job.owner()))
    assert (await job.finished())["reason"] == job.operator.outcome
    assert (await job.owner())["spec"] == before


@pytest.mark.timeout(600)
@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.resource.name)
async def test_every_example_goes_through_the_lifecycle(
    operator, examples, submit, make_room, flavors, caught_up
):
    manifests = [obj for file, obj in examples[operator.resource] if file not in (*REFUSED, LEFT_ALONE)]
    assert manifests
    jobs = [await submit(operator, with_slow_pods(sized(each))) for each in manifests]

    async def each(step, *args):
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step(job, *args)) for job in jobs]
        return [task.result() for task in tasks]

    async def workload_uids(job):
        return uids(await job.workloads())

    await each(hold)
    first = await each(workload_uids)
    await each(start, flavors, "first")
    await each(run, make_room)
    await each(evict)
    await caught_up()
    await each(release)
    if not operator.suspend:
        await each(hold)  # The next attempt's first pod.
    await each(start, flavors, "second")
    assert await each(workload_uids) == first
    if operator.outcome:
        await each(finish, make_room)


@pytest.mark.parametrize("file", REFUSED)
async def test_the_others_are_refused_with_the_remedy(file, examples, submit):
    with pytest.raises(ApiError) as refusal:
        await submit(RayJob(), dict(examples[RayJob.resource])[file])
    assert REFUSED[file] in refusal.value.message


async def test_a_job_on_an_existing_cluster_is_left_alone(examples, submit, caught_up):
    job = await submit(RayJob(), dict(examples[RayJob.resource])[LEFT_ALONE])
    await caught_up()
    assert not await job.is_suspended()
    assert await job.workloads() == []
