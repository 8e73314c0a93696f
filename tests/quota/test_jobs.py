"""Jobs behind the webhook: no edit costs running pods their work, and none gets past the quota."""

import copy

import pytest

from tests.support.driver import K, annotations, pod_spec, uid, uids
from tests.support.judge import BEYOND_QUOTA
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.status import is_true

pytestmark = pytest.mark.pods

KEPT = {"metadata": {"finalizers": ["example.com/keep"]}}


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher, redis_url):
    async with charted_usher("--redis-url", redis_url, webhook=True) as usher:
        yield usher


def reclaimed(count):
    return lambda workload: workload["status"].get("reclaimablePods") == [{"name": "main", "count": count}]


@pytest.mark.parametrize("follow", [False, True], ids=["parallelism", "completions too"])
async def test_what_is_left_of_a_job_runs_below_its_minimum(submit, usher, follow):
    marks = {K + "job-min-parallelism": "4", K + "job-completions-equal-parallelism": str(follow).lower()}
    job = await submit(a_job(annotations=marks, parallelism=6, completions=6, completionMode="Indexed"))
    await job.finish_pods((await job.run())[:4])
    await job.workload(reclaimed(4))
    await job.evict()
    await job.released()

    pods = await job.run(counts={"main": 2})
    assert (await job.owner())["spec"]["completions"] == 6
    await job.finish_pods(pods[:1])
    await job.workload(reclaimed(5))
    await job.finish_pods()
    assert (await job.finished())["reason"] == "Succeeded"
    assert len(usher.logs("step", key=f"jobs.batch/{job.namespace}/job", step="start", result="ok")) == 2


async def test_scaling_down_keeps_the_rest_and_gives_quota_back_once_the_others_are_gone(submit, caught_up):
    job = await submit(a_job(parallelism=4, grace=600))
    pods, workload = await job.run(), await job.workload()
    await job.may_lose_pods()
    await job.edit({"spec": {"parallelism": 1}})
    leaving = await job.terminating(3)
    await caught_up()
    assert not (await job.workload())["status"].get("reclaimablePods")

    await job.finish_pods(leaving, "Failed")
    assert uid(await job.workload(reclaimed(3))) == uid(workload)
    assert uids(await job.running(1)) == uids(pods) - uids(leaving)

    await job.evict()
    await job.finish_pods(await job.terminating(1), "Failed")
    waiting = await job.workload(lambda each: each["spec"]["podSets"][0]["count"] == 1)
    assert (uid(waiting), waiting["status"].get("reclaimablePods", [])) == (uid(workload), [])


async def test_growth_queues_again_and_never_runs_beyond_quota_first(submit):
    job = await submit(a_job(parallelism=1), by="apply")
    await job.run()
    old, grown = await job.workload(), copy.deepcopy(job.manifest)
    grown["spec"]["parallelism"] = 3
    await job.may_lose_pods()
    stored, said = await job.apply(grown)
    assert stored["spec"]["suspend"]
    assert "stopped and queued again" in said
    await job.replacement_of(old)
    assert len(await job.run()) == 3


@pytest.mark.parametrize("command", ["apply", "apply --server-side --force-conflicts"])
async def test_applying_its_manifest_with_suspend_true_moves_no_pod(submit, make_flavor, caught_up, command):
    marks = {K + "job-min-parallelism": "1"}
    job = await submit(a_job(parallelism=3, annotations=marks), by=command)
    pods = await job.run(await make_flavor({"zone": "a"}), counts={"main": 2})
    running = await job.owner()
    stored, said = await job.apply(server_side="server" in command, force=True)
    assert stored["spec"] == running["spec"]
    assert "To pause it, set spec.active to false on its Workload" in said
    await caught_up()
    assert uids(await job.running(2)) == uids(pods)


async def test_a_resized_job_keeps_its_place_in_the_queue(submit):
    job = await submit(a_job(parallelism=1))
    old = await job.workload()
    await job.edit({"metadata": {"labels": {K + "max-exec-time-seconds": "900"}}, "spec": {"parallelism": 3}})
    new = await job.workload(lambda each: each["spec"]["podSets"][0]["count"] == 3)
    assert (uid(new), new["spec"]["maximumExecutionTimeSeconds"]) == (uid(old), 900)
    assert len(await job.run()) == 3


