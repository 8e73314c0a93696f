"""A hold by a string or an annotation goes through the table as a suspend field does."""

import pytest

from tests.pure.lifecycle.builders import Scene, a_group, declared

BY_FIELD = declared(hold={"value": {"path": "spec.mode", "held": "Off", "released": "On"}})
BY_ANNOTATION = declared(hold={"value": {"annotation": "example.com/stop", "held": "yes"}})


def hold_of(scene):
    return scene.owner["spec"].get("mode"), scene.owner["metadata"]["annotations"].get("example.com/stop")


def born_running(kind):
    return Scene(kind, {"groups": [a_group("main")]})


@pytest.mark.parametrize(
    ("kind", "held", "released"),
    [(BY_FIELD, ("Off", None), ("On", None)), (BY_ANNOTATION, (None, "yes"), (None, None))],
)
def test_it_is_held_started_and_held_again(kind, held, released):
    scene = born_running(kind).take("stop", "create")
    assert hold_of(scene) == held
    scene.admitted().take("start")
    assert (hold_of(scene), scene.template["spec"]["nodeSelector"]) == (released, {"zone": "a"})
    scene.evicted().take("stop", "fence", "release")
    assert (hold_of(scene), "nodeSelector" in scene.template["spec"]) == (held, False)


def test_an_annotation_may_be_a_stop_that_the_generation_does_not_show():
    assert born_running(BY_ANNOTATION).take("stop", "create").admitted().next(live=False) == "ReadLive"


def test_an_owner_that_has_lost_all_annotations_gets_both_the_hold_and_the_record():
    scene = born_running(BY_ANNOTATION).take("stop", "create").admitted().take("start").evicted()
    del scene.owner["metadata"]["annotations"]
    scene.take("stop", "restore")
    assert scene.owner["metadata"]["annotations"].keys() == {"example.com/stop", "usher/applied"}
    assert "nodeSelector" not in scene.template["spec"]
