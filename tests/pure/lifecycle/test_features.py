"""Jobs with no queue label, retention after deactivation, and on hold."""

import pytest
from msgspec.structs import replace

from tests.pure.lifecycle.builders import GATE, GATED, JOB, Scene, declared
from worker.api import keys
from worker.kinds.unlabelled import Unlabelled
from worker.lifecycle.table import decide
from worker.sandbox.status import condition
from worker.unit.steps import DeletePods, ReadLive

ON, OFF = Unlabelled(True, ("kube-system",)), Unlabelled(False)
LET_GO = ("fence", "delete", "remove_finalizer")
OVERDUE = "DeactivatedDueToMaximumExecutionTimeExceeded"


def mark(scene):
    return scene.owner["metadata"]["labels"].get(keys.UNLABELLED)


def turned(scene, option):
    scene.kind = scene.kind.under(option)
    return scene


def held(**job):
    return Scene(JOB.under(ON), queue=None, suspend=False, **job).take("stop", "restore", "create")


def test_a_running_job_is_stopped_and_marked_in_one_write():
    scene = Scene(JOB.under(ON), queue=None, suspend=False)
    assert scene.next(live=False) == "ReadLive"
    scene.take("stop")
    assert (scene.owner["spec"]["suspend"], mark(scene)) == (True, "held")


def test_the_stop_that_marks_an_evicted_job_is_not_built_from_a_snapshot():
    scene = Scene(JOB.under(ON)).running().labelled(keys.QUEUE_NAME, None).evicted()
    assert scene.decide(live=False) == ReadLive()


def test_the_label_gives_its_workload_a_queue_and_its_removal_takes_that_away():
    scene = held()
    assert "queueName" not in scene.workload["spec"]
    assert scene.labelled(keys.QUEUE_NAME, "main").take("update").workload["spec"]["queueName"] == "main"
    assert "queueName" not in scene.labelled(keys.QUEUE_NAME, None).take("update").workload["spec"]
    assert scene.next() == "Wait quota"


@pytest.mark.parametrize(
    "scene",
    [
        lambda: Scene(JOB.under(OFF), queue=None, suspend=False),
        lambda: Scene(JOB.under(ON), queue=None, suspend=False).metadata(namespace="kube-system"),
        lambda: Scene(JOB.under(ON), queue=None, suspend=False).seeing(is_child=True),
        lambda: Scene(GATED.under(ON), queue=None).pod("born-with-no-gate", gated=False),
    ],
    ids=["off", "spared", "child", "too late for gates"],
)
def test_some_are_left_alone(scene):
    assert scene().next() == "Wait not queued"


@pytest.mark.parametrize("option", [OFF, Unlabelled(True, ("ns",))], ids=["off", "spared"])
def test_a_held_job_runs_once_its_workload_is_gone(option):
    scene = turned(held(), option).take(*LET_GO).without_workload().take("tidy")
    assert (scene.owner["spec"]["suspend"], mark(scene), scene.next()) == (False, None, "Wait not queued")


def test_one_that_its_user_suspended_stays_so():
    scene = Scene(JOB.under(ON), queue=None, suspend=True).take("tidy", "create")
    turned(scene, OFF).take(*LET_GO).without_workload().take("tidy")
    assert (scene.owner["spec"]["suspend"], mark(scene)) == (True, None)


def test_a_queued_jobs_child_with_a_copy_of_the_mark_is_not_let_run():
    scene = Scene(JOB.under(OFF), queue=None, suspend=True, labels={keys.UNLABELLED: "held"})
    scene.seeing(is_child=True).take("tidy")
    assert (scene.owner["spec"]["suspend"], mark(scene)) == (True, None)


def test_the_later_pods_of_a_job_with_gated_templates_are_let_run_too():
    scene = Scene(GATED.under(OFF), queue=None, labels={keys.UNLABELLED: "held"}, pod=GATE)
    for name in ("first", "later"):
        assert scene.pod(name, gated=True).take("tidy").next() == "Wait not queued"
        assert not scene.pods[-1]["spec"].get("schedulingGates")


def deactivated(scene, reason=OVERDUE, **fields):
    """Ten minutes ago, so that one more is left."""
    return scene.workload_spec(active=False).seeing(retention=660).condition("Evicted", reason, **fields)


def test_a_job_is_deleted_when_its_retention_has_run_out():
    scene = deactivated(Scene()).later(45)
    assert (scene.next(live=False), scene.decide().within) == ("ReadLive", 15)
    assert scene.later(15).next() == "delete_job"
    pod = replace(deactivated(Scene.lone()).later(60).observed(), kind_name="Pod")
    assert isinstance(decide(pod), DeletePods)


@pytest.mark.parametrize(
    "scene",
    [
        lambda: deactivated(Scene()).seeing(retention=None),
        lambda: deactivated(Scene(), "Deactivated"),
        lambda: deactivated(Scene()).workload_spec(active=True),
        lambda: deactivated(Scene(), observedGeneration=2).workload_metadata(generation=4),
        lambda: deactivated(Scene()).workload_metadata(labels={keys.MULTIKUEUE_ORIGIN: "manager"}),
    ],
    ids=["off", "paused", "active again", "active again, then paused", "a MultiKueue worker's"],
)
def test_others_are_kept(scene):
    assert scene().later(10**6).next().startswith("Wait")


def idle_crew():
    return Scene.crew(declared(onHold="self.spec.?idle.orValue(false)"))


def test_a_job_on_hold_is_stopped_before_its_quota_goes_and_is_queued_again_afterwards():
    scene = idle_crew().running().pod("last").spec(idle=True).take("stop")
    assert scene.next() == "Wait pods stopping"
    scene.gone("last").take("fence", "release")
    assert (condition(scene.workload, "QuotaReserved")["reason"], scene.next()) == ("OnHold", "Wait on hold")
    assert "admission" not in scene.workload["status"]
    assert scene.spec(idle=False).take("tidy", "requeue").next() == "Wait quota"


def test_one_that_waits_leaves_the_queue_each_time_it_is_on_hold():
    scene = idle_crew()
    for _ in range(2):
        assert scene.spec(idle=True).take("fence", "release").next() == "Wait on hold"
        assert condition(scene.workload, "QuotaReserved")["reason"] == "OnHold"
        assert scene.spec(idle=False).take("tidy", "requeue").next() == "Wait quota"


def test_it_has_no_workload_where_kueue_does_not_know_the_reason():
    scene = idle_crew().admitted().spec(idle=True).take("fence", "release").admitted().touched()
    scene.take("fence", "delete", "fence", "remove_finalizer")
    assert scene.without_workload().next() == "Wait on hold"
