"""What each part of the declaration form makes of an object."""

import pytest

from tests.pure.kinds.objects import (
    GATED,
    a_template,
    accepted,
    an_owner,
    counts,
    declare,
    entry,
    pod_spec,
    requests,
)
from worker.api import keys

PLAIN = {"template": a_template()}
EACH = {"forEach": "spec.parts", "nameFrom": "item.name", "template": "pod", "count": "item.size"}


def with_set(**fields):
    return declare(podSets=[{"name": "frames", "template": "spec.template"} | fields])


def parts(*names, size=1):
    return an_owner({"parts": [{"name": name, "size": size, "pod": a_template()} for name in names]})


@pytest.mark.parametrize("field", ["active", "ready", "succeeded", "failed", "ignore"])
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("self.status.done", "status"),
        ("self.metadata.name", "gives string"),
        ("1 / size(self.spec.no) > 0", "no"),
    ],
)
def test_an_expression_that_fails_is_a_fault_and_frees_no_quota(field, source, cause):
    owner = declare(**{field: source}).read(an_owner(PLAIN | {"held": True}))
    assert f"({field}: " in owner.fault
    assert cause in owner.fault.partition(field)[2]
    assert not any([owner.ready, owner.outcome, owner.ignored])
    assert owner.active is (field == "active")  # With no pods to ask, the quota must stay.
    assert owner.suspended


@pytest.mark.parametrize(
    "source", ["self.spec.template[self.spec.token]", "int(self.spec.token) > 0", "self.spec.token"]
)
@pytest.mark.parametrize("token", ["hunter2", 'a"hunter2"b', "hunter2\nhunter2"])
def test_a_fault_quotes_nothing_of_the_object(source, token):
    fault = declare(active=source).read(an_owner(PLAIN | {"token": token})).fault
    assert "active: " in fault
    assert "hunter2" not in fault


def test_a_bare_false_is_an_answer_and_not_a_missing_test():
    assert accepted(declare(ready=False), an_owner(PLAIN)).ready is False


def test_with_no_ready_the_pods_decide():
    assert accepted(declare(ready=None, pods={"ownerLabel": "render"}), an_owner(PLAIN)).ready is None


def test_a_failing_message_does_not_hide_the_outcome():
    owner = accepted(declare(failed=True, message="self.status.why"), an_owner(PLAIN))
    assert owner.outcome == "Failed"
    assert owner.details.message.startswith("(message: ")


def test_an_owner_that_cannot_be_sized_can_still_finish():
    assert declare(succeeded=True).read(an_owner({})).outcome == "Succeeded"


def test_each_item_is_a_pod_set_in_order_and_in_lower_case():
    assert counts(declare(podSets=[EACH]), parts("Sky", "ground", size=2)) == [("sky", 2), ("ground", 2)]


def test_when_leaves_a_set_out():
    kind = declare(podSets=[EACH | {"when": "item.name != 'sky'"}])
    assert counts(kind, parts("sky", "ground")) == [("ground", 1)]


def test_a_list_of_counts_is_added_up():
    assert counts(with_set(count="self.spec.sizes"), an_owner(PLAIN | {"sizes": [2, 0, 5]})) == [
        ("frames", 7)
    ]


@pytest.mark.parametrize("size", [-1, 1.5, "2", True, [1, -1], [True]])
def test_a_count_that_is_no_count_is_a_fault(size):
    assert "podSets[0].count: " in declare(podSets=[EACH]).read(parts("sky", size=size)).fault


@pytest.mark.parametrize(
    ("obj", "reason"),
    [
        (parts(), "0 pod sets"),
        (parts(*(f"p{i}" for i in range(19))), "19 pod sets"),
        (parts("sky", "SKY"), "2 of its pod sets would be named sky"),
        (parts("a_b"), "not a DNS label"),
        (parts("a", "b", size=2**30), "2147483648 pods"),
    ],
)
def test_what_no_workload_can_hold_is_refused(obj, reason):
    assert reason in declare(podSets=[EACH]).read(obj).refusal


