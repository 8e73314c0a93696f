"""Jobs that name a Workload which someone else makes."""

import pytest

from tests.support.cluster import eventually, refreshed
from tests.support.driver import K, uid
from tests.support.explained import summary
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.kubelets import OUTCOME
from worker.sandbox.objects import a_job, an_object
from worker.sandbox.status import condition, is_true

pytestmark = pytest.mark.pods

PREBUILT = K + "prebuilt-workload-name"


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher):
    async with charted_usher(kinds=("jobs.batch", "statefulsets.apps", "pods"), webhook=True) as usher:
        yield usher


@pytest.fixture
def prebuild(kube, namespace):
    def create(name, count, pod_set="main", queue="main"):
        entry = {"name": pod_set, "count": count, "template": a_job()["spec"]["template"]}
        spec = {"queueName": queue, "podSets": [entry]}
        return kube.create(WORKLOADS, namespace, an_object(WORKLOADS, name, spec=spec))

    return create


async def test_a_job_waits_for_it_runs_on_it_and_outgrows_it(usher, submit, prebuild, make_flavor):
    job = await submit(a_job(grace=600, completions=2, labels={PREBUILT: "mine"}))
    await job.events("PrebuiltWorkloadUnavailable")
    assert "Workload mine does not exist" in await summary(job)
    made = await prebuild("mine", 1)
    assert uid(await job.workload()) == uid(made)
    await job.run(await make_flavor({"zone": "a"}))

    await job.may_lose_pods()
    await job.edit({"spec": {"parallelism": 2}})
    await job.terminating(1)
    assert not is_true(await job.workload(), "Finished")
    await job.finish_pods(outcome="Failed")
    assert (await job.finished())["reason"] == "OutOfSync"
    (workload,) = await job.workloads()
    assert workload["spec"]["podSets"] == made["spec"]["podSets"]
    assert not usher.logs("step", step="create")


async def test_a_kind_with_gates_takes_one_that_is_admitted_already(submit, prebuild, scheduler):
    await scheduler.admit(await prebuild("mine", 2, "theirs"))
    template = a_job(pod={"restartPolicy": "Always"}, pod_metadata={"labels": {"app": "db"}})["spec"][
        "template"
    ]
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "db"}}, "template": template}
    metadata = {"name": "db", "labels": {K + "queue-name": "main"}, "annotations": {PREBUILT: "mine"}}
    job = await submit({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec})
    await job.running(2)
    await job.evict()
    await job.released()
    await job.run()


async def test_a_pod_and_a_group(kube, namespace, submit, prebuild, scheduler):
    def a_pod(name, labels, **annotations):
        pod = an_object(
            PODS, name, {K + "queue-name": "main"} | labels, spec=a_job()["spec"]["template"]["spec"]
        )
        pod["metadata"]["annotations"] = annotations
        return pod

    await scheduler.admit(await prebuild("alone", 1, queue="other"))
    await (await submit(a_pod("lone", {PREBUILT: "alone", K + "queue-name": "other"}))).owner(
        lambda pod: "nodeName" in pod["spec"]
    )

    grouped, total = {PREBUILT: "group", K + "pod-group-name": "group"}, {K + "pod-group-total-count": "2"}
    pods = [await kube.create(PODS, namespace, a_pod(name, grouped, **total)) for name in "pq"]
    workload = await prebuild("group", 2)

    async def adopted():
        return len((await refreshed(kube, WORKLOADS, workload))["metadata"]["ownerReferences"]) == 2

    await eventually(adopted)
    await scheduler.admit(workload)
    for pod in pods:
        succeed = {"metadata": {"annotations": {OUTCOME: "Succeeded"}}}
        await kube.patch(PODS, namespace, pod["metadata"]["name"], succeed)

    async def reason():
        return condition(await refreshed(kube, WORKLOADS, workload), "Finished")["reason"]

    assert await eventually(reason) == "Succeeded"
