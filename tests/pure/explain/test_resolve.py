import json
import os
from pathlib import Path

import pytest

from tests.pure.podset.saved import RESERVED, a_check, a_flavor, a_template, a_workload

CONFORMANCE = Path(__file__).parents[4] / "shared/conformance/resolve.jsonl"
ZONE_A = a_flavor("a", nodeLabels={"zone": "a"})
IN_ZONE_B = a_template(nodeSelector={"zone": "b"})


def test_every_conformance_case(usher, save):
    if not (CONFORMANCE.exists() or os.environ.get("CI")):
        pytest.skip(f"{CONFORMANCE} is absent")
    cases = [json.loads(line) for line in CONFORMANCE.read_bytes().splitlines()]
    workloads = save(*(case["workload"] for case in cases))
    flavors = save(*(flavor for case in cases for flavor in case["flavors"]), name="flavors.yaml")
    run = usher("resolve", "-f", workloads, flavors, "-o", "json")
    assert (run.code, run.err, len(cases)) == (1, "", 400)
    for case, entry in zip(cases, json.loads(run.out), strict=True):
        case["expect"].pop("kueueMessage", None)
        assert (
            entry
            == {"name": case["name"], "namespace": case["workload"]["metadata"]["namespace"]} | case["expect"]
        )


OUTCOMES = {
    "resolved": (a_workload(flavors=["a"]), "resolved", 0),
    "pending": (a_workload(conditions=[]), "not-admitted", 1),
    "only reserved": (
        a_workload(flavors=["a"], template=IN_ZONE_B, conditions=[RESERVED]),
        "not-admitted",
        1,
    ),
    "conflict": (a_workload(flavors=["a"], template=IN_ZONE_B), "conflict", 1),
    "the first problem decides": (a_workload(flavors=["a", "x"], template=IN_ZONE_B), "missing-flavor", 1),
}


@pytest.mark.parametrize(("workload", "outcome", "code"), OUTCOMES.values(), ids=list(OUTCOMES))
def test_outcome_and_exit_code(usher, save, workload, outcome, code):
    path = save(workload, ZONE_A)
    as_json, table = usher("resolve", "-f", path, "-o", "json"), usher("resolve", "-f", path)
    assert (as_json.code, json.loads(as_json.out)[0]["outcome"]) == (code, outcome)
    assert (table.code, table.out.splitlines()[0]) == (code, f"ml/train: {outcome}")


def test_files_keep_their_order_however_they_are_given(usher, save):
    a, b, c, d = (save(a_workload(name), name=name) for name in "abcd")
    run = usher("resolve", "-f", a, b, c, "-o", "json", "--filename", d)
    assert [entry["name"] for entry in json.loads(run.out)] == list("abcd")


def test_the_table_gives_origins_and_both_sides(usher, save):
    workload = a_workload(flavors=["a"], template=IN_ZONE_B, checks=[a_check("budget", labels={"paid": ""})])
    rows = [
        " ".join(line.split()) for line in usher("resolve", "-f", save(workload, ZONE_A)).out.splitlines()
    ]
    assert {
        'labels check budget paid=""',
        "labels Kueue kueue.x-k8s.io/podset=main",
        "nodeSelector template zone=b (conflict)",
        "nodeSelector flavor a zone=a (conflict)",
    } <= set(rows)


def test_other_kinds_are_passed_over(usher, save):
    namesake = {"apiVersion": "carto.run/v1alpha1", "kind": "Workload", "metadata": {"name": "x"}}
    assert usher("resolve", "-f", save(namesake), "-o", "json") == (
        0,
        "[]\n",
        "usher: the files hold no Workload.\n",
    )


def resized(**resources):
    return a_workload(template={"spec": {"containers": [{"resources": resources}]}})


UNREADABLE = {
    "v1beta1": (
        a_workload() | {"apiVersion": "kueue.x-k8s.io/v1beta1"},
        "Workload ml/train: it is kueue.x-k8s.io/v1beta1",
    ),
    "a number for a label": (
        a_workload(template=a_template({"labels": {"cost": 42}})),
        "Workload ml/train: spec.podSets[0].template.metadata.labels: `cost: 42` is not a pair of strings",
    ),
    "a boolean in a flavor": (
        a_flavor("b", nodeLabels={"spot": True}),
        "ResourceFlavor b: spec.nodeLabels: `spot:",
    ),
    "no quantity": (resized(limits={"cpu": "lots"}), "'lots' is not a quantity"),
    "no spec": (a_workload() | {"spec": {}}, "missing required field `podSets`"),
    "no name": (a_workload() | {"metadata": {}}, "object 2: a Workload needs a string in metadata.name"),
    "a misspelt kind": (a_workload() | {"kind": "workload"}, "Kueue has no such kind"),
    "no kind": ({"spec": {}}, "object 2: it lacks apiVersion or kind"),
    "more assignments than pod sets": (a_workload(podSets=[]), "assigns 1 pod sets, but the job has 0"),
    "one flavor in two forms": (a_flavor("a"), "ResourceFlavor a: it differs"),
}


@pytest.mark.parametrize(("obj", "cause"), UNREADABLE.values(), ids=list(UNREADABLE))
def test_one_line_names_file_object_and_cause(usher, save, obj, cause):
    path = save(ZONE_A, obj)
    run = usher("resolve", "-f", path, "-o", "json")
    (line,) = run.err.splitlines()
    assert (run.code, run.out) == (2, "")
    assert line.startswith(f"usher: {path}: ")
    assert cause in line


def test_an_unreadable_workload_stops_no_other(usher, save):
    run = usher("resolve", "-f", save(resized(limits=3), a_workload("sound")), "-o", "json")
    assert (run.code, [entry["name"] for entry in json.loads(run.out)]) == (2, ["sound"])
