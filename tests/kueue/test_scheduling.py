"""Kueue schedules and validates; Usher is the integration for Jobs."""

import pytest

from tests.support import unique
from tests.support.driver import K, annotations, pod_spec, uid
from tests.support.kueue import make_queue
from worker.kube.resources import WORKLOAD_PRIORITY_CLASSES
from worker.sandbox.objects import a_job, an_object
from worker.sandbox.status import condition, is_true

pytestmark = [pytest.mark.kueue, pytest.mark.pods]

SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher):
    async with charted_usher(webhook=True) as usher:
        yield usher


@pytest.fixture(autouse=True)
async def nothing_is_refused(usher):
    """Kueue's webhook denies with 403, and the CRD's own rules with 422."""
    yield
    for code in ("403", "422"):
        refused = await usher.metric(
            "usher_kube_requests_total", resource="workloads.kueue.x-k8s.io", code=code
        )
        assert refused == 0


@pytest.fixture
async def flavor(make_flavor):
    return await make_flavor({"pool": "spot"}, [SPOT])


async def answer_check(job, state, **update):
    await job.workload(lambda w: is_true(w, "QuotaReserved") and w["status"]["admissionChecks"])
    patch = [{"op": "replace", "path": "/status/admissionChecks/0/state", "value": state}]
    if update:
        updates = [{"name": "main", **update}]
        patch.append({"op": "add", "path": "/status/admissionChecks/0/podSetUpdates", "value": updates})
    await job.edit_workload(patch, "status")


async def test_admission_through_a_check(kube, namespace, submit, flavor, make_node):
    await make_queue(kube, namespace, {flavor: 2}, [unique("check")])
    node = await make_node({"pool": "spot", "batch": "7"}, [{"key": "spot", "effect": "NoSchedule"}])
    job = await submit(a_job(parallelism=2))
    await job.workload_with("QuotaReserved")
    assert (await job.owner())["spec"]["suspend"]

    await answer_check(job, "Ready", nodeSelector={"batch": "7"}, annotations={"request": "r-7"})
    for pod in await job.running(2):
        assert pod["spec"]["nodeSelector"] == {"pool": "spot", "batch": "7"}
        assert (pod["spec"]["nodeName"], annotations(pod)["request"]) == (node, "r-7")
    assert pod_spec(await job.owner())["tolerations"] == [SPOT]
    await job.workload_with("PodsReady")
    await job.finish_pods()
    assert (await job.finished())["reason"] == "Succeeded"


async def test_a_conflict_frees_the_quota_for_the_next_job(kube, namespace, submit, flavor):
    await make_queue(kube, namespace, {flavor: 1}, [unique("check")])
    picky = await submit(a_job("picky", pod={"nodeSelector": {"batch": "old"}}))
    await picky.workload_with("QuotaReserved")
    following = await submit(a_job("next"))
    await following.workload_with("QuotaReserved", "False")

    await answer_check(picky, "Ready", nodeSelector={"batch": "new"})
    await following.workload_with("QuotaReserved")
    assert (await picky.finished())["reason"] == "FailedToStart"
    assert (await picky.owner())["spec"] == picky.created["spec"]
    (event,) = await picky.events("SchedulingFailure")
    assert all(word in event["message"] for word in ("batch", "old", "new"))


async def test_a_preemption_and_the_way_back(kube, namespace, submit, flavor):
    await make_queue(kube, namespace, {flavor: 2})
    urgent = unique("urgent")
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, urgent, value=100))
    low = await submit(a_job("low", parallelism=2, grace=600))
    await low.running(2)
    first_run, workload = await low.owner(), await low.workload()

    high = await submit(a_job("high", parallelism=2, labels={K + "priority-class": urgent}))
    assert (await low.restored())["spec"] == low.created["spec"]
    await low.terminating(2)
    assert is_true(await low.workload(), "QuotaReserved"), "its pods are still there"
    assert (await high.owner())["spec"]["suspend"]

    await low.finish_pods()
    assert condition(await low.released(), "Evicted")["reason"] == "Preempted"
    await high.finish_pods(await high.running(2))
    await low.running(2)
    assert (await low.owner())["spec"] == first_run["spec"]
    assert uid(await low.workload()) == uid(workload)


async def test_deactivation_and_reactivation(kube, namespace, submit, flavor):
    await make_queue(kube, namespace, {flavor: 1})
    job = await submit(a_job())
    await job.running(1)
    first_run = await job.owner()

    await job.edit_workload({"spec": {"active": False}})
    await job.restored()
    requeued = condition(await job.released(), "Requeued")
    assert (requeued["status"], requeued["reason"]) == ("False", "Deactivated")
    await job.running(0)

    await job.edit_workload({"spec": {"active": True}})
    await job.running(1)
    assert (await job.owner())["spec"] == first_run["spec"]


async def test_a_job_that_a_check_rejected_can_be_reactivated(kube, namespace, submit, flavor):
    await make_queue(kube, namespace, {flavor: 1}, [unique("check")])
    job = await submit(a_job())
    await answer_check(job, "Rejected")
    assert condition(await job.released(), "Evicted")["reason"] == "DeactivatedDueToAdmissionCheck"

    await job.edit_workload({"spec": {"active": True}})
    await answer_check(job, "Ready")
    (pod,) = await job.running(1)
    assert pod["spec"]["nodeSelector"] == {"pool": "spot"}


async def test_partial_admission(kube, namespace, submit, flavor):
    await make_queue(kube, namespace, {flavor: 3})
    job = await submit(a_job(parallelism=5, annotations={K + "job-min-parallelism": "2"}))
    await job.running(3)
    assert (await job.owner())["spec"]["parallelism"] == 3
