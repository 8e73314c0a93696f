"""Kueue schedules and validates; Usher is the integration for Jobs."""

import pytest

from tests.kueue.jobs import pod
from tests.support import unique
from tests.support.cluster import events_of, eventually
from tests.support.kueue import kueue_manager, make_queue
from worker.kube.resources import WORKLOAD_PRIORITY_CLASSES
from worker.sandbox.objects import an_object
from worker.sandbox.status import condition, is_true

pytestmark = pytest.mark.kueue

SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture(scope="module", autouse=True)
async def usher(plane, kube, start_usher):
    async with kueue_manager(plane, kube), start_usher("run") as usher:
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


async def answer_check(jobs, name, state, **update):
    await eventually(lambda: _checks(jobs, name))
    await jobs.workload_with(name, "QuotaReserved")
    patch = [{"op": "replace", "path": "/status/admissionChecks/0/state", "value": state}]
    if update:
        updates = [{"name": "main", **update}]
        patch.append({"op": "add", "path": "/status/admissionChecks/0/podSetUpdates", "value": updates})
    await jobs.patch_workload(name, patch, subresource="status")


async def _checks(jobs, name):
    return (await jobs.workload(name))["status"]["admissionChecks"]


async def test_admission_through_a_check(kube, namespace, jobs, flavor):
    await make_queue(kube, namespace, {flavor: 2}, [unique("check")])
    await jobs.submit("train", parallelism=2)
    await jobs.workload_with("train", "QuotaReserved")
    assert (await jobs.get("train"))["spec"]["suspend"]

    await answer_check(jobs, "train", "Ready", nodeSelector={"batch": "7"}, annotations={"request": "r-7"})
    job = await jobs.running("train")
    assert pod(job)["nodeSelector"] == {"pool": "spot", "batch": "7"}
    assert pod(job)["tolerations"] == [SPOT]
    assert job["spec"]["template"]["metadata"]["annotations"]["request"] == "r-7"
    assert condition(await jobs.complete("train"), "Finished")["reason"] == "Succeeded"


async def test_a_conflict_frees_the_quota_for_the_next_job(kube, namespace, jobs, flavor):
    await make_queue(kube, namespace, {flavor: 1}, [unique("check")])
    picky = await jobs.submit("picky", pod={"nodeSelector": {"batch": "old"}})
    await jobs.workload_with("picky", "QuotaReserved")
    await jobs.submit("next")
    await jobs.workload_with("next", "QuotaReserved", "False")

    await answer_check(jobs, "picky", "Ready", nodeSelector={"batch": "new"})
    await jobs.workload_with("next", "QuotaReserved")
    assert condition(await jobs.workload("picky"), "Finished")["reason"] == "FailedToStart"
    assert (await jobs.get("picky"))["spec"] == picky["spec"]
    (event,) = await eventually(lambda: events_of(kube, picky, "SchedulingFailure"))
    assert all(word in event["message"] for word in ("batch", "old", "new"))


async def test_a_preemption_and_the_way_back(kube, namespace, jobs, flavor):
    await make_queue(kube, namespace, {flavor: 2})
    high = unique("high")
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, high, value=100))
    submitted = await jobs.submit("low", parallelism=2)
    first_run = await jobs.running("low")
    uid = (await jobs.workload("low"))["metadata"]["uid"]

    await jobs.submit("high", parallelism=2, labels={"kueue.x-k8s.io/priority-class": high})
    assert (await jobs.stopped("low"))["spec"] == submitted["spec"]
    assert is_true(await jobs.workload("low"), "QuotaReserved"), "its pods are still active"
    assert (await jobs.get("high"))["spec"]["suspend"]

    assert condition(await jobs.drained("low"), "Evicted")["reason"] == "Preempted"
    await jobs.running("high")
    await jobs.complete("high")
    assert (await jobs.running("low"))["spec"] == first_run["spec"]
    assert (await jobs.workload("low"))["metadata"]["uid"] == uid


async def test_deactivation_and_reactivation(kube, namespace, jobs, flavor):
    await make_queue(kube, namespace, {flavor: 1})
    await jobs.submit("train")
    first_run = await jobs.running("train")

    await jobs.patch_workload("train", {"spec": {"active": False}})
    await jobs.stopped("train")
    requeued = condition(await jobs.drained("train"), "Requeued")
    assert (requeued["status"], requeued["reason"]) == ("False", "Deactivated")

    await jobs.patch_workload("train", {"spec": {"active": True}})
    assert (await jobs.running("train"))["spec"] == first_run["spec"]


async def test_a_job_that_a_check_rejected_can_be_reactivated(kube, namespace, jobs, flavor):
    await make_queue(kube, namespace, {flavor: 1}, [unique("check")])
    await jobs.submit("train")
    await answer_check(jobs, "train", "Rejected")
    released = await jobs.workload_with("train", "QuotaReserved", "False")
    assert condition(released, "Evicted")["reason"] == "DeactivatedDueToAdmissionCheck"

    await jobs.patch_workload("train", {"spec": {"active": True}})
    await answer_check(jobs, "train", "Ready")
    assert pod(await jobs.running("train"))["nodeSelector"] == {"pool": "spot"}


async def test_partial_admission(kube, namespace, jobs, flavor):
    await make_queue(kube, namespace, {flavor: 3})
    await jobs.submit("wide", parallelism=5, annotations={"kueue.x-k8s.io/job-min-parallelism": "2"})
    assert (await jobs.running("wide"))["spec"]["parallelism"] == 3
