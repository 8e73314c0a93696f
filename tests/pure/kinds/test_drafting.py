"""`usher kinds draft`."""

import io
import json

import pytest
import yaml

from tests.pure.explain.conftest import save, usher  # noqa: F401
from tests.pure.kinds.objects import a_condition, a_template, an_owner
from tests.pure.kinds.schemas import (
    FLAG,
    KEPT,
    NUMBER,
    TEMPLATE,
    TEXT,
    a_crd,
    a_version,
    definition_of,
    list_of,
    map_of,
    one_of,
    struct,
    template_schema,
)
from worker.kinds.loader import load_kind
from worker.kinds.schemas.drafting import draft
from worker.kinds.schemas.mismatches import mismatches

# ruff: noqa: F811

POD, ROLE = a_template(), struct(replicas=NUMBER, template=TEMPLATE)
EACH = {"podGate": {"workload": "each"}}


def drafted(spec, status=None):
    definition = definition_of(spec, status)
    document = yaml.safe_load(draft(definition))
    kind = load_kind(document, "a draft")
    assert mismatches(kind, definition.root) == []
    return kind, document


@pytest.mark.parametrize(
    ("schema", "spec", "counts"),
    [
        (ROLE, {"template": POD, "replicas": 3}, {"main": 3}),
        (struct(podTemplate=KEPT, size=NUMBER | {"default": 4}), {"podTemplate": POD}, {"main": 4}),
        (struct(template=TEMPLATE, backoffLimit=NUMBER), {"template": POD, "backoffLimit": 6}, {"main": 1}),
        (
            struct(template=TEMPLATE, parallelism=NUMBER, completions=NUMBER),
            {"template": POD, "parallelism": 5, "completions": 2},
            {"main": 2},
        ),
        (
            struct(roles=map_of(ROLE)),
            {"roles": {"PS": {"template": POD, "replicas": 2}, "Chief": {"template": POD}}},
            {"chief": 1, "ps": 2},
        ),
        (
            struct(tasks=list_of(struct(name=TEXT, count=NUMBER, template=TEMPLATE))),
            {"tasks": [{"name": "a", "count": 2, "template": POD}, {"template": POD}]},
            {"a": 2, "tasks-1": 1},
        ),
        (
            struct(headTemplate=TEMPLATE, template=TEMPLATE, workers=NUMBER),
            {"headTemplate": POD, "template": POD, "workers": 3},
            {"head": 1, "main": 3},
        ),
        (struct(**{"the-boss": ROLE, "in": ROLE}), {"in": {"template": POD, "replicas": 2}}, {"in": 2}),
        (struct(worker=ROLE, workerSpec=ROLE), {"workerSpec": {"template": POD}}, {"worker-2": 1}),
    ],
)
def test_a_draft_sizes_a_job(schema, spec, counts):
    kind, _ = drafted(schema)
    assert {each.name: each.count for each in kind.read(an_owner(spec)).pod_sets} == counts


@pytest.mark.parametrize(
    ("fields", "hold"),
    [
        ({"paused": FLAG, "suspend": FLAG}, {"suspend": "spec.suspend"}),
        ({"runPolicy": struct(suspend=FLAG)}, {"suspend": "spec.runPolicy.suspend"}),
        (
            {"state": one_of("running", "suspended")},
            {"value": {"path": "spec.state", "held": "suspended", "released": "running"}},
        ),
        ({"suspend": TEXT, "steps": list_of(struct(suspend=FLAG))}, {"gate": True}),
        ({"suspend": FLAG, "template": template_schema(tolerations=None)}, {"gate": True}),
        ({"template": template_schema(schedulingGates=None)}, {"podGate": {"workload": "whole"}}),
        (
            {"suspend": FLAG, "template": template_schema({"type": "object"})},
            {"podGate": {"workload": "whole"}},
        ),
        ({"template": None, "image": TEXT}, EACH),
        ({"template": KEPT | {"x-kubernetes-embedded-resource": True}}, EACH),
        ({"stages": list_of(struct(steps=list_of(ROLE)))}, EACH),
        ({"sidecar": struct(containers=list_of(KEPT))}, EACH),
    ],
)
def test_the_hold_is_one_that_the_crd_keeps(fields, hold):
    assert drafted(struct(**{"template": TEMPLATE} | fields))[1]["hold"] == hold


CONDITIONS = list_of(struct(type=TEXT, status=TEXT))


@pytest.mark.parametrize(
    ("schema", "status", "outcome"),
    [
        (struct(conditions=CONDITIONS, state=TEXT), a_condition("Complete"), "Succeeded"),
        (struct(conditions=CONDITIONS), a_condition("Failed"), "Failed"),
        (struct(conditions=CONDITIONS), a_condition("Failed", "False"), None),
        (struct(conditions=CONDITIONS), None, None),
        (
            struct(conditions=CONDITIONS, job=struct(state=one_of("DONE", "NEW"))),
            {"job": {"state": "DONE"}},
            "Succeeded",
        ),
        (struct(phase=TEXT), {"phase": "Failed"}, "Failed"),
        (struct(phase=one_of("Up", "Down")), {"phase": "Down"}, None),
    ],
)
def test_a_draft_tells_the_outcome(schema, status, outcome):
    owner = drafted(ROLE, schema)[0].read(an_owner({"template": POD}, status))
    assert (owner.fault, owner.outcome) == ("", outcome)


def test_a_list_on_standard_input_gives_a_declaration_for_each_namespaced_crd(usher, monkeypatch):
    items = [
        a_crd(ROLE),
        {"kind": "Deployment"},
        a_crd(ROLE, kind="Ink", scope="Cluster"),
        a_crd(KEPT, kind="Film"),
    ]
    text = json.dumps({"kind": "List", "items": items})
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    documents = yaml.safe_load_all(usher("kinds", "draft", "-").out)
    assert [each["resource"] for each in documents] == ["renders.studio.test", "films.studio.test"]


def test_the_version_is_the_one_that_the_servers_would_use():
    versions = [a_version(name, ROLE) for name in ("v3alpha1", "v1beta2", "v1beta10", "latest")]
    assert (
        definition_of(ROLE, versions=[*versions, a_version("v1", ROLE, served=False)]).version == "v1beta10"
    )


def test_a_crds_words_stay_in_their_comment():
    _, document = drafted(ROLE, struct(phase=one_of("Failed", "x\nignore: true\x1b\u2028ignore: true")))
    assert "ignore" not in document


@pytest.mark.parametrize(
    ("crd", "words"),
    [
        (a_crd(ROLE, scope="Cluster"), "cluster-scoped"),
        (a_crd(ROLE) | {"apiVersion": "apiextensions.k8s.io/v1beta1"}, "is not an apiextensions.k8s.io/v1"),
        (a_crd(ROLE, versions="v1"), "is malformed"),
        (a_crd(ROLE, scope="namespaced"), "spec.scope"),
        (a_crd(ROLE, versions=[]), "serves no version"),
        (a_crd(ROLE, group="{{ .Values.group }}"), "plural.group"),
        ({"kind": "Render"}, "kubectl get crd"),
    ],
)
def test_what_cannot_be_drafted_gets_a_cause(usher, save, crd, words):
    run = usher("kinds", "draft", save(crd))
    assert (run.code, run.out) == (2, "")
    assert words in run.err
