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
from tests.support.queues import a_local_queue
from worker.api import keys
from worker.api.placement import Placement
from worker.kinds.loader import known_kinds
from worker.lifecycle.sizes import demand
from worker.text import digest
from worker.unit.annotations import Applied, AppliedPodSet, Fence

ZONE_A = a_flavor("a", nodeLabels={"zone": "a"})
IN_ZONE_B = a_template(nodeSelector={"zone": "b"})
READY = [*ADMITTED, a_condition("PodsReady")]
LATER = "2999-01-01T00:00:00Z"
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
    ranks = {"podIndexLabel": "batch.kubernetes.io/job-completion-index"}
    workload["spec"]["podSets"][0]["topologyRequest"] = ranks
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "1", "controller": True}
    workload["metadata"] |= {"uid": "2", "ownerReferences": [owner], "finalizers": [keys.FINALIZER]}
    return workload


def started(flavor="a", *, metadata=None, parallelism=2, status=None, **record):
    """A Job that was given zone a."""
    given = Placement({keys.POD_SET: "main"}, {keys.WORKLOAD: "job-train"}, {"zone": "a"})
    applied = Applied(
        "job-train", digest(["2", [[flavor]], None]), {"main": AppliedPodSet(2, given)}, **record
    )
    merged = a_template(
        {"labels": given.labels, "annotations": given.annotations}, nodeSelector={"zone": "a", "own": "1"}
    )
    held = record.get("restored", False)
    job = a_job(
        None if held else merged,
        annotations={keys.APPLIED: applied.encode()},
        suspend=held,
        parallelism=parallelism,
        status=status,
    )
    job["metadata"] |= {"generation": 2, **(metadata or {})}
    return job


def a_pod(name, controller=("batch/v1", "Job", "train", "1"), **metadata):
    reference = dict(zip(("apiVersion", "kind", "name", "uid"), controller, strict=True)) | {
        "controller": True
    }
    metadata |= {
        "name": name,
        "namespace": "ml",
        "uid": name,
        "resourceVersion": "1",
        "ownerReferences": [reference],
    }
    return {"apiVersion": "v1", "kind": "Pod"} | a_template(
        metadata | {"labels": {"batch.kubernetes.io/job-name": "train"}}
    )


def a_warning(message, at=NOON):
    about = {"involvedObject": {"uid": "1"}, "type": "Warning", "reason": "Trouble", "message": message}
    metadata = {"name": "event", "namespace": "ml"}
    return {"apiVersion": "v1", "kind": "Event", "metadata": metadata, "lastTimestamp": at, **about}


def an_event(reason, version, warning=""):
    metadata = {"name": f"event-{version}", "namespace": "ml", "resourceVersion": str(version)}
    kind = "Warning" if warning else "Normal"
    return a_warning(warning) | {"metadata": metadata, "reason": reason, "type": kind}


@pytest.fixture
def explain(usher, save):
    def run(*objects):
        result = usher("explain", "job/train", "-f", save(ZONE_A, *objects), "-o", "json")
        assert (result.code, result.err) == (0, "")
        return json.loads(result.out)

    return run


def pending(reason, message):
    return a_condition("QuotaReserved", reason, message, "False")


def an_open_queue():
    status = {"conditions": [a_condition("Active")]}
    return a_local_queue("team", "shared") | {
        "metadata": {"name": "team", "namespace": "ml"},
        "status": status,
    }


