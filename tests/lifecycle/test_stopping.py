"""Evictions, edits, deletions and finishes: every way in which a Job's quota goes back."""

import pytest

from tests.lifecycle.story import K, Story, annotations, pod_spec
from tests.support.cluster import eventually
from worker.kube.resources import WORKLOADS
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.status import condition, is_true


@pytest.fixture(scope="module")
async def usher(start_usher, redis_url):
    async with start_usher("run", "--redis-url", redis_url, "--label-keys-to-copy", "team") as usher:
        yield usher


@pytest.fixture
def submit(usher, kube, namespace, scheduler):
    """Creates a Job, and returns its story."""

    async def submit(job):
        return await Story.begin(kube, scheduler, namespace, job)

    return submit


async def stopped_but_holding_quota(story, usher):
    await story.restored()
    key = f"jobs.batch/{story.namespace}/{story.name}"
    await eventually(lambda: usher.logs("step", key=key, step="restore", result="ok"))
    assert is_true(await story.workload(), "QuotaReserved")
    assert "usher/fence" not in annotations(await story.job())


async def test_a_preempted_job_comes_back_on_another_flavor_with_nothing_of_the_first(
    submit, usher, make_flavor
):
    story = await submit(a_job(pod={"nodeSelector": {"disk": "ssd"}}))
    first = await make_flavor({"zone": "a", "only": "first"}, [{"key": "spot", "operator": "Exists"}])
    await story.run(first, checks={"check": [{"name": "main", "labels": {"from": "check"}}]}, topology=True)
    await story.workload(lambda w: is_true(w, "PodsReady"))

    await story.scheduler.evict(story.created, "Preempted", "To make room")
    await stopped_but_holding_quota(story, usher)
    assert (await story.events("Stopped"))[0]["message"] == "To make room"
    await story.pods_gone()
    workload = await story.released()
    assert "admission" not in workload["status"]
    assert workload["status"]["accumulatedPastExecutionTimeSeconds"] >= 0
    states = {each["type"]: (each["status"], each["reason"]) for each in workload["status"]["conditions"]}
    assert states["Requeued"] == states["Evicted"] == ("True", "Preempted")
    assert states["Admitted"][0] == "False"
    assert states["PodsReady"] == ("False", "WaitForStart")

    job = await story.start(await make_flavor({"zone": "b"}))
    assert pod_spec(job)["nodeSelector"] == {"disk": "ssd", "zone": "b"}
    assert not pod_spec(job).keys() & {"tolerations", "schedulingGates"}
    assert "from" not in job["spec"]["template"]["metadata"]["labels"]


async def test_a_deactivated_workload_stays_so_when_it_is_replaced(submit):
    story = await submit(a_job(parallelism=1))
    await story.start()
    old = await story.edit_workload({"spec": {"active": False}})
    await story.scheduler.evict(story.created, "DeactivatedDueToRequeuingLimitExceeded")
    requeued = condition(await story.released(), "Requeued")
    assert (requeued["status"], requeued["reason"]) == ("False", "Deactivated")

    await story.edit({"spec": {"parallelism": 3}})
    new = await story.replacement_of(old)
    assert (new["spec"]["active"], new["spec"]["podSets"][0]["count"]) == (False, 3)

    await story.kube.delete(WORKLOADS, story.namespace, new["metadata"]["name"])
    assert (await story.replacement_of(new))["spec"]["active"]


async def test_partial_admission_scales_the_job_down_and_back(submit):
    marks = {K + "job-min-parallelism": "2", K + "job-completions-equal-parallelism": "true"}
    story = await submit(a_job(annotations=marks, parallelism=6, completions=6, completionMode="Indexed"))
    workload = await story.workload()
    assert workload["spec"]["podSets"][0]["minCount"] == 2
    job = await story.run(counts={"main": 4}, pods=4)
    assert (job["spec"]["parallelism"], job["spec"]["completions"]) == (4, 4)
    await story.workload(lambda w: is_true(w, "PodsReady"))

    await story.scheduler.evict(story.created)
    assert (await story.restored())["spec"] == story.created["spec"]
    await story.pods_gone()
    assert (await story.released())["metadata"]["uid"] == workload["metadata"]["uid"]


