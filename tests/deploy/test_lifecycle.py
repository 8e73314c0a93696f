"""The installed chart at work: each role with its own account's token and the chart's own arguments."""

import json
import os
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.admin.helpers import controlled_by, file_workload
from tests.deploy.helm import HOME, ROLES, TRAINING, run
from tests.deploy.node import Node
from tests.support import unique
from tests.support.cluster import eventually, refreshed
from tests.support.driver import kubectl, pod_spec
from tests.support.judge import BEYOND_QUOTA
from worker.api import keys
from worker.kube.errors import ApiError
from worker.kube.resources import (
    LOCAL_QUEUES,
    PODS,
    PRIORITY_CLASSES,
    SCHEDULING_CLASSES,
    WORKLOADS,
    Resource,
)
from worker.sandbox.controllers import controllers
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import JOBS, a_job, an_object
from worker.sandbox.programs import find_program
from worker.webhook.unqueued import REVIEWED

pytestmark = [pytest.mark.pods, pytest.mark.stand_in]

TRAININGS = Resource("example.com", "v1", "trainings", "Training")
CRON_JOBS = Resource("batch", "v1", "cronjobs", "CronJob")
TEMPLATE = a_job()["spec"]["template"]
GATES = [{"name": keys.ADMISSION_GATE}, {"name": keys.TOPOLOGY_GATE}]
DEFAULT_QUEUE = an_object(LOCAL_QUEUES, "default", spec={"clusterQueue": "all"})


@pytest.fixture(scope="module", autouse=True)
async def with_pods(plane):
    async with controllers(plane):
        yield


@pytest.fixture(scope="module")
async def roles(plane, kube, helm_in_cluster, namespace_selector):
    await install_crds(kube, [minimal_crd(TRAININGS), minimal_crd(SCHEDULING_CLASSES, "Cluster")])
    await helm_in_cluster.install(
        customKinds=[
            TRAINING | {"declaration": TRAINING["declaration"] | {"ignore": "has(self.spec.ignored)"}}
        ],
        namespaceSelector={"matchLabels": dict([namespace_selector.split("=")])},
        labelKeysToCopy=["team"],
        cozystack={"podWebhook": True},
        webhook={"timeoutSeconds": 30},
    )
    async with Node(plane, kube).running(*ROLES) as processes:
        yield processes


@pytest.fixture(autouse=True)
async def no_request_is_forbidden(roles):
    yield
    for process in roles.values():
        assert not await process.metric("usher_kube_requests_total", code="403"), process.output


def a_pod(name, labels={}, **spec):  # noqa: B006
    return an_object(PODS, name, labels, spec=TEMPLATE["spec"] | spec)


async def test_a_job_is_held_started_evicted_and_finished(kube, submit, make_flavor):
    await kube.create(PRIORITY_CLASSES, "", an_object(PRIORITY_CLASSES, "high", value=7))
    story = await submit(a_job(suspend=False, labels={"team": "a"}, pod={"priorityClassName": "high"}))
    assert story.created["spec"]["suspend"]
    workload = await story.workload()
    assert (workload["metadata"]["labels"]["team"], workload["spec"]["priority"]) == ("a", 7)
    with pytest.raises(ApiError, match="denied the request"):
        await story.edit({"spec": {"suspend": False}})

    (pod,) = await story.run(await make_flavor({"zone": "a"}))
    assert pod["spec"]["nodeSelector"] == {"zone": "a"}
    await story.evict()
    await story.restored()
    await story.released()

    await story.run(await make_flavor({"zone": "b"}))
    await story.finish_pods()
    assert (await story.finished())["reason"] == "Succeeded"


async def test_a_resized_job_keeps_its_workload(submit):
    story = await submit(a_job(completions=2))
    old = await story.workload()
    await story.edit({"spec": {"parallelism": 2}})
    resized = await story.workload(lambda workload: workload["spec"]["podSets"][0]["count"] == 2)
    assert resized["metadata"]["uid"] == old["metadata"]["uid"]


async def test_a_conflict_is_a_scheduling_failure(submit, make_flavor):
    story = await submit(a_job(pod={"nodeSelector": {"zone": "a"}}))
    await story.admit(await make_flavor({"zone": "b"}))
    assert (await story.finished())["reason"] == "FailedToStart"
    (event,) = await story.events("SchedulingFailure")
    assert "zone" in event["message"]


