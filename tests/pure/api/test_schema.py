"""All that is valid in a pod must fit a Workload."""

import pytest
import yaml

from worker.api.schema import LIST_KEYS, storable

# A pod may not repeat a container's name either, and dropping one would drop its quota.
CONTAINERS = {"containers", "initContainers", "ephemeralContainers"}


@pytest.fixture(scope="module")
def fields(shared):
    """Each field in the Workload CRD's pod spec, as its path and its schema."""

    def walk(schema, path):
        yield path, schema
        for name, child in schema.get("properties", {}).items():
            yield from walk(child, (*path, name))
        for step, child in ((0, schema.get("items")), ("any", schema.get("additionalProperties"))):
            yield from walk(child, (*path, step)) if child else ()

    crd = yaml.load((shared / "crds/kueue/kueue.x-k8s.io_workloads.yaml").read_text(), yaml.CSafeLoader)
    (version,) = (each for each in crd["spec"]["versions"] if each["name"] == "v1beta2")
    entry = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["podSets"]["items"]
    return list(walk(entry["properties"]["template"]["properties"]["spec"], ()))


def holding(path, value):
    for step in reversed(path):
        value = [value] if step == 0 else {step: value}
    return value


def test_the_lists_with_keys_are_those_of_the_crd(fields):
    found = {
        (path[-1], tuple(schema.get("x-kubernetes-list-map-keys", ())))
        for path, schema in fields
        if schema.get("x-kubernetes-list-type") == "map" or (path and path[-1] in LIST_KEYS)
    }
    assert found == {*LIST_KEYS.items(), *((name, ("name",)) for name in CONTAINERS)}


def test_no_set_of_the_crd_repeats_a_value(fields):
    sets = [path for path, schema in fields if schema.get("x-kubernetes-list-type") == "set"]
    assert sets
    for path in sets:
        assert storable(holding(path, [2, 1, 2])) == holding(path, [2, 1])


def test_no_quantity_of_the_crd_is_a_fraction(fields):
    quantities = [
        path for path, schema in fields if schema.get("x-kubernetes-int-or-string") and "pattern" in schema
    ]
    assert quantities
    for path in quantities:
        assert storable(holding(path, 0.5)) == holding(path, "0.5")
        assert storable(holding(path, 2)) == holding(path, 2)


@pytest.mark.parametrize(
    ("field", "entries", "kept"),
    [
        ("env", [{"name": "A", "value": "1"}, {"name": "B"}, {"name": "A", "value": "3"}], [2, 1]),
        ("ports", [{"containerPort": 80}, {"containerPort": 80, "protocol": "TCP", "name": "web"}], [1]),
        (
            "ports",
            [{"containerPort": 80}, {"containerPort": 80, "protocol": "UDP"}, {"containerPort": 81}],
            [0, 1, 2],
        ),
        ("imagePullSecrets", [{}, {"name": ""}], [1]),
        ("args", ["-v", "-v"], [0, 1]),
        ("values", ["a", "a"], [0, 1]),
        ("containers", [{"name": "a"}, {"name": "a"}], [0, 1]),
    ],
)
def test_of_repeated_entries_the_last_takes_the_first_ones_place(field, entries, kept):
    assert storable({field: entries}) == {field: [entries[index] for index in kept]}
