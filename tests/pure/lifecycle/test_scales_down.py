"""An operator that ignores a lower count makes a lost pod again, on quota that must still be there."""

import pytest

from tests.pure.lifecycle.builders import Scene, declared
from worker.kinds.loader import builtin_kinds
from worker.unit.steps import Wait


@pytest.mark.parametrize(
    ("like", "reclaimed"), [("rayclusters.ray.io", [{"name": "main", "count": 1}]), ("rayjobs.ray.io", None)]
)
def test_a_missing_pods_quota_goes_back_only_if_the_operator_follows_the_count(like, reclaimed):
    kind = declared(scalesDown=builtin_kinds()[like].declaration.scales_down)
    scene = Scene.crew(kind, main=3).admitted().take("start").with_pods("ab").group(size=2)
    while not isinstance(step := scene.decide(), Wait):
        scene.carry_out(step)
    assert (scene.owner["spec"]["suspend"], step.recheck) == (False, False)
    assert scene.workload["status"].get("reclaimablePods") == reclaimed
