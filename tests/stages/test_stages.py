"""The kinds whose operators `makers.py` plays, on their real CRDs, through every stage."""

import pytest

from tests.pure.kinds.objects import a_template
from tests.stages import makers
from tests.support import unique
from tests.support.driver import K, is_gated, uid, uids
from worker.api.pointer import dig
from worker.kube.errors import ApiError
from worker.kube.resources import Resource
from worker.manifests import read_objects
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.kubelets import is_running
from worker.sandbox.objects import QUEUE, an_object
from worker.sandbox.status import is_true

# Most examples request nothing, and a real Kueue would give them no flavor.
pytestmark = [pytest.mark.pods, pytest.mark.stand_in]

RENDERS = Resource(f"{unique('studio')}.test", "v1", "renders", "Render")
BY_ANNOTATION = {
    "apiVersion": "usher/v1",
    "kind": "JobKind",
    "resource": RENDERS.name,
    "podSets": [{"name": "main", "template": "spec.template"}],
    "hold": {"value": {"annotation": "studio.test/stop", "held": "true"}},
    "pods": {"ownerLabel": "studio.test/render"},
    "succeeded": 'self.?status.?conditions.orValue([]).exists(c, c.type == "Succeeded")',
}
RAY_SERVICES, VOLCANO = "rayservices.ray.io", "jobs.batch.volcano.sh"
SANDBOXES, FLINK = "sandboxes.agents.x-k8s.io", "flinkdeployments.flink.apache.org"
BUILT_IN = {
    "tfjobs.kubeflow.org": ("kubeflow-trainer/tensorflow-dist-mnist-tf_job_mnist", makers.Training),
    "xgboostjobs.kubeflow.org": ("kubeflow-trainer/xgboost-xgboostjob", makers.Training),
    "jaxjobs.kubeflow.org": ("kubeflow-trainer/jax-cpu-demo-demo", makers.Training),
    "paddlejobs.kubeflow.org": ("kubeflow-trainer/paddlepaddle-simple-cpu", makers.Training),
    "mpijobs.kubeflow.org": ("mpi-operator/pi-pi", makers.MPI),
    RAY_SERVICES: ("kuberay/ray-service.sample", makers.RayService),
    VOLCANO: ("volcano/integrations-ray-ray-example", makers.Volcano),
    SANDBOXES: ("agent-sandbox/hello-world-sandbox-hello-world", makers.Sandbox),
    FLINK: ("flink/basic", makers.Flink),
}
PROJECTS = ("kubeflow-trainer", "mpi-operator", "kuberay", "volcano", "agent-sandbox", "flink")


@pytest.fixture(scope="module", autouse=True)
async def usher(shared, kube, charted_usher, redis_url):
    files = [file for project in PROJECTS for file in shared.glob(f"more/crds/{project}/*.y*ml")]
    crds = [
        crd
        for file in (*files, shared / "crds/kuberay/ray.io_rayclusters.yaml")
        for crd in read_objects(file)
    ]
    for crd in crds:  # No operator is there to convert between versions.
        crd["spec"].pop("conversion", None)
    await install_crds(kube, [*crds, minimal_crd(RENDERS)])
    options = {"kinds": [*BUILT_IN, "jobs.batch"], "declarations": [BY_ANNOTATION], "webhook": True}
    async with charted_usher("--redis-url", redis_url, **options) as usher:
        yield usher


@pytest.fixture
def queue(shared, submit):
    async def example(resource, **options):
        if resource == RENDERS.name:
            manifest, maker = an_object(RENDERS, "it", spec={"template": a_template()}), makers.Render
        else:
            name, maker = BUILT_IN[resource]
            (manifest,) = read_objects(shared / f"more/examples/{name}.yaml")
        label = K + "queue-name" if maker.held else "usher/queue-name"
        manifest["metadata"] = {"name": "it", "labels": {label: QUEUE}}
        return await submit(manifest, driver=maker, **options)

    return example


@pytest.fixture(scope="module")
async def flavors(make_flavor):
    return {zone: await make_flavor({f"test/{zone}": "node"}) for zone in "ab"}


