import json

import pytest

from tests.pure.webhook.writes import annotated, merged, patched
from tests.webhook.samples import a_kubeflow_app
from worker.kinds.spark.fractions import LAST_APPLIED, MARKS, round_cores


def reviewed(new, old=None):
    verdict = round_cores(new, old)
    assert not verdict.refusals
    stored = patched(new, verdict)
    assert not round_cores(stored, old), "a second review changed it again"
    return stored


def outcome(app, role="driver"):
    """Spark's cores, the pod's request, and whether the request is marked as derived."""
    fields, mark = app["spec"][role], app["metadata"].get("annotations", {}).get(MARKS[role])
    assert mark in (None, fields.get("coreRequest"))
    in_conf = app["spec"].get("sparkConf", {}).get(f"spark.{role}.cores")
    assert in_conf is None or "cores" not in fields
    return fields.get("cores", in_conf and int(in_conf)), fields.get("coreRequest"), mark is not None


@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        ({}, (None, None, False)),
        ({"cores": 2}, (2, None, False)),
        ({"cores": "2"}, (2, None, False)),
        ({"cores": "2000m"}, (2, None, False)),
        ({"cores": "100m"}, (1, "100m", True)),
        ({"cores": "0.25"}, (1, "250m", True)),
        ({"cores": 0.25}, (1, "250m", True)),
        ({"cores": 1.1}, (2, "1100m", True)),
        ({"cores": 0.00001}, (1, "1m", True)),
        ({"cores": "1500m", "coreRequest": "1"}, (2, "1", False)),
        ({"cores": 4, "coreRequest": "100m"}, (4, "100m", False)),
    ],
    ids=str,
)
def test_at_creation(driver, expected):
    assert outcome(reviewed(a_kubeflow_app(**driver))) == expected


@pytest.mark.parametrize("role", list(MARKS))
@pytest.mark.parametrize(
    "cores",
    [0, -1, -0.5, "0", "0m", "-100m", "", "lots", "1Gi", "1.2.3", "NaN", True, [1], {}, 2**31, 1e300],
    ids=repr,
)
def test_what_is_no_number_of_cpus_is_refused_by_name(role, cores):
    app = a_kubeflow_app()
    app["spec"][role]["cores"] = cores
    (refusal,) = round_cores(app, None).refusals
    assert refusal.startswith(f"spec.{role}.cores is ")


def driver(**fields):
    return {"spec": {"driver": fields}}


def applied(**fields):
    return annotated(LAST_APPLIED, json.dumps(driver(**fields)))


EDITS = {
    "something else": (driver(memory="2g"), (2, "1500m", True)),
    "the same fraction": (driver(cores="1.5"), (2, "1500m", True)),
    "another fraction": (driver(cores=1.25), (2, "1250m", True)),
    "a fraction that rounds otherwise": (driver(cores="100m"), (1, "100m", True)),
    "a whole number": (driver(cores=3), (3, None, False)),
    "the rounded number": (driver(cores=2), (2, None, False)),
    "the rounded number, as a string": (driver(cores="2"), (2, None, False)),
    "the rounded number, applied": (driver(cores=2) | applied(cores=2), (2, None, False)),
    "a whole number in sparkConf": ({"spec": {"sparkConf": {"spark.driver.cores": "4"}}}, (4, None, False)),
    "no sparkConf": ({"spec": {"sparkConf": None}}, (2, "1500m", True)),
    "the fraction, applied": (driver(cores=1.5) | applied(cores=1.5), (2, "1500m", True)),
    "the derived request, applied": (applied(cores=1.5, coreRequest="1500m"), (2, "1500m", False)),
    "an unreadable record of an apply": (annotated(LAST_APPLIED, "{"), (2, "1500m", True)),
    "an own request alone": (driver(coreRequest="1"), (2, "1", False)),
    "an own request": (driver(cores=0.5, coreRequest="2"), (1, "2", False)),
    "no request": (driver(coreRequest=None), (2, None, False)),
    "a request in sparkConf": (
        {"spec": {"sparkConf": {"spark.kubernetes.driver.request.cores": "1"}}},
        (2, None, False),
    ),
}


@pytest.mark.parametrize(("edit", "expected"), EDITS.values(), ids=list(EDITS))
def test_a_derived_request_after_an_edit(edit, expected):
    old = reviewed(a_kubeflow_app(cores=1.5))
    assert outcome(reviewed(merged(old, edit), old)) == expected


def test_an_apply_from_before_the_fraction_does_not_undo_it():
    first = merged(a_kubeflow_app(cores=1), applied(cores=1))
    second = reviewed(merged(first, driver(cores="100m")), first)
    assert outcome(reviewed(second, second)) == (1, "100m", True)


def test_a_manifest_that_drops_the_fraction_drops_what_was_derived():
    old = reviewed(merged(a_kubeflow_app(cores=1.5), applied(cores=1.5)))
    assert outcome(reviewed(merged(old, applied()), old)) == (None, None, False)


@pytest.mark.parametrize("edit", [{}, driver(cores=0.25), driver(cores=0.25) | applied(cores=0.25)], ids=str)
def test_a_fraction_stored_beside_whole_cores_is_not_rewritten(edit):
    """The operator would run the application again."""
    old = merged(a_kubeflow_app(cores=1, coreRequest="250m"), annotated(MARKS["driver"], "250m"))
    assert reviewed(merged(old, edit), old)["spec"] == old["spec"]
    assert outcome(reviewed(merged(old, applied(cores=1)), old)) == (1, None, False)


def test_each_role_has_its_own_mark():
    app = reviewed(merged(a_kubeflow_app(cores=0.5), {"spec": {"executor": {"cores": 2.5}}}))
    assert (outcome(app), outcome(app, "executor")) == ((1, "500m", True), (3, "2500m", True))


@pytest.mark.parametrize("spec", [None, "text", {"driver": []}, {"driver": {"cores": 1, "coreRequest": {}}}])
def test_other_faults_are_left_to_the_schema(spec):
    assert not round_cores({"spec": spec}, None)
