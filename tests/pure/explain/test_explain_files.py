import json

import pytest

from tests.pure.podset.saved import (
    ADMITTED,
    NOON,
    RESERVED,
    a_check,
    a_condition,
    a_flavor,
    a_template,
    a_workload,
)
from worker.api import keys
from worker.unit.annotations import Fence

ZONE_A = a_flavor("a", nodeLabels={"zone": "a"})
IN_ZONE_B = a_template(nodeSelector={"zone": "b"})
READY = [*ADMITTED, a_condition("PodsReady")]
PREEMPTED = a_condition("Evicted", "Preempted", "Made room for urgent")


def a_job(template=None, *, labels={keys.QUEUE_NAME: "team"}, annotations=None, status=None, **spec):  # noqa: B006
    metadata = {"name": "train", "namespace": "ml", "uid": "1", "labels": labels, "annotations": annotations}
    spec = {"suspend": True, "parallelism": 2, "template": template or a_template(), **spec}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": spec,
        "status": status or {},
    }


def owned(**parts):
    workload = a_workload("job-train", **parts)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "1", "controller": True}
    workload["metadata"] |= {"uid": "2", "ownerReferences": [owner]}
    return workload


def a_warning(message, at=NOON):
    about = {"involvedObject": {"uid": "1"}, "type": "Warning", "reason": "Trouble", "message": message}
    metadata = {"name": "event", "namespace": "ml"}
    return {"apiVersion": "v1", "kind": "Event", "metadata": metadata, "lastTimestamp": at, **about}


@pytest.fixture
def explain(usher, save):
    def run(*objects):
        result = usher("explain", "job/train", "-f", save(ZONE_A, *objects), "-o", "json")
        assert (result.code, result.err) == (0, "")
        return json.loads(result.out)

    return run


def pending(reason, message):
    return a_condition("QuotaReserved", reason, message, "False")


SITUATIONS = {
    "new": ([owned(conditions=[])], "waiting-for-quota", "in queue team: Kueue has not considered it yet."),
    "no room": ([owned(conditions=[pending("Pending", "4 more cpu")])], "waiting-for-quota", ": 4 more cpu."),
    "a check": (
        [owned(conditions=[RESERVED], checks=[a_check("paid"), a_check("nodes", "Pending", "2 of 8")])],
        "waiting-for-checks",
        "waiting for admission check nodes (Pending: 2 of 8).",
    ),
    "a conflict ahead": (
        [
            owned(
                conditions=[RESERVED],
                flavors=["a"],
                checks=[a_check("n", "Pending", nodeSelector={"zone": "b"})],
            )
        ],
        "waiting-for-checks",
        'would not start: conflict in pod set main: nodeSelector key zone is "a" (from flavor a) but "b"',
    ),
    "admitted, with no owner to ask": ([owned()], "running", "running or about to"),
    "admitted and still held": ([owned(), a_job()], "starting", "check that Usher is running"),
    "a start that is denied": ([owned(), a_job(), a_warning("no")], "stuck", "has not started: no."),
    "an old warning": ([owned(), a_job(), a_warning("no", "2025-01-01T00:00:00Z")], "starting", "about to"),
    "Kueue's warning from before the admission": (
        [owned(), a_job(), a_warning("no quota") | {"involvedObject": {"uid": "2"}}],
        "starting",
        "about to",
    ),
    "running": ([owned(conditions=READY), a_job(suspend=False)], "running", "from ClusterQueue shared."),
    "the owner's own templates count": ([owned(flavors=["a"]), a_job(IN_ZONE_B)], "failed", "key zone"),
    "being evicted": ([owned(conditions=[*ADMITTED, PREEMPTED])], "evicted", "urgent. It keeps its quota"),
    "preempted": (
        [owned(conditions=[PREEMPTED, pending("Pending", "full")])],
        "evicted",
        "(Preempted): Made room for urgent. It is waiting for quota again: full.",
    ),
    "a stopped queue": (
        [owned(conditions=[PREEMPTED, a_condition("Requeued", "LocalQueueStopped", status="False")])],
        "evicted",
        "once its queue resumes",
    ),
    "rejected": (
        [owned(active=False, conditions=[], checks=[a_check("paid", "Rejected", "no money")])],
        "deactivated",
        "check paid: no money. Set spec.active",
    ),
    "Kueue's own failure": (
        [owned(conditions=[*ADMITTED, a_condition("Finished", "FailedToStart", "invalid update")])],
        "failed",
        "failed to start: invalid update. Mend that, then delete the Workload",
    ),
    "pods failed": ([owned(conditions=[a_condition("Finished", "Failed", "backoff")])], "failed", "backoff"),
    "done": ([owned(conditions=[a_condition("Finished", "Succeeded")])], "finished", "(Succeeded)."),
    "done, and not yet told": (
        [owned(), a_job(status={"conditions": [a_condition("Complete")]})],
        "finished",
        "Succ",
    ),
    "unreadable": ([owned(), a_job(parallelism="two")], "stuck", "does not fit the declaration"),
    "no label": ([a_job(labels={})], "not-queued", keys.QUEUE_NAME),
    "refused": ([a_job(annotations={keys.ELASTIC_JOB: "true"})], "stuck", "elastic jobs are not supported"),
    "its failure outlasts its Workload": (
        [a_job(annotations={keys.SCHEDULING_FAILURE: "x"})],
        "failed",
        "start: x.",
    ),
    "its Workload was not saved": ([a_job()], "no-workload", "no Workload of it could be read"),
}


