"""Upstream's examples of the kinds that are gated at the pod, on their real CRDs, through every stage."""

import pytest

from tests.pods import operators
from tests.pods.operators import INSTANCES, MACHINES, Operator
from tests.pods.units import unit_of
from tests.support.cluster import eventually, refreshed
from tests.support.driver import K, QueuedJob, is_gated, uid, uids
from tests.support.judge import BEYOND_QUOTA
from worker.kinds.loader import builtin_kinds
from worker.kube.resources import PODS, WORKLOAD_PRIORITY_CLASSES, WORKLOADS
from worker.manifests import read_objects
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import QUEUE, an_object

pytestmark = pytest.mark.pods

WORKFLOWS, DASK_JOBS = "workflows.argoproj.io", "daskjobs.kubernetes.dask.org"
GROUPED = "leaderworkersets.leaderworkerset.x-k8s.io"
# Its example, its operator, and whether a controller replaces a pod that is deleted.
EACH = {
    WORKFLOWS: ("argo/hello-world", operators.workflow, False),
    "pipelineruns.tekton.dev": (
        "tekton/propagating_params_implicit_parameters",
        operators.pipeline_run,
        False,
    ),
    MACHINES.name: ("kubevirt/vm-cirros", operators.virtual_machine, False),
    "notebooks.kubeflow.org": ("notebooks/samples-_v1_notebook", operators.notebook, True),
    "inferenceservices.serving.kserve.io": ("kserve/sklearn-v1-sklearn", operators.inference_service, True),
}
WHOLE = {
    "daskclusters.kubernetes.dask.org": (
        "dask/simplecluster",
        operators.dask_cluster,
        {"scheduler": 1, "worker": 2},
    ),
    DASK_JOBS: ("dask/simplejob", operators.dask_job, {"job-runner": 1, "scheduler": 1, "worker": 2}),
}
CRDS = (
    *("argo/*", "tekton/300-pipelinerun", "tekton/300-taskrun", "notebooks/*", "lws/*"),
    *("kserve/*_inferenceservices", "dask/daskcluster", "dask/daskjob", "dask/daskworkergroup"),
)


@pytest.fixture(scope="module", autouse=True)
async def usher(shared, kube, charted_usher, redis_url):
    crds = [
        crd for name in CRDS for file in shared.glob(f"more/crds/{name}.yaml") for crd in read_objects(file)
    ]
    for crd in crds:  # No operator is there to convert between versions.
        crd["spec"].pop("conversion", None)
    await install_crds(kube, [*crds, minimal_crd(MACHINES), minimal_crd(INSTANCES)])
    kinds = [*EACH, *WHOLE, GROUPED, "deployments.apps", "statefulsets.apps"]
    async with charted_usher("--redis-url", redis_url, kinds=kinds, webhook=True) as usher:
        yield usher


@pytest.fixture
def queue(shared, submit, kube):
    async def example(resource, name, labels=None, **spec):
        *_, manifest = read_objects(shared / f"more/examples/{name}.yaml")
        labels = {builtin_kinds()[resource].queue_label: QUEUE} if labels is None else labels
        manifest["metadata"] |= {"labels": labels}
        manifest["spec"] |= spec
        job = await submit(manifest)
        return job, Operator(kube, job.created)

    return example


@pytest.fixture
def next_pod(kube, scheduler, history):
    async def find(job):
        (pod,) = filter(is_gated, await job.pods(lambda pods: any(map(is_gated, pods))))
        return QueuedJob(kube, scheduler, PODS, pod, history=history)

    return find


@pytest.mark.parametrize("resource", EACH)
async def test_each_pod_has_a_workload_of_its_real_size(queue, next_pod, make_flavor, resource):
    example, operate, replaced = EACH[resource]
    job, operator = await queue(resource, example)
    await operate(operator)
    first = await next_pod(job)
    (pod_set,) = (await first.workload())["spec"]["podSets"]
    asked = [each["resources"]["requests"] for each in pod_set["template"]["spec"]["containers"]]
    assert asked == [{"cpu": "1"}, {"cpu": "250m"}]
    assert await job.workloads() == []
    (running,) = await first.run(await make_flavor({"zone": "a"}))
    assert running["spec"]["nodeSelector"] == {"zone": "a"}

    await first.evict()
    await first.no_workload()
    if not replaced:
        await operate(operator)
    second = await next_pod(job)
    (running,) = await second.run(await make_flavor({"zone": "b"}))
    assert running["spec"]["nodeSelector"] == {"zone": "b"}
    if replaced:
        await second.may_lose_pods()
        await job.delete()
        await second.no_workload()
    else:
        await second.finish_pods()
        assert (await second.finished())["reason"] == "Succeeded"


