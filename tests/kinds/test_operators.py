"""What is particular to one operator, on the API server."""

import asyncio

import pytest

from tests.kinds.operators import ApacheSpark, Job, JobSet, KubeflowSpark, RayCluster, RayJob
from tests.kinds.played import GATE
from tests.support.driver import is_gated
from worker.api import keys
from worker.api.pointer import dig
from worker.api.quantity import parse_quantity
from worker.manifests import read_objects

pytestmark = pytest.mark.pods


@pytest.fixture
def example(shared):
    def read(path, **spec):
        (obj,) = read_objects(shared / "examples" / path)
        return obj | {"spec": obj["spec"] | spec}

    return read


@pytest.fixture
def submit_apache(submit, example):
    def with_conf(conf={}):  # noqa: B006
        manifest = example("apache-spark/pi.yaml", sparkConf={"spark.executor.instances": "2"} | conf)
        return submit(ApacheSpark(), manifest)

    return with_conf


async def scheduling_failure(job):
    """The message, which must be in one Event and on the owner."""
    assert (await job.finished())["reason"] == "FailedToStart"
    (event,) = await job.events("SchedulingFailure")
    assert event["message"] in (await job.owner())["metadata"]["annotations"][keys.SCHEDULING_FAILURE]
    return event["message"]


async def test_no_more_pods_are_seated_than_were_admitted(submit_apache, make_flavor, caught_up):
    app = await submit_apache()
    await app.make_pod("driver")
    await caught_up()
    assert all(map(is_gated, await app.pods()))

    await app.admit(await make_flavor({"zone": "a"}))
    await asyncio.gather(*(app.make_pod("executor") for _ in range(6)), app.make_pod("driver"))
    await app.ungated(3)
    await caught_up()
    seated = await app.ungated(3)
    assert sorted(pod["metadata"]["labels"]["spark-role"] for pod in seated) == [
        "driver",
        "executor",
        "executor",
    ]

    # An executor that has exited is kept by Spark, and gives up its seat all the same.
    exited = next(pod for pod in seated if pod["metadata"]["labels"]["spark-role"] == "executor")
    await app.finish_pods([exited], "Failed")
    await app.ungated(4)
    await caught_up()
    assert [pod["spec"]["nodeSelector"] for pod in await app.ungated(4)] == [{"zone": "a"}] * 4


@pytest.mark.stand_in
@pytest.mark.parametrize("setting", ["node.selector.zone", "executor.node.selector.zone"])
async def test_a_selector_in_apaches_conf_conflicts_with_the_flavor(setting, submit_apache, make_flavor):
    app = await submit_apache({f"spark.kubernetes.{setting}": "mine"})
    await app.make_pod("driver")
    await app.admit(await make_flavor({"zone": "theirs"}))
    message = await scheduling_failure(app)
    assert all(word in message for word in ("nodeSelector", "zone", '"mine"', '"theirs"'))
    assert [pod["spec"]["schedulingGates"] for pod in await app.pods()] == [
        [GATE, {"name": keys.TOPOLOGY_GATE}]
    ]


async def test_a_value_that_only_the_pod_has_conflicts_too(submit_apache, make_flavor):
    app = await submit_apache()
    await app.make_pod("driver", annotations={"ticket": "mine"})
    checks = {"desk": [{"name": "driver", "annotations": {"ticket": "theirs"}}]}
    await app.admit(await make_flavor(), checks=checks)
    assert "ticket" in await scheduling_failure(app)
    assert all(map(is_gated, await app.pods()))


async def test_one_applications_admission_ungates_no_other_pods(submit_apache, make_flavor, caught_up):
    admitted, waiting = await submit_apache(), await submit_apache()
    await asyncio.gather(admitted.make_pod("driver"), waiting.make_pod("driver"))
    await admitted.admit(await make_flavor())
    await admitted.ungated(1)
    await caught_up()
    assert all(map(is_gated, await waiting.pods()))


@pytest.mark.stand_in
async def test_a_selector_in_kubeflows_conf_conflicts_with_the_flavor(submit, example, make_flavor):
    conf = {"spark.kubernetes.driver.node.selector.zone": "mine"}
    app = await submit(KubeflowSpark(), example("kubeflow-spark/spark-pi.yaml", sparkConf=conf))
    await app.admit(await make_flavor({"zone": "theirs"}))
    assert "pod set driver" in await scheduling_failure(app)
    assert (await app.owner())["spec"] == app.created["spec"]


