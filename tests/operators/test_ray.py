"""RayClusters, RayJobs and RayServices under KubeRay's real operator."""

import signal

import pytest

from tests.support.driver import kubectl, uids
from tests.support.elastic import ElasticJob, counts_of, elastic
from tests.support.judge import BEYOND_QUOTA, KILLED
from tests.support.kueue import plane_with_pods
from tests.support.operators import (
    KUBERAY_BIN,
    RAY_CLUSTERS,
    RAY_JOBS,
    RAY_SERVICES,
    a_ray_cluster,
    a_ray_job,
    a_ray_service,
    kuberay_operator,
)
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.resources import WORKLOADS
from worker.manifests import read_objects
from worker.sandbox.crds import install_crds
from worker.sandbox.objects import JOBS

pytestmark = [pytest.mark.pods, pytest.mark.skipif(not KUBERAY_BIN, reason="KUBERAY_BIN is not set")]

APPLIES = ["apply", "apply --server-side", "apply --server-side --force-conflicts"]
REPLICAS = "/spec/workerGroupSpecs/0/replicas"


@pytest.fixture(scope="module")
async def plane(shared):
    async with plane_with_pods(crds=["kuberay"]) as plane:
        async with connect(str(plane.kubeconfig)) as kube:
            await install_crds(kube, read_objects(shared / "more/crds/kuberay/ray.io_rayservices.yaml"))
        yield plane


@pytest.fixture(scope="module", autouse=True)
async def ray_statuses(plane):
    async with kuberay_operator(plane) as statuses:
        yield statuses


@pytest.fixture(scope="class")
async def usher(request, charted_usher):
    kinds = [RAY_CLUSTERS.name, RAY_JOBS.name, RAY_SERVICES.name, JOBS.name]
    async with charted_usher(kinds=kinds, webhook=request.cls.webhook) as usher:
        yield usher


def selectors(pods):
    return [pod["spec"].get("nodeSelector") for pod in pods]


def in_role(pods, role):
    return [pod for pod in pods if pod["metadata"]["labels"].get("ray.io/node-type") == role]


async def lose_a_worker(cluster, pods):
    """The pods that run once KubeRay has made another."""
    lost = in_role(pods, "worker")[0]
    await cluster.finish_pods([lost], "Failed")
    await cluster.pods(lambda now: len(uids(now) - uids(pods)) == 1)
    now = await cluster.running(len(pods))
    assert uids(pods) - uids(now) == uids([lost])
    return now


@pytest.mark.usefixtures("usher")
class Edits:
    """What holds with the webhook and without."""

    @pytest.mark.parametrize("by", APPLIES)
    async def test_applying_its_unchanged_manifest_neither_moves_nor_kills_pods(
        self, submit, make_flavor, plane, by
    ):
        manifest = a_ray_cluster()
        del manifest["spec"]["suspend"]
        # Without the webhook it must be born suspended.
        cluster = await (submit(manifest, by=by) if self.webhook else submit(a_ray_cluster()))
        pods = await cluster.run(await make_flavor({"zone": "a"}))
        applied, said = await kubectl(plane.kubeconfig, cluster.namespace, by, manifest)
        # The list of worker groups is atomic, and Usher has written to it.
        assert applied or (by == "apply --server-side" and "conflict" in said), said
        await cluster.owner(
            lambda owner: selectors([owner["spec"]["workerGroupSpecs"][0]["template"]]) == [{"zone": "a"}]
        )
        assert selectors(await lose_a_worker(cluster, pods)) == [{"zone": "a"}] * 3

    async def test_fewer_replicas_keep_the_rest_running_and_give_quota_back(
        self, submit, make_flavor, history
    ):
        cluster = await submit(a_ray_cluster(workers=3))
        pods = await cluster.run(await make_flavor({"zone": "a"}))
        admitted = await cluster.workload()
        history.excuse(KILLED, lambda pod: in_role([pod], "worker"))
        await cluster.edit([{"op": "replace", "path": REPLICAS, "value": 1}])
        spare = [{"name": "workers", "count": 2}]
        shrunk = await cluster.workload(lambda workload: workload["status"]["reclaimablePods"] == spare)
        assert uids([shrunk]) == uids([admitted])
        assert uids(await cluster.running(2)) < uids(pods)


