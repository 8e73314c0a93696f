"""A declaration against a schema: `usher kinds check --crd`, and doctor's judgement."""

import json

import pytest

from tests.pure.explain.conftest import save, usher  # noqa: F401
from tests.pure.kinds.objects import DECLARATION, KINDS, a_template, an_owner, declare
from tests.pure.kinds.schemas import (
    FLAG,
    KEPT,
    NUMBER,
    TEMPLATE,
    TEXT,
    a_crd,
    definition_of,
    list_of,
    map_of,
    one_of,
    struct,
    template_schema,
)
from worker.admin.declarations import judge
from worker.kinds.schemas.mismatches import mismatches

# ruff: noqa: F811

PART = struct(name=TEXT, size=NUMBER, template=TEMPLATE)
SPEC = {
    "held": FLAG,
    "mode": one_of("Running", "Paused"),
    "template": TEMPLATE,
    "parts": list_of(PART),
    "roles": map_of(PART),
    "extras": KEPT | {"properties": {"known": struct(size=NUMBER)}},
    "overrides": list_of(struct(role=TEXT, pod=TEMPLATE)),
}
STATUS = struct(busy=FLAG, warm=FLAG, phase=one_of("Done", "Torn"), conditions=list_of(struct(type=TEXT)))
PARTS = {"forEach": "spec.parts", "nameFrom": "item.name", "template": "template"}
GATED = {"hold": {"gate": True}, "pods": {"ownerLabel": "render"}}
AT_THE_POD = {"hold": {"podGate": {}}, "pods": {"ownerLabel": "render"}}
REFERRING = {
    "refersTo": {"firstOf": [{"resource": "presets.studio.test", "name": "self.spec.mode"}]},
    "podSets": [{"name": "main", "template": "referred.spec.pod", "count": "self.referred.spec.size"}],
}
RENDER = {"apiVersion": "studio.test/v1", "kind": "Render", **an_owner({"template": a_template()})}


def found(changes, **spec):
    root = definition_of(struct(**SPEC | spec), STATUS).root
    return [
        (each.field, each.problem, each.path, each.nearest) for each in mismatches(declare(**changes), root)
    ]


@pytest.mark.parametrize(
    ("expression", "path", "nearest"),
    [
        ("self.?status.?bussy.orValue(false)", "status.bussy", "status.busy"),
        ("has(self.status.Busy)", "status.Busy", "status.busy"),
        ('self["status"][?"bussy"].hasValue()', "status.bussy", "status.busy"),
        ("self.?staus.?busy.orValue(false)", "staus", "status"),
        ("self.held", "held", "spec.held"),
        ("self.status.xyz.deeper", "status.xyz", None),
        ("self.spec.parts[0].sise > 0", "spec.parts[].sise", "spec.parts[].size"),
        ("self.spec.parts.size > 0", "spec.parts.size", "spec.parts[].size"),
        ("self.spec.roles.Master.sise > 0", "spec.roles.Master.sise", "spec.roles.Master.size"),
        ("self.spec.roles.all(r, self.spec.roles[r].sise > 0)", "spec.roles.*.sise", "spec.roles.*.size"),
        ("self.spec.?parts.orValue([]).exists(p, p.sise > 0)", "spec.parts[].sise", "spec.parts[].size"),
        (
            "self.spec.parts.filter(p, p.size > 0)[?0].?nam.hasValue()",
            "spec.parts[].nam",
            "spec.parts[].name",
        ),
        ("self.spec.parts.sortBy(p, p.size)[0].sise > 0", "spec.parts[].sise", "spec.parts[].size"),
        (
            "self.spec.parts.map(p, p.template).all(t, has(t.spce))",
            "spec.parts[].template.spce",
            "spec.parts[].template.spec",
        ),
        ("cel.bind(s, self.?status.orValue({}), s.wram)", "status.wram", "status.warm"),
        ("self.?status.optMap(s, s.wram).orValue(false)", "status.wram", "status.warm"),
        ('{"a": self.status.wram}.a', "status.wram", "status.warm"),
        ("has(self.metadata.lables)", "metadata.lables", "metadata.labels"),
        ("self.spec.extras.known.sise > 0", "spec.extras.known.sise", "spec.extras.known.size"),
        ("needed.frame > 0", "needed.frame", "needed.frames"),
    ],
)
def test_a_selection_that_the_schema_lacks(expression, path, nearest):
    assert found({"ready": expression}) == [("ready", "absent", path, nearest)]


