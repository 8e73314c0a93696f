"""Which jobs would get the warning that no pod of theirs is found."""

import pytest

from tests.pure.lifecycle.builders import Scene, controlled_by, declared
from worker.lifecycle import unfound
from worker.unit.steps import Wait

TOLD_BY_STATUS = declared(active="!self.spec.suspend", ready="false")
A_NAMESAKES = controlled_by("Job", "other") | {"annotations": {}, "labels": {"uid": "other"}}


def started(kind=None, **sizes):
    return Scene.crew(*[kind] if kind else [], **sizes).admitted().take("start")


ROWS = {
    "started, with no pod": (started, True),
    "whatever a declared status says": (lambda: started(TOLD_BY_STATUS), True),
    "admitted under a gate, with no pod": (lambda: Scene.gated().admitted(), True),
    "with only another job's pod": (
        lambda: started(
            declared(pods={"ownerLabel": "crew", "podSetLabel": "group", "ownerUidLabel": "uid"})
        ).pod("a", metadata=A_NAMESAKES),
        True,
    ),
    "with one of its pods": (lambda: started(main=2).pod("a"), False),
    "whose pod has exited": (lambda: started().pod("a", phase="Failed"), False),
    "with no pods to run": (lambda: started(main=0), False),
    "waiting for quota": (Scene.crew, False),
    "a Job, whose pods have no snapshots": (lambda: Scene().running(), False),
}


@pytest.mark.parametrize(("situation", "warned"), ROWS.values(), ids=list(ROWS))
def test_warning(situation, warned):
    scene = situation()
    while not isinstance(step := scene.decide(), Wait):
        scene.carry_out(step)
    seen = scene.observed(live=False)
    assert bool(unfound.warning(scene.kind, seen, step, seen.pods)) == warned