class TestWithoutTheWebhook(Edits):
    webhook = False

    async def test_a_worker_that_was_made_without_the_flavor_is_replaced(
        self, submit, make_flavor, usher, history
    ):
        cluster = await submit(a_ray_cluster())
        pods = await cluster.run(await make_flavor({"zone": "a"}))
        for rule in (KILLED, BEYOND_QUOTA):
            history.excuse(rule, lambda pod: "nodeSelector" not in pod["spec"])
        usher.signal(signal.SIGSTOP)
        try:
            await cluster.edit({"spec": {"workerGroupSpecs": cluster.manifest["spec"]["workerGroupSpecs"]}})
            kept = uids(pods) & uids(await lose_a_worker(cluster, pods))
        finally:
            usher.signal(signal.SIGCONT)
        await cluster.pods(lambda now: all("nodeSelector" in pod["spec"] for pod in now))
        assert kept < uids(await cluster.running(3))

    async def test_a_manifest_that_suspends_it_restarts_it_on_its_flavor(self, submit, make_flavor):
        cluster = await submit(a_ray_cluster(), by="apply")
        before = await cluster.run(await make_flavor({"zone": "a"}))
        await cluster.may_lose_pods()  # KubeRay obeys before Usher can answer.
        applied, said = await cluster.apply()
        assert applied["spec"]["suspend"], said
        await cluster.owner(lambda owner: not owner["spec"]["suspend"])
        await cluster.finish_pods(before, "Failed")  # In case Usher was first.
        await cluster.pods(lambda now: not uids(now) & uids(before))
        assert selectors(await cluster.running(3)) == [{"zone": "a"}] * 3


