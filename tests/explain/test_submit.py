"""`--submit` and a waiting job's JSON, on an API server with no Kueue and no webhook."""

import asyncio
import json
import sys

import pytest
import yaml

from tests.support import unique
from tests.support.queues import a_cluster_queue, a_local_queue, user_with
from worker.api import keys
from worker.errors import UsherError
from worker.explain.answers import before_submitting, in_cluster
from worker.explain.files import Files
from worker.explain.layout import Layout
from worker.explain.target import Target
from worker.explain.terminal import explanation_lines
from worker.kinds.loader import known_kinds
from worker.kube.resources import (
    CLUSTER_QUEUES,
    CONFIG_MAPS,
    JOBS,
    LIMIT_RANGES,
    LOCAL_QUEUES,
    NAMESPACES,
    PODS,
    WORKLOADS,
    Resource,
)
from worker.sandbox.objects import DEPLOYMENTS, QUEUE, a_job, a_namespace, an_object

CRON_JOBS = Resource("batch", "v1", "cronjobs", "CronJob")
READ = ["get", "list"]


@pytest.fixture(scope="module")
async def cluster_queue(shared, kube, make_flavor):
    name = unique("queue")
    await kube.create(
        CLUSTER_QUEUES, "", a_cluster_queue(name, {await make_flavor({"zone": "a"}): {"cpu": 2}})
    )
    return name


@pytest.fixture(autouse=True)
async def queue(kube, namespace, cluster_queue):
    await kube.create(LOCAL_QUEUES, namespace, a_local_queue(QUEUE, cluster_queue))


@pytest.fixture
def save(tmp_path):
    def write(*objects):
        (tmp_path / "job.yaml").write_text(yaml.safe_dump_all(objects))
        return tmp_path / "job.yaml"

    return write


@pytest.fixture
def foretell(plane, namespace, save):
    def ask(*objects, kubeconfig=plane.kubeconfig):
        return before_submitting(str(kubeconfig), None, known_kinds(), namespace, Files([save(*objects)]))

    return ask


@pytest.fixture
def make(kube, namespace):
    def workload(name, count, priority=0):
        pod_set = {"name": "main", "count": count, "template": a_job()["spec"]["template"]}
        spec = {"queueName": QUEUE, "priority": priority, "podSets": [pod_set]}
        return kube.create(WORKLOADS, namespace, an_object(WORKLOADS, name, spec=spec))

    return workload


def a_deployment(cpu):
    template = a_job(
        requests={"cpu": cpu}, pod={"restartPolicy": "Always"}, pod_metadata={"labels": {"app": "a"}}
    )
    spec = {
        "replicas": 9,
        "selector": {"matchLabels": {"app": "a"}},
        "template": template["spec"]["template"],
    }
    return an_object(DEPLOYMENTS, "web", {keys.QUEUE_NAME: QUEUE}, spec=spec)


def a_cron_job(job):
    template = {"metadata": job["metadata"], "spec": job["spec"]}
    return an_object(CRON_JOBS, "nightly", spec={"schedule": "@daily", "jobTemplate": template})


def a_group(size):
    labels = {keys.QUEUE_NAME: QUEUE, keys.POD_GROUP: "gang"}
    metadata = {"labels": labels, "annotations": {keys.POD_GROUP_TOTAL: str(size)}}
    spec = a_job()["spec"]["template"]["spec"]
    return [
        an_object(PODS, "") | {"metadata": metadata | {"name": f"pod-{index}"}, "spec": spec}
        for index in range(size)
    ]


