import jsonpatch
import pytest

from tests.pure.lifecycle.builders import K, Scene

COMPLETE = [{"type": "Complete", "status": "True"}]
AFFINITY = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}}
CONFLICTING = {"pod": {"nodeSelector": {"zone": "b"}}}


def failed():
    return Scene(**CONFLICTING).admitted().take("fence", "fail")


def reported():
    return failed().workload_metadata(finalizers=[])


def drained():
    return Scene().running().evicted().stopped().owner_status(active=0)


# A situation, the step decided on live reads, and whether snapshots may decide the same.
CASES = {
    "a new job gets a Workload": (lambda: Scene().without_workload(), "create", False),
    "but not while it has pods": (
        lambda: Scene().without_workload().owner_status(active=1),
        "Wait pods stopping",
        True,
    ),
    "a job with no label is left alone": (lambda: Scene(queue=None, suspend=False), "Wait not queued", True),
    "and so is a child": (lambda: Scene().without_workload().seeing(is_child=True), "Wait not queued", True),
    "a job that runs with no Workload": (lambda: Scene(suspend=False), "stop", False),
    "a job that runs before its admission": (lambda: Scene().reserved().spec(suspend=False), "stop", False),
    "no quota yet": (Scene, "Wait quota", True),
    "a reservation starts nothing": (lambda: Scene().reserved(checks=["c"]), "Wait checks", True),
    "an admission starts the job": (lambda: Scene().admitted(), "start", True),
    "an evicted admission does not": (lambda: Scene().admitted().evicted(), "fence", False),
    "nor a finished one": (lambda: Scene().admitted().condition("Finished", "X"), "remove_finalizer", False),
    "nor one being deleted": (lambda: Scene().admitted().workload_deleted(), "fence", False),
    "a void fence allows a live start": (lambda: Scene().fenced().admitted(), "start", False),
    "as does an unreadable one": (lambda: Scene().admitted().annotated("usher/fence", "?"), "start", False),
    "a current fence is carried out": (lambda: Scene().admitted().fenced("fail"), "fail", False),
    "but not under a running job": (lambda: Scene().running().fenced(), "stop", False),
    "a frozen template is thawed first": (
        lambda: Scene().admitted().owner_status(startTime="2026-01-01T00:00:00Z"),
        "clear_start_time",
        False,
    ),
    "a running job needs nothing": (lambda: Scene().running(), "Wait running", True),
    "but PodsReady": (lambda: Scene().running().owner_status(ready=1), "pods_ready", True),
    "a conflict is confirmed first": (
        lambda: Scene(**CONFLICTING).admitted().unconfirmed(),
        "ReadReferences",
        False,
    ),
    "then fenced": (lambda: Scene(**CONFLICTING).admitted(), "fence", False),
    "two flavors that disagree": (
        lambda: Scene(requests={"cpu": "1", "gpu": "1"}).admitted({"main": {"cpu": "a", "gpu": "b"}}),
        "fence",
        False,
    ),
    "a failure's Event is owed": (failed, "report", False),
    "even if the job is gone": (lambda: failed().without_owner(), "report", False),
    "or has been edited": (lambda: failed().spec(parallelism=4), "report", False),
    "or the Workload is being deleted": (lambda: failed().workload_deleted(), "report", False),
    "a failed job stays failed": (reported, "Wait failed", True),
    "until its selector is mended": (lambda: reported().pod_spec(nodeSelector={}), "fence", False),
    "or it moves to another queue": (
        lambda: reported().metadata(labels={K + "queue-name": "q"}),
        "fence",
        False,
    ),
    "a start refused for long fails": (lambda: Scene().admitted().seeing(rejection="no"), "fence", False),
    "a missing flavor is no failure": (lambda: Scene().admitted("c"), "Stuck ResourceFlavorNotFound", False),
    "a scheduling class is read first": (
        lambda: Scene().admitted().unconfirmed(unread_class="c"),
        "ReadSchedulingClass",
        True,
    ),
    "an eviction stops the job": (lambda: Scene().running().evicted(), "stop", False),
    "quota outlasts the pods": (lambda: Scene().running().evicted().stopped(), "Wait pods stopping", True),
    "then comes the fence": (drained, "fence", False),
    "then the release": (lambda: drained().take("fence"), "release", False),
    "a Workload that moved needs a new fence": (lambda: drained().take("fence").touched(), "fence", False),
    "and then the job waits again": (lambda: drained().take("fence", "release"), "Wait quota", True),
    "a half-done stop outranks an admission": (
        lambda: Scene().running().evicted().take("stop"),
        "clear_start_time",
        False,
    ),
    "a user's suspend restores": (
        lambda: Scene().admitted().take("start").spec(suspend=True),
        "restore",
        False,
    ),
    "another image is no mismatch": (
        lambda: Scene().pod_spec(
            containers=[{"name": "x", "image": "y", "resources": {"requests": {"cpu": "1000m"}}}]
        ),
        "Wait quota",
        True,
    ),
    "other resources are": (lambda: Scene().pod_spec(containers=[{"name": "main"}]), "update", False),
    "a selector is followed while waiting": (
        lambda: Scene().pod_spec(nodeSelector={"a": "b"}),
        "update",
        False,
    ),
    "as is node affinity": (lambda: Scene().pod_spec(affinity=AFFINITY), "update", False),
    "but not once reserved": (
        lambda: Scene().reserved().pod_spec(nodeSelector={"a": "b"}),
        "Wait checks",
        True,
    ),
    "a queue change is followed after an eviction": (
        lambda: drained().take("fence", "release").metadata(labels={K + "queue-name": "q"}),
        "update",
        False,
    ),
    "a surplus Workload goes with the job running": (
        lambda: Scene().running().with_second_workload(),
        "fence",
        False,
    ),
    "a deleted Workload stops the job": (lambda: Scene().running().workload_deleted(), "stop", False),
    "one with no quota just goes": (lambda: Scene().workload_deleted(), "remove_finalizer", False),
    "a lost label stops the job": (lambda: Scene().running().metadata(labels={}), "stop", False),
    "but not one that had no quota": (
        lambda: Scene().metadata(labels={}).spec(suspend=False),
        "fence",
        False,
    ),
    "a finished job frees quota at once": (
        lambda: Scene().running().owner_status(conditions=COMPLETE),
        "finish",
        False,
    ),
    "and is not restored": (
        lambda: Scene().running().evicted().owner_status(conditions=COMPLETE).take("finish"),
        "remove_finalizer",
        False,
    ),
    "one being deleted keeps it while it runs": (
        lambda: Scene().running().metadata(deletionTimestamp="now"),
        "Wait pods left running",
        True,
    ),
    "one that is gone does not": (lambda: Scene().running().without_owner(), "finish", False),
    "an earlier job's Workload is not adopted": (
        lambda: Scene().admitted().metadata(uid="new"),
        "finish",
        False,
    ),
    "a job that runs again is queued again": (
        lambda: Scene().condition("Finished", "Succeeded").workload_metadata(finalizers=[]),
        "fence",
        False,
    ),
    "an unreadable job is stuck": (
        lambda: Scene().admitted().owner_status(active="x"),
        "Stuck UnreadableJob",
        False,
    ),
    "and does not run without quota": (
        lambda: Scene().spec(suspend=False).owner_status(active="x"),
        "stop",
        False,
    ),
    "gated: pods wait for the admission": (lambda: Scene.gated().pod("p"), "Wait quota", True),
    "gated: the admission waits for pods": (lambda: Scene.gated().admitted(), "Wait no pods yet", True),
    "gated: a pod is seated first": (lambda: Scene.gated().admitted().pod("p"), "seat", False),
    "gated: then ungated": (lambda: Scene.gated().admitted().pod("p").take("seat"), "start", False),
    "gated: a pod too many stays out": (
        lambda: Scene.gated(1).admitted().pod("p", gated=False).pod("q").take("record"),
        "Wait running",
        True,
    ),
    "gated: an exited pod frees its seat": (
        lambda: Scene.gated(1).admitted().pod("p", gated=False, phase="Failed").pod("q").seats("p"),
        "seat",
        False,
    ),
    "gated: a pod's own selector conflicts": (
        lambda: Scene.gated().admitted().pod("p", nodeSelector={"zone": "b"}),
        "fence",
        False,
    ),
    "gated: ready by its pods": (
        lambda: Scene.gated(1).admitted().pod("p", gated=False, ready=True).take("record"),
        "pods_ready",
        True,
    ),
    "gated: a seated pod goes though still gated": (
        lambda: Scene.gated().admitted().evicted().pod("p").seats("p"),
        "stop",
        False,
    ),
    "gated: an unseated one holds no quota": (
        lambda: Scene.gated().admitted().evicted().pod("p"),
        "fence",
        False,
    ),
    "gated: a pod with no gate and no quota": (lambda: Scene.gated().pod("p", gated=False), "stop", False),
    "gated: templates with no gate are refused": (
        lambda: Scene.gated(schedulingGates=[]).pod("p", gated=False),
        "Wait refused",
        True,
    ),
}


