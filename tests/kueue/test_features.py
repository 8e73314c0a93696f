"""Retention after deactivation, the default priority class, on hold, and the waits that Usher measures."""

import pytest

from tests.pods.test_serving import STATEFUL_SETS, serving
from tests.support.cluster import eventually, refreshed
from tests.support.driver import K, uid
from tests.support.kueue import make_queue
from worker.explain import answers
from worker.explain.target import Target
from worker.kinds.loader import builtin_kinds
from worker.kube.resources import CLUSTER_QUEUES, WORKLOAD_PRIORITY_CLASSES
from worker.sandbox.objects import JOBS, a_job, an_object
from worker.sandbox.status import condition

pytestmark = [pytest.mark.kueue, pytest.mark.pods]

RETENTION = 8


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher):
    values = {"deleteDeactivatedAfter": RETENTION, "webhook": {"defaultPriorityClass": True}}
    args, kinds = ("--delete-deactivated-after", str(RETENTION)), [JOBS.name, STATEFUL_SETS.name]
    async with charted_usher(*args, kinds=kinds, webhook=True, values=values) as usher:
        yield usher


@pytest.fixture(autouse=True)
async def queue(kube, namespace, make_flavor):
    await make_queue(kube, namespace, {await make_flavor({"pool": "spot"}): 100})


@pytest.fixture
def explain(plane, namespace):
    async def summary(name):
        target = Target.parse([name])
        return (
            await answers.in_cluster(str(plane.kubeconfig), None, builtin_kinds(), namespace, target)
        ).summary

    return summary


async def test_a_job_is_deleted_after_kueue_deactivates_it_and_not_after_its_user_does(kube, submit, explain):
    paused = await submit(a_job("paused"))
    await paused.running(1)
    await paused.edit_workload({"spec": {"active": False}})
    await paused.released()
    overdue = await submit(a_job("overdue", labels={K + "max-exec-time-seconds": "1"}))
    await overdue.events("DeletionScheduled")
    assert "Usher deletes it at" in await explain("job/overdue")

    async def is_gone():
        return await refreshed(kube, JOBS, overdue.created) is None

    await eventually(is_gone)
    await overdue.no_workload()
    assert await paused.is_suspended()


async def test_a_stateful_set_with_no_replicas_is_on_hold(submit, explain):
    db = await submit(serving(STATEFUL_SETS, 1))
    await db.running(1)
    first = await db.workload()
    for replicas in (2, 1):
        await db.may_lose_pods()
        await db.edit({"spec": {"replicas": 0}})
        held = await db.workload(lambda workload: condition(workload, "QuotaReserved")["reason"] == "OnHold")
        assert "admission" not in held["status"]
        assert "is on hold" in await explain("statefulset/web")
        await db.edit({"spec": {"replicas": replicas}})
        await db.running(replicas)
    assert uid(await db.workload()) == uid(first)


async def test_one_that_waits_is_not_admitted_while_it_is_on_hold(kube, namespace, submit):
    async def set_quota(cpus):
        path = "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota"
        await kube.patch(CLUSTER_QUEUES, "", namespace, [{"op": "replace", "path": path, "value": cpus}])

    await set_quota(0)
    db = await submit(serving(STATEFUL_SETS, 1))
    await db.released()
    await db.may_lose_pods()
    await db.edit({"spec": {"replicas": 0}})
    held = await db.workload(lambda workload: condition(workload, "QuotaReserved")["reason"] == "OnHold")
    await set_quota(100)
    await (await submit(a_job("later"))).running(1)
    assert await db.workload() == held
    await db.edit({"spec": {"replicas": 2}})
    await db.running(2)


async def test_a_job_gets_the_priority_class_default_and_its_waits_are_measured(
    kube, namespace, submit, usher
):
    before = await submit(a_job("before"))
    assert "priorityClassRef" not in (await before.workload())["spec"]
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, "default", value=7))
    try:
        after = await submit(a_job("after"))
        assert (await after.workload_with("PodsReady"))["spec"]["priority"] == 7
    finally:
        await kube.delete(WORKLOAD_PRIORITY_CLASSES, "", "default")
    await before.workload_with("PodsReady")
    for name in ("ready_wait_time", "admitted_until_ready_wait_time"):
        assert await usher.metric(f"usher_{name}_seconds_count", cluster_queue=namespace) == 2
    assert await usher.metric("usher_workload_creation_latency_seconds_count", kind=JOBS.name) >= 2
