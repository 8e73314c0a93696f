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
    patched,
)
from tests.webhook.samples import GATE, a_kubeflow_app, a_spark_cluster, an_apache_app
from worker.api import keys
from worker.api.pointer import dig
from worker.kinds.loader import builtin_kinds
from worker.manifests import read_objects
from worker.sandbox.objects import a_job
from worker.webhook.change import Change
from worker.webhook.hold import hold
from worker.webhook.validate import validate

TIMEOUTS = ("spec", "applicationTolerations", "applicationTimeoutConfig")
QUEUED = {
    "a Job": a_job(suspend=False),
    "a hold whose parent is absent": a_training(replicas=1),
    "a Kubeflow application": a_kubeflow_app({keys.QUEUE_NAME: "main"}),
    "an Apache application with no templates": an_apache_app(applicationTolerations=None),
    "a SparkCluster with no templates": a_spark_cluster(),
    "a pod set with no pods yet": a_spark_cluster(workers=0),
    "one template for each item": a_fleet("a", "b"),
}


@pytest.mark.parametrize("obj", QUEUED.values(), ids=list(QUEUED))
@pytest.mark.parametrize("labelled_by", ["its author", "default"])
def test_a_new_owner_is_held_once(obj, labelled_by):
    if labelled_by == "default":
        obj = merged(obj, {"metadata": {"labels": None}})
    stored = change(held(obj, default_queue=True))
    assert change(obj).new.running
    assert not stored.new.running
    assert stored.new.queue == ("default" if labelled_by == "default" else "main")
    assert not hold(stored, default_queue=True)
    assert not validate(stored).refusals


RUNNING = a_job(suspend=False, annotations={keys.FENCE: "{}"})
LEFT_ALONE = {
    "no queue": (a_job(queue=None, suspend=False), None),
    "ignored": (a_ray_job(clusterSelector={"a": "b"}), None),
    "a start": (RUNNING, a_job()),
    "an edit while it runs": (merged(RUNNING, labelled("a", "b")), RUNNING),
    "a label that comes while it runs": (a_job(suspend=False), a_job(queue=None, suspend=False)),
    "a label that comes too late for gates": (a_fleet("a"), merged(a_fleet("a"), {"metadata": None})),
    "a dropped gate, which validation refuses": (a_fleet("a"), held(a_fleet("a"))),
    "a shape that the schema will refuse": (a_training(policy="soon"), None),
    "no size, which validation refuses": (merged(a_fleet(), {"spec": {"groups": 3}}), None),
}


@pytest.mark.parametrize(("new", "old"), LEFT_ALONE.values(), ids=list(LEFT_ALONE))
def test_left_alone(new, old):
    assert not hold(change(new, old))


def test_the_default_queue_is_for_new_owners_that_can_be_queued():
    free = a_job(queue=None)
    ignored = merged(a_ray_job(clusterSelector={"a": "b"}), {"metadata": None})
    assert not hold(change(free, free), default_queue=True)
    assert not hold(change(ignored), default_queue=True)


def test_own_gates_and_other_timeouts_stay():
    template = {"podTemplateSpec": {"spec": {"schedulingGates": [{"name": "mine"}]}}}
    timeouts = {"driverStartTimeoutMillis": 60000, "driverReadyTimeoutMillis": 5}
    app = an_apache_app(driverSpec=template, applicationTolerations={TIMEOUTS[-1]: timeouts})
    stored = held(app)
    assert stored["spec"]["driverSpec"]["podTemplateSpec"]["spec"]["schedulingGates"] == [
        {"name": "mine"},
        GATE,
        {"name": keys.TOPOLOGY_GATE},
    ]
    assert dig(stored, *TIMEOUTS) == timeouts | {"driverStartTimeoutMillis": 0}
    assert "driverStartTimeoutMillis is set to 0" in hold(change(app)).warnings[0]


def test_the_driver_timeout_stays_off_and_only_in_a_queue():
    old = held(an_apache_app())
    edited = merged(old, {"spec": {TIMEOUTS[1]: {TIMEOUTS[2]: {"driverStartTimeoutMillis": 9}}}})
    assert held(edited, old) == old
    assert not hold(change(an_apache_app(labels={})))


def test_a_pod_set_added_later_is_gated():
    old = held(a_fleet("a"))
    new = merged(old, {"spec": {"groups": old["spec"]["groups"] + a_fleet("b")["spec"]["groups"]}})
    assert held(new, old) == held(a_fleet("a", "b"))


def test_a_copy_brings_no_records():
    records = dict.fromkeys([keys.FENCE, keys.SEATS, keys.SCHEDULING_FAILURE, keys.STOPPING], "true")
    assert held(a_job(annotations=records | {"mine": ""}))["metadata"]["annotations"] == {"mine": ""}


def test_an_owner_that_rejoins_keeps_its_fence_and_no_seats():
    old = a_job(queue=None, annotations={keys.FENCE: "{}", keys.SEATS: "1"})
    new = merged(old, labelled(keys.QUEUE_NAME, "main"))
    assert held(new, old) == merged(new, annotated(keys.SEATS, None))


@pytest.mark.parametrize(
    ("obj", "right"),
    [
        (an_apache_app({keys.QUEUE_NAME: "main"}), keys.GATED_QUEUE_NAME),
        (a_job(queue=None, labels={keys.GATED_QUEUE_NAME: "main"}), keys.QUEUE_NAME),
    ],
)
def test_the_other_holds_label_is_pointed_out_once(obj, right):
    verdict = hold(change(obj))
    assert not verdict.patch
    assert f"Use {right}" in verdict.warnings[0]
    assert not hold(change(obj, obj))


def test_the_webhook_takes_every_example_that_a_worker_would(shared):
    taken = set()
    for file in sorted(shared.glob("**/examples/*/*.yaml")):
        for obj in read_objects(file):
            plural = obj["kind"].lower() + ("es" if obj["kind"].endswith("x") else "s")
            kind = builtin_kinds().get(f"{plural}.{obj['apiVersion'].rpartition('/')[0]}".removesuffix("."))
            if kind is None:
                continue
            obj = merged(obj, labelled(kind.queue_label, "main"))
            stored = Change.of(kind, patched(obj, hold(Change.of(kind, obj))))
            owner = stored.new.owner
            if not (owner.refusal or owner.ignored):
                assert (stored.new.running, validate(stored).refusals) == (False, []), file
                taken.add(kind.resource)
    assert taken == builtin_kinds().keys()


def test_every_gated_pod_set_gets_kueues_gate_too_and_keeps_it():
    old = held(a_fleet("a"))
    assert change(old).new.owner.pod_sets[0].placement.gates == (keys.TOPOLOGY_GATE,)
    applied = a_fleet("a")
    applied["spec"]["groups"][0]["template"]["spec"]["schedulingGates"] = [GATE]
    assert held(applied, old) == old
    assert held(applied, applied) == applied
