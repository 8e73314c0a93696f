"""From a queued Job to a started one, or to a SchedulingFailure."""

import asyncio
import itertools

import pytest

from tests.support import unique
from tests.support.cluster import events_of, eventually
from tests.support.driver import K, annotations, copied_annotations, pod_spec
from tests.support.judge import BEYOND_QUOTA
from worker.kube.resources import FLAVORS, PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES
from worker.manifests import read_objects
from worker.sandbox.kubelets import READY
from worker.sandbox.objects import a_flavor, a_job, an_object
from worker.sandbox.status import condition, is_true

SPOT = {"key": "spot", "value": "true", "effect": "NoSchedule"}
NOT_READY = {"annotations": {READY: "false"}}

pytestmark = pytest.mark.pods


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher, redis_url):
    async with charted_usher("--redis-url", redis_url, "--label-keys-to-copy", "team") as usher:
        yield usher


async def test_the_workload_is_the_one_kueue_would_make(submit):
    job = await submit(
        a_job(
            parallelism=5,
            completions=3,
            labels={"team": "ml", "other": "x", K + "max-exec-time-seconds": "60"},
            annotations={"provreq." + K + "ttl": "5", "note": "x"},
            pod_metadata={"annotations": {K + "podset-required-topology": "rack"}},
        )
    )
    workload = await job.workload()
    metadata, spec, uid = workload["metadata"], workload["spec"], job.created["metadata"]["uid"]
    assert metadata["labels"] == {K + "job-uid": uid, "team": "ml"}
    assert copied_annotations(workload) == {"provreq." + K + "ttl": "5"}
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
    assert await job.events("CreatedWorkload")


async def test_a_start_merges_the_flavor_and_the_check(submit, make_flavor, make_node):
    job = await submit(a_job(pod={"nodeSelector": {"disk": "ssd"}, "tolerations": [SPOT]}))
    flavor = await make_flavor(
        {"zone": "a"}, [SPOT | {"operator": "Equal"}, {"key": "gpu", "operator": "Exists"}]
    )
    update = {"name": "main", "annotations": {"consume": "pr-1"}, "nodeSelector": {"pool": "p"}}
    workload = await job.workload()
    await make_node({"disk": "ssd", "zone": "a", "pool": "p"}, [SPOT])
    (pod,) = await job.run(flavor, checks={"provisioning": [update]})

    template = (await job.owner())["spec"]["template"]
    assert pod["spec"]["nodeSelector"] == {"disk": "ssd", "zone": "a", "pool": "p"}
    assert template["spec"]["tolerations"] == [SPOT, {"key": "gpu", "operator": "Exists"}]
    assert annotations(pod) == {"consume": "pr-1", K + "workload": workload["metadata"]["name"]}
    assert pod["metadata"]["labels"][K + "podset"] == "main"
    assert len(await job.events("Started")) == 1
    # What the admission added is no mismatch: the same Workload goes on to be ready.
    ready = await job.workload_with("PodsReady")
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
    # A ready pod would cost a further request.
    job, earlier = [await submit(a_job(name, pod_metadata=NOT_READY)) for name in ("job", "earlier")]
    await earlier.reserve(flavor, checks={"slow": []})
    await job.reserve(flavor, checks={"slow": []})
    await job.scheduler.write(job.created, lambda w: with_check_message(w, "Waiting for nodes"))
    (pending,) = await job.events("UpdatedAdmissionCheck")
    assert pending["message"] == "slow: Waiting for nodes"
    # A watch keeps its order, so this start shows that the job's snapshots have arrived.
    await earlier.start(flavor, checks={"slow": []})
    await earlier.events("Started")
    before = await counts()
    await job.start(flavor, checks={"slow": []})
    await job.events("Started")
    assert [now - then for now, then in zip(await counts(), before, strict=True)] == [0, 1, 1]


def with_check_message(workload, message):
    return {
        "admissionChecks": [check | {"message": message} for check in workload["status"]["admissionChecks"]]
    }


@pytest.mark.stand_in
async def test_a_conflict_fails_once_and_an_edit_queues_the_job_again(submit, usher, make_flavor):
    conflicts = await usher.metric("usher_conflicts_total", field="nodeSelector")
    job = await submit(a_job(pod={"nodeSelector": {"zone": "b"}}))
    flavor = await make_flavor({"zone": "a"})
    failed = await job.admit(flavor)

    finished = await job.finished()
    (event,) = await job.events("SchedulingFailure")
    owner = await job.owner()
    assert (finished["reason"], event["type"]) == ("FailedToStart", "Warning")
    assert event["message"] == finished["message"] == annotations(owner)["usher/scheduling-failure"]
    for part in ("main", "nodeSelector", "zone", '"a"', '"b"', "template", flavor, "Remove or change"):
        assert part in event["message"]
    assert owner["spec"] == job.created["spec"]
    assert not await job.pods()
    assert await usher.metric("usher_conflicts_total", field="nodeSelector") == conflicts + 1

    await job.edit({"spec": {"template": {"spec": {"nodeSelector": {"zone": "a"}}}}})
    await job.replacement_of(failed)
    await job.owner(lambda owner: "usher/scheduling-failure" not in annotations(owner))
    await job.run(flavor)
    assert len(await job.events("SchedulingFailure")) == 1


