"""Evictions, edits, deletions and finishes: every way in which a Job's quota goes back."""

import pytest

from tests.support.cluster import eventually
from tests.support.driver import K, annotations, copied_annotations, pod_spec, uid
from tests.support.judge import BEYOND_QUOTA, KILLED
from worker.kube.resources import WORKLOADS
from worker.sandbox.objects import a_job
from worker.sandbox.status import condition, is_true

pytestmark = pytest.mark.pods


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher, redis_url):
    async with charted_usher("--redis-url", redis_url) as usher:
        yield usher


async def stopped_but_holding_quota(job, usher, *, evicted=False):
    await job.restored()
    key = f"jobs.batch/{job.namespace}/{job.name}"
    await eventually(lambda: usher.logs("step", key=key, step="restore", result="ok"))
    await job.owner(lambda owner: owner["status"]["terminating"] and "active" not in owner["status"])
    assert is_true(await job.workload(), "QuotaReserved")
    # Only an eviction's fence comes with the restore.
    assert ("usher/fence" in annotations(await job.owner())) == evicted


async def test_a_preempted_job_comes_back_on_another_flavor_with_nothing_of_the_first(
    submit, usher, make_flavor, make_node
):
    job = await submit(a_job(pod={"nodeSelector": {"disk": "ssd"}}, grace=600))
    first = await make_flavor({"zone": "a", "only": "first"}, [{"key": "spot", "operator": "Exists"}])
    await make_node({"disk": "ssd", "zone": "a", "only": "first"})
    await make_node({"disk": "ssd", "zone": "b"})
    await job.run(first, checks={"check": [{"name": "main", "labels": {"from": "check"}}]})
    await job.workload_with("PodsReady")

    why = condition(await job.evict(), "Evicted")["message"]
    await stopped_but_holding_quota(job, usher, evicted=True)
    assert (await job.events("Stopped"))[0]["message"] == why
    await job.finish_pods()
    workload = await job.released()
    assert "admission" not in workload["status"]
    assert workload["status"]["accumulatedPastExecutionTimeSeconds"] >= 0
    states = {each["type"]: (each["status"], each["reason"]) for each in workload["status"]["conditions"]}
    assert states["Requeued"] == states["Evicted"] == ("True", "Preempted")
    assert states["Admitted"][0] == "False"
    assert states["PodsReady"] == ("False", "WaitForStart")

    (pod,) = await job.run(await make_flavor({"zone": "b"}))
    assert pod["spec"]["nodeSelector"] == {"disk": "ssd", "zone": "b"}
    assert "tolerations" not in pod_spec(await job.owner())
    assert "from" not in pod["metadata"]["labels"]


@pytest.mark.stand_in
async def test_the_topology_gate_goes_with_its_admission(submit):
    job = await submit(a_job())
    assert pod_spec(await job.start(topology=True))["schedulingGates"] == [{"name": K + "topology"}]
    await job.pods(bool)
    await job.evict()
    await job.released()
    assert "schedulingGates" not in pod_spec(await job.start())


@pytest.mark.stand_in
async def test_a_deactivated_workload_stays_so_when_its_job_is_resized(submit):
    job = await submit(a_job(parallelism=1))
    await job.run()
    old = await job.edit_workload({"spec": {"active": False}})
    await job.evict("DeactivatedDueToRequeuingLimitExceeded")
    requeued = condition(await job.released(), "Requeued")
    assert (requeued["status"], requeued["reason"]) == ("False", "Deactivated")

    await job.edit({"spec": {"parallelism": 3}})
    new = await job.workload(lambda workload: workload["spec"]["podSets"][0]["count"] == 3)
    assert (uid(new), new["spec"]["active"]) == (uid(old), False)

    await job.delete_workload()
    assert (await job.replacement_of(new))["spec"]["active"]


async def test_partial_admission_scales_the_job_down_and_back(submit):
    marks = {K + "job-min-parallelism": "2", K + "job-completions-equal-parallelism": "true"}
    job = await submit(a_job(annotations=marks, parallelism=6, completions=6, completionMode="Indexed"))
    workload = await job.workload()
    assert workload["spec"]["podSets"][0]["minCount"] == 2
    assert len(await job.run(counts={"main": 4})) == 4
    owner = await job.owner()
    assert (owner["spec"]["parallelism"], owner["spec"]["completions"]) == (4, 4)
    await job.workload_with("PodsReady")

    await job.evict()
    assert (await job.restored())["spec"] == job.created["spec"]
    assert (await job.released())["metadata"]["uid"] == workload["metadata"]["uid"]


