import pytest
import yaml

from tests.pure.kinds.objects import DECLARATION, KINDS, a_template, accepted, an_owner, declare
from worker.errors import UsherError
from worker.kinds.loader import choose_kinds, known_kinds, load_kind

SIMPLEST = """
apiVersion: usher/v1
kind: JobKind
resource: renders.studio.test
podSets:
  - name: frames
    template: spec.pod
    count: self.spec.?frames.orValue(1)
hold:
  suspend: spec.held
active: self.?status.?drawing.orValue(0) > 0
ready: self.?status.?drawing.orValue(0) >= self.spec.?frames.orValue(1)
succeeded: self.?status.?stage.orValue("") == "Printed"
failed: self.?status.?stage.orValue("") == "Torn"
"""


@pytest.mark.parametrize(
    ("status", "want"),
    [
        (None, (False, False, None)),
        ({"drawing": 2}, (True, False, None)),
        ({"drawing": 3}, (True, True, None)),
        ({"stage": "Printed"}, (False, False, "Succeeded")),
        ({"stage": "Torn"}, (False, False, "Failed")),
    ],
)
def test_the_simplest_form_works(status, want):
    kind = load_kind(yaml.safe_load(SIMPLEST), "renders.yaml")
    owner = accepted(kind, an_owner({"pod": a_template(), "frames": 3, "held": True}, status))
    assert [(each.name, each.count) for each in owner.pod_sets] == [("frames", 3)]
    assert owner.suspended
    assert (owner.active, owner.ready, owner.outcome) == want


def a_set(**fields):
    rule = {"name": "frames", "template": "spec.template"} | fields
    return {"podSets": [{key: value for key, value in rule.items() if value is not None}]}


