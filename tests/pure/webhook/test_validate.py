import pytest

from tests.pure.webhook.writes import (
    a_fleet,
    a_ray_job,
    a_training,
    annotated,
    change,
    held,
    labelled,
    merged,
)
from tests.webhook.samples import a_spark_cluster, an_apache_app
from worker.api import keys
from worker.kinds.adapters.job import COMPLETIONS_FOLLOW, MIN_PARALLELISM
from worker.sandbox.objects import a_job
from worker.webhook.validate import validate

START, STOP = {"spec": {"suspend": False}}, {"spec": {"suspend": True}}
REQUEUE, UNQUEUE = labelled(keys.QUEUE_NAME, "other"), labelled(keys.QUEUE_NAME, None)
REQUEUE_GATED = labelled(keys.GATED_QUEUE_NAME, "other")

WAITING, RUNNING, FREE = a_job(), a_job(suspend=False), a_job(queue=None, suspend=False)
FENCED = a_job(annotations={keys.FENCE: "{}", keys.STOPPING: "true"})
FINISHED = RUNNING | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
PARTIAL = a_job(suspend=False, parallelism=3, annotations={MIN_PARALLELISM: "2"})
URGENT = merged(RUNNING, labelled(keys.PRIORITY_CLASS, "high"))
GATED_BY = a_job(annotations={keys.ADMISSION_GATED_BY: "a.io/x,a.io/y"})
ELASTIC = a_job(annotations={keys.ELASTIC_JOB: "true", keys.KUEUE + "job-min-parallelism": "1"})
FLEET = held(a_fleet("a"))
SEATED = merged(FLEET, annotated(keys.SEATS, "1"))
CLUSTER = held(a_spark_cluster(workers=2))
AT_THE_GATE = held(an_apache_app()) | {"status": {"currentState": {"currentStateSummary": "DriverRequested"}}}
SMALLER = {"spec": {"sparkConf": {"spark.executor.memory": "512m"}}}


def workers(count):
    return {"spec": a_spark_cluster(count)["spec"]}


FOR_THE_TRUSTED = {
    "unsuspending": (WAITING, START, "only Usher may unsuspend"),
    "dropping suspend": (WAITING, {"spec": {"suspend": None}}, "only Usher may unsuspend"),
    "unsuspending on the way out": (WAITING, START | UNQUEUE, "only Usher may unsuspend"),
    "ungating": (FLEET, {"spec": a_fleet("a")["spec"]}, "remove the scheduling gate"),
    "taking a seat": (FLEET, annotated(keys.SEATS, "1"), "annotations usher/seats"),
    "editing the fence": (FENCED, annotated(keys.FENCE, ""), "annotations usher/fence"),
    "removing the fence": (FENCED, annotated(keys.FENCE, None), "annotations usher/fence"),
    "ending a stop": (FENCED, annotated(keys.STOPPING, None), keys.STOPPING),
    "moving a running job": (RUNNING, REQUEUE, "cannot change while the job runs"),
    "moving it as it is suspended": (RUNNING, REQUEUE | STOP, "cannot change while the job runs"),
    "moving a seated job": (SEATED, REQUEUE_GATED, "cannot change while the job runs"),
    "unqueueing a running job": (RUNNING, UNQUEUE, "cannot leave its queue"),
    "emptying its label": (RUNNING, labelled(keys.QUEUE_NAME, ""), "cannot leave its queue"),
    "having it ignored": (a_ray_job(), {"spec": {"clusterSelector": {"a": "b"}}}, "cannot leave its queue"),
    "stranding gated pods": (FLEET, labelled(keys.GATED_QUEUE_NAME, None), "gated for ever"),
    "queueing a running job": (FREE, REQUEUE, "Set spec.suspend to true"),
    "queueing ungated pods": (a_fleet("a") | {"metadata": {}}, FLEET, "Create it again"),
    "queueing with seats": (merged(SEATED, {"metadata": {"labels": None}}), REQUEUE_GATED, "usher/seats"),
    "more time while it runs": (RUNNING, labelled(keys.MAX_EXEC_SECONDS, "9"), keys.MAX_EXEC_SECONDS),
    "a first priority while it runs": (RUNNING, labelled(keys.PRIORITY_CLASS, "a"), keys.PRIORITY_CLASS),
    "no priority": (URGENT, labelled(keys.PRIORITY_CLASS, None), "cannot be removed"),
    "one more admission gate": (GATED_BY, annotated(keys.ADMISSION_GATED_BY, "a.io/z"), "only lose"),
    "growing under partial admission": (PARTIAL, {"spec": {"parallelism": 4}}, "partial admission"),
    "created running": (None, RUNNING, "Set spec.suspend to true"),
    "created with a fence": (None, FENCED, "usher/fence"),
}


