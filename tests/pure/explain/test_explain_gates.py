"""Kinds that are held by gates start pod by pod, so their pods are part of the answer."""

import json

import pytest

from tests.pure.podset.saved import a_flavor, a_template, a_workload
from worker.api import keys
from worker.api.placement import Placement
from worker.kinds.loader import known_kinds
from worker.text import digest
from worker.unit.annotations import Applied, AppliedPodSet

GATES = [{"name": keys.ADMISSION_GATE}]
TEMPLATE = {"podTemplateSpec": {"spec": {"schedulingGates": GATES}}}
APP = {
    "apiVersion": "spark.apache.org/v1",
    "kind": "SparkApplication",
    "metadata": {
        "name": "pi",
        "namespace": "ml",
        "labels": {keys.GATED_QUEUE_NAME: "team"},
        "annotations": {keys.SEATS: "driver"},
    },
    "spec": {
        "sparkConf": {"spark.executor.instances": "2"},
        "driverSpec": TEMPLATE,
        "executorSpec": TEMPLATE,
    },
}


def its_workload(name="pi", api_version=APP["apiVersion"]):
    workload = a_workload(
        name, podSets=known_kinds()["sparkapplications.spark.apache.org"].read(APP).details.entries
    )
    owner = {"apiVersion": api_version, "kind": APP["kind"], "name": "pi", "controller": True}
    workload["metadata"]["ownerReferences"] = [owner]
    workload["status"]["admission"]["podSetAssignments"] = [
        {"name": role, "flavors": {"cpu": "a"}} for role in ("driver", "executor")
    ]
    return workload


def a_pod(name, phase="Pending", **spec):
    labels = {"spark.operator/spark-app-name": "pi", "spark-role": name.partition("-")[0]}
    metadata = {"name": name, "namespace": "ml", "uid": name, "resourceVersion": "1", "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "status": {"phase": phase}} | a_template(metadata, **spec)


def executors(count, **spec):
    return [a_pod(f"executor-{number}", schedulingGates=GATES, **spec) for number in range(count)]


@pytest.fixture
def explain(usher, save):
    def run(*pods):
        saved = save(APP, its_workload(), a_flavor("a", nodeLabels={"zone": "a"}), *pods)
        return json.loads(usher("explain", "sparkapplication/pi", "-f", saved, "-o", "json").out)

    return run


def test_a_seat_counts_only_while_its_pod_lives(explain):
    assert explain()["state"] == explain(a_pod("driver"))["state"] == "running"
    assert "waiting for its operator to create pods" in explain(a_pod("driver", "Failed"))["summary"]


def test_pods_beyond_the_admission_are_named(explain):
    (note,) = explain(a_pod("driver"), *executors(4))["notes"]
    assert note.startswith("Pod executor-2 and 1 more stay gated")


def test_a_conflict_that_only_pods_have_shows_both_sides_once(explain):
    answer = explain(*executors(2, nodeSelector={"zone": "b"}))
    assert (answer["state"], len(answer["problems"])) == ("failed", 1)
    sides = [(each["value"], each["origin"]) for each in answer["podSets"][1]["values"] if each["conflict"]]
    assert sides == [("a", "flavor a"), ("b", "pod executor-0")]


def test_a_later_pod_that_conflicts_stays_gated_and_the_rest_run_on(usher, save):
    zone = Placement(node_selector={"zone": "a"})
    given = {"driver": AppliedPodSet(1, zone), "executor": AppliedPodSet(2, zone)}
    applied = Applied("pi", digest(["", [["a"], ["a"]], None]), given)
    app = APP | {"metadata": APP["metadata"] | {"annotations": {keys.APPLIED: applied.encode()}}}

    def explain(*pods):
        saved = save(app, its_workload(), a_flavor("a"), *pods, *executors(1, nodeSelector={"zone": "b"}))
        return json.loads(usher("explain", "sparkapplication/pi", "-f", saved, "-o", "json").out)

    beside, alone = explain(a_pod("driver")), explain()
    assert (beside["state"], beside["problems"], alone["state"]) == ("running", [], "stuck")
    assert "Pod executor-0 stays gated: conflict in pod set executor" in beside["notes"][-1]
    assert alone["summary"].endswith(beside["notes"][-1])


def test_the_workloads_of_two_operators_are_told_apart(usher, save):
    saved = save(its_workload("apache"), its_workload("kubeflow", "sparkoperator.k8s.io/v1beta2"))
    assert "more than one object" in usher("explain", "sparkapplication/pi", "-f", saved).err
    run = usher("explain", "sparkapplications.sparkoperator.k8s.io/pi", "-f", saved, "-o", "json")
    assert json.loads(run.out)["workload"] == "kubeflow"
