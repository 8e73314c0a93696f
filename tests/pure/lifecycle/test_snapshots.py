"""What goes to Redis."""

import msgspec
import pytest

from tests.pure.lifecycle.builders import COMPLETE, NAME, Scene, declared
from worker.lifecycle.snapshots import SNAPSHOT_BYTES, Outline, Snapshot, can_wait, encoded, standing

SECRET = "hunter2"
TOKEN = {"token": SECRET}
DEFAULTED = declared(
    podSets=[{"name": "main", "template": "spec.absent", "defaultTemplate": "self.spec.groups[0].template"}]
)

HOLDS_A_SECRET = {
    "a container": lambda: Scene(
        pod={"containers": [{"name": "c", "env": [{"name": "A", "value": SECRET}]}]}
    ),
    "a template's annotation": lambda: Scene(pod_metadata={"annotations": TOKEN}).running(),
    "one that was recorded at an adoption": lambda: (
        Scene().running().unrecorded().pod_metadata(annotations=TOKEN).take("record")
    ),
    "one that a check has too": lambda: (
        Scene(pod_metadata={"annotations": TOKEN})
        .running(checks={"c": [{"name": "main", "annotations": TOKEN}]})
        .without_workload()
    ),
    "a pod's annotation": lambda: Scene.gated().pod("p", metadata={"annotations": TOKEN}),
    "that of a pod that is its own owner": lambda: Scene.lone(annotations=TOKEN),
    "a provreq annotation": lambda: Scene(annotations={"provreq.kueue.x-k8s.io/x": SECRET}),
    "a template that the start would write": lambda: Scene.crew(DEFAULTED).pod_spec(hostname=SECRET),
    "a condition's message": lambda: Scene().condition("Evicted", "X", message=SECRET),
    "a check's": lambda: Scene().workload_status(
        admissionChecks=[{"name": state, "state": state, "message": SECRET} for state in ("Pending", "Retry")]
    ),
    "a failure's": lambda: Scene().annotated("usher/scheduling-failure", SECRET),
    "a rejection": lambda: (
        Scene().running().pod_spec(nodeSelector=None).seeing(rejection=SECRET).take("record")
    ),
    "an outcome's": lambda: Scene().owner_status(conditions=[COMPLETE[0] | {"message": SECRET}]),
    "a fault": lambda: Scene().requesting(SECRET),
    "a topology's domains": lambda: (
        Scene()
        .admitted()
        .assignment(
            topologyAssignment={
                "levels": ["host"],
                "slices": [{"domainCount": 1, "valuesPerLevel": [{"universal": SECRET}]}],
            }
        )
    ),
}


def stored(seen):
    return msgspec.json.encode([seen.owner, seen.workloads, seen.pods]).decode()


@pytest.mark.parametrize("situation", HOLDS_A_SECRET.values(), ids=list(HOLDS_A_SECRET))
def test_a_snapshot_leaves_out(situation):
    scene = situation()
    assert SECRET in stored(scene.observed())
    assert SECRET not in stored(scene.observed(live=False))


STANDINGS = {
    "waiting": (Scene, "h-"),
    "reserved": (lambda: Scene().reserved(), "hq"),
    "admitted": (lambda: Scene().admitted(), "ha"),
    "running": (lambda: Scene().running(), "ra"),
    "evicted": (lambda: Scene().running().evicted(), "re"),
    "losing its Workload": (lambda: Scene().running().workload_deleted(), "re"),
    "finished": (lambda: Scene().running().owner_status(conditions=COMPLETE).take("finish"), "d-"),
    "deleted": (lambda: Scene().running().deleted(), "da"),
    "held by a gate": (lambda: Scene.gated().admitted().pod("p").take("seat", "start"), "ha-"),
}


@pytest.mark.parametrize(("situation", "letters"), STANDINGS.values(), ids=list(STANDINGS))
def test_the_standing_of_each_object(situation, letters):
    seen = situation().observed(live=False)
    assert "".join(map(standing, [seen.owner, *seen.workloads, *seen.pods])) == letters


def test_a_snapshot_still_names_the_workload_that_started_it():
    owner = Scene(pod_metadata={"annotations": TOKEN}).running().observed(live=False).owner
    assert owner.pod_sets[0].placement.workload == NAME


MANY = {f"key-{number}": "value" for number in range(3000)}
TOLERATIONS = [{"key": key, "operator": "Exists"} for key in list(MANY)[:1000]]
HUGE = {"key": "x" * 200_000}

OVERSIZED = {
    "annotations": lambda: Scene(pod_metadata={"annotations": MANY}),
    "labels": lambda: Scene(pod_metadata={"labels": MANY}),
    "a selector": lambda: Scene(pod={"nodeSelector": MANY}),
    "tolerations": lambda: Scene(pod={"tolerations": TOLERATIONS}),
    "podSetUpdates": lambda: Scene().admitted(checks={"c": [{"name": "main", "annotations": HUGE}]}),
    "provreq annotations": lambda: Scene(annotations={f"provreq.kueue.x-k8s.io/{key}": "" for key in MANY}),
    "a record": lambda: Scene().annotated("usher/seats", HUGE["key"]),
    "a pod's owners": lambda: Scene.gated().pod(
        "p",
        metadata={"ownerReferences": [{"apiVersion": "v1", "kind": "K", "name": "n", "uid": HUGE["key"]}]},
    ),
}


def snapshots_of(scene):
    seen = scene.observed()
    bodies = [encoded(each) for each in (seen.owner, *seen.workloads, *seen.pods)]
    assert max(map(len, bodies)) <= SNAPSHOT_BYTES
    return [msgspec.msgpack.decode(body, type=Snapshot | Outline) for body in bodies]


@pytest.mark.parametrize("situation", OVERSIZED.values(), ids=list(OVERSIZED))
def test_what_would_pass_the_bound_is_only_outlined(situation):
    assert Outline in map(type, snapshots_of(situation()))


def test_one_huge_annotation_leaves_the_snapshots_whole():
    assert Outline not in map(type, snapshots_of(Scene(pod_metadata={"annotations": HUGE}).running()))


def test_a_workloads_outline_still_tells_whose_pods_use_its_quota():
    scene = OVERSIZED["labels"]().running()
    (whole,), outline = scene.observed().workloads, snapshots_of(scene)[1].of
    assert (outline.name, outline.owner.uid) == (whole.name, whole.owner.uid)
    assert [each.name for each in outline.pod_sets] == ["main"]


HURRIES = {  # Of the owner, and of its Workload.
    "new": (Scene, False, False),
    "admitted": (lambda: Scene().admitted(), False, True),
    "ready": (lambda: Scene().running().condition("PodsReady", "Started"), False, False),
    "evicted": (lambda: Scene().running().condition("PodsReady", "Started").evicted(), False, True),
    "stopped": (lambda: Scene().running().evicted().take("stop"), True, True),
    "complete": (lambda: Scene().running().owner_status(conditions=COMPLETE), True, True),
}


@pytest.mark.parametrize(("situation", "owner", "workload"), HURRIES.values(), ids=list(HURRIES))
def test_what_quota_hangs_on_does_not_wait_for_company(situation, owner, workload):
    seen = situation().observed()
    assert (not can_wait(seen.owner), not can_wait(seen.workloads[0])) == (owner, workload)