async def run(job, flavors, zone):
    """Its pods have all of this admission, and nothing of another."""
    counts = await job.counts()
    if not job.held:
        await job.create_pods()
        assert all(map(is_gated, await job.pods(lambda pods: len(pods) == sum(counts.values()))))
    checks = {"desk": [{"name": name, "labels": {f"test/{zone}": "pod"}} for name in counts]}
    await job.admit(flavors[zone], checks=checks)
    if job.held:
        await job.is_held(False)
        await job.create_pods()
    pods = await job.running(sum(counts.values()))
    for pod in pods:
        assert pod["spec"]["nodeSelector"] == {f"test/{zone}": "node"}
        assert [key for key in pod["metadata"]["labels"] if key.startswith("test/")] == [f"test/{zone}"]
    await job.report(job.running_status)
    await job.workload_with("PodsReady")
    return pods


async def outlast(job, pods, caught_up):
    """The quota is held until the last of them has gone."""
    await job.terminating(len(pods))
    await job.finish_pods(pods[1:], "Failed")
    await caught_up()
    workload = await job.workload()
    assert is_true(workload, "QuotaReserved")
    assert not is_true(workload, "Finished")
    await job.finish_pods(pods[:1], "Failed")
    await job.pods(lambda left: not uids(left) & uids(pods))


@pytest.mark.parametrize("resource", [*BUILT_IN, pytest.param(RENDERS.name, id="by annotation")])
async def test_it_is_queued_started_preempted_moved_and_finished(resource, queue, flavors, caught_up):
    job = await queue(resource)
    if job.held:
        assert dig(job.created, *job.held[0]) == job.held[1]
    first = await job.workload()
    pods = await run(job, flavors, "a")

    await job.evict()
    if job.held:
        await job.is_held()
        await job.stop()
    await outlast(job, pods, caught_up)
    await job.confirm_stop()
    await job.released()

    await run(job, flavors, "b")
    assert uids(await job.workloads()) == {uid(first)}
    if job.outcome:
        # What it leaves running, such as a parameter server, must go before its quota does.
        await job.annotate_pods({"sandbox/stop-after": "0"})
        await job.may_lose_pods()
        await job.end()
        assert (await job.finished())["reason"] == job.outcome
        assert not any(map(is_running, await job.pods()))


async def test_a_ray_service_takes_its_manifest_again_and_no_upgrade(queue, flavors, caught_up):
    service = await queue(RAY_SERVICES, by="apply")
    await run(service, flavors, "a")
    before = (await service.owner())["spec"]["rayClusterConfig"]
    service.manifest["spec"]["serveConfigV2"] = "applications: []"
    stored, said = await service.apply()
    assert stored, said
    assert (stored["spec"]["suspend"], stored["spec"]["rayClusterConfig"]) == (False, before)

    upgrade = {"spec": {"rayClusterConfig": {"rayVersion": "3.0.0"}}}
    with pytest.raises(ApiError) as refusal:
        await service.edit(upgrade)
    assert "spec.active to false" in refusal.value.message

    await service.deactivate()
    await service.is_held()
    await service.edit(upgrade)
    await service.finish_pods()
    await caught_up()
    assert is_true(await service.workload(), "QuotaReserved"), "KubeRay has not seen the stop"
    await service.stop()
    await service.released()


async def test_an_aborted_volcano_job_frees_its_quota_and_queues_when_resumed(queue, flavors):
    job = await queue(VOLCANO)
    await run(job, flavors, "a")
    await job.finish_pods()
    await job.report({"state": {"phase": "Aborted"}})
    assert (await job.finished())["message"] == "Aborted"
    ended = await job.workload()
    await job.delete_pods()
    await job.report({"state": {"phase": "Pending"}})
    await job.replacement_of(ended)
    await run(job, flavors, "b")


async def test_a_flink_job_that_its_user_suspends_keeps_its_pods_for_the_savepoint(queue, flavors, caught_up):
    job = await queue(FLINK)
    pods = await run(job, flavors, "a")
    admitted = await job.workload()
    await job.edit({"spec": {"job": {"state": "suspended"}}})
    await caught_up()
    assert uids(await job.running(2)) == uids(pods)

    await job.finish_pods()
    await job.report({"jobStatus": {"state": "FINISHED"}, "lifecycleState": "SUSPENDED"})
    await job.workload(lambda each: [one["count"] for one in each["status"]["reclaimablePods"]] == [1, 1])
    await job.edit({"spec": {"job": {"state": "running"}}})
    await job.replacement_of(admitted)
    assert await job.counts() == {"jobmanager": 1, "taskmanager": 1}
