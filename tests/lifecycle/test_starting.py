"""From a queued Job to a started one, or to a SchedulingFailure."""

import pytest

from tests.lifecycle.story import K, Story, annotations, pod_spec
from tests.support import unique
from tests.support.cluster import events_of, eventually
from worker.kube.resources import FLAVORS, PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS
from worker.manifests import read_objects
from worker.sandbox.objects import a_flavor, a_job, an_object
from worker.sandbox.status import condition, is_true

SPOT = {"key": "spot", "value": "true", "effect": "NoSchedule"}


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


async def test_the_workload_is_the_one_kueue_would_make(submit):
    story = await submit(
        a_job(
            parallelism=5,
            completions=3,
            labels={"team": "ml", "other": "x", K + "max-exec-time-seconds": "60"},
            annotations={"provreq." + K + "ttl": "5", "note": "x"},
            pod_metadata={"annotations": {K + "podset-required-topology": "rack"}},
        )
    )
    workload = await story.workload()
    metadata, spec, uid = workload["metadata"], workload["spec"], story.created["metadata"]["uid"]
    assert metadata["labels"] == {K + "job-uid": uid, "team": "ml"}
    assert metadata["annotations"] == {"provreq." + K + "ttl": "5"}
    assert metadata["finalizers"] == [K + "resource-in-use"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": uid}
    assert metadata["ownerReferences"] == [owner | {"controller": True, "blockOwnerDeletion": True}]
    assert (spec["queueName"], spec["priority"], spec["maximumExecutionTimeSeconds"]) == ("main", 0, 60)
    (pod_set,) = spec["podSets"]
    assert (pod_set["name"], pod_set["count"]) == ("main", 3)
    assert pod_set["template"]["metadata"]["labels"] == {"batch.kubernetes.io/job-name": "job"}
    assert pod_set["topologyRequest"] == {
        "required": "rack",
        "podIndexLabel": "batch.kubernetes.io/job-completion-index",
    }
    assert await story.events("CreatedWorkload")


async def test_a_start_merges_the_flavor_and_the_check(submit, make_flavor):
    story = await submit(a_job(pod={"nodeSelector": {"disk": "ssd"}, "tolerations": [SPOT]}))
    flavor = await make_flavor(
        {"zone": "a"}, [SPOT | {"operator": "Equal"}, {"key": "gpu", "operator": "Exists"}]
    )
    update = {"name": "main", "annotations": {"consume": "pr-1"}, "nodeSelector": {"pool": "p"}}
    workload = await story.workload()
    job = await story.run(flavor, checks={"provisioning": [update]})

    assert pod_spec(job)["nodeSelector"] == {"disk": "ssd", "zone": "a", "pool": "p"}
    assert pod_spec(job)["tolerations"] == [SPOT, {"key": "gpu", "operator": "Exists"}]
    assert annotations(job["spec"]["template"]) == {
        "consume": "pr-1",
        K + "workload": workload["metadata"]["name"],
    }
    assert job["spec"]["template"]["metadata"]["labels"][K + "podset"] == "main"
    assert len(await story.events("Started")) == 1
    # What the admission added is no mismatch: the same Workload goes on to be ready.
    ready = await story.workload(lambda w: is_true(w, "PodsReady"))
    assert ready["metadata"]["uid"] == workload["metadata"]["uid"]


async def test_a_start_is_one_request_and_is_timed_once(submit, usher, make_flavor):
    async def counts():
        requests = "usher_kube_requests_total"
        return [
            await usher.metric(requests, verb="get"),
            await usher.metric(requests, verb="patch"),
            await usher.metric("usher_admission_to_start_seconds_count", kind="jobs.batch"),
        ]

    flavor = await make_flavor({"zone": "a"})
    story = await submit(a_job())
    # A notice that is decided on snapshots shows that both have arrived.
    await story.scheduler.reserve(story.created, flavor, checks={"slow": []})
    await story.scheduler.write(story.created, lambda w: with_check_message(w, "Waiting for nodes"))
    (pending,) = await story.events("UpdatedAdmissionCheck")
    assert pending["message"] == "slow: Waiting for nodes"
    before = await counts()
    await story.start(flavor, checks={"slow": []})
    await story.events("Started")
    assert [after - earlier for after, earlier in zip(await counts(), before, strict=True)] == [0, 1, 1]


def with_check_message(workload, message):
    return {
        "admissionChecks": [check | {"message": message} for check in workload["status"]["admissionChecks"]]
    }


async def test_a_conflict_fails_once_and_an_edit_queues_the_job_again(submit, usher, make_flavor):
    conflicts = await usher.metric("usher_conflicts_total", field="nodeSelector")
    story = await submit(a_job(pod={"nodeSelector": {"zone": "b"}}))
    flavor = await make_flavor({"zone": "a"})
    failed = await story.scheduler.admit(story.created, flavor)

    finished = await story.finished()
    (event,) = await story.events("SchedulingFailure")
    job = await story.job()
    assert (finished["reason"], event["type"]) == ("FailedToStart", "Warning")
    assert event["message"] == finished["message"] == annotations(job)["usher/scheduling-failure"]
    for part in ("main", "nodeSelector", "zone", '"a"', '"b"', "template", flavor, "Remove or change"):
        assert part in event["message"]
    assert job["spec"] == story.created["spec"]
    assert await usher.metric("usher_conflicts_total", field="nodeSelector") == conflicts + 1

    await story.edit({"spec": {"template": {"spec": {"nodeSelector": {"zone": "a"}}}}})
    await story.replacement_of(failed)
    await story.job(lambda job: "usher/scheduling-failure" not in annotations(job))
    await story.start(flavor)
    assert len(await story.events("SchedulingFailure")) == 1


async def test_long_values_are_cut_to_fit_the_event(submit):
    story = await submit(a_job(pod_metadata={"annotations": {"the-key": "é" * 2000}}))
    update = {"name": "main", "annotations": {"the-key": "ß" * 2000}}
    await story.scheduler.admit(story.created, checks={"check": [update]})
    (event,) = await story.events("SchedulingFailure")
    assert len(event["message"].encode()) <= 1024
    assert all(part in event["message"] for part in ("the-key", "ééé", "ßßß", "check"))


async def test_a_missing_flavor_is_waited_for(submit, usher, kube):
    story, flavor = await submit(a_job()), unique("late")
    await story.scheduler.admit(story.created, flavor)
    (event,) = await story.events("ResourceFlavorNotFound")
    assert flavor in event["message"]

    async def stuck_owners(count):
        return await usher.metric("usher_stuck_owners") == count

    await eventually(lambda: stuck_owners(1))
    await kube.create(FLAVORS, "", a_flavor(flavor, {"zone": "z"}))
    job = await story.job(lambda job: not job["spec"]["suspend"])
    assert pod_spec(job)["nodeSelector"] == {"zone": "z"}
    await eventually(lambda: stuck_owners(0))


async def test_priority_comes_from_the_label_before_the_pod(submit, kube):
    pod_class, first, second = unique("pod"), unique("first"), unique("second")
    await kube.create(PRIORITY_CLASSES, "", an_object(PRIORITY_CLASSES, pod_class, value=7))
    plain = await submit(a_job("plain", pod={"priorityClassName": pod_class}))
    spec = (await plain.workload())["spec"]
    assert spec["priority"] == 7
    assert spec["priorityClassRef"] == {
        "group": "scheduling.k8s.io",
        "kind": "PriorityClass",
        "name": pod_class,
    }

    story = await submit(a_job(pod={"priorityClassName": pod_class}, labels={K + "priority-class": first}))
    await story.events("WorkloadPriorityClassNotFound")
    assert not await story.workloads()
    for name, value in ((first, 100), (second, 200)):
        await kube.create(
            WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, name, value=value)
        )
    assert (await story.workload())["spec"]["priority"] == 100
    await story.run()
    await story.edit({"metadata": {"labels": {K + "priority-class": second}}})
    spec = (await story.workload(lambda w: w["spec"]["priority"] == 200))["spec"]
    assert spec["priorityClassRef"]["name"] == second