async def test_kubeflows_shared_selector_lasts_through_an_eviction(submit, example, make_flavor):
    app = await submit(KubeflowSpark(), example("kubeflow-spark/spark-pi.yaml", nodeSelector={"disk": "ssd"}))
    for zone in "ab":
        pod_sets = (await app.workload())["spec"]["podSets"]
        assert [each["template"]["spec"]["nodeSelector"] for each in pod_sets] == [{"disk": "ssd"}] * 2
        await app.start(await make_flavor({"zone": zone}))
        selectors = [each["spec"]["nodeSelector"] for each in (await app.templates()).values()]
        assert selectors == [{"disk": "ssd", "zone": zone}] * 2
        await app.evict()
        await app.released()


@pytest.mark.stand_in
async def test_kubeflows_topology_gate_goes_in_the_roles_template(submit, example, make_flavor):
    app = await submit(KubeflowSpark(), example("kubeflow-spark/spark-pi.yaml"))

    async def gates():
        spec = (await app.owner())["spec"]
        return [dig(spec, role, "template", "spec", "schedulingGates") for role in ("driver", "executor")]

    await app.start(await make_flavor(), topology=True)
    assert await gates() == [[{"name": keys.TOPOLOGY_GATE}]] * 2
    await app.evict()
    await app.released()
    assert await gates() == [None, None]


async def test_the_quota_for_fractional_cores_is_the_fraction(submit, example):
    roles = {"driver": {"cores": "100m"}, "executor": {"cores": 1.25, "memory": "512m"}}
    app = await submit(KubeflowSpark(), example("kubeflow-spark/spark-pi.yaml", **roles))
    pod_sets = (await app.workload())["spec"]["podSets"]
    asked = [each["template"]["spec"]["containers"][0]["resources"]["requests"] for each in pod_sets]
    assert [(parse_quantity(each["cpu"]) * 1000, each["memory"]) for each in asked] == [
        (100, "1408Mi"),
        (1250, "896Mi"),
    ]


def a_ray_jobs_cluster(spec):
    return spec["rayClusterSpec"]


def a_jobsets_job(spec):
    job = spec["replicatedJobs"][0]["template"]["spec"]
    job["template"]["spec"]["restartPolicy"] = "Never"
    return job


@pytest.mark.parametrize(
    ("operator", "file", "childs_operator", "childs_spec"),
    [
        (RayJob(), "kueue/jobs-ray-job-sample.yaml", RayCluster(), a_ray_jobs_cluster),
        (JobSet(), "kueue/jobs-sample-jobset.yaml", Job(), a_jobsets_job),
    ],
    ids=["RayJob", "JobSet"],
)
async def test_a_child_is_never_queued_twice(
    operator, file, childs_operator, childs_spec, submit, example, make_flavor, caught_up
):
    parent = await submit(operator, example(file))
    await parent.start(await make_flavor())
    owner, resource = await parent.owner(), childs_operator.resource
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    reference |= {"name": parent.name, "uid": owner["metadata"]["uid"]}
    manifest = {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": "child", "labels": owner["metadata"]["labels"], "ownerReferences": [reference]},
        "spec": childs_spec(owner["spec"]),
    }
    child = await submit(childs_operator, manifest)
    await caught_up()
    assert not await child.is_suspended()
    assert await child.workloads() == []


async def test_a_ray_job_that_fails_validation_frees_its_quota(submit, example, make_flavor):
    job = await submit(RayJob(), example("kueue/jobs-ray-job-sample.yaml"))
    await job.start(await make_flavor())
    await job.report({"jobDeploymentStatus": "ValidationFailed", "message": "its name is too long"})
    finished = await job.finished()
    assert (finished["reason"], finished["message"]) == ("Failed", "its name is too long")


async def test_an_autoscaler_within_its_bounds_keeps_the_workload(submit, example, make_flavor, caught_up):
    manifest = example("kueue/jobs-ray-cluster-sample.yaml", enableInTreeAutoscaling=True)
    cluster = await submit(RayCluster(), manifest)
    admitted = await cluster.admit(await make_flavor())
    await cluster.suspended(False)
    scale = [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 7}]
    await cluster.edit(scale)
    await caught_up()
    assert await cluster.counts() == {"head": 1, "small-group": 10}
    assert [each["metadata"]["uid"] for each in await cluster.workloads()] == [admitted["metadata"]["uid"]]
    assert not await cluster.is_suspended()


@pytest.mark.parametrize(
    ("operator", "file"),
    [(JobSet(), "jobset/simple-group.yaml"), (KubeflowSpark(), "kubeflow-spark/spark-pi.yaml")],
    ids=["by status", "by pods"],
)
async def test_the_longest_names_run_and_stay_apart(operator, file, submit, example, make_flavor):
    names = set()
    for ending in "ab":
        job = await submit(operator, example(file), "x" * 252 + ending)
        await job.start(await make_flavor())
        names.add((await job.workload())["metadata"]["name"])
    assert len(names) == 2
