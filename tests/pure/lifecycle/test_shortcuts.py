"""How much is read before the steps of an ordinary life."""

import pytest
from msgspec.structs import replace

from tests.pure.lifecycle.builders import COMPLETE, K, Scene, controlled_by
from worker.lifecycle.table import decide
from worker.unit.steps import Part, ReadLive

OVER = [{"type": "SuccessCriteriaMet", "status": "True"}, *COMPLETE]
FAILED = [{"type": kind, "status": "True"} for kind in ("FailureTarget", "Failed")]


def new(**job):
    return Scene(**job).without_workload()


def ended(conditions=OVER, **status):
    return Scene().running().owner_status(conditions=conditions, **{"active": 0, "terminating": 0} | status)


def with_fresh(scene, part):
    """Its snapshots, but for that part."""
    live, seen = scene.observed(), replace(scene.observed(live=False), live_part=part)
    return replace(seen, **{part.value: getattr(live, part.value)})


def spelled(step):
    return step.name, step.notices, [getattr(step, field, None) for field in ("ops", "patch", "body")]


@pytest.mark.parametrize(
    ("situation", "part"), [(new, Part.OWNER), (lambda: Scene().running().evicted(), Part.WORKLOADS)]
)
def test_one_part_gives_the_step_that_a_whole_read_would(situation, part):
    scene = situation()
    assert scene.decide(live=False) == ReadLive(part)
    assert spelled(decide(with_fresh(scene, part))) == spelled(scene.decide())


def test_a_job_that_is_over_is_finished_and_let_go_with_no_read():
    scene = ended()
    for name in ("finish", "remove_finalizer"):
        assert spelled(scene.decide(live=False)) == spelled(scene.decide())
        scene.take(name)


WHOLE = {
    "a new job that has a controller": lambda: new().metadata(**controlled_by("CronJob", "parent")),
    "or was edited": lambda: new().metadata(generation=2),
    "or has a fence": lambda: Scene().fenced().without_workload(),
    "or names a Workload": lambda: Scene().pod_metadata(annotations={K + "workload": "w"}).without_workload(),
    "or is held by gates": lambda: Scene.gated().without_workload(),
    "or is not suspended": lambda: new(suspend=False),
    "an eviction whose stop also restores": lambda: Scene.crew().admitted().take("start").evicted(),
    "the rest of a Job's stop": lambda: Scene().running().evicted().take("stop"),
    "an end that an old controller declares": lambda: ended(COMPLETE),
    "or that leaves pods": lambda: ended(terminating=1),
    "or does not count those that leave": lambda: ended(terminating=None),
    "or comes of a success policy": lambda: ended().spec(successPolicy={"rules": [{"succeededCount": 1}]}),
    "or is a failure": lambda: ended(FAILED),
    "or has a long message": lambda: ended([OVER[0], OVER[1] | {"message": "x" * 257}]),
    "the Workload of an earlier job of its name": lambda: ended().metadata(uid="owner-2"),
    "a Workload that is deleted and not finished": lambda: ended().workload_deleted(),
}


@pytest.mark.parametrize("situation", WHOLE.values(), ids=list(WHOLE))
def test_all_is_read_for(situation):
    assert situation().decide(live=False) == ReadLive()


def test_an_owner_that_has_run_since_its_snapshot_calls_for_the_rest():
    assert decide(with_fresh(new().metadata(generation=3), Part.OWNER)) == ReadLive()
