"""What the workers alone make right, for Jobs and for custom resources whose operator the tests play."""

import copy
import signal
from functools import partial

import pytest

from tests.kinds.operators import Operator, PyTorchJob, RayCluster
from tests.kinds.played import Played
from tests.pure.kinds.objects import a_group, a_ray_spec, a_template
from tests.support import unique
from tests.support.driver import K, pod_spec, uid, uids
from tests.support.judge import BEYOND_QUOTA, KILLED
from worker.kube.resources import PODS, PRIORITY_CLASSES, WORKLOADS, Resource
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import JOBS, QUEUE, a_job, an_object
from worker.sandbox.status import is_true

pytestmark = pytest.mark.pods

QUEUED = {K + "queue-name": QUEUE}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
GROUP = f"{unique('quota')}.test"
RENDERS, PRUNING, STAGES = (
    Resource(GROUP, "v1", f"{kind.lower()}s", kind) for kind in ("Render", "Pruning", "Stage")
)
TF_JOBS = Resource("kubeflow.org", "v1", "tfjobs", "TFJob")
PYTORCH, RAY = PyTorchJob(), RayCluster()


class Studio(Operator):
    owner_label = "studio"

    def templates(self, spec):
        return {"main": spec["template"]}


def declared(resource):
    return {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": resource.name,
        "podSets": [{"name": "main", "template": "spec.template"}],
        "hold": {"suspend": "spec.suspend"},
        "active": False,
        "ready": "self.?status.?ready.orValue(0) > 0",
    }


@pytest.fixture(scope="module", autouse=True)
async def usher(kube, install_shared_crds, charted_usher, redis_url):
    await install_shared_crds("kuberay", "kubeflow-trainer")
    closed = {"type": "object", "properties": {"containers": {"type": "array", "items": ANYTHING}}}
    template = {"type": "object", "properties": {"metadata": ANYTHING, "spec": closed}}
    crds = [minimal_crd(each) for each in (RENDERS, STAGES, TF_JOBS)]
    await install_crds(kube, [*crds, minimal_crd(PRUNING, spec={"template": template})])
    async with charted_usher(
        *("--redis-url", redis_url),
        kinds=[JOBS.name, PYTORCH.resource.name, RAY.resource.name],
        declarations=[declared(RENDERS), declared(PRUNING)],
        values={"intermediateKinds": [STAGES.name]},
    ) as usher:
        yield usher


@pytest.fixture
def a_render(submit):
    def make(resource=RENDERS, **pod):
        manifest = an_object(
            resource, "render", QUEUED, spec={"suspend": True, "template": a_template(**pod)}
        )
        return submit(manifest, driver=partial(Played, operator=Studio()))

    return make


@pytest.fixture
def a_pytorch_job(submit):
    def make(**policy):
        roles = {role: {"replicas": 1, "template": a_template()} for role in ("Master", "Worker")}
        spec = {"pytorchReplicaSpecs": roles, "runPolicy": {"suspend": True, **policy}}
        return submit(
            an_object(PYTORCH.resource, "train", QUEUED, spec=spec), driver=partial(Played, operator=PYTORCH)
        )

    return make


@pytest.fixture
async def priority_class(kube):
    name = unique("class")
    await kube.create(PRIORITY_CLASSES, "", an_object(PRIORITY_CLASSES, name, value=7))
    return name


def controlled_by(obj):
    named = {key: obj["metadata"][key] for key in ("name", "uid")}
    return {
        "ownerReferences": [
            {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "controller": True} | named
        ]
    }


def queued_spec(workload):
    return workload["spec"]["podSets"][0]["template"]["spec"]


async def test_a_job_that_is_stopped_again_and_again_backs_off(submit, history):
    history.excuse(KILLED)
    job = await submit(a_job())
    await job.admit()
    for _ in range(3):
        await job.suspended(False)
        await job.edit({"spec": {"suspend": True}})
    (event,) = await job.events("RestartBackoff")
    assert (event["type"], "started 3 times under one admission" in event["message"]) == ("Warning", True)
    assert any("To pause it" in each["message"] for each in await job.events("Stopped"))
    await job.running(1)


async def test_a_job_under_any_readable_kinds_under_one_that_kueue_runs_is_not_queued(
    submit, kube, namespace, caught_up
):
    async def job_under(name, labels):
        top = await kube.create(TF_JOBS, namespace, an_object(TF_JOBS, name, labels))
        stage, job = an_object(STAGES, name), a_job(name)
        stage["metadata"] |= controlled_by(top)
        job["metadata"] |= controlled_by(await kube.create(STAGES, namespace, stage))
        return await submit(job)

    child, alone = await job_under("queued", QUEUED), await job_under("unqueued", {})
    await alone.workload()
    await caught_up()
    assert await child.workloads() == []


@pytest.mark.stand_in
async def test_an_admission_of_another_size_is_honoured_until_the_eviction(submit, kube, usher, history):
    history.excuse(BEYOND_QUOTA)
    usher.signal(signal.SIGSTOP)
    try:  # As Kueue's own integration would have left it, had it counted one CPU.
        job = await submit(a_job(requests={"cpu": "2"}))
        pod_sets = [{"name": "main", "count": 1, "template": a_job()["spec"]["template"]}]
        labels, spec = {K + "job-uid": uid(job.created)}, {"queueName": QUEUE, "podSets": pod_sets}
        theirs = an_object(WORKLOADS, "theirs", labels, spec=spec)
        theirs["metadata"] |= controlled_by(job.created) | {"finalizers": [K + "resource-in-use"]}
        await job.scheduler.admit(theirs := await kube.create(WORKLOADS, job.namespace, theirs))
        marks = {"labels": {K + "podset": "main"}, "annotations": {K + "workload": "theirs"}}
        await job.edit({"spec": {"suspend": False, "template": {"metadata": marks}}})
        pods = await job.running(1)
    finally:
        usher.signal(signal.SIGCONT)
    await job.workload_with("PodsReady")
    assert uids(await job.running(1)) == uids(pods)
    await job.scheduler.evict(theirs)
    await job.restored()
    resized = await job.workload(
        lambda each: queued_spec(each)["containers"] == pod_spec(job.created)["containers"]
    )
    assert uid(resized) == uid(theirs)