class TestWithTheWebhook(Edits):
    webhook = True

    async def test_a_manifest_that_suspends_it_is_told_how_to_pause(self, submit, make_flavor):
        cluster = await submit(a_ray_cluster(), by="apply")
        pods = await cluster.run(await make_flavor({"zone": "a"}))
        _, said = await cluster.apply()
        assert "spec.active" in said
        assert selectors(await lose_a_worker(cluster, pods)) == [{"zone": "a"}] * 3

    async def test_more_replicas_queue_again_and_never_run_beyond_quota(self, submit, make_flavor):
        flavor, cluster = await make_flavor({"zone": "a"}), await submit(a_ray_cluster(workers=1))
        await cluster.run(flavor)
        await cluster.may_lose_pods()
        await cluster.edit([{"op": "replace", "path": REPLICAS, "value": 3}])
        await cluster.workload(lambda workload: workload["spec"]["podSets"][1]["count"] == 3)
        await cluster.running(0)
        assert len(await cluster.run(flavor)) == 4

    async def test_a_cluster_waits_runs_moves_and_is_deleted(self, submit, make_flavor):
        manifest = a_ray_cluster()
        del manifest["spec"]["suspend"]
        cluster = await submit(manifest)
        await cluster.workload()
        await cluster.owner(lambda owner: owner["status"]["state"] == "suspended")
        assert not await cluster.pods()

        assert selectors(await cluster.run(await make_flavor({"spot": "true"}))) == [{"spot": "true"}] * 3
        await cluster.workload_with("PodsReady")
        await cluster.evict()
        await cluster.released()
        pods = await cluster.run(await make_flavor({"reserved": "true"}))
        assert selectors(await lose_a_worker(cluster, pods)) == [{"reserved": "true"}] * 3

        await cluster.delete()
        await cluster.no_workload()
        await cluster.running(0)

    async def test_a_clusters_quota_is_held_through_its_pods_grace_period(self, submit, make_flavor):
        cluster = await submit(a_ray_cluster(workers=1, grace=600))
        await cluster.run(await make_flavor({"zone": "a"}))
        await cluster.evict()
        first, last = await cluster.terminating(2)
        await cluster.finish_pods([first])
        await cluster.terminating(1)
        assert "admission" in (await cluster.workload())["status"]
        await cluster.finish_pods([last])
        await cluster.released()

    async def test_a_job_runs_moves_and_finishes(self, submit, make_flavor, kube, namespace, ray_statuses):
        job = await submit(a_ray_job())
        assert selectors(await job.run(await make_flavor({"spot": "true"}))) == [{"spot": "true"}] * 3
        await job.workload_with("PodsReady")
        await job.evict()
        await job.released()
        pods = await job.run(await make_flavor({"reserved": "true"}))
        assert selectors(pods) == [{"reserved": "true"}] * 3
        # Its cluster and its submitter carry the queue's label too.
        assert len(await kube.items(WORKLOADS, namespace)) == 1

        await job.may_lose_pods()
        ray_statuses[(await job.owner())["status"]["jobId"]] = "SUCCEEDED"
        await job.finish_pods(in_role(pods, None))
        assert (await job.finished())["reason"] == "Succeeded"
        await job.running(0)

    async def test_a_jobs_quota_is_held_through_its_pods_grace_period(self, submit, make_flavor):
        job = await submit(a_ray_job(grace=600))
        await job.run(await make_flavor({"zone": "a"}))
        await job.evict()
        pods = await job.terminating(3)
        await job.owner(lambda owner: owner["status"]["jobDeploymentStatus"] == "Suspended")
        assert "admission" in (await job.workload())["status"]
        await job.finish_pods(pods)
        await job.released()

    async def test_a_service_moves_and_is_upgraded_only_while_it_is_stopped(
        self, submit, make_flavor, kube, namespace
    ):
        service = await submit(a_ray_service(grace=600), by="apply")
        pods = await service.run(await make_flavor({"spot": "true"}))
        assert selectors(pods) == [{"spot": "true"}] * 2
        applied, said = await service.apply()
        assert applied, said
        upgrade = {"spec": {"rayClusterConfig": {"rayVersion": "2.52.0"}}}
        with pytest.raises(ApiError) as refusal:
            await service.edit(upgrade)
        assert "spec.rayClusterConfig cannot change" in refusal.value.message

        await service.evict()
        assert uids(await service.terminating(2)) == uids(pods)
        await service.edit(upgrade)
        assert "admission" in (await service.workload())["status"]
        await service.finish_pods(pods)
        await service.released()
        assert (
            selectors(await service.run(await make_flavor({"reserved": "true"})))
            == [{"reserved": "true"}] * 2
        )
        (cluster,) = await kube.items(RAY_CLUSTERS, namespace)
        assert cluster["spec"]["rayVersion"] == "2.52.0"
        assert len(await kube.items(WORKLOADS, namespace)) == 1

    async def test_an_elastic_cluster_follows_its_autoscaler(self, submit, make_flavor, scheduler):
        manifest = elastic(a_ray_cluster(workers=0))
        manifest["spec"]["enableInTreeAutoscaling"] = True
        del manifest["spec"]["workerGroupSpecs"][0]["maxReplicas"]
        flavor, cluster = (
            await make_flavor({"zone": "a"}),
            await submit(manifest, driver=ElasticJob, by="apply"),
        )
        head = await cluster.run(flavor)
        await cluster.edit([{"op": "replace", "path": REPLICAS, "value": 2}])
        await cluster.gated(2)
        await scheduler.admit(await cluster.asks_for(1, 2), flavor)
        pods = await cluster.running(3)
        assert uids(head) < uids(pods)
        assert selectors(pods) == [{"zone": "a"}] * 3

        manifest["spec"]["workerGroupSpecs"][0]["replicas"] = 3
        del manifest["spec"]["suspend"]
        applied, said = await cluster.apply(manifest)  # It replaces the list, and with it the gate.
        assert applied, said
        await cluster.gated(1)
        await cluster.asks_for(1, 3)
        await cluster.evict()
        await cluster.running(0)
        await cluster.released()

    @pytest.mark.parametrize(("make", "others"), [(a_ray_job, [1]), (a_ray_service, [])])
    async def test_an_elastic_job_or_service_is_sized_by_its_cluster(
        self, submit, make_flavor, scheduler, kube, namespace, make, others
    ):
        async def scale(replicas):
            (cluster,) = await kube.items(RAY_CLUSTERS, namespace)
            patch = [{"op": "replace", "path": REPLICAS, "value": replicas}]
            await kube.patch(RAY_CLUSTERS, namespace, cluster["metadata"]["name"], patch)

        flavor, job = await make_flavor({"zone": "a"}), await submit(elastic(make()), driver=ElasticJob)
        pods = await job.run(flavor)
        await scale(3)
        await job.gated(2)
        await scheduler.admit(await job.asks_for(1, 3, *others), flavor)
        assert uids(pods) < uids(await job.running(len(pods) + 2))
        await job.shrinks(scale(2), to=len(pods) + 1)
        await job.runs_on(1, 2, *others)

        await job.evict()
        await job.released()
        await job.workload(lambda workload: counts_of(workload) == [1, 1, *others])
        assert len(await job.run(flavor)) == len(pods)
