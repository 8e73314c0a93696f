import pytest

from tests.pure.kinds.objects import a_template, an_owner, declare, entry
from worker.api.keys import KUEUE

LAYERS = "slice-required-topology-constraints"


def annotated(annotations):
    metadata = {"annotations": {f"{KUEUE}podset-{key}": value for key, value in annotations.items()}}
    return an_owner({"template": a_template(metadata=metadata)})


@pytest.mark.parametrize(
    ("annotations", "want"),
    [
        ({}, None),
        ({"required-topology": "rack"}, {"required": "rack"}),
        ({"preferred-topology": "rack", "unconstrained-topology": "true"}, {"preferred": "rack"}),
        ({"preferred-topology": "zone", "required-topology": "rack"}, {"required": "rack"}),
        ({"unconstrained-topology": "True"}, {"unconstrained": True}),
        ({"unconstrained-topology": "0"}, {"unconstrained": False}),
        ({"required-topology": "rack", "group-name": "g"}, {"required": "rack", "podSetGroupName": "g"}),
        ({"group-name": "g"}, None),
        ({"slice-size": "4"}, None),
        (
            {"slice-required-topology": "host", "slice-size": "4"},
            {"podSetSliceRequiredTopology": "host", "podSetSliceSize": 4},
        ),
        (
            {LAYERS: '[{"topology": "rack", "size": 8}]'},
            {"podsetSliceRequiredTopologyConstraints": [{"topology": "rack", "size": 8}]},
        ),
    ],
)
def test_annotations_become_the_topology_request(annotations, want):
    assert entry(declare(), annotated(annotations), "frames").get("topologyRequest") == want


@pytest.mark.parametrize(
    "annotations",
    [
        {"unconstrained-topology": "yes"},
        {"slice-size": "0", "slice-required-topology": "host"},
        {"slice-size": "many", "slice-required-topology": "host"},
        {LAYERS: "[]"},
        {LAYERS: "{"},
    ],
)
def test_a_bad_annotation_is_refused_by_name(annotations):
    refusal = declare().read(annotated(annotations)).refusal
    assert refusal.startswith(f"pod set frames: the annotation {KUEUE}podset-{next(iter(annotations))} must")
