"""Workloads, templates and paths."""

import pytest

from worker.api.edits import assign_if_maps, if_maps
from worker.api.names import Key
from worker.api.placement import Placement, Toleration
from worker.api.pointer import dig, pointer, put, steps_of
from worker.api.quantity import parse_quantity
from worker.api.workload import Assignment, Flavor, flavor_of, workload_of

K = "kueue.x-k8s.io/"


def a_workload(assignment=None, **metadata):
    status = {"admission": {"clusterQueue": "q", "podSetAssignments": [assignment]}} if assignment else None
    return workload_of(
        {"metadata": {"name": "it"} | metadata, "spec": {"podSets": [{"count": 3}]}, "status": status}
    )


def test_a_workload_with_nothing_optional():
    workload = a_workload()
    assert (workload.namespace, workload.queue, workload.gated_by) == ("", "", "")
    assert (workload.active, workload.deleting, workload.from_multikueue) == (True, False, False)
    assert (workload.finalizers, workload.slice_name, workload.resized_in) == ((), None, 0)
    assert (workload.granted(0), workload.covers(0)) == (3, 3)


def test_what_its_metadata_says():
    elastic = {K + "elastic-job": "true"}
    assert a_workload(annotations=elastic).slice_name == "it"
    assert a_workload(annotations=elastic | {K + "workload-slice-name": "first"}).slice_name == "first"
    assert a_workload(labels={K + "multikueue-origin": "hub"}).from_multikueue
    assert a_workload(annotations={"usher/resized-in-generation": "soon"}).resized_in == 0


@pytest.mark.parametrize(("count", "each"), [(4, {"cpu": 0.75}), (0, {}), (None, {})])
def test_an_assignment_says_what_one_pod_is_charged(count, each):
    assigned = {
        "flavors": {"cpu": "b", "memory": "b", "gpu": "a"},
        "count": count,
        "resourceUsage": {"cpu": 3},
    }
    assert a_workload(assigned).assignments == (Assignment("main", ("a", "b"), count, each=each),)


def test_a_topology_is_unpacked_into_domains():
    named = {"individual": {"prefix": "node-", "roots": ["1", "2"], "suffix": ".lan"}}
    slices = [
        {
            "domainCount": 2,
            "valuesPerLevel": [{"universal": "r1"}, named],
            "podCounts": {"individual": [3, 1]},
        },
        {
            "domainCount": 1,
            "valuesPerLevel": [{"universal": "r2"}, {"universal": "x"}],
            "podCounts": {"universal": 2},
        },
    ]
    (assignment,) = a_workload(
        {"topologyAssignment": {"levels": ["rack", "host"], "slices": slices}}
    ).assignments
    assert assignment.domains == (
        ({"rack": "r1", "host": "node-1.lan"}, 3),
        ({"rack": "r1", "host": "node-2.lan"}, 1),
        ({"rack": "r2", "host": "x"}, 2),
    )


def test_a_malformed_pod_set_is_named():
    with pytest.raises(ValueError, match=r"spec\.podSets\[1\]: .*count"):
        workload_of({"metadata": {}, "spec": {"podSets": [{}, {"count": "two"}]}})


def test_a_flavor_may_have_no_spec():
    assert flavor_of({}) == Flavor()
    assert flavor_of({"spec": {"nodeLabels": {"a": "b"}}}) == Flavor({"a": "b"})


@pytest.mark.parametrize(
    ("toleration", "text"),
    [
        (
            Toleration("spot", value="yes", effect="NoExecute", toleration_seconds=0),
            "spot=yes:NoExecute for 0s",
        ),
        (Toleration(operator="Exists"), "*"),
        (Toleration("spot"), "spot="),
    ],
)
def test_a_toleration_in_words(toleration, text):
    assert str(toleration) == text


def test_an_empty_string_in_a_toleration_is_none():
    assert Toleration("", "", "", "") == Toleration()


def test_what_two_placements_share():
    spot, gpu = Toleration("spot", toleration_seconds=5), Toleration("gpu")
    ours = Placement(
        {"a": "1", "b": "1"}, {"c": "1", "d": "1"}, {"e": "1", "f": "1"}, (spot, gpu), ("x", "y")
    )
    theirs = Placement({"a": "1", "b": "2"}, {"c": "1"}, {"e": "1"}, (Toleration("spot", "Equal"),), ("x",))
    assert ours - theirs == Placement({"b": "1"}, {"d": "1"}, {"f": "1"}, (gpu,), ("y",))
    assert ours & theirs == Placement({"a": "1"}, {"c": "1"}, {"e": "1"}, (spot,), ("x",))


def test_the_topology_gate_is_kueues_only_beside_its_keys():
    gates = (K + "topology",)
    assert not Placement({"mine": ""}, gates=gates).kueues
    assert Placement({K + "podset": "a"}, gates=(*gates, "mine")).kueues == Placement(
        {K + "podset": "a"}, gates=gates
    )
    assert Placement(annotations={K + "workload": "w"}, gates=gates).kueues.gates == gates


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e3", 1000), ("-1.5k", -1500), (" 2Ki ", 2048), ("0.1n", 1e-9), ("-0.1n", -1e-9), ("0", 0)],
)
def test_a_quantity(text, value):
    assert float(parse_quantity(text)) == value


def test_a_path_survives_its_pointer():
    assert pointer(["a/b", 0, "c~1"]) == "/a~1b/0/c~01"
    assert steps_of("/a~1b/0/c~01") == ["a/b", 0, "c~1"]
    assert [dig({"a": [5]}, "a", step) for step in (0, 1, "b")] == [5, None, None]


@pytest.mark.parametrize(
    ("path", "made"),
    [
        ("/a~1b~0/0/new", True),
        ("/absent/deeper/new", True),
        ("/a~1b~0/0/text/new", False),
        ("/a~1b~0/0/text/x/new", False),
        ("/a~1b~0/x/new", False),
    ],
)
def test_nothing_is_written_below_what_is_no_map(path, made):
    obj, ops = {"a/b~": [{"text": "x"}]}, [put("/first", 1), put(path, 1)]
    assert if_maps(obj, ops) == (ops if made else [])
    assert bool(assign_if_maps(obj, steps_of(path)[:-1], {"new": 1})) is made


def test_a_key_survives_its_text():
    assert str(Key.parse("jobs.batch/ns/it")) == "jobs.batch/ns/it"
    assert Key.parse("jobs.batch/ns/it") == Key("jobs.batch", "ns", "it")