SITUATIONS = {
    "new": ([owned(conditions=[])], "waiting-for-quota", "in queue team: Kueue has not considered it yet."),
    "no room": ([owned(conditions=[pending("Pending", "4 more cpu")])], "waiting-for-quota", ": 4 more cpu."),
    "a queue that has opened since": (
        [owned(conditions=[pending("Inadmissible", "ClusterQueue  doesn't exist")]), an_open_queue()],
        "waiting-for-quota",
        "in queue team: Kueue has not considered it since it or its queue changed.",
    ),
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
    "a cause that is mended": (
        [owned(), a_job(), a_warning("no flavor") | {"reason": "ResourceFlavorNotFound"}],
        "starting",
        "about to",
    ),
    "another cause within the second": (
        [owned(), a_job(), an_event("RequestFailed", 10, "later"), an_event("RequestFailed", 9, "earlier")],
        "stuck",
        "has not started: later.",
    ),
    "a cause that has come back": (
        [owned(), a_job(), an_event("RequestFailed", 1, "denied"), an_event("Refused", 2, "mended")],
        "stuck",
        "has not started: denied.",
    ),
    "a warning from before its last step": (
        [owned(), a_job(), an_event("RequestFailed", 1, "denied"), an_event("CreatedWorkload", 2)],
        "starting",
        "about to",
    ),
    "Kueue's warning from before the admission": (
        [owned(), a_job(), a_warning("no quota") | {"involvedObject": {"uid": "2"}}],
        "starting",
        "about to",
    ),
    "running": ([owned(conditions=READY), a_job(suspend=False)], "running", "from ClusterQueue shared."),
    "a conflict": ([owned(template=IN_ZONE_B, flavors=["a"]), a_job(IN_ZONE_B)], "failed", "key zone"),
    "an edit that Kueue never saw": (
        [owned(flavors=["a"]), a_job(IN_ZONE_B)],
        "evicted",
        "queued again, with a new Workload: The job was edited after its quota was reserved.",
    ),
    "resized while it waits": (
        [owned(conditions=[]), a_job(parallelism=3)],
        "waiting-for-quota",
        "keeps its place",
    ),
    "grown while it runs": (
        [owned(flavors=["a"]), started(parallelism=3), a_pod("one")],
        "evicted",
        "stopped by Usher: The job no longer matches its Workload. Pod one has yet to go",
    ),
    "started too often": (
        [owned(flavors=["a"]), started(restored=True, starts=3, started_at=2**32)],
        "stuck",
        "is admitted but held: It was started 3 times under one admission",
    ),
    "its pods are leaving": (
        [
            owned(flavors=["a"], conditions=[*ADMITTED, PREEMPTED]),
            started(restored=True),
            a_pod("one", deletionTimestamp=LATER),
            a_pod("two", deletionTimestamp=LATER),
        ],
        "evicted",
        "Pod one and 1 more have yet to go, and the quota is held until then.",
    ),
    "a stop that is denied": (
        [
            owned(flavors=["a"], conditions=[*ADMITTED, PREEMPTED]),
            started(),
            a_warning("no") | {"reason": "RequestFailed"},
        ],
        "stuck",
        "Usher cannot take its next step: no.",
    ),
    "done, with pods left over": (
        [owned(flavors=["a"]), started(status={"conditions": [a_condition("Complete")]}), a_pod("one")],
        "finished",
        "(Succeeded). Pod one has yet to go, and the quota is held until then.",
    ),
    "deleted, and kept": (
        [owned(flavors=["a"]), started(metadata={"deletionTimestamp": NOON}), a_pod("one")],
        "running",
        "is deleted, but a finalizer keeps it",
    ),
    "an earlier job of its name is in the way": (
        [owned(), a_job() | {"metadata": a_job()["metadata"] | {"uid": "3"}}],
        "no-workload",
        "first lets go of an earlier job of that name",
    ),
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
    "refused": (
        [a_job(annotations={keys.ELASTIC_JOB: "true", keys.KUEUE + "job-min-parallelism": "1"})],
        "stuck",
        "cannot be elastic",
    ),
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


@pytest.mark.parametrize(
    ("flavor", "origin", "notes"),
    [
        ("a", "flavor a", []),
        (
            "edited",
            "its admission",
            ["A flavor has changed since the start. The job keeps what it was started with."],
        ),
        ("unsaved", "its admission", ["ResourceFlavor unsaved is not in the files."]),
    ],
)
def test_a_job_shows_what_it_really_got(explain, flavor, origin, notes):
    edited = a_flavor("edited", nodeLabels={"zone": "b", "new": "1"})
    answer = explain(edited, owned(flavors=[flavor]), started(flavor), a_pod("one"))
    assert (answer["state"], answer["problems"], answer["notes"]) == ("running", [], notes)
    assert [origins(answer, key) for key in ("zone", "own", "new")] == [
        [("a", origin)],
        [("1", "template")],
        [],
    ]


def test_the_next_step_has_the_name_that_a_worker_logs(explain):
    assert explain(owned())["nextStep"] is None
    assert explain(owned(conditions=[]), a_job())["nextStep"] == {
        "name": "wait",
        "reason": "quota",
        "message": "",
    }
    assert explain(owned(conditions=[], queueName="old"), a_job())["nextStep"] == {
        "name": "update",
        "reason": "",
        "message": "update its Workload's queue",
    }


def test_a_job_outside_the_queue_is_said_to_be_while_its_namesake_is_let_go(explain):
    answer = explain(owned(), a_job() | {"metadata": a_job(labels={})["metadata"] | {"uid": "3"}})
    assert (answer["state"], answer["nextStep"]["name"]) == ("not-queued", "finish")


def test_an_honoured_admission_is_said_to_be(explain):
    job = started(parallelism=2, honoured=demand(known_kinds()["jobs.batch"].read(a_job())))
    answer = explain(owned(flavors=["a"], maximumExecutionTimeSeconds=5), job, a_pod("one"))
    assert answer["state"] == "running"
    assert "Its admission stands until it ends" in answer["notes"][-1]


def test_pods_are_the_jobs_by_their_controllers(explain):
    def counted(*objects):
        stopped = owned(flavors=["a"], conditions=[*ADMITTED, PREEMPTED]), started(restored=True)
        answer = explain(*stopped, a_pod("one", ("apps/v1", "ReplicaSet", "set", "7")), *objects)
        return answer["nextStep"]["name"], len(answer["notes"])

    def a_set(*references):
        metadata = {"name": "set", "namespace": "ml", "uid": "7", "ownerReferences": list(references)}
        return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata}

    assert counted(a_set(*owned()["metadata"]["ownerReferences"])) == ("wait", 0)
    assert counted(a_set()) == ("fence", 0)
    assert counted() == ("wait", 1)