async def test_a_workflow_needs_no_edit_and_hands_its_priority_to_its_pods(queue, next_pod, kube):
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, "steps", value=9))
    labels = {"usher/queue-name": QUEUE, K + "priority-class": "steps"}
    job, operator = await queue(WORKFLOWS, "argo/hello-world", labels)
    assert job.created["spec"] == job.manifest["spec"]
    await operators.workflow(operator)
    assert (await (await next_pod(job)).workload())["spec"]["priority"] == 9


async def test_only_a_queued_workflows_own_pods_are_gated(queue, history):
    history.excuse(BEYOND_QUOTA)
    queued, _ = await queue(WORKFLOWS, "argo/hello-world")
    free, operator = await queue(WORKFLOWS, "argo/hello-world", {})
    for name in (free.name, queued.name):
        assert not is_gated(await operator.pod(free.created, {"workflows.argoproj.io/workflow": name}))


@pytest.mark.parametrize("resource", WHOLE)
async def test_a_dask_cluster_is_admitted_and_moved_as_one(queue, make_flavor, kube, namespace, resource):
    example, operate, counts = WHOLE[resource]
    job, operator = await queue(resource, example)
    await operate(operator)
    assert await job.counts() == counts
    await job.pods(lambda pods: len(pods) == sum(counts.values()) and all(map(is_gated, pods)))
    await job.run(await make_flavor({"zone": "a"}))
    await job.workload_with("PodsReady")
    await job.evict()
    await job.released()
    pods = await job.run(await make_flavor({"zone": "b"}), pods=3)  # A runner is never made again.
    assert [pod["spec"]["nodeSelector"] for pod in pods] == [{"zone": "b"}] * 3
    assert len(await kube.items(WORKLOADS, namespace)) == 1

    await job.may_lose_pods()
    if resource == DASK_JOBS:
        await job.edit({"status": {"jobStatus": "Successful"}}, "status")
        assert (await job.finished())["reason"] == "Succeeded"
    else:
        await job.delete()
        await job.no_workload()


@pytest.mark.parametrize(
    ("example", "counts"), [("lws/lws-multi-template", {"leader": 1, "worker": 3}), ("lws/lws", {"main": 4})]
)
async def test_each_group_of_a_leader_worker_set_is_admitted_by_itself(
    queue, make_flavor, kube, scheduler, namespace, history, example, counts
):
    job, operator = await queue(GROUPED, example, replicas=2)
    await operators.leaders(operator)

    async def group_of(leader):
        name = leader["metadata"]["labels"]["usher/group"]
        await operators.workers_of(operator, leader)
        return unit_of(kube, scheduler, namespace, history, name, f"usher/group={name}")

    leaders = await job.pods(lambda pods: len(pods) == 2)
    first, second = [await group_of(leader) for leader in leaders]
    assert await first.counts() == await second.counts() == counts
    running = await first.run(await make_flavor({"zone": "a"}))
    assert uids(await job.running(4)) == uids(running)
    kept = await second.run(await make_flavor({"zone": "b"}))

    await first.evict()
    (leader,) = await eventually(lambda: _successors(kube, leaders[0]))
    await first.workload(lambda workload: "admission" not in workload.get("status", {}))
    moved = await (await group_of(leader)).run(await make_flavor({"zone": "c"}))
    assert [pod["spec"]["nodeSelector"] for pod in moved] == [{"zone": "c"}] * 4
    assert uids(await second.running(4)) == uids(kept)
    assert len(await kube.items(WORKLOADS, namespace)) == 2


async def _successors(kube, leader):
    now = await refreshed(kube, PODS, leader)
    return [now] if now and uid(now) != uid(leader) else []