GENEROUS = an_object(
    LIMIT_RANGES, "big", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": 3}}]}
)
WAITS = "waiting-for-quota"
CASES = {
    "fits": ([a_job(parallelism=2)], WAITS, "job/job would join queue main, which has room for it now."),
    "generated name": (
        [a_job() | {"metadata": {"generateName": "a-", "labels": {keys.QUEUE_NAME: QUEUE}}}],
        WAITS,
        "job/a- would",
    ),
    "a null namespace": (
        [a_job() | {"metadata": a_job()["metadata"] | {"namespace": None}}],
        WAITS,
        "has room",
    ),
    "no requests": ([a_job(requests={})], WAITS, "and requests no resources"),
    "no webhook": ([a_job(suspend=False)], WAITS, "No webhook would hold it"),
    "gated": ([a_job(annotations={keys.ADMISSION_GATED_BY: "a.io/b"})], WAITS, "once its annotation"),
    "its own queue": (
        [a_job(queue="new"), a_local_queue("new", "absent")],
        "stuck",
        "leads to ClusterQueue absent",
    ),
    "its own LimitRange": ([GENEROUS, a_job(requests={})], "stuck", "3 cpu of flavor"),
    "uncovered": ([a_job(requests={"memory": "1Gi"})], "stuck", "does not cover"),
    "no priority class": ([a_job(labels={keys.PRIORITY_CLASS: "absent"})], "stuck", "absent does not exist"),
    "misspelt field": ([a_job(paralelism=2)], "stuck", "paralelism"),
    "invalid, beside a namesake": (
        [an_object(CONFIG_MAPS, "job"), a_job(parallelism=-1)],
        "stuck",
        "spec.parallelism: Invalid value",
    ),
    "refused by Usher": ([a_job(labels={keys.MAX_EXEC_SECONDS: "soon"})], "stuck", "must be a whole number"),
    "unqueued": ([a_job(queue=None, suspend=False)], "not-queued", "lacks the label"),
    "suspended for ever": ([a_job(queue=None)], "stuck", "with nothing to start it"),
    "cron job": ([a_cron_job(a_job(parallelism=3))], "stuck", "job/nightly could never run"),
    "pod by pod": ([a_deployment("2")], WAITS, "deployment/web would join"),
    "too large a pod": ([a_deployment("3")], "stuck", "3 cpu of flavor"),
    "2.0 pods": ([a_job(parallelism=2.0)], WAITS, "has room"),
    "misspelt metadata": ([a_job() | {"metadata": {"name": "job", "lables": {"a": "b"}}}], "stuck", "lables"),
    "elastic": ([a_job(annotations={keys.ELASTIC_JOB: "true"}, parallelism=3)], "stuck", "3 cpu of flavor"),
    "prebuilt, later": (
        [a_job(labels={keys.PREBUILT_WORKLOAD: "w"})],
        "no-workload",
        "Workload w does not exist",
    ),
    "a group": (a_group(3), "stuck", "pod group gang could never run"),
}


@pytest.mark.parametrize(("objects", "state", "words"), CASES.values(), ids=CASES)
async def test_what_would_become_of_a_job(foretell, objects, state, words):
    (answer,) = await foretell(*objects)
    said = " ".join([answer.summary, *answer.notes])
    assert (answer.state, words in said) == (state, True), said


async def test_the_exit_status_and_that_nothing_is_created(plane, kube, namespace, save):
    async def run(*objects):
        words = ["explain", "--submit", "-f", save(*objects), "-n", namespace, "-o", "json"]
        words += ["--kubeconfig", plane.kubeconfig]
        process = await asyncio.create_subprocess_exec(sys.executable, "-m", "worker", *words, stdout=-1)
        out, _ = await process.communicate()
        return process.returncode, [each["state"] for each in json.loads(out)]

    assert await run(a_job()) == (0, [WAITS])
    assert await run(a_job(), a_job("other", queue="mian")) == (1, [WAITS, "stuck"])
    assert await kube.items(JOBS, namespace) == await kube.items(WORKLOADS, namespace) == []


async def test_files_that_cannot_be_judged(foretell):
    elsewhere = a_job() | {"metadata": {"name": "job", "namespace": "other"}}
    faults = {
        "hold no job": GENEROUS,
        "no such kind": a_job() | {"kind": "Jbo"},
        "which -n names": elsewhere,
        "Out of range": a_job(parallelism=float("nan")),
    }
    for words, obj in faults.items():
        with pytest.raises(UsherError, match=words):
            await foretell(obj)