def test_a_job_that_kueue_holds_by_another_label_is_kueues_to_explain(explain):
    answer = explain(owned(queueName=""), a_job(labels={}, suspend=False))
    assert (answer["state"], answer["nextStep"]) == ("running", None)


def test_a_flavor_that_changed_after_the_start_fails_nothing(explain):
    answer = explain(owned(flavors=["a"], template=IN_ZONE_B, conditions=READY))
    assert (answer["state"], answer["problems"]) == ("running", [])
    assert "would not start it now" in answer["notes"][-1]


def test_a_flavor_that_was_not_saved_may_exist(explain):
    answer = explain(owned(flavors=["other"]), a_job())
    assert answer["state"] == "starting"
    assert answer["notes"] == [
        "ResourceFlavor other is not in the files.",
        "What ResourceFlavor other adds is not shown.",
    ]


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


ONE_SECOND = {
    "a start": ([], "CreatedWorkload Pending QuotaReserved Admitted Started Resumed SuccessfulCreate Other"),
    "an end": ([], "Started Completed FinishedWorkload"),
    "a start that is undone": (
        [PREEMPTED],
        "Admitted Started Preempted EvictedDueToPreempted Stopped Pending",
    ),
    "an eviction that is over": ([], "Preempted EvictedDueToPreempted Stopped Pending Admitted Started"),
}


@pytest.mark.parametrize(("conditions", "reasons"), ONE_SECOND.values(), ids=list(ONE_SECOND))
def test_within_a_second_a_cause_comes_before_its_effect(explain, conditions, reasons):
    events = [an_event(reason, version) for version, reason in enumerate(reversed(reasons.split()))]
    timeline = explain(owned(conditions=conditions), a_job(), *events)["timeline"]
    assert [each["reason"] for each in timeline if each["source"] == "Job event"] == reasons.split()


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
