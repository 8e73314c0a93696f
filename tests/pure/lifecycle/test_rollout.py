"""What a worker may do for a job while workers with another declaration are in charge of it."""

import pytest

from tests.pure.lifecycle.builders import Scene
from worker.lifecycle.table import decide
from worker.work.rollout import is_uncontested


def larger(scene):
    """As another declaration would read it."""
    return scene.spec(parallelism=5)


@pytest.mark.parametrize(
    ("scene", "step", "uncontested"),
    [
        (lambda: Scene(), "Wait", True),
        (lambda: Scene().admitted(), "Start", True),
        (lambda: larger(Scene().running().evicted()), "Stop", True),
        (lambda: Scene().without_workload(), "Create", False),
        (lambda: larger(Scene()), "Update", False),
        (lambda: larger(Scene().admitted()), "WriteFence", False),
        (lambda: larger(Scene().running()), "Stop", False),
    ],
)
@pytest.mark.parametrize("live", [True, False], ids=["live", "snapshots"])
def test_only_what_the_others_would_do_too_is_done_or_read_for(scene, step, uncontested, live):
    assert type(scene().decide()).__name__ == step
    seen = scene().observed(live)
    assert is_uncontested(decide(seen), seen) is uncontested


def test_a_job_is_not_started_at_a_size_that_the_others_would_stop():
    scene = Scene(parallelism=2).admitted().spec(parallelism=1)
    assert type(step := scene.decide()).__name__ == "Start"
    assert not is_uncontested(step, scene.observed())