def test_eighteen_pod_sets_fit():
    assert len(counts(declare(podSets=[EACH]), parts(*(f"p{i}" for i in range(18))))) == 18


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        ({"annotations": {keys.ELASTIC_JOB: "true", keys.PREBUILT_WORKLOAD: "w"}}, "elastic"),
        ({"labels": {keys.PREBUILT_WORKLOAD: "No_name"}}, "prebuilt"),
    ],
)
def test_kueue_features_that_usher_lacks_are_refused(metadata, reason):
    assert reason in declare().read(an_owner(PLAIN, **metadata)).refusal


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({}, "no pod template at /spec/template"),
        ({"template": "text"}, "no pod template at /spec/template"),
        ({"template": a_template(nodeSelector={"a": 1})}, "nodeSelector"),
        ({"template": a_template(cpu="lots")}, "not a quantity"),
    ],
)
def test_an_object_of_another_shape_is_a_fault(spec, cause):
    assert cause in declare().read(an_owner(spec)).fault


def test_for_each_needs_a_list():
    assert "spec.parts is not a list" in declare(podSets=[EACH]).read(an_owner({"parts": "a"})).fault


def test_the_first_refusal_that_applies_is_given_and_every_warning():
    rules = [{"when": when, "because": text} for when, text in [(False, "a"), (True, "b"), (True, "c")]]
    kind = declare(refuse=rules, warn=rules)
    assert kind.read(an_owner(PLAIN)).refusal == "b"
    assert kind.warnings(an_owner(PLAIN)) == ["b", "c"]


def test_a_refusal_explains_an_object_that_cannot_be_sized():
    owner = declare(refuse=[{"when": "!has(self.spec.template)", "because": "no template"}]).read(
        an_owner({})
    )
    assert (owner.refusal, owner.fault) == ("no template", "")


def test_extra_containers_count_and_leave_the_object_alone():
    extra = {"name": "agent", "resources": "{'requests': {'cpu': '100m'}}"}
    kind = with_set(extraContainers=[extra, extra | {"name": "off", "when": False}])
    obj = an_owner({"template": a_template()})
    assert list(requests(kind, obj, "frames")) == ["main", "agent"]
    assert obj == an_owner({"template": a_template()})


@pytest.mark.parametrize(
    ("asked", "shown"), [("'cpu': '1000m'", False), ("'cpu': '1001m'", True), ("'example.com/gpu': 1", True)]
)
def test_an_extra_init_container_shows_only_where_it_needs_more_quota(asked, shown):
    kind = with_set(
        extraContainers=[{"name": "warm", "init": True, "resources": f"{{'limits': {{{asked}}}}}"}]
    )
    assert ("initContainers" in pod_spec(kind, an_owner(PLAIN), "frames")) is shown


def test_a_repeated_env_name_keeps_its_first_place_and_last_value():
    env = [{"name": name, "value": value} for name, value in ["a1", "b2", "a3"]]
    obj = an_owner({"template": {"spec": {"containers": [{"name": "c", "env": env}]}}})
    assert pod_spec(declare(), obj, "frames")["containers"][0]["env"] == [env[2], env[1]]


def test_a_gated_kind_needs_its_gate_and_keeps_it_out_of_the_workload():
    kind = declare(hold={"gate": True}, pods={"ownerLabel": "render"})
    assert "lacks the scheduling gate" in kind.read(an_owner(PLAIN)).refusal
    gates = [{"name": "other"}, {"name": keys.ADMISSION_GATE}]
    obj = an_owner({"template": a_template(schedulingGates=gates)}, labels={keys.GATED_QUEUE_NAME: "q"})
    assert pod_spec(kind, obj, "frames")["schedulingGates"] == gates[:1]
    assert kind.read(obj).queue == "q"


def test_a_gated_kind_has_no_more_pods_than_its_seats_can_list():
    rule = {"name": "frames", "template": "spec.template", "count": "self.spec.n"}
    kind = declare(hold={"gate": True}, pods={"ownerLabel": "render"}, podSets=[rule])
    assert entry(kind, an_owner({"template": GATED, "n": 5000}), "frames")["count"] == 5000
    assert "may have 5000" in kind.read(an_owner({"template": GATED, "n": 5001})).refusal
