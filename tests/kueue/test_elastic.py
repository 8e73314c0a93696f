"""Elastic Jobs, under Kueue's own scheduler and validation."""

import pytest

from tests.support import unique
from tests.support.cluster import eventually
from tests.support.driver import K, annotations, uid, uids
from tests.support.elastic import ELASTIC, ElasticJob, counts_of, elastic
from tests.support.kueue import CLUSTER_QUEUES, make_queue
from tests.support.samples import a_deployment
from worker.holds.seats import FEW_PODS
from worker.kube.errors import ApiError
from worker.kube.resources import FLAVORS, PODS, TOPOLOGIES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS
from worker.sandbox.objects import a_flavor, a_job, an_object
from worker.sandbox.status import condition, is_true

pytestmark = [pytest.mark.kueue, pytest.mark.pods]

QUOTA = "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota"
CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher):
    async with charted_usher(kinds=["jobs.batch", "statefulsets.apps"], webhook=True) as usher:
        yield usher


@pytest.fixture(autouse=True)
async def nothing_is_refused(usher):
    yield
    for code in ("403", "422"):
        assert not await usher.metric("usher_kube_requests_total", resource=WORKLOADS.name, code=code)


@pytest.fixture
async def queue(kube, namespace, make_flavor):
    flavor = await make_flavor({"pool": "spot"})
    return lambda cpus, **how: make_queue(kube, namespace, {flavor: cpus}, **how)


@pytest.fixture
def submit_elastic(submit):
    def submit_elastic(parallelism, **job):
        manifest = a_job(parallelism=parallelism, **{"completions": 100, "requests": {"cpu": "1"}} | job)
        return submit(elastic(manifest), driver=ElasticJob)

    return submit_elastic


def parallelism(count):
    return {"spec": {"parallelism": count}}


async def set_quota(kube, namespace, cpus):
    await kube.patch(CLUSTER_QUEUES, "", namespace, [{"op": "replace", "path": QUOTA, "value": cpus}])


async def reserves(kube, namespace, cpus):
    async def so():
        (flavor,) = (await kube.get(CLUSTER_QUEUES, "", namespace))["status"]["flavorsReservation"]
        assert flavor["resources"][0]["total"] == str(cpus)
        return True

    await eventually(so)


async def test_it_grows_when_there_is_quota_and_shrinks_with_no_restart(
    kube, namespace, queue, submit_elastic
):
    await queue(3)
    job = await submit_elastic(2)
    first = await job.running(2)
    await job.edit(parallelism(3))
    await job.runs_on(3)
    three = await job.running(3)
    assert uids(first) < uids(three)

    await job.workload_with("PodsReady")
    await job.edit(parallelism(5))
    await job.asks_for(5, test=lambda each: condition(each, "QuotaReserved").get("status") == "False")
    await job.gated(2)
    await job.finish_pods(three[:1], "Failed")  # Its place is taken while the rest wait.
    await job.pods(lambda pods: len(pods) == 6)
    await job.gated(2)
    three = await job.running(3)
    await job.workload_with("PodsReady")

    await set_quota(kube, namespace, 5)
    grown = await job.runs_on(5)
    five = await job.running(5)
    assert uids(three) < uids(five)
    assert [pod["spec"]["nodeSelector"] for pod in five] == [{"pool": "spot"}] * 5
    assert "nodeSelector" not in grown["spec"]["podSets"][0]["template"]["spec"]

    await job.shrinks(job.edit(parallelism(1)), to=1)
    assert uid(await job.runs_on(1)) == uid(grown)
    await reserves(kube, namespace, 1)
    await job.edit(parallelism(2))
    await job.runs_on(2)
    await job.running(2)

    async def tidy():
        finalized = [bool(each["metadata"].get("finalizers")) for each in await job.all_slices()]
        return sorted(finalized) == [False, True]

    await eventually(tidy)


async def test_one_that_is_preempted_while_it_waits_to_grow_stops_first(kube, queue, submit, submit_elastic):
    await queue(2)
    job = await submit_elastic(2, grace=600)
    pods = await job.running(2)
    await job.edit(parallelism(3))
    await job.asks_for(3)

    high = unique("high")
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, high, value=100))
    urgent = await submit(a_job("urgent", requests={"cpu": "2"}, labels={K + "priority-class": high}))
    await job.terminating(2)
    assert is_true(await job.workload(), "QuotaReserved")
    await job.finish_pods(pods, "Failed")
    await urgent.running(1)
    await job.restored()
    await job.workload(lambda workload: counts_of(workload) == [3])
    assert len(await job.workloads()) == 1

    await job.edit(parallelism(2))
    await urgent.finish_pods()
    await job.running(2)