async def test_edits_while_waiting_reach_the_workload_and_outlive_a_restore(submit):
    story = await submit(a_job(annotations={K + "admission-gated-by": "example.com/a"}))
    old = await story.workload()
    assert annotations(old) == {K + "admission-gated-by": "example.com/a"}
    story.created = await story.edit(
        {
            "metadata": {
                "labels": {K + "queue-name": "other"},
                "annotations": {K + "admission-gated-by": None},
            },
            "spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}},
        }
    )
    workload = await story.workload(lambda w: w["spec"]["queueName"] == "other")
    assert workload["metadata"]["uid"] == old["metadata"]["uid"]
    assert not annotations(workload)
    assert workload["spec"]["podSets"][0]["template"]["spec"]["nodeSelector"] == {"disk": "ssd"}
    await story.start()
    await story.scheduler.evict(story.created)
    await story.restored()


async def test_a_running_job_that_grows_is_stopped_and_queued_again(submit, usher):
    story = await submit(a_job(parallelism=1))
    await story.run()
    old = await story.workload()
    await story.edit({"spec": {"parallelism": 9}})
    await stopped_but_holding_quota(story, usher)
    await story.pods_gone()
    new = await story.replacement_of(old)
    assert new["spec"]["podSets"][0]["count"] == 9
    assert "annotations" not in new["spec"]["podSets"][0]["template"]["metadata"]


async def test_a_job_that_runs_without_quota_is_stopped_and_queued(submit):
    story = await submit(a_job(suspend=False))
    await story.restored()
    await story.start()


async def test_a_users_suspend_is_undone_while_the_job_is_admitted(submit, make_flavor):
    story = await submit(a_job())
    started = await story.run(await make_flavor({"zone": "a"}))
    await story.edit({"spec": {"suspend": True}})
    assert (await story.job(lambda job: not job["spec"]["suspend"]))["spec"] == started["spec"]


@pytest.mark.parametrize(("succeeded", "reason"), [(True, "Succeeded"), (False, "Failed")])
async def test_a_finished_job_frees_its_quota_and_is_left_as_it_is(submit, succeeded, reason):
    story = await submit(a_job())
    job = await story.run()
    await story.end(succeeded)
    finished = await story.finished()
    assert (finished["reason"], finished["message"]) == (reason, "It ended")
    assert (await story.job())["spec"] == job["spec"]
    assert await story.events("FinishedWorkload")


async def test_a_deleted_job_frees_its_quota_and_its_name_can_be_used_again(submit, kube):
    story = await submit(a_job())
    await story.run()
    await kube.delete(JOBS, story.namespace, story.name)
    assert (await story.finished())["reason"] == "OwnerNotFound"
    second = await submit(a_job())
    await story.no_workload()
    await second.start()


async def test_a_deleted_workload_goes_only_after_the_pods(submit, usher, kube):
    story = await submit(a_job())
    await story.run()
    old = await story.workload()
    await kube.delete(WORKLOADS, story.namespace, old["metadata"]["name"])
    await stopped_but_holding_quota(story, usher)
    await story.pods_gone()
    await story.replacement_of(old)
    await story.start()


async def test_a_workload_removed_by_force_leaves_a_warning(submit, usher, kube, make_flavor):
    story = await submit(a_job())
    await story.start(await make_flavor({"zone": "a"}))
    old = await story.edit_workload({"metadata": {"finalizers": None}})
    await kube.delete(WORKLOADS, story.namespace, old["metadata"]["name"])
    await story.events("RestoreIncomplete")
    template = (await story.replacement_of(old))["spec"]["podSets"][0]["template"]
    assert template["metadata"] == {"labels": {"batch.kubernetes.io/job-name": "job"}}
    assert template["spec"]["nodeSelector"] == {"zone": "a"}


async def test_a_job_that_loses_its_label_is_stopped_though_no_watch_sees_it(submit, usher):
    story = await submit(a_job())
    await story.run()
    await story.edit({"metadata": {"labels": {K + "queue-name": None}}})
    await stopped_but_holding_quota(story, usher)
    await story.pods_gone()
    await story.no_workload()


async def test_a_job_under_a_finished_workload_is_stopped(submit):
    story = await submit(a_job())
    await story.run()
    ended = {"type": "Finished", "status": "True", "reason": "ByHand", "message": ""}
    ended["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    await story.scheduler.write(story.created, lambda w: {"conditions": [*w["status"]["conditions"], ended]})
    await story.restored()
    assert (await story.finished())["reason"] == "ByHand"