@pytest.mark.parametrize(
    "expression",
    [
        '"self.status.nothing" == "" // self.spec.nothing',
        "self.spec.extras.anything.below[0].all(x, x.y)",
        'self.metadata.labels["a"] == self.metadata.ownerReferences[0].name + self.kind',
        '[{"x": true}].all(self, self.x)',
        'cel.bind(needed, {"x": true}, needed.x)',
        'self.?status.orValue({"other": true}).other',
        "(self.spec.held ? self.spec : self.status).busy",
        "(self.spec.parts + self.status.conditions).exists(each, has(each.type))",
        'self.spec.parts.map(p, {"n": p.size}).all(p, p.n > 0)',
        "self.spec[self.spec.mode].anything",
        'self.?status.?phase.orValue("New") in ["New", "", "Done"]',
        'self.status.phase.lowerAscii() == "done"',
        'self.status.phase + "!" == "Done!"',
    ],
)
def test_what_may_be_right_raises_no_alarm(expression):
    assert found({"ready": expression}) == []


@pytest.mark.parametrize(
    ("changes", "spec", "expected"),
    [
        ({"failed": 'self.status.phase == "torn"'}, {}, ("failed", "value", "status.phase", "Torn")),
        ({"failed": 'self.status.phase in ["Torn", "Lost"]'}, {}, ("failed", "value", "status.phase", None)),
        ({"hold": {"suspend": "spec.hold"}}, {}, ("hold.suspend", "pruned", "spec.hold", "spec.held")),
        ({"hold": {"suspend": "spec.mode"}}, {}, ("hold.suspend", "type", "spec.mode", None)),
        (
            {"hold": {"value": {"path": "spec.mod", "held": "x"}}},
            {},
            ("hold.value.path", "pruned", "spec.mod", "spec.mode"),
        ),
        (
            {"hold": {"value": {"path": "spec.mode", "held": "Pause"}}},
            {},
            ("hold.value.held", "value", "spec.mode", "Paused"),
        ),
        (
            {"fixedWhileRunning": ["spec.part"]},
            {},
            ("fixedWhileRunning[0]", "absent", "spec.part", "spec.parts"),
        ),
        (
            {},
            {"template": None, "templat": TEMPLATE},
            ("podSets[0].template", "absent", "spec.template", "spec.templat"),
        ),
        (
            {},
            {"template": struct(pod=TEMPLATE)},
            ("podSets[0].template", "type", "spec.template", "spec.template.pod"),
        ),
        (
            {},
            {"template": template_schema(tolerations=None)},
            ("podSets[0].template", "pruned", "spec.template.spec.tolerations", None),
        ),
        (
            {},
            {"template": template_schema(nodeSelector={"type": "object"})},
            ("podSets[0].template", "pruned", "spec.template.spec.nodeSelector", None),
        ),
        (
            GATED,
            {"template": template_schema(schedulingGates=None)},
            ("hold.gate", "pruned", "spec.template.spec.schedulingGates", None),
        ),
        (
            AT_THE_POD | {"pods": {"stamp": True}},
            {"template": template_schema({"type": "object"})},
            ("pods.stamp", "pruned", "spec.template.metadata.labels", None),
        ),
        (AT_THE_POD | {"pods": {"stamp": ["spec.tags"]}}, {}, ("pods.stamp", "pruned", "spec.tags", None)),
        (
            {"podSets": [PARTS | {"forEach": "spec.part"}]},
            {},
            ("podSets[0].forEach", "absent", "spec.part", "spec.parts"),
        ),
        (
            {"podSets": [PARTS | {"forEach": "spec.mode"}]},
            {},
            ("podSets[0].forEach", "type", "spec.mode", None),
        ),
        (
            {"podSets": [PARTS | {"ranks": {"subGroupCount": "item.sise"}}]},
            {},
            ("podSets[0].ranks.subGroupCount", "absent", "spec.parts[].sise", "spec.parts[].size"),
        ),
        (
            {"warn": [{"when": "self.spec.hold", "because": "x"}]},
            {},
            ("warn[0].when", "absent", "spec.hold", "spec.held"),
        ),
        (
            REFERRING | {"writeAt": {"path": "spec.overrides[rol=$name].pod"}},
            {},
            ("writeAt.path", "absent", "spec.overrides[].rol", "spec.overrides[].role"),
        ),
        (
            {"writeAt": {"path": "spec.overrides[$index]", "flat": True}},
            {"overrides": list_of(struct(labels=KEPT, annotations=KEPT, nodeSelector=KEPT))},
            ("writeAt.path", "pruned", "spec.overrides[].tolerations", None),
        ),
    ],
)
def test_each_field_is_checked(changes, spec, expected):
    assert found(changes, **spec) == [expected]