@pytest.mark.stand_in
async def test_a_ray_cluster_gets_its_flavor_back_after_an_apply(submit, make_flavor):
    manifest = an_object(RAY.resource, "ray", QUEUED, spec=a_ray_spec(a_group(replicas=1, maxReplicas=3)))
    job = await submit(manifest, by="apply")
    await job.suspended()
    started = await job.start(await make_flavor({"zone": "a"}))
    stored, _ = await job.apply()
    assert "nodeSelector" not in stored["spec"]["workerGroupSpecs"][0]["template"]["spec"]
    await job.owner(lambda owner: owner["spec"] == started["spec"])
    assert await job.events("Reapplied")

    contrary = copy.deepcopy(started["spec"]["workerGroupSpecs"])
    contrary[0]["template"]["spec"]["nodeSelector"] = {"zone": "b"}
    old = await job.workload()
    await job.edit({"spec": {"workerGroupSpecs": contrary}})
    workers = (await job.replacement_of(old))["spec"]["podSets"][1]
    assert workers["template"]["spec"]["nodeSelector"] == {"zone": "b"}
    assert await job.is_suspended()


async def test_a_start_that_the_crd_would_prune_fails_and_does_not_run(a_render, make_flavor):
    job = await a_render(PRUNING)
    await job.admit(await make_flavor({"zone": "a"}))
    (event,) = await job.events("SchedulingFailure")
    assert (
        'its CRD would prune what a start writes (unknown field "spec.template.spec.nodeSelector")'
        in event["message"]
    )
    assert (await job.finished())["reason"] == "FailedToStart"
    assert (await job.owner())["metadata"]["generation"] == 1


@pytest.mark.parametrize(
    "edit",
    [
        {"runtimeClassName": "kata"},
        {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]},
        {"overhead": {"cpu": "250m"}},
        {"resources": {"requests": {"cpu": "3"}}},
        {"initContainers": [{"name": "side", "restartPolicy": "Always"}]},
    ],
    ids=lambda edit: next(iter(edit)),
)
async def test_all_that_decides_quota_reaches_the_waiting_workload(a_render, edit):
    job = await a_render(initContainers=[{"name": "side"}])
    old = await job.workload()
    await job.edit({"spec": {"template": {"spec": edit}}})
    new = await job.workload(
        lambda workload: all(queued_spec(workload).get(key) == edit[key] for key in edit)
    )
    assert uid(new) == uid(old)


async def test_a_waiting_jobs_priority_class_follows_its_template(a_render, priority_class):
    job = await a_render()
    await job.workload()
    await job.edit({"spec": {"template": {"spec": {"priorityClassName": priority_class}}}})
    await job.workload(lambda workload: workload["spec"]["priority"] == 7)
    await job.edit({"spec": {"template": {"spec": {"priorityClassName": None}}}})
    await job.workload(lambda workload: workload["spec"]["priority"] == 0)


async def test_a_failing_expression_blocks_no_release_and_pods_with_no_label_still_do(a_render, caught_up):
    job = await a_render()
    await job.start()
    await job.make_pod("main", grace=600)
    (pod,) = await job.running(1)
    await job.report({"ready": "many"})
    await job.events("UnreadableJob")
    await job.evict()
    await job.suspended()
    await caught_up()
    assert is_true(await job.workload(), "QuotaReserved")
    await job.finish_pods([pod])
    await job.released()


async def test_a_pytorch_jobs_scheduling_policy_gives_its_priority(a_pytorch_job, priority_class):
    spec = (await (await a_pytorch_job(schedulingPolicy={"priorityClass": priority_class})).workload())[
        "spec"
    ]
    assert (spec["priority"], spec["priorityClassRef"]["name"]) == (7, priority_class)


async def test_a_pytorch_job_ends_the_pods_that_it_leaves_and_no_namesakes(
    a_pytorch_job, kube, namespace, history, caught_up
):
    history.excuse(BEYOND_QUOTA, lambda pod: pod["metadata"]["name"] == "namesake")
    namesake = an_object(PODS, "namesake", {PYTORCH.owner_label: "train"}, spec=pod_spec(a_job()))
    namesake["metadata"] |= controlled_by(await kube.create(TF_JOBS, namespace, an_object(TF_JOBS, "train")))
    namesake = await kube.create(PODS, namespace, namesake)
    job = await a_pytorch_job()
    await job.start()
    await job.evict()
    await job.released()

    await job.start()
    await job.make_pod("worker", grace=600)
    await job.running(2)
    await job.may_lose_pods()
    await job.report(PYTORCH.finished(await job.owner()))
    leaving = await job.terminating(1)
    await caught_up()
    assert not is_true(await job.workload(), "Finished")
    await job.finish_pods(leaving)
    assert (await job.finished())["reason"] == "Succeeded"
    assert uids(await job.running(1)) == {uid(namesake)}