async def test_new_pods_wait_for_the_checks_of_their_slice_and_get_its_values(kube, queue, submit_elastic):
    async def pass_check(workload, request):
        update = {"name": "main", "annotations": {CONSUMES: request}, "nodeSelector": {"pool": "spot"}}
        patch = [
            {"op": "replace", "path": "/status/admissionChecks/0/state", "value": "Ready"},
            {"op": "add", "path": "/status/admissionChecks/0/podSetUpdates", "value": [update]},
        ]
        await kube.patch(WORKLOADS, job.namespace, workload["metadata"]["name"], patch, subresource="status")

    def is_checked(count):
        return lambda each: (
            counts_of(each) == [count]
            and is_true(each, "QuotaReserved")
            and each["status"]["admissionChecks"]
        )

    await queue(3, checks=["capacity"])
    job = await submit_elastic(1, labels={K + "max-exec-time-seconds": "3600"})
    await pass_check(await job.workload(is_checked(1)), "first")
    (first,) = await job.running(1)
    await job.edit(parallelism(2))
    successor = await job.workload(is_checked(2))
    await job.gated(1)
    await job.finish_pods([first], "Failed")
    await job.pods(lambda pods: len(pods) == 3)
    await job.running(1)

    await pass_check(successor, "second")
    assert sorted(annotations(pod)[CONSUMES] for pod in await job.running(2)) == ["first", "second"]
    await job.workload(lambda each: each["status"].get("accumulatedPastExecutionTimeSeconds"))


async def test_pods_that_have_succeeded_count_through_a_change_of_size(
    kube, namespace, queue, submit_elastic
):
    await queue(4)
    job = await submit_elastic(4, completions=5)
    await job.finish_pods((await job.running(4))[:2])
    await reserves(kube, namespace, 3)
    await job.running(3)
    await job.shrinks(job.edit(parallelism(1)), to=1)
    await reserves(kube, namespace, 1)
    await job.edit(parallelism(4))
    await job.finish_pods(await job.running(3))
    await reserves(kube, namespace, 0)
    await job.owner(lambda owner: is_true(owner, "Complete"))


async def test_one_whose_pods_take_their_seats_along_grows_and_shrinks(
    kube, namespace, queue, submit_elastic
):
    large = FEW_PODS + 4
    await queue(large)
    job = await submit_elastic(FEW_PODS)
    first = await job.running(FEW_PODS)
    await job.edit(parallelism(large))
    await job.runs_on(large)
    assert uids(first) < uids(await job.running(large))
    await job.edit(parallelism(large + 2))
    await job.asks_for(large + 2)
    await job.finish_pods(first[:1], "Failed")
    await job.pods(lambda pods: len(pods) == large + 3)
    await job.gated(2)
    await set_quota(kube, namespace, large + 2)
    await job.running(large + 2)
    await job.shrinks(job.edit(parallelism(FEW_PODS)), to=FEW_PODS)
    await reserves(kube, namespace, FEW_PODS)


async def test_on_a_flavor_with_a_topology_each_pod_with_a_seat_gets_a_node(
    kube, namespace, make_node, submit_elastic
):
    host, pool = "kubernetes.io/hostname", {"pool": namespace}
    await kube.create(
        TOPOLOGIES, "", an_object(TOPOLOGIES, namespace, spec={"levels": [{"nodeLabel": host}]})
    )
    flavor = a_flavor(namespace, pool)
    flavor["spec"]["topologyName"] = namespace
    await kube.create(FLAVORS, "", flavor)
    node = await make_node(pool)
    await make_queue(kube, namespace, {namespace: 3})

    job = await submit_elastic(1)
    await job.running(1)
    await job.edit(parallelism(3))
    await job.runs_on(3)
    three = await job.running(3)
    await job.edit(parallelism(15))
    await job.asks_for(15)
    await job.gated(12)
    await job.finish_pods(three[:1], "Failed")
    await job.pods(lambda pods: len(pods) == 16)
    assert [pod["spec"]["nodeSelector"][host] for pod in await job.running(3)] == [node] * 3


async def test_a_statefulset_is_scaled_through_its_subresource(queue, submit):
    await queue(3)
    manifest = a_deployment(pod={"schedulingGates": []}, podManagementPolicy="Parallel") | {
        "kind": "StatefulSet"
    }
    manifest["metadata"]["labels"] = {K + "queue-name": "main"}
    manifest["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    servers = await submit(elastic(manifest), driver=ElasticJob)
    first = await servers.running(1)
    await servers.edit({"spec": {"replicas": 4}}, "scale")
    await servers.asks_for(4)
    await servers.gated(3)
    await servers.edit({"spec": {"replicas": 3}}, "scale")
    await servers.runs_on(3)
    assert uids(first) < uids(await servers.running(3))
    await servers.shrinks(servers.edit({"spec": {"replicas": 2}}, "scale"), to=2)
    await servers.runs_on(2)


async def test_a_user_can_neither_lift_the_gate_nor_end_its_elasticity(kube, queue, submit_elastic):
    await queue(1)
    job = await submit_elastic(1)
    await job.running(1)
    await job.edit(parallelism(2))
    (pod,) = await job.gated(1)
    with pytest.raises(ApiError, match=r"gates\.pods\.usher"):
        await kube.patch(PODS, job.namespace, pod["metadata"]["name"], {"spec": {"schedulingGates": None}})
    with pytest.raises(ApiError) as refusal:
        await job.edit({"metadata": {"annotations": dict.fromkeys(ELASTIC)}})
    assert "elastic-job cannot change" in refusal.value.message