@pytest.mark.parametrize(
    ("changes", "spec"),
    [
        ({}, {"template": KEPT}),
        (GATED, {"template": template_schema({"type": "object"})}),
        (AT_THE_POD, {"template": template_schema({"type": "object"}, schedulingGates=None)}),
        ({"pods": {"ownerLabel": "render", "podSetFrom": "self.spec.hostname"}}, {}),
        ({"podSets": [PARTS | {"forEach": "spec.roles", "nameFrom": "index", "count": "item.size"}]}, {}),
        ({"podSets": [PARTS]}, {"parts": list_of(struct()) | {"x-kubernetes-preserve-unknown-fields": True}}),
        (REFERRING | {"writeAt": {"path": "spec.overrides[role=$name].pod"}}, {}),
    ],
)
def test_only_what_usher_uses_must_be_there(changes, spec):
    assert found(changes, **spec) == []


def test_the_command_exits_1_and_adds_to_each_objects_json(usher, save):
    crd, render = save(a_crd(struct(**SPEC), STATUS), name="crd.yaml"), save(RENDER)

    def check(*options, **changes):
        run = usher(
            "kinds", "check", save(DECLARATION | changes, name="d.yaml"), render, "-o", "json", *options
        )
        return run.code, *json.loads(run.out)

    _, plain = check()
    assert check("--crd", crd) == (0, plain | {"mismatches": []})
    mismatch = {"field": "ignore", "path": "spec.hold", "problem": "absent", "nearest": "spec.held"}
    mismatch |= {"message": "the schema has no spec.hold", "remedy": "Did you mean spec.held?"}
    assert check("--crd", crd, ignore="has(self.spec.hold)") == (1, plain | {"mismatches": [mismatch]})


@pytest.mark.parametrize(
    ("crd", "words"),
    [
        (a_crd(KEPT, kind="Sketch"), "no CRD of renders.studio.test, only of sketchs.studio.test"),
        (a_crd(KEPT, scope="Cluster"), "cluster-scoped"),
        (RENDER, "holds no CustomResourceDefinition"),
    ],
)
def test_a_crd_that_cannot_be_compared_is_no_pass(usher, save, crd, words):
    run = usher(
        "kinds", "check", save(DECLARATION, name="d.yaml"), save(RENDER), "--crd", save(crd, name="c.yaml")
    )
    assert (run.code, run.out) == (2, "")
    assert words in run.err


def test_doctor_fails_a_write_and_warns_of_a_read():
    root = definition_of(struct(**SPEC), STATUS).root
    kinds = (declare(), declare(ready="self.status.wram"), declare(hold={"suspend": "spec.hold"}))
    assert [judge(kind, root).status for kind in kinds] == ["ok", "warning", "failed"]


def test_doctor_lets_an_older_operator_lack_a_built_in_kinds_options():
    group = struct(template=TEMPLATE)
    spec = struct(suspend=FLAG, headGroupSpec=group, workerGroupSpecs=list_of(group))
    kind, root = KINDS["rayclusters.ray.io"], definition_of(spec, KEPT).root
    assert mismatches(kind, root)
    assert judge(kind, root).status == "ok"