@pytest.mark.parametrize(("old", "edit", "words"), FOR_THE_TRUSTED.values(), ids=list(FOR_THE_TRUSTED))
def test_only_a_trusted_user_may(old, edit, words):
    new = merged(old, edit)
    (refusal,) = validate(change(new, old)).refusals
    assert words in refusal
    assert not validate(change(new, old, trusted=True)).refusals


FOR_ANYONE = {
    "anything outside a queue": (merged(FREE, STOP), START | annotated(keys.ELASTIC_JOB, "true")),
    "anything to an ignored owner": (a_ray_job(clusterSelector={"a": "b"}, suspend=True), START),
    "suspending": (RUNNING, STOP),
    "labelling a fenced job": (FENCED, labelled("a", "b")),
    "moving a waiting job": (WAITING, REQUEUE),
    "moving a job with no seats": (FLEET, REQUEUE_GATED),
    "moving a finished job": (FINISHED, REQUEUE),
    "unqueueing a waiting job": (WAITING, UNQUEUE),
    "unqueueing a finished job": (FINISHED, UNQUEUE),
    "unqueueing one that never had gates": (a_fleet("a"), labelled(keys.GATED_QUEUE_NAME, None)),
    "queueing and suspending at once": (FREE, REQUEUE | STOP),
    "queueing one that has its gates": (FLEET | {"metadata": {}}, REQUEUE_GATED),
    "more time while it waits": (WAITING, labelled(keys.MAX_EXEC_SECONDS, "9")),
    "another priority while it runs": (URGENT, labelled(keys.PRIORITY_CLASS, "low")),
    "one admission gate fewer": (GATED_BY, annotated(keys.ADMISSION_GATED_BY, "a.io/y")),
    "resizing a running job, which is queued again": (RUNNING, {"spec": {"parallelism": 4}}),
    "resizing before partial admission": (merged(PARTIAL, STOP), {"spec": {"parallelism": 4}}),
    "labelling a frozen owner": (CLUSTER, labelled("a", "b")),
    "labelling a refused owner": (ELASTIC, labelled("a", "b")),
    "the status of a refused owner": (a_fleet("a"), {"status": {"phase": "New"}}),
    "mending a refused owner": (ELASTIC, annotated(keys.ELASTIC_JOB, None)),
}


@pytest.mark.parametrize(("old", "edit"), FOR_ANYONE.values(), ids=list(FOR_ANYONE))
def test_anyone_may(old, edit):
    assert not validate(change(merged(old, edit), old))


def with_topology(annotations):
    return a_job(parallelism=4, pod_metadata={"annotations": annotations})


def layers(*sizes):
    return str([{"topology": f"level-{size}", "size": size} for size in sizes]).replace("'", '"')


