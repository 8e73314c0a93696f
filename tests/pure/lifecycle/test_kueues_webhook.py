"""Edits that Kueue's webhook drops or refuses, which must not make Usher loop."""

import pytest

from tests.pure.lifecycle.builders import Scene
from worker.api import keys
from worker.kinds.adapters.job import MIN_PARALLELISM


def test_a_workload_that_lost_its_min_count_is_left_alone():
    scene = Scene(parallelism=2, annotations={MIN_PARALLELISM: "1"})
    del scene.workload["spec"]["podSets"][0]["minCount"]
    assert scene.next() == "Wait quota"


@pytest.mark.parametrize(("edited", "written"), [("x/b, x/c", "x/b"), ("x/c", None)])
def test_only_the_removal_of_an_admission_gate_is_followed(edited, written):
    scene = Scene(annotations={keys.ADMISSION_GATED_BY: "x/a,x/b"})
    assert scene.annotated(keys.ADMISSION_GATED_BY, "x/a,x/b,x/c").next() == "Wait quota"
    patch = scene.annotated(keys.ADMISSION_GATED_BY, edited).decide().patch
    assert patch["metadata"]["annotations"] == {keys.ADMISSION_GATED_BY: written}