async def test_a_gated_kind_is_seated_and_evicted(kube, namespace, submit, make_flavor):
    training = an_object(TRAININGS, "t", {keys.GATED_QUEUE_NAME: "main"}, spec={"template": TEMPLATE})
    training = await submit(training, pods="example.com/training=t")
    assert pod_spec(training.created)["schedulingGates"] == GATES
    await kube.create(PODS, namespace, a_pod("t-0", {"example.com/training": "t"}, schedulingGates=GATES))
    with pytest.raises(ApiError) as refused:
        await kube.patch(PODS, namespace, "t-0", {"spec": {"schedulingGates": None}})
    assert "only Usher may remove the scheduling gate" in refused.value.message

    (pod,) = await training.run(await make_flavor({"zone": "a"}), pods=1)
    assert pod["spec"]["nodeSelector"] == {"zone": "a"}
    await training.evict()
    await training.released()
    assert await training.pods() == []


async def test_the_default_queue_takes_an_unlabelled_job(kube, namespace, submit):
    await kube.create(LOCAL_QUEUES, namespace, DEFAULT_QUEUE)
    story = await submit(a_job(queue=None, suspend=False))
    assert (await story.workload())["spec"]["queueName"] == "default"


async def test_a_scheduling_class_reaches_pods_and_the_merge(kube, submit, make_namespace, make_flavor):
    pinned = an_object(SCHEDULING_CLASSES, "pinned", spec={"nodeSelector": {"zone": "a"}})
    await kube.create(SCHEDULING_CLASSES, "", pinned)
    namespace = await make_namespace({keys.SCHEDULING_CLASS: "pinned"})
    assert (await kube.create(PODS, namespace, a_pod("p")))["spec"]["schedulerName"] == "cozystack-scheduler"
    story = await submit(a_job(), namespace=namespace)
    await story.admit(await make_flavor({"zone": "b"}))
    assert "pinned" in (await story.finished())["message"]


async def left_to_kueue(roles, wanted):
    for process in roles.values():

        async def agrees(process=process):
            return await process.metric("usher_kind_left_to_kueue", kind=JOBS.name) == wanted

        await eventually(agrees)


async def test_a_kind_is_left_alone_while_kueue_claims_it(kube, namespace, roles, configure_kueue, scheduler):
    await kube.create(LOCAL_QUEUES, namespace, DEFAULT_QUEUE)
    await configure_kueue("integrations: {frameworks: [batch/job]}")
    await left_to_kueue(roles, 1)
    for process in roles.values():
        assert "batch/job" in process.logs("leaving a kind to Kueue", kind=JOBS.name)[-1]["cause"]
    job = await kube.create(JOBS, namespace, a_job(suspend=False))
    assert not job["spec"]["suspend"]
    unlabelled = await kube.create(JOBS, namespace, a_job("unlabelled", queue=None))
    assert keys.QUEUE_NAME not in unlabelled["metadata"].get("labels", {})

    await configure_kueue("integrations: [")
    for process in roles.values():
        await eventually(partial(process.logs, "keeping Kueue's last configuration"))
    training = an_object(TRAININGS, "t", {keys.GATED_QUEUE_NAME: "main"}, spec={"template": TEMPLATE})
    await scheduler.workload_of(await kube.create(TRAININGS, namespace, training))
    assert len(await kube.items(WORKLOADS, namespace)) == 1
    assert (await refreshed(kube, JOBS, job))["metadata"]["generation"] == 1
    assert "annotations" not in (await refreshed(kube, JOBS, job))["metadata"]

    await configure_kueue("integrations: {frameworks: [pod]}")
    await left_to_kueue(roles, 0)
    await scheduler.workload_of(job)
    assert (await refreshed(kube, JOBS, job))["spec"]["suspend"]
    assert (await kube.create(JOBS, namespace, a_job("later", suspend=False)))["spec"]["suspend"]


async def test_kueues_labels_are_copied_beside_the_charts(kube, namespace, roles, configure_kueue, scheduler):
    await configure_kueue("{}")
    await left_to_kueue(roles, 1)
    await configure_kueue("integrations: {frameworks: [pod], labelKeysToCopy: [cost]}")
    await left_to_kueue(roles, 0)
    job = await kube.create(JOBS, namespace, a_job(labels={"team": "a", "cost": "b", "other": "c"}))
    labels = (await scheduler.workload_of(job))["metadata"]["labels"]
    assert [labels.get(key) for key in ("team", "cost", "other")] == ["a", "b", None]


