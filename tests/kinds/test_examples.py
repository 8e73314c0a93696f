"""Every upstream example, from the hold to a second start on another flavor, and on to its finish."""

import asyncio
from collections import defaultdict

import pytest

from tests.kinds.operators import OPERATORS, RayJob
from tests.kinds.played import STILL_RUNNING, is_gated
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.errors import ApiError
from worker.manifests import read_objects
from worker.sandbox.status import is_true

KEEPS_ITS_CLUSTER = "Set spec.shutdownAfterJobFinishes to true"
REFUSED = {
    "agent-sandbox-ray-cluster.yaml": KEEPS_ITS_CLUSTER,
    "pytorch-mnist-ray-job.pytorch-mnist.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.interactive-mode.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.platform-events.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.tpu-v6e-16-multihost.yaml": KEEPS_ITS_CLUSTER,
    "ray-job.tpu-v6e-singlehost.yaml": KEEPS_ITS_CLUSTER,
    "jobs-ray-job-autoscaling-sample.yaml": "elastic jobs are not supported",
}
LEFT_ALONE = "ray-job.use-existing-raycluster.yaml"
NOT_JOBS = {"ConfigMap", "Queue", "ResourceClaimTemplate", "Role", "RoleBinding", "ServiceAccount"}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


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


def update(pod_set, zone):
    """What the admission check adds."""
    added = {"test/check": zone, f"test/{zone}-check": pod_set}
    fields = dict.fromkeys(["labels", "annotations", "nodeSelector"], added)
    return {"name": pod_set, "tolerations": [{"key": f"test/{zone}-check"}], **fields}


def assert_placed(pod, pod_set, zone, workload):
    """It has all of this admission, and nothing of another."""

    def added(*path):
        return {key: value for key, value in dig(pod, *path).items() if key.startswith("test/")}

    by_check = update(pod_set, zone)["labels"]
    assert added("metadata", "labels") == added("metadata", "annotations") == by_check
    assert added("spec", "nodeSelector") == by_check | {"test/zone": zone, f"test/{zone}": "1"}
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
        assert is_gated(await job.make_pod(next(iter(counts)), finalizers=[STILL_RUNNING]))


async def start(job, flavors, zone):
    counts = await job.counts()
    checks = {"capacity": [update(pod_set, zone) for pod_set in counts]}
    workload = await job.admit(flavors[zone], checks=checks)
    if job.operator.suspend:
        await job.until_suspended(False)
        placed = (await job.templates()).items()
    else:
        await job.until_ungated(1)
        later = list(counts)[1]  # As executors do, these come once the first pod runs.
        for _ in range(counts[later]):
            await job.make_pod(later)
        placed = [
            (pod["metadata"]["labels"]["spark-role"], pod)
            for pod in await job.until_ungated(1 + counts[later])
        ]
    for pod_set, pod in placed:
        assert_placed(pod, pod_set, zone, workload)
    assert not is_true(await job.workload(), "PodsReady")


async def run(job):
    counts = await job.counts()
    if not job.operator.suspend:
        for pod in await job.pods():
            await job.report_pod(pod, READY)
    elif job.operator.owner_label:
        await job.make_pod(next(iter(counts)))
    await job.report(job.operator.running(await job.owner(), counts))
    await job.until_workload("PodsReady")


async def evict(job):
    await job.evict()

    async def restored():
        spec, before = (await job.owner())["spec"], job.created["spec"]
        if isinstance(job.operator, RayJob) and "submitterPodTemplate" not in before:
            # The template that KubeRay would have made is now written out.
            submitter = (await job.workload())["spec"]["podSets"][-1]["template"]
            before = before | {"submitterPodTemplate": submitter}
        assert meaning(spec) == meaning(before)

    async def only_a_terminating_pod_is_left():
        assert ["deletionTimestamp" in pod["metadata"] for pod in await job.pods()] == [True]

    await job.until(restored)
    if not job.operator.suspend:
        await job.until(only_a_terminating_pod_is_left)


async def release(job):
    assert is_true(await job.workload(), "QuotaReserved"), "its quota was freed while it was active"
    if job.operator.owner_label:
        await job.end_pods()
    await job.report(job.operator.stopped(await job.owner()))
    await job.until_workload("QuotaReserved", False)


async def finish(job):
    before = (await job.owner())["spec"]
    await job.report(job.operator.finished(await job.owner()))
    assert (await job.until_workload("Finished"))["reason"] == job.operator.outcome

    async def let_go():
        assert not (await job.workload())["metadata"].get("finalizers")

    await job.until(let_go)
    assert (await job.owner())["spec"] == before


@pytest.mark.timeout(600)
@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.resource.name)
async def test_every_example_goes_through_the_lifecycle(
    operator, examples, submit, make_namespace, flavors, caught_up
):
    manifests = [obj for file, obj in examples[operator.resource] if file not in (*REFUSED, LEFT_ALONE)]
    assert manifests
    # Listing and polling would otherwise take more of the cores than Usher does.
    jobs = [await submit(operator, each, await make_namespace()) for each in manifests]
    for job in jobs:
        job.pause *= len(jobs) / 2

    async def each(step, *args):
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step(job, *args)) for job in jobs]
        return [task.result() for task in tasks]

    async def workload_uids(job):
        return [workload["metadata"]["uid"] for workload in await job.workloads()]

    await each(hold)
    uids = await each(workload_uids)
    await each(start, flavors, "first")
    await each(run)
    await each(evict)
    await caught_up()
    await each(release)
    if not operator.suspend:
        await each(hold)  # The next attempt's first pod.
    await each(start, flavors, "second")
    assert await each(workload_uids) == uids
    if operator.outcome:
        await each(finish)


@pytest.mark.parametrize("file", REFUSED)
async def test_the_others_are_refused_with_the_remedy(file, examples, submit):
    with pytest.raises(ApiError, match=REFUSED[file]):
        await submit(RayJob(), dict(examples[RayJob.resource])[file])


async def test_a_job_on_an_existing_cluster_is_left_alone(examples, submit, caught_up):
    job = await submit(RayJob(), dict(examples[RayJob.resource])[LEFT_ALONE])
    await caught_up()
    assert not await job.suspended()
    assert await job.workloads() == []