FOR_NOBODY = {
    "a declared refusal": (None, a_ray_job(suspend=True, shutdownAfterJobFinishes=False), "shutdownAfter"),
    "no size": (None, a_training(policy={"paused": True}), "podSets[0].count"),
    "no quantity": (None, a_job(requests={"cpu": "lots"}), "not a quantity"),
    "no gate": (None, a_fleet("a"), f"gate {keys.ADMISSION_GATE}"),
    "becoming unbounded": (
        held(an_apache_app()),
        {"spec": {"sparkConf": {"spark.dynamicAllocation.enabled": "true"}}},
        "maxExecutors",
    ),
    "growing when frozen": (CLUSTER, workers(3), "only once"),
    "shrinking when frozen": (CLUSTER, workers(1), "only once"),
    "shrinking pods that are made": (AT_THE_GATE, SMALLER, "has read its resources already"),
    "adding to pods that are made": (
        AT_THE_GATE,
        {"spec": {"sparkConf": {"spark.executor.instances": "9"}}},
        "has read its resources already",
    ),
    "time without end": (WAITING, labelled(keys.MAX_EXEC_SECONDS, "9" * 5000), "whole number"),
    "an elastic job that may be admitted in part": (None, ELASTIC, "cannot be elastic"),
    "a queue that cannot exist": (None, a_job(queue="Team_A"), "no LocalQueue can be named"),
    "no time": (WAITING, labelled(keys.MAX_EXEC_SECONDS, "0"), "whole number"),
    "a bare admission gate": (None, a_job(annotations={keys.ADMISSION_GATED_BY: "x"}), "distinct names"),
    "an admission gate twice": (GATED_BY, annotated(keys.ADMISSION_GATED_BY, "a.io/x, a.io/x"), "distinct"),
    "too high a minimum": (WAITING, annotated(MIN_PARALLELISM, "2"), MIN_PARALLELISM),
    "completions that cannot follow": (WAITING, annotated(COMPLETIONS_FOLLOW, "true"), "Indexed"),
    "completions that may follow": (WAITING, annotated(COMPLETIONS_FOLLOW, "maybe"), '"true" or "false"'),
    "two topologies": (
        None,
        with_topology({keys.REQUIRED_TOPOLOGY: "rack", keys.PREFERRED_TOPOLOGY: "zone"}),
        "only one",
    ),
    "slices of no size": (None, with_topology({keys.SLICE_TOPOLOGY: "rack"}), "or neither"),
    "too large a slice": (
        None,
        with_topology({keys.SLICE_TOPOLOGY: "rack", keys.SLICE_SIZE: "5"}),
        "larger than the set",
    ),
    "slices two ways": (
        None,
        with_topology({keys.SLICE_TOPOLOGY: "a", keys.SLICE_SIZE: "2", keys.SLICE_CONSTRAINTS: layers(2)}),
        "not both",
    ),
    "layers that do not nest": (None, with_topology({keys.SLICE_CONSTRAINTS: layers(4, 3)}), "must divide"),
    "a group of one": (
        None,
        with_topology({keys.POD_SET_GROUP: "g", keys.REQUIRED_TOPOLOGY: "rack"}),
        "two pod sets",
    ),
    "a group with no topology": (
        None,
        with_topology({keys.POD_SET_GROUP: "g"}),
        "needs a required or preferred",
    ),
    "a numbered group": (
        None,
        with_topology({keys.POD_SET_GROUP: "1", keys.REQUIRED_TOPOLOGY: "rack"}),
        "not be a number",
    ),
}


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize(("old", "edit", "words"), FOR_NOBODY.values(), ids=list(FOR_NOBODY))
def test_nobody_may(old, edit, words, trusted):
    assert words in " ".join(validate(change(merged(old, edit), old, trusted=trusted)).refusals)


def test_sound_topology_requests_pass():
    fleet = a_fleet("leader", "workers")
    for group in fleet["spec"]["groups"]:
        group["template"]["metadata"]["annotations"] = {
            keys.POD_SET_GROUP: "g",
            keys.REQUIRED_TOPOLOGY: "rack",
        }
    for obj in (
        held(fleet),
        with_topology({keys.REQUIRED_TOPOLOGY: "zone", keys.SLICE_CONSTRAINTS: layers(4, 2)}),
    ):
        assert not validate(change(obj))


def test_a_partial_start_is_not_judged_by_the_count_that_kueue_chose():
    old = merged(
        with_topology({keys.SLICE_TOPOLOGY: "rack", keys.SLICE_SIZE: "4"}), annotated(MIN_PARALLELISM, "1")
    )
    assert not validate(
        change(merged(old, {"spec": {"suspend": False, "parallelism": 2}}), old, trusted=True)
    )


def test_leaving_depends_on_the_namespace_and_on_adoption():
    assert (
        "must stay queued"
        in validate(change(merged(WAITING, UNQUEUE), WAITING), default_queue=True).refusals[0]
    )
    assert "cannot leave" in validate(change(RUNNING, RUNNING), becomes_child=True).refusals[0]
    assert not validate(change(WAITING, WAITING), becomes_child=True)


def test_a_declared_warning_comes_when_it_first_applies():
    safe = held(a_training(replicas=1) | {"status": {"running": 0}})
    large = merged(safe, {"spec": {"replicas": 1000}})
    for old in (None, safe):
        assert validate(change(large, old)).warnings == ["it may wait long"]
    assert not validate(change(large, large))
    assert not validate(change(safe))


def test_a_status_test_that_fails_only_warns():
    verdict = validate(change(held(a_training(replicas=1))))
    assert not verdict.refusals
    assert "active: " in verdict.warnings[0]


@pytest.mark.parametrize(
    ("old", "patch"),
    [
        (held(an_apache_app()), SMALLER),
        (AT_THE_GATE, {"spec": {"sparkConf": {"spark.executor.instances": "1"}}}),
    ],
    ids=["before its driver is made", "in number, which seats bound"],
)
def test_an_apache_application_may_shrink(old, patch):
    assert not validate(change(merged(old, patch), old))