async def test_with_rights_in_one_namespace(plane, kube, namespace, cluster_queue, foretell):
    await kube.create(LOCAL_QUEUES, namespace, a_local_queue("default", cluster_queue))
    user = await user_with(plane, kube, namespace, {WORKLOADS: READ, LOCAL_QUEUES: READ})
    (answer,) = await foretell(a_job(queue=None, parallelism=99), kubeconfig=user)
    assert (answer.state, answer.queue, answer.as_json()["quota"]) == (WAITS, "default", [])
    assert "cannot be told" in answer.summary
    for unread in ("A dry run failed", f"ClusterQueue {cluster_queue} could not", "LimitRanges could not"):
        assert any(unread in note for note in answer.notes), answer.notes

    status = {"flavorsReservation": [{"name": "a", "resources": [{"name": "cpu", "total": "0"}]}]}
    await kube.patch(LOCAL_QUEUES, namespace, QUEUE, {"status": status}, subresource="status")
    (answer,) = await foretell(a_job(requests={"memory": "1Gi"}), kubeconfig=user)
    assert (answer.state, "does not cover memory. So it will" in answer.summary) == (WAITS, True)


async def test_a_namespace_in_the_files_keeps_its_labels(kube, namespace, foretell):
    await kube.patch(NAMESPACES, "", namespace, {"metadata": {"labels": {"team": "a"}}})
    picky = a_cluster_queue("picky", {"any": {"cpu": 1}}, namespaceSelector={"matchLabels": {"team": "a"}})
    (answer,) = await foretell(a_namespace(namespace), picky, a_local_queue(QUEUE, "picky"), a_job())
    assert "has room" in answer.summary


async def test_a_prebuilt_workload(make, foretell, scheduler, make_flavor):
    workload, named = await make("ready", 2), {keys.PREBUILT_WORKLOAD: "ready"}
    (fitting,) = await foretell(a_job(labels=named, parallelism=2))
    assert (fitting.state, fitting.workload, fitting.as_json()["requests"]) == (WAITS, "ready", {"cpu": "2"})
    (other,) = await foretell(a_job(labels=named))
    assert (other.state, "out of sync" in other.summary) == ("stuck", True), other.summary
    await scheduler.admit(workload, await make_flavor({}))
    assert "would start at once" in (await foretell(a_job(labels=named, parallelism=2)))[0].summary


async def test_a_waiting_workload(plane, kube, namespace, cluster_queue, make):
    made, _ = await make("ours", 2), await make("urgent", 1, priority=1)
    (flavor,) = (await kube.get(CLUSTER_QUEUES, "", cluster_queue))["spec"]["resourceGroups"][0]["flavors"]
    reserved = [{"name": flavor["name"], "resources": [{"name": "cpu", "total": "0.5"}]}]
    await kube.patch(
        CLUSTER_QUEUES, "", cluster_queue, {"status": {"flavorsReservation": reserved}}, subresource="status"
    )

    answer = await in_cluster(
        str(plane.kubeconfig), None, known_kinds(), namespace, Target("workload", "ours")
    )
    amounts = {"nominal": "2", "used": "500m", "borrowed": "0", "asked": "2"}
    assert (
        answer.as_json().items()
        >= {
            "requests": {"cpu": "2"},
            "waitingSince": made["metadata"]["creationTimestamp"],
            "position": {"localQueue": 2, "clusterQueue": 2, "estimated": True},
            "quota": [{"flavor": flavor["name"], "resource": "cpu", **amounts}],
            "holders": [],
        }.items()
    )
    lines = [" ".join(line.split()) for line in explanation_lines(answer, Layout(200, False))]
    assert "Place 2 in its queue, 2 in its ClusterQueue (an estimate)" in lines
    assert f"{flavor['name']} cpu 2 500m 0 1500m 2 500m" in lines
    assert any("visibility API is off" in line for line in lines)