async def test_a_selector_added_under_a_reservation_outlasts_the_eviction(submit, make_flavor, make_node):
    job = await submit(a_job())
    flavor = await make_flavor({"zone": "a"})
    await make_node({"zone": "a", "disk": "ssd"})
    await job.reserve(flavor, checks=["late"])
    await job.edit({"spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}}})
    (pod,) = await job.run(checks={"late": []})
    assert pod["spec"]["nodeSelector"] == {"zone": "a", "disk": "ssd"}
    await job.evict()
    await job.workload(lambda each: pod_spec({"spec": each["spec"]["podSets"][0]}).get("nodeSelector"))
    assert pod_spec(await job.owner())["nodeSelector"] == {"disk": "ssd"}


async def test_provisioning_parameters_follow_the_job(submit):
    kept, dropped = (f"provreq.{K}{name}" for name in ("maxRunDurationSeconds", "old"))
    job = await submit(a_job(annotations={kept: "60", dropped: "x"}))
    await job.workload()
    await job.edit({"metadata": {"annotations": {kept: "90", dropped: None}}})
    await job.workload(
        lambda workload: {k: v for k, v in annotations(workload).items() if "provreq" in k} == {kept: "90"}
    )


async def test_what_only_a_pod_may_repeat_is_queued(submit):
    ports = [{"containerPort": 80, "name": "a"}, {"containerPort": 80, "name": "b", "protocol": "TCP"}]
    container = {"name": "main", "image": "busybox", "ports": ports, "resources": {"requests": {"cpu": "1"}}}
    aliases = [{"ip": "192.0.2.1", "hostnames": [name]} for name in "ab"]
    pod = {"containers": [container], "hostAliases": aliases, "imagePullSecrets": [{"name": "s"}] * 2}
    (running,) = await (await submit(a_job(pod=pod))).run()
    assert len(running["spec"]["containers"][0]["ports"]) == 2


@pytest.mark.parametrize("whole", [False, True], ids=["its spec", "its annotations too"])
async def test_a_finished_job_runs_again_from_a_copy(submit, make_flavor, whole):
    first, flavor = await submit(a_job("first")), await make_flavor({"zone": "a"})
    await first.finish_pods(await first.run(flavor))
    await first.finished()
    ended = await first.owner()
    again = a_job("again", annotations=annotations(ended) if whole else {})
    again["spec"] = {key: value for key, value in ended["spec"].items() if key != "selector"}
    labels = again["spec"]["template"]["metadata"]["labels"]
    again["spec"]["template"]["metadata"]["labels"] = {
        key: labels[key] for key in labels if key.startswith(K)
    }

    job = await submit(again)
    (pod,) = await job.run(await make_flavor({"zone": "b"}) if whole else flavor)
    assert annotations(pod)[K + "workload"] == (await job.workload())["metadata"]["name"]


async def test_a_deleted_job_that_is_kept_holds_its_quota_while_its_pods_run_on(submit, caught_up):
    job = await submit(a_job(parallelism=2))
    pods = await job.run()
    await job.edit(KEPT)
    await job.kube.delete(JOBS, job.namespace, job.name)
    await caught_up()
    assert uids(await job.running(2)) == uids(pods)
    assert not is_true(await job.workload(), "Finished")
    await job.finish_pods()
    assert await job.finished()


async def test_but_a_preemption_ends_them(submit):
    job = await submit(a_job())
    await job.run()
    await job.edit(KEPT)
    await job.kube.delete(JOBS, job.namespace, job.name)
    await job.evict()
    await job.running(0)
    assert await job.finished()


@pytest.mark.parametrize("policy", ["Background", "Foreground"])
async def test_a_deleted_jobs_quota_outlasts_its_pods(submit, caught_up, policy):
    job = await submit(a_job(grace=600))
    await job.run()
    await job.delete(propagationPolicy=policy)
    leaving = await job.terminating(1)
    await caught_up()
    assert is_true(workload := await job.workload(), "QuotaReserved")
    assert not is_true(workload, "Finished")
    await job.finish_pods(leaving)
    await job.no_workload()


async def test_a_job_that_orphans_its_pods_strands_no_workload(submit, history):
    history.excuse(BEYOND_QUOTA)
    job = await submit(a_job(), pods="job-name=job")
    pods = await job.run()
    await job.delete(propagationPolicy="Orphan")
    assert (await job.finished())["reason"] == "OwnerNotFound"
    assert uids(await job.running(1)) == uids(pods)


async def test_quota_is_not_held_past_the_grace_period_of_a_pod_on_a_lost_node(submit, history):
    job = await submit(a_job(grace=1, pod_metadata={"annotations": {"sandbox/stop-after": "600"}}))
    await job.run()
    history.excuse(BEYOND_QUOTA)
    await job.evict()
    await job.released()
    assert await job.terminating(1)
