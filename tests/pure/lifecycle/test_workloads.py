"""What is written to Workloads, and the stored forms of the `usher/` annotations."""

import pytest
from msgspec.structs import replace

from tests.pure.lifecycle.builders import K, Scene
from worker.api.names import OBJECT_NAME, workload_name
from worker.api.workload import OwnerReference
from worker.sandbox.status import condition
from worker.unit.annotations import Fence, decode_fence, decode_seats
from worker.unit.unit import PodPriority


def name_of(job):
    return workload_name(OwnerReference("batch/v1", "Job", job, "00000000-0000-0000-0000-000000000001"))


def test_the_name_is_kueues():
    assert name_of("sample") == "job-sample-17ca4"


@pytest.mark.parametrize("beginning", ["x" * 252, "x" * 242 + "." + "x" * 9])
def test_long_names_fit_and_stay_distinct(beginning):
    names = {name_of(beginning + last) for last in "ab"}
    assert len(names) == 2
    assert all(OBJECT_NAME.fullmatch(name) and ".-" not in name for name in names)


@pytest.mark.parametrize(
    ("evicted", "status", "reason"),
    [
        ("Preempted", "True", "Preempted"),
        ("NodeFailures", "True", "NodeFailures"),
        ("PodsReadyTimeout", "False", "PodsReadyTimeout"),
        ("AdmissionCheck", "False", "AdmissionCheck"),
        ("ClusterQueueStopped", "False", "ClusterQueueStopped"),
        ("LocalQueueStopped", "False", "LocalQueueStopped"),
        ("Deactivated", "False", "Deactivated"),
        ("DeactivatedDueToAdmissionCheck", "False", "Deactivated"),
        ("DeactivatedDueToMaximumExecutionTimeExceeded", "False", "Deactivated"),
        ("FlavorMigration", "False", "FlavorMigration"),
    ],
)
def test_requeued_follows_the_eviction(evicted, status, reason):
    workload = Scene().admitted().evicted(evicted).take("fence", "release").workload
    assert (condition(workload, "Requeued")["status"], condition(workload, "Requeued")["reason"]) == (
        status,
        reason,
    )
    assert (
        condition(workload, "QuotaReserved")["status"] == condition(workload, "Admitted")["status"] == "False"
    )
    assert condition(workload, "Evicted")["reason"] == evicted
    assert "admission" not in workload["status"]


@pytest.mark.parametrize(
    ("evicted", "seconds"), [("Preempted", 650), ("DeactivatedDueToMaximumExecutionTimeExceeded", 600)]
)
def test_a_release_adds_up_the_time_run(evicted, seconds):
    scene = Scene().admitted().evicted(evicted)
    scene.workload["status"]["accumulatedPastExecutionTimeSeconds"] = 50
    condition(scene.workload, "Admitted")["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    assert scene.take("fence", "release").workload["status"]["accumulatedPastExecutionTimeSeconds"] == seconds


def test_a_reservation_that_was_never_admitted_is_released_with_no_time():
    workload = Scene().reserved(checks=["c"]).evicted("AdmissionCheck").take("fence", "release").workload
    assert not workload["status"].keys() & {"admission", "accumulatedPastExecutionTimeSeconds"}
    assert not condition(workload, "Admitted")


def test_reclaimable_pods_never_shrink_under_a_reservation():
    scene = Scene(parallelism=4, completions=4).running().owner_status(succeeded=3).take("reclaim")
    assert scene.workload["status"]["reclaimablePods"] == [{"name": "main", "count": 3}]
    assert scene.owner_status(active=2).next() == "Wait running"


def test_the_lowest_global_default_gives_the_priority():
    scene = Scene().without_workload()
    classes = {"high": PodPriority(9, True), "low": PodPriority(3, True), "other": PodPriority(1, False)}
    scene.references = replace(scene.references, pod_priorities=classes)
    spec = scene.decide().body["spec"]
    assert (spec["priority"], spec["priorityClassRef"]["name"]) == (3, "low")


def test_a_priority_class_that_a_reserved_workload_cannot_take_queues_the_job_again():
    labels = {K + "queue-name": "main", K + "priority-class": "urgent"}
    assert Scene().metadata(labels=labels).next() == "Stuck WorkloadPriorityClassNotFound"
    assert Scene().reserved().metadata(labels=labels).take("fence").next() == "delete"


def test_repeated_env_names_collapse_to_the_last_value():
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}, {"name": "A", "value": "3"}]
    workload = Scene(pod={"containers": [{"name": "c", "env": env}]}).workload
    assert workload["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["env"] == [env[2], env[1]]


def test_stored_annotations_keep_their_meaning():
    stored = '{"uid":"u","resourceVersion":"7","action":"discard","reason":"r","active":false}'
    assert decode_fence(stored) == Fence("u", "7", "discard", "r", active=False)
    assert decode_fence(stored).encode() == stored
    assert decode_seats("a,b") == ("a", "b")
