"""Holding by a string or an annotation, and the paths that are fixed while a job runs."""

import pytest

from tests.pure.kinds.objects import RAY_SERVICE, a_group, a_ray_spec, a_template, an_owner, declare
from tests.pure.webhook.writes import annotated, merged, patched
from worker.api import keys
from worker.errors import UsherError
from worker.webhook.change import Change
from worker.webhook.hold import hold
from worker.webhook.validate import validate

QUEUED = {keys.QUEUE_NAME: "main"}
NEW = an_owner({"template": a_template()}, labels=QUEUED)
# The declaration, and the edits that hold and release an owner.
FORMS = {
    "path": (
        {"path": "spec.run.mode", "held": "Off", "released": "On"},
        {"spec": {"run": {"mode": "Off"}}},
        {"spec": {"run": {"mode": "On"}}},
    ),
    "annotation": (
        {"annotation": "studio.test/stop", "held": "true"},
        annotated("studio.test/stop", "true"),
        annotated("studio.test/stop", None),
    ),
}


def review(kind, new, old=None):
    stored = patched(new, mutation := hold(Change.of(kind, new, old)))
    return stored, mutation + validate(Change.of(kind, stored, old))


@pytest.mark.parametrize("form", FORMS)
def test_only_usher_moves_the_hold(form):
    value, holding, releasing = FORMS[form]
    kind = declare(hold={"value": value})
    held, verdict = review(kind, NEW)
    assert (held, verdict.refusals) == (merged(NEW, holding), [])

    running = merged(held, releasing)
    (refusal,) = review(kind, running, held)[1].refusals
    assert f'{value.get("path") or value["annotation"]} at "{value["held"]}"' in refusal
    assert not validate(Change.of(kind, running, held, trusted=True))

    stored, verdict = review(kind, held, running)
    assert stored == running
    assert "since Kueue has admitted it" in verdict.warnings[0]


def test_another_value_holds_nothing():
    kind = declare(hold={"value": FORMS["annotation"][0]})
    assert not kind.read(merged(NEW, annotated("studio.test/stop", "false"))).suspended


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        ({"held": "a"}, "give one of path and annotation"),
        ({"held": "a", "path": "spec.a", "annotation": "a"}, "give one of path and annotation"),
        ({"held": "a", "released": "a", "path": "spec.a"}, "the same as held"),
        ({"held": "a", "annotation": "usher/fence"}, "Usher's own"),
        ({"held": True, "annotation": "stop"}, "hold.value.held"),
    ],
)
def test_a_faulty_value_is_refused(value, fault):
    with pytest.raises(UsherError, match=fault):
        declare(hold={"value": value})


def a_service(suspend=False, head=None, replicas=1, **spec):
    cluster = a_ray_spec(a_group(replicas=replicas), head=head)
    return an_owner({"suspend": suspend, "rayClusterConfig": cluster, **spec}, labels=QUEUED)


@pytest.mark.parametrize(
    "edit", [{"head": a_template(serviceAccountName="other")}, {"head": a_template("2")}, {"replicas": 0}]
)
def test_a_ray_services_cluster_is_edited_only_while_it_is_stopped(edit):
    (refusal,) = review(RAY_SERVICE, a_service(**edit), a_service())[1].refusals
    assert refusal.startswith("spec.rayClusterConfig cannot change while it runs")
    assert not review(RAY_SERVICE, a_service(True, **edit), a_service(True))[1].refusals


def test_other_edits_and_other_spellings_pass():
    respelt = a_template(1, "1024Mi", {"labels": {}, "creationTimestamp": None}, nodeName="")
    assert not review(RAY_SERVICE, a_service(head=respelt, serveConfigV2="new"), a_service())[1].refusals