@pytest.mark.parametrize(("objects", "state", "words"), SITUATIONS.values(), ids=list(SITUATIONS))
def test_the_opening_sentence(explain, objects, state, words):
    answer = explain(*objects)
    assert answer["state"] == state
    assert answer["summary"].startswith("job/train ")
    assert words in answer["summary"]


def origins(answer, key):
    return [(each["value"], each["origin"]) for each in answer["podSets"][0]["values"] if each["key"] == key]


@pytest.mark.parametrize(("field", "advised"), [("rejected", True), ("nodeSelector", False)])
def test_a_failure_gets_one_remedy_however_its_message_ends(explain, field, advised):
    message = "try again." if advised else "Change it."
    fence = Fence("2", "1", "fail", field).encode()
    job = a_job(annotations={keys.SCHEDULING_FAILURE: message, keys.FENCE: fence})
    answer = explain(owned(conditions=[a_condition("Finished", "FailedToStart", message)]), job)
    assert ("delete the Workload" in answer["summary"]) == advised


def test_a_started_job_keeps_its_origins(explain):
    merged = a_template({"annotations": {keys.WORKLOAD: "job-train"}}, nodeSelector={"zone": "a"})
    assert origins(explain(owned(flavors=["a"]), a_job(merged, suspend=False)), "zone") == [("a", "flavor a")]


def test_a_flavor_that_changed_after_the_start_fails_nothing(explain):
    answer = explain(owned(flavors=["a"], template=IN_ZONE_B, conditions=READY))
    assert (answer["state"], answer["problems"]) == ("running", [])
    assert "would not start it now" in answer["notes"][-1]


def test_a_flavor_that_was_not_saved_may_exist(explain):
    answer = explain(owned(flavors=["other"]), a_job())
    assert answer["state"] == "starting"
    assert answer["notes"] == ["ResourceFlavor other is not in the files, so what it adds is not shown."]


def test_the_namespaces_scheduling_class_counts(explain):
    namespace = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "ml", "labels": {keys.SCHEDULING_CLASS: "far"}},
    }
    far = {"apiVersion": "cozystack.io/v1alpha1", "kind": "SchedulingClass", "metadata": {"name": "far"}}
    answer = explain(owned(flavors=["a"]), namespace, far | {"spec": {"nodeSelector": {"zone": "b"}}})
    assert origins(answer, "zone") == [("a", "flavor a"), ("b", "scheduling class far")]