async def test_pods_ready_is_written_when_true_and_then_whenever_it_changes(submit):
    story = await submit(a_job(parallelism=2))
    await story.run(pods=1)
    await story.events("Started")
    assert not condition(await story.workload(), "PodsReady")
    for ready, reason in ((2, "Started"), (1, "WaitForRecovery"), (2, "Recovered")):
        await story.edit({"status": {"active": 2, "ready": ready}}, "status")
        workload = await story.workload(
            lambda w, reason=reason: condition(w, "PodsReady").get("reason") == reason
        )
        assert is_true(workload, "PodsReady") == (ready == 2)
        assert is_true(workload, "Admitted")


async def test_finished_pods_are_reclaimed(submit):
    story = await submit(a_job(parallelism=4, completions=5))
    await story.run(pods=4)
    await story.edit({"status": {"active": 2, "ready": 2, "succeeded": 3}}, "status")
    await story.workload(lambda w: w["status"]["reclaimablePods"] == [{"name": "main", "count": 2}])


@pytest.mark.parametrize(
    ("marks", "word"),
    [
        ({"labels": {K + "prebuilt-workload-name": "mine"}}, "prebuilt"),
        ({"annotations": {K + "prebuilt-workload-name": "mine"}}, "prebuilt"),
        ({"annotations": {K + "elastic-job": "true"}}, "elastic"),
        ({"annotations": {K + "job-min-parallelism": "many"}}, "job-min-parallelism"),
    ],
)
async def test_what_is_not_supported_is_refused_and_held(submit, marks, word):
    story = await submit(a_job(suspend=False, **marks))
    (event,) = await story.events("Refused")
    assert event["type"] == "Warning"
    assert word in event["message"]
    await story.restored()
    assert not await story.workloads()


async def test_limits_that_come_back_as_requests_keep_the_workload(submit, kube):
    job = a_job("x" * 63)
    pod_spec(job)["containers"][0]["resources"] = {"limits": {"cpu": "100m"}}
    story = await submit(job)
    workload = await story.workload()
    fill = {
        "op": "add",
        "path": "/spec/podSets/0/template/spec/containers/0/resources/requests",
        "value": {"cpu": "0.1"},
    }
    await kube.patch(WORKLOADS, story.namespace, workload["metadata"]["name"], [fill])
    await story.start()
    assert (await story.workload())["metadata"]["uid"] == workload["metadata"]["uid"]
    assert not await events_of(kube, story.created, "DeletedWorkload")


async def test_kueues_example_jobs_start_and_are_restored(submit, shared, make_flavor):
    flavor = await make_flavor({"example": "yes"})
    files = sorted((shared / "examples" / "kueue").glob("*.yaml"))
    jobs = [obj for file in files for obj in read_objects(file) if obj["kind"] == "Job"]
    assert len(jobs) >= 10
    for number, job in enumerate(jobs):
        job["metadata"] = {"name": f"example-{number}", "labels": job["metadata"]["labels"]}
        job["spec"]["suspend"] = True
        story = await submit(job)
        assert pod_spec(await story.start(flavor))["nodeSelector"]["example"] == "yes"
        await story.scheduler.evict(story.created)
        await story.restored()
        await story.released()
