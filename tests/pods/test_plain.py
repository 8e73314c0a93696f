"""Plain pods, alone and in groups, with Kueue's labels and annotations."""

import pytest

from tests.pods.units import a_pod, unit_of
from tests.support.driver import K, annotations, is_gated, uid, uids
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import QUEUE, a_job
from worker.sandbox.status import condition, is_true

pytestmark = pytest.mark.pods


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher, redis_url):
    async with charted_usher("--redis-url", redis_url, kinds=["pods", "jobs.batch"], webhook=True) as usher:
        yield usher


@pytest.fixture
def a_group(request, kube, scheduler, stand_in, namespace, history):
    """Gives the group's driver, and a function that adds a pod to it."""
    if request.node.get_closest_marker("stand_in"):
        scheduler = stand_in

    def make(total, **marks):
        marks = {K + key.replace("_", "-"): value for key, value in marks.items()}

        def add(name, cpu="1", **pod):
            counted = marks | {K + "pod-group-total-count": str(total)}
            manifest = a_pod(name, {K + "pod-group-name": "group"}, counted, cpu=cpu, **pod)
            return kube.create(PODS, namespace, manifest)

        return unit_of(kube, scheduler, namespace, history, "group", f"{K}pod-group-name=group"), add

    return make


async def test_a_pod_waits_runs_on_its_flavor_and_gives_the_quota_back(submit, make_flavor):
    pod = await submit(a_pod(cpu="1500m"))
    assert is_gated(pod.created)
    workload = await pod.workload()
    assert workload["metadata"]["name"].startswith("pod-it-")
    ((name, container),) = [
        (s["name"], s["template"]["spec"]["containers"][0]) for s in workload["spec"]["podSets"]
    ]
    assert (name, container["resources"]["requests"]) == ("main", {"cpu": "1500m"})
    (running,) = await pod.run(await make_flavor({"zone": "a"}))
    assert running["spec"]["nodeSelector"] == {"zone": "a"}
    await pod.workload_with("PodsReady")
    await pod.finish_pods()
    assert (await pod.finished())["reason"] == "Succeeded"


async def test_a_preempted_pod_is_deleted_and_its_quota_outlasts_it(submit, caught_up):
    pod = await submit(a_pod(grace=600))
    await pod.run()
    await pod.evict()
    leaving = await pod.terminating(1)
    await caught_up()
    assert not is_true(await pod.workload(), "Finished")
    await pod.finish_pods(leaving, "Failed")
    await pod.no_workload()


@pytest.mark.stand_in
async def test_a_pod_that_conflicts_stays_gated(submit, make_flavor, caught_up):
    pod = await submit(a_pod(nodeSelector={"zone": "b"}))
    failed = await pod.admit(await make_flavor({"zone": "a"}))
    (event,) = await pod.events("SchedulingFailure")
    assert 'nodeSelector key zone is "b"' in event["message"]
    assert (await pod.finished())["reason"] == "FailedToStart"
    await caught_up()
    assert uid(await pod.workload()) == uid(failed)
    assert is_gated(await pod.owner())


async def test_a_queued_jobs_pods_are_not_queued_again(submit, kube, namespace):
    job = await submit(a_job(pod_metadata={"labels": {K + "queue-name": QUEUE}}))
    await job.run()
    assert len(await kube.items(WORKLOADS, namespace)) == 1


@pytest.mark.parametrize(
    ("pod", "remedy"),
    [
        (a_pod(nodeName="node-1"), "Use a nodeSelector in place of nodeName"),
        (a_pod(labels={K + "pod-group-name": "group"}), "needs the annotation"),
        (a_pod(annotations={K + "pod-group-total-count": "2"}), "needs the label"),
    ],
    ids=["a node", "no total", "no group"],
)
async def test_what_could_never_run_is_refused(kube, namespace, pod, remedy):
    with pytest.raises(ApiError) as refused:
        await kube.create(PODS, namespace, pod)
    assert remedy in refused.value.message


async def test_a_group_is_queued_once_it_is_whole_and_finishes_when_all_have_succeeded(
    a_group, make_flavor, kube
):
    group, add = a_group(3)
    first = await add("leader", cpu="2")
    await add("worker-1")
    await group.events_of(first, "ErrWorkloadCompose")
    assert await group.workloads() == []
    await add("worker-2")
    workload = await group.workload()
    assert sorted(each["count"] for each in workload["spec"]["podSets"]) == [1, 2]
    assert annotations(workload)[K + "is-group-workload"] == "true"
    owners = workload["metadata"]["ownerReferences"]
    assert ({each["uid"] for each in owners}, any("controller" in each for each in owners)) == (
        uids(await group.pods()),
        False,
    )

    pods = await group.run(await make_flavor({"zone": "a"}))
    assert [pod["spec"]["nodeSelector"] for pod in pods] == [{"zone": "a"}] * 3
    await group.finish_pods([first])
    await group.workload(lambda each: [freed["count"] for freed in each["status"]["reclaimablePods"]] == [1])
    await kube.delete(PODS, group.namespace, "leader")
    await group.finish_pods()
    assert (await group.finished())["reason"] == "Succeeded"


async def test_a_failed_pods_quota_waits_for_its_replacement_and_no_further_pod_runs(a_group, caught_up):
    group, add = a_group(2)
    failing = await add("first")
    await add("second")
    await group.run()
    await group.finish_pods([failing], "Failed")
    await group.workload_with("WaitingForReplacementPods")
    replacement = await add("third")
    assert uid(replacement) in uids(await group.running(2))
    workload = await group.workload_with("WaitingForReplacementPods", "False")
    assert uid(replacement) in {each["uid"] for each in workload["metadata"]["ownerReferences"]}
    await add("surplus")
    await caught_up()
    assert len([pod for pod in await group.pods() if is_gated(pod)]) == 1


async def test_a_preempted_group_runs_again_on_another_flavor(a_group, make_flavor):
    group, add = a_group(2)
    done = await add("done")
    await add("stopped")
    await group.run(await make_flavor({"zone": "a"}))
    await group.finish_pods([done])
    await group.workload(lambda each: each["status"]["reclaimablePods"])
    await group.evict()
    await group.released()
    await group.workload_with("WaitingForReplacementPods")
    await add("again")
    await group.workload_with("WaitingForReplacementPods", "False")
    (pod,) = await group.run(await make_flavor({"zone": "b"}), pods=1)
    assert (pod["metadata"]["name"], pod["spec"]["nodeSelector"]) == ("again", {"zone": "b"})


async def test_a_group_that_may_not_be_retried_ends_with_its_last_pod(a_group):
    group, add = a_group(2, retriable_in_group="false")
    for name in "ab":
        await add(name)
    await group.finish_pods(await group.run(), "Failed")
    assert await group.finished()


async def test_with_fast_admission_the_first_pod_stands_for_all(a_group):
    group, add = a_group(3, pod_group_fast_admission="true")
    await add("first")
    assert list((await group.counts()).values()) == [3]
    await group.run(pods=1)
    await add("second")
    await group.running(2)


@pytest.mark.stand_in
async def test_a_groups_conflict_is_one_failure(a_group, make_flavor):
    group, add = a_group(2)
    first, _ = [await add(name, nodeSelector={"zone": "b"}) for name in "ab"]
    await group.admit(await make_flavor({"zone": "a"}))
    assert (await group.finished())["reason"] == "FailedToStart"
    assert len(await group.events_of(first, "SchedulingFailure")) == 1
    assert condition(await group.workload(), "Finished")["message"].startswith("conflict in pod set")
    assert all(map(is_gated, await group.pods()))