async def test_edits_while_waiting_reach_the_workload_and_outlive_a_restore(submit, make_node):
    job = await submit(a_job(annotations={K + "admission-gated-by": "example.com/a"}))
    old = await job.workload()
    assert copied_annotations(old) == {K + "admission-gated-by": "example.com/a"}
    job.created = await job.edit(
        {
            "metadata": {
                "labels": {K + "queue-name": "other"},
                "annotations": {K + "admission-gated-by": None},
            },
            "spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}},
        }
    )
    workload = await job.workload(lambda w: w["spec"]["queueName"] == "other")
    assert workload["metadata"]["uid"] == old["metadata"]["uid"]
    assert not copied_annotations(workload)
    assert workload["spec"]["podSets"][0]["template"]["spec"]["nodeSelector"] == {"disk": "ssd"}
    await make_node({"disk": "ssd"})
    await job.run()
    await job.evict()
    await job.restored()


async def test_a_running_job_that_grows_is_stopped_and_queued_again(submit, usher, history):
    job = await submit(a_job(parallelism=1, grace=600))
    (first,) = await job.run()
    old = await job.workload()
    history.excuse(KILLED)
    # With no webhook, its new pods run until a worker has seen the edit.
    history.excuse(BEYOND_QUOTA, lambda pod: uid(pod) != uid(first))
    await job.edit({"spec": {"parallelism": 9}})
    await stopped_but_holding_quota(job, usher)
    await job.finish_pods()
    new = await job.replacement_of(old)
    assert new["spec"]["podSets"][0]["count"] == 9
    assert "annotations" not in new["spec"]["podSets"][0]["template"]["metadata"]


async def test_a_job_that_runs_without_quota_is_stopped_and_queued(submit, history):
    history.excuse(BEYOND_QUOTA, lambda pod: K + "workload" not in annotations(pod))
    job = await submit(a_job(suspend=False))
    await job.restored()
    await job.running(0)
    await job.run()


async def test_a_users_suspend_is_undone_while_the_job_is_admitted(submit, make_flavor):
    job = await submit(a_job())
    await job.run(await make_flavor({"zone": "a"}))
    started = await job.owner()
    await job.may_lose_pods()  # With no webhook, the Job controller may see the edit first.
    await job.edit({"spec": {"suspend": True}})
    assert (await job.suspended(False))["spec"] == started["spec"]
    await job.running(1)


@pytest.mark.parametrize(("outcome", "ending"), [("Succeeded", "Complete"), ("Failed", "Failed")])
async def test_a_finished_job_frees_its_quota_and_is_left_as_it_is(submit, outcome, ending):
    job = await submit(a_job(backoffLimit=0))
    await job.run()
    started = await job.owner()
    await job.finish_pods(outcome=outcome)
    finished, ended = await job.finished(), await job.owner()
    assert (finished["reason"], finished["message"]) == (outcome, condition(ended, ending)["message"])
    assert ended["spec"] == started["spec"]
    assert await job.events("FinishedWorkload")


async def test_a_deleted_job_frees_its_quota_and_its_name_can_be_used_again(submit):
    job = await submit(a_job())
    await job.run()
    await job.delete()
    second = await submit(a_job())
    await job.no_workload()
    await second.run()


async def test_a_deleted_workload_goes_only_after_the_pods(submit, usher):
    job = await submit(a_job(grace=600))
    await job.run()
    old = await job.workload()
    await job.delete_workload()
    await stopped_but_holding_quota(job, usher)
    await job.finish_pods()
    await job.replacement_of(old)
    await job.run()


async def test_a_workload_removed_by_force_leaves_just_the_users_own(submit, history, kube, make_flavor):
    history.excuse(BEYOND_QUOTA)
    job = await submit(a_job(pod={"nodeSelector": {"disk": "ssd"}}))
    await job.start(await make_flavor({"zone": "a", "disk": "ssd"}, [{"key": "spot", "operator": "Exists"}]))
    old = await job.edit_workload({"metadata": {"finalizers": None}})
    await kube.delete(WORKLOADS, job.namespace, old["metadata"]["name"])
    assert (await job.replacement_of(old))["spec"]["podSets"] == old["spec"]["podSets"]
    await job.restored()


async def test_a_job_that_loses_its_label_is_stopped_though_no_watch_sees_it(submit, usher):
    job = await submit(a_job(grace=600))
    await job.run()
    await job.may_lose_pods()
    await job.edit({"metadata": {"labels": {K + "queue-name": None}}})
    await stopped_but_holding_quota(job, usher)
    await job.finish_pods()
    await job.no_workload()


async def test_a_job_under_a_finished_workload_is_stopped(submit, history):
    history.excuse(BEYOND_QUOTA)
    job = await submit(a_job())
    await job.run()
    ended = {"type": "Finished", "status": "True", "reason": "ByHand", "message": ""}
    ended["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    await job.scheduler.write(job.created, lambda w: {"conditions": [*w["status"]["conditions"], ended]})
    await job.restored()
    await job.running(0)
    assert (await job.finished())["reason"] == "ByHand"