def test_the_timeline_is_in_order_and_says_each_thing_once(explain):
    requeued = a_condition("Requeued", "Preempted", PREEMPTED["message"])
    answer = explain(
        owned(conditions=[requeued, PREEMPTED]), a_job(), a_warning("no", "2025-01-01T05:30:00.5+05:30")
    )
    assert [(each["time"], each["reason"], each["message"]) for each in answer["timeline"]] == [
        ("2025-01-01T00:00:00Z", "Trouble", "no"),
        (NOON, "Evicted (Preempted)", "Made room for urgent"),
        (NOON, "Requeued (Preempted)", ""),
    ]


def test_a_declared_kind_is_read_as_the_workers_read_it(usher, save):
    declaration = {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": "trainings.example.com",
        "podSets": [{"name": "main", "template": "spec.template", "count": "1"}],
        "hold": {"suspend": "spec.paused"},
        **dict.fromkeys(("active", "ready", "succeeded", "failed"), "false"),
        "refuse": [{"when": "true", "because": "it is too ambitious"}],
    }
    training = save(a_job() | {"apiVersion": "example.com/v1", "kind": "Training"})
    run = usher("explain", "-f", training, "--kind-file", save(declaration, name="kind.yaml"))
    assert run.out.startswith("training/train is refused by Usher: it is too ambitious.")


def test_a_pending_check_is_shown_in_full(usher, save):
    update = {"labels": {"l": "1"}, "annotations": {"a": "2"}, "nodeSelector": {"n": "3"}}
    check = a_check("nodes", "Pending", "soon", tolerations=[{"key": "t", "operator": "Exists"}], **update)
    workload = a_workload(
        conditions=[RESERVED], checks=[check | {"requeueAfterSeconds": 30, "retryCount": 0}]
    )
    shown = " ".join(usher("explain", "-f", save(workload)).out.split())
    assert (
        f"Admission Checks nodes: Pending Message soon Last transition {NOON} Requeue after seconds 30 "
        "Retry count 0 Pod set updates for main annotations a=2 labels l=1 nodeSelector n=3 tolerations t "
    ) in shown


@pytest.mark.parametrize("width", [40, 80])
def test_long_values_wrap_whole_and_control_characters_are_spelled(usher, save, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    value = "".join(map(str, range(500)))
    check = a_check("c", "Pending", "\x1b[2J\x9b\n[red]", annotations={"note": value})
    out = usher("explain", "-f", save(a_workload(conditions=[RESERVED], checks=[check]))).out
    assert all(len(line) <= width and line.isprintable() for line in out.split("\n"))
    assert "".join(out.split()).count(value) == 2
    assert r"\x1b[2J\x9b\n[red]" in out


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(usher, save, monkeypatch, no_color, coloured):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", no_color)
    assert ("\x1b[" in usher("explain", "-f", save(a_workload())).out) == coloured


def test_with_no_name_every_workload_in_every_file(usher, save):
    run = usher("explain", "-o", "json", "-f", *(save(a_workload(name), name=name) for name in "ab"))
    assert [answer["workload"] for answer in json.loads(run.out)] == ["a", "b"]


@pytest.mark.parametrize(("name", "cause"), [("job/other", "is not in the files"), ("train", "as KIND/NAME")])
def test_a_name_that_finds_nothing(usher, save, name, cause):
    run = usher("explain", name, "-f", save(owned()))
    assert (run.code, run.out) == (2, "")
    assert cause in run.err


def test_a_job_may_share_its_name_with_a_file(usher, save, monkeypatch):
    monkeypatch.chdir(save(a_flavor("b"), name="train").parent)
    assert usher("explain", "job", "train", "-f", save(owned())).out.startswith("job/train is admitted")


def test_a_job_that_was_not_yet_submitted(usher, save):
    job = a_job() | {"metadata": {"generateName": "train-", "labels": {keys.QUEUE_NAME: "team"}}}
    for words in ([], ["-n", "ml"], ["job/train-", "-n", "ml"]):
        assert usher("explain", *words, "-f", save(job)).out.startswith("job/train- asks to be queued")