async def test_long_values_are_cut_to_fit_the_event(submit):
    job = await submit(a_job(pod_metadata={"annotations": {"the-key": "é" * 2000}}))
    update = {"name": "main", "annotations": {"the-key": "ß" * 2000}}
    await job.admit(checks={"check": [update]})
    (event,) = await job.events("SchedulingFailure")
    assert len(event["message"].encode()) <= 1024
    assert all(part in event["message"] for part in ("the-key", "ééé", "ßßß", "check"))


@pytest.mark.stand_in
async def test_a_missing_flavor_is_waited_for(submit, usher, kube):
    job, flavor = await submit(a_job()), unique("late")
    await job.admit(flavor)
    (event,) = await job.events("ResourceFlavorNotFound")
    assert flavor in event["message"]

    async def stuck_owners(count):
        return await usher.metric("usher_stuck_owners") == count

    await eventually(lambda: stuck_owners(1))
    await kube.create(FLAVORS, "", a_flavor(flavor, {"zone": "z"}))
    owner = await job.suspended(False)
    assert pod_spec(owner)["nodeSelector"] == {"zone": "z"}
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

    job = await submit(a_job(pod={"priorityClassName": pod_class}, labels={K + "priority-class": first}))
    await job.events("WorkloadPriorityClassNotFound")
    assert not await job.workloads()
    for name, value in ((first, 100), (second, 200)):
        await kube.create(
            WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, name, value=value)
        )
    assert (await job.workload())["spec"]["priority"] == 100
    await job.run()
    await job.edit({"metadata": {"labels": {K + "priority-class": second}}})
    spec = (await job.workload(lambda w: w["spec"]["priority"] == 200))["spec"]
    assert spec["priorityClassRef"]["name"] == second


async def test_pods_ready_is_written_when_true_and_then_whenever_it_changes(submit):
    job = await submit(a_job(parallelism=2, pod_metadata=NOT_READY))
    first, second = await job.run()
    await job.annotate_pods({READY: "true"}, [first])
    await job.owner(lambda owner: owner["status"]["ready"] == 1)
    assert not condition(await job.workload(), "PodsReady")
    for ready, reason in (("true", "Started"), ("false", "WaitForRecovery"), ("true", "Recovered")):
        await job.annotate_pods({READY: ready}, [second])
        workload = await job.workload_with("PodsReady", ready.title())
        assert condition(workload, "PodsReady")["reason"] == reason
        assert is_true(workload, "Admitted")


async def test_finished_pods_are_reclaimed(submit):
    job = await submit(a_job(parallelism=4, completions=5))
    await job.finish_pods((await job.run())[:3])
    await job.workload(lambda w: w["status"]["reclaimablePods"] == [{"name": "main", "count": 2}])
    await job.running(2)


@pytest.mark.parametrize(
    ("marks", "word"),
    [
        ({"labels": {K + "prebuilt-workload-name": "No_name"}}, "prebuilt"),
        ({"annotations": {K + "elastic-job": "true", K + "job-min-parallelism": "1"}}, "elastic"),
        ({"annotations": {K + "job-min-parallelism": "many"}}, "job-min-parallelism"),
    ],
)
async def test_what_is_not_supported_is_refused_and_held(submit, history, marks, word):
    history.excuse(BEYOND_QUOTA)  # With no webhook, it runs until a worker has seen it.
    job = await submit(a_job(suspend=False, **marks))
    (event,) = await job.events("Refused")
    assert event["type"] == "Warning"
    assert word in event["message"]
    await job.restored()
    await job.running(0)
    assert not await job.workloads()


async def test_limits_that_come_back_as_requests_keep_the_workload(submit, kube):
    manifest = a_job("x" * 63)
    pod_spec(manifest)["containers"][0]["resources"] = {"limits": {"cpu": "100m"}}
    job = await submit(manifest)
    path = "/spec/podSets/0/template/spec/containers/0/resources/requests"
    workload = await job.edit_workload([{"op": "add", "path": path, "value": {"cpu": "0.1"}}])
    await job.run()
    assert (await job.workload())["metadata"]["uid"] == workload["metadata"]["uid"]
    assert not await events_of(kube, job.created, "DeletedWorkload")


@pytest.mark.stand_in
async def test_kueues_example_jobs_start_and_are_restored(submit, shared, make_flavor):
    flavor = await make_flavor({"example": "yes"})
    files = sorted((shared / "examples" / "kueue").glob("*.yaml"))
    manifests = [obj for file in files for obj in read_objects(file) if obj["kind"] == "Job"]
    assert len(manifests) >= 10

    async def there_and_back(number, manifest):
        manifest["metadata"] = {"name": f"example-{number}", "labels": manifest["metadata"]["labels"]}
        manifest["spec"]["suspend"] = True
        pod_spec(manifest)["terminationGracePeriodSeconds"] = 0
        job = await submit(manifest)
        assert pod_spec(await job.start(flavor))["nodeSelector"]["example"] == "yes"
        await job.owner(lambda owner: owner["status"]["active"])
        await job.evict()
        await job.restored()
        await job.released()

    await asyncio.gather(*itertools.starmap(there_and_back, enumerate(manifests)))