async def test_doctor_passes_once_the_notes_are_followed(
    plane, configure_kueue, helm_in_cluster, namespace, tmp_path
):
    paragraphs = (await helm_in_cluster("get", "notes", "usher")).split("\n\n")
    (integrations,) = (text for text in paragraphs if "externalFrameworks:" in text)
    (commands,) = (text for text in paragraphs if "usher doctor" in text)
    await configure_kueue(f"{integrations}\n    frameworks: [ray.io/rayjob]\n")

    folders = (Path(sys.executable).parent, (await find_program("kubectl")).parent)
    env = {"PATH": os.pathsep.join(map(str, folders)), "KUBECONFIG": plane.kubeconfig, "HOME": tmp_path}
    said = await run("/bin/sh", "-ec", f"{commands} --output=json", env=env, cwd=tmp_path)
    unchecked = {finding["check"] for finding in json.loads(said) if finding["status"] != "ok"}
    assert unchecked == {"redis", "processes"}, said


async def test_no_job_escapes_the_default_queue_in_an_outage(plane, kube, namespace, make_namespace, roles):
    def unlabelled(controller=None):
        job = a_job(unique("job"), queue=None, suspend=False)
        job["metadata"] |= {"ownerReferences": [controlled_by(controller)] if controller else []}
        return job

    async def refused(obj, by="create"):
        stored, said = await kubectl(plane.kubeconfig, namespace, by, obj)
        return stored is None and "Usher's webhook" in said

    elsewhere = await make_namespace()
    await kube.create(LOCAL_QUEUES, namespace, DEFAULT_QUEUE)
    await kube.create(LOCAL_QUEUES, "default", DEFAULT_QUEUE)
    training = an_object(TRAININGS, "t", spec={"template": TEMPLATE})
    ours = await kube.create(TRAININGS, namespace, training | {"metadata": {"name": "parent"}})
    schedule = {"schedule": "@daily", "jobTemplate": {"spec": {"template": TEMPLATE}}}
    unqueued, kueues = [
        await kube.create(CRON_JOBS, namespace, an_object(CRON_JOBS, name, spec=schedule)) for name in "ab"
    ]
    await file_workload(kube, kueues)

    roles["webhook"].kill()
    try:
        await eventually(lambda: refused(unlabelled(), "create --dry-run=server"), every=1)
        assert await refused(unlabelled(), "apply --server-side")
        assert await refused(unlabelled(unqueued))
        assert await refused(training)
        await kube.create(JOBS, namespace, unlabelled(ours))
        await kube.create(JOBS, elsewhere, unlabelled())
        await kube.create(JOBS, "default", unlabelled())
    finally:
        await roles["webhook"].start()

    for by in ("create", "apply --server-side"):
        for parent, queue in ((None, "default"), (unqueued, "default"), (kueues, None)):
            stored, said = await kubectl(plane.kubeconfig, namespace, by, unlabelled(parent))
            assert stored, said
            assert stored["metadata"].get("labels", {}).get(keys.QUEUE_NAME) == queue
            assert not REVIEWED.keys() & (await refreshed(kube, JOBS, stored))["metadata"].keys()
    ignored = await kube.create(TRAININGS, namespace, training | {"spec": {"ignored": True}})
    assert "labels" not in ignored["metadata"]


async def test_an_outage_of_the_webhook_blocks_only_queued_jobs(kube, namespace, roles, submit, history):
    history.excuse(BEYOND_QUOTA, lambda pod: pod["metadata"]["name"] == "plain")
    waiting = await submit(a_job("waiting"))
    system_pod = await kube.create(PODS, "kube-system", a_pod("gated", schedulingGates=GATES))
    roles["webhook"].kill()
    try:
        with pytest.raises(ApiError, match="failed calling webhook"):
            await kube.create(JOBS, namespace, a_job("queued"))
        await kube.create(JOBS, namespace, a_job("unqueued", queue=None))
        await kube.create(PODS, namespace, a_pod("plain"))
        await kube.patch(PODS, namespace, "plain", {"metadata": {"labels": {"a": "b"}}})
        await kube.create(PODS, "kube-system", a_pod("system"))
        await kube.patch(
            PODS, "kube-system", system_pod["metadata"]["name"], {"spec": {"schedulingGates": None}}
        )
        for unmanaged in ("default", "kube-system", HOME):
            await kube.create(JOBS, unmanaged, a_job("queued"))
        await waiting.start()
    finally:
        await roles["webhook"].start()