PODS = {"ownerLabel": "studio.test/render"}
TWO_SETS = [{"name": name, "template": f"spec.{name}"} for name in "ab"]
FAULTS = [
    ({"apiVersion": "usher/v2"}, "apiVersion: ", "usher/v2"),
    ({"kind": "Job"}, "kind: ", "'Job'"),
    ({"resource": "Render"}, "resource: ", "plural.group"),
    ({"resource": "renders"}, "resource: ", "plural.group"),
    ({"resource": 3}, "resource: ", "got `int`"),
    ({"actve": "true"}, "`actve`", "unknown field"),
    ({"hold": {}}, "hold: ", "give one of suspend, "),
    ({"hold": "gate"}, "hold: ", "got `str`"),
    ({"hold": {"suspend": "spec.held", "gate": True}}, "hold: ", "give one of suspend, "),
    ({"hold": {"suspend": True}}, "hold.suspend: ", "got `bool`"),
    ({"hold": {"suspend": "spec..held"}}, "hold.suspend: ", "dots between"),
    ({"hold": {"suspend": ".spec.held"}}, "hold.suspend: ", "dots between"),
    ({"hold": {"suspend": "self.spec.held"}}, "hold.suspend: ", "no `self.`"),
    ({"hold": {"suspend": "spec.parts[0].held"}}, "hold.suspend: ", "no index"),
    ({"hold": {"suspend": "spec.held\n"}}, "hold.suspend: ", "dots between"),
    ({"hold": {"gate": {"frozn": True}}}, "hold.gate: ", "`frozn`"),
    ({"hold": {"gate": True}}, "pods: ", "how its pods are found"),
    ({"hold": {"gate": True}, "pods": PODS, "podSets": TWO_SETS}, "pods.podSetLabel: ", "which pod set"),
    ({"ready": None, "pods": PODS, "podSets": TWO_SETS}, "pods.podSetLabel: ", "which pod set"),
    ({"pods": {"ownerLabel": "a,b=c"}}, "pods.ownerLabel: ", "label's key"),
    ({"pods": {"ownerLabel": "a" * 64}}, "pods.ownerLabel: ", "label's key"),
    ({"podSets": []}, "podSets: ", "at least one"),
    ({"podSets": {"name": "frames"}}, "podSets: ", "got `object`"),
    ({"podSets": [TWO_SETS[0], TWO_SETS[0] | {"name": "A"}]}, "podSets: ", "same name"),
    (a_set(template=None), "podSets[0]: ", "`template`"),
    (a_set(name=None), "podSets[0]: ", "one of name and nameFrom"),
    (a_set(nameFrom="self.spec.name"), "podSets[0]: ", "one of name and nameFrom"),
    (a_set(name="two words"), "podSets[0].name: ", "DNS label"),
    (a_set(forEach="spec.parts"), "podSets[0].name: ", "use nameFrom"),
    (a_set(count=-1), "podSets[0].count: ", "below 0"),
    (a_set(count=1.5), "podSets[0].count: ", "got `float`"),
    (a_set(count=True), "podSets[0].count: ", "gives bool"),
    (a_set(count="'3'"), "podSets[0].count: ", "gives string"),
    (a_set(count="spec.replicas"), "podSets[0].count: ", "undeclared reference"),
    (a_set(count="item.replicas"), "podSets[0].count: ", "undeclared reference"),
    (a_set(when="1"), "podSets[0].when: ", "gives int"),
    (a_set(defaultTemplate="[]"), "podSets[0].defaultTemplate: ", "where map is needed"),
    (a_set(ranks={"subGroupCount": "'x'"}), "podSets[0].ranks.subGroupCount: ", "gives string"),
    (a_set(extraContainers=[{"name": "x", "resources": "1"}]), "extraContainers[0].resources: ", "gives int"),
    (a_set(extraContainers=[{"name": "", "resources": "{}"}]), "extraContainers[0].name: ", "length >= 1"),
    ({"active": None}, "active: ", "give an expression"),
    ({"ready": None}, "ready: ", "give an expression"),
    ({"active": ""}, "active: ", "Syntax error"),
    ({"active": "self.status.("}, "active: ", "Syntax error"),
    ({"active": "self.status.frobnicate()"}, "active: ", "frobnicate"),
    ({"active": "needed.frames > 0"}, "active: ", "undeclared reference"),
    ({"ready": "self.?status.?warm"}, "ready: ", "gives optional"),
    ({"succeeded": "'Done'"}, "succeeded: ", "gives string"),
    ({"failed": "(" * 500 + "true" + ")" * 500}, "failed: ", "recursion limit"),
    ({"message": "true"}, "message: ", "gives bool"),
    ({"ignore": "1 +"}, "ignore: ", "Syntax error"),
    ({"refuse": [{"when": "true"}]}, "refuse[0]: ", "`because`"),
    ({"refuse": [{"when": "true", "because": ""}]}, "refuse[0].because: ", "length >= 1"),
    ({"warn": [{"when": "2", "because": "x"}]}, "warn[0].when: ", "gives int"),
    ({"adapter": "spark"}, "adapter: ", "kubeflow-spark"),
    ({"adapter": "kubeflow-spark"}, "podSets: ", "takes 0"),
    ({"adapter": "job", "podSets": TWO_SETS}, "podSets: ", "takes 1"),
    ({"adapter": "job"} | a_set(when="false"), "podSets: ", "no when"),
]


@pytest.mark.parametrize(("change", "field", "cause"), FAULTS, ids=[f"{f}{c}" for _, f, c in FAULTS])
def test_a_faulty_declaration_is_refused_with_file_field_and_cause(change, field, cause):
    with pytest.raises(UsherError, match=r"^renders\.yaml: faulty ") as raised:
        declare(**change)
    assert field in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize("field", ["apiVersion", "kind", "resource", "hold"])
def test_a_missing_field_is_named(field):
    with pytest.raises(UsherError, match=f"missing required field `{field}`"):
        load_kind({key: value for key, value in DECLARATION.items() if key != field}, "renders.yaml")


def test_a_fault_says_which_of_a_files_declarations_it_is_in():
    with pytest.raises(UsherError, match=r"faulty declaration of renders\.studio\.test: hold"):
        declare(hold={})


def test_a_users_declaration_replaces_a_built_in_one():
    own = declare(resource="jobs.batch")
    assert known_kinds([own]) == KINDS | {"jobs.batch": own}


def test_one_resource_may_be_declared_twice_only_alike():
    assert len(known_kinds([declare(), declare()])) == len(KINDS) + 1
    with pytest.raises(UsherError, match=r"also declared in renders\.yaml"):
        known_kinds([declare(), declare(ready="true")])


def test_an_unknown_kind_is_answered_with_the_known_ones():
    with pytest.raises(UsherError, match=r"unknown kind 'jobs'.*jobs\.batch.*--kind-file"):
        choose_kinds(KINDS, ["jobs"])