@pytest.mark.parametrize(("scene", "step", "on_snapshots"), CASES.values(), ids=list(CASES))
def test_next_step(scene, step, on_snapshots):
    assert scene().next() == step
    assert scene().next(live=False) == (step if on_snapshots else "ReadLive")


def test_a_start_from_snapshots_is_the_same_patch_as_a_live_one():
    scene = Scene(pod={"nodeSelector": {"disk": "ssd"}}).admitted(
        checks={"c": [{"name": "main", "labels": {"a": "b"}}]}
    )
    assert scene.decide(live=False).ops == scene.decide().ops


def test_seats_never_outnumber_the_admitted_count():
    scene = Scene.gated(3).admitted(counts={"main": 2}).pod("p1").pod("p10").pod("p2").take("seat")
    assert scene.owner["metadata"]["annotations"]["usher/seats"] == "p1,p2"
    assert [pod.name for pod, _ in scene.decide().patches] == ["p1", "p2"]


@pytest.mark.parametrize(("assigned", "left"), [(True, [{"name": K + "topology"}]), (False, None)])
def test_ungating_leaves_kueues_gate_only_where_it_has_a_topology_to_apply(assigned, left):
    gates = [{"name": "usher/admission"}, {"name": K + "topology"}]
    scene = Scene.gated().admitted(topology=assigned).pod("p", schedulingGates=gates).take("seat")
    ((_, ops),) = scene.decide().patches
    assert jsonpatch.apply_patch(scene.pods[0], ops)["spec"].get("schedulingGates") == left
