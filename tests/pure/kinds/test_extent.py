"""Limits come before the work that they bound. Work is counted in calls, never timed."""

import pytest

from tests.pure.kinds import objects
from tests.pure.kinds.objects import JOB, KINDS, RAY_CLUSTER, a_group, a_ray_spec, a_template, an_owner
from tests.pure.kinds.test_malformed import WHOLE
from worker.api import keys
from worker.kinds.draft import PodSetDraft
from worker.kinds.expression import Expression
from worker.kinds.podsets import PodSetReader
from worker.kinds.references import Referred
from worker.webhook.change import Change
from worker.webhook.hold import hold
from worker.webhook.validate import validate

APP_WRAPPER = KINDS["appwrappers.workload.codeflare.dev"]
TRAIN_JOB = KINDS["trainjobs.trainer.kubeflow.org"]


@pytest.fixture
def calls(monkeypatch):
    """The name of each costly function, as often as it was called."""
    made = []

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: made.append(name) or original(*args))

    count(Expression, "__call__")
    count(PodSetReader, "_draft")
    count(PodSetDraft, "bare_entry")
    return made


def a_cluster(groups, status=None):
    spec = a_ray_spec(*(a_group(f"group-{number}") for number in range(groups)), suspend=True)
    return an_owner(spec, status, labels={keys.QUEUE_NAME: "main"})


def test_ten_thousand_groups_are_refused_before_any_is_read(calls):
    change = Change.of(RAY_CLUSTER, a_cluster(10_000))
    assert not hold(change).refusals
    (refusal,) = validate(change).refusals
    assert "spec.workerGroupSpecs has 10000 items" in refusal
    assert "1 to 18 pod sets" in refusal
    assert calls == ["__call__"] * 3  # Whether it is ignored, has succeeded or has failed.


def test_drafting_stops_once_there_are_far_too_many_pod_sets(calls):
    assert "over 36 pod sets" in RAY_CLUSTER.read(a_cluster(200)).refusal
    assert (calls.count("_draft"), calls.count("bare_entry")) == (37, 0)


def test_a_few_pod_sets_too_many_are_still_read_for_a_restore():
    owner = RAY_CLUSTER.read(a_cluster(19))
    assert "it has 20 pod sets" in owner.refusal
    assert len(owner.pod_sets) == 20


def test_eighteen_large_pod_sets_are_accepted():
    amounts = {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "1Gi", "example.com/gpu": "1"}
    container = {
        "resources": {"requests": amounts, "limits": amounts},
        "env": [{"name": f"V{number}", "value": "v"} for number in range(50)],
    }
    containers = [container | {"name": f"c{number}"} for number in range(8)]
    template = {"spec": {"containers": containers, "tolerations": [{"key": f"k{n}"} for n in range(30)]}}
    jobs = [objects.a_replicated_job(f"set-{number}", template) for number in range(18)]
    assert len(objects.accepted(objects.JOBSET, an_owner({"replicatedJobs": jobs})).pod_sets) == 18


def swollen(value):
    """Each copy of `value` in which one list or map is far too long."""
    if isinstance(value, dict):
        yield value | dict.fromkeys(map(str, range(30_001)), "1")
        for key, item in value.items():
            yield from (value | {key: other} for other in swollen(item))
    elif isinstance(value, list) and value:
        yield value[:1] * 30_001
        yield from ([other] for other in swollen(value[0]))


@pytest.mark.parametrize("kind", WHOLE, ids=lambda kind: kind.resource)
def test_no_list_or_map_of_a_spec_is_sized_when_it_is_too_long(kind, calls):
    for spec in swollen(WHOLE[kind]["spec"]):
        owner = kind.read(WHOLE[kind] | {"spec": spec})
        assert "Usher reads" in owner.refusal
        assert (owner.fault, owner.pod_sets) == ("", ())
    assert not {"_draft", "bare_entry"} & set(calls)


@pytest.mark.parametrize(
    ("field", "most", "item", "what"),
    [
        ("initContainers", 255, {"name": "c"}, "256 containers"),
        ("tolerations", 1024, {"key": "k"}, "1024 tolerations and scheduling gates"),
        ("volumes", 1024, {"name": "v"}, "1024 objects in one list"),
    ],
)
def test_a_limit_is_exact(field, most, item, what):
    def refusal(length):
        return JOB.read(an_owner({"template": a_template(**{field: [item] * length})})).refusal

    assert refusal(most) == ""
    assert f"it has over {what}" in refusal(most + 1)


def test_an_oversize_job_still_shows_its_hold_and_its_end():
    spec = {"suspend": True, "template": a_template(initContainers=[{"name": "c"}] * 300)}
    owner = JOB.read(an_owner(spec, objects.a_condition("Complete")))
    assert (owner.suspended, owner.outcome, owner.fault) == (True, "Succeeded", "")


def test_what_the_user_did_not_write_is_not_counted():
    many = dict.fromkeys(map(str, range(40_000)), "")
    job = an_owner({"template": a_template()}, {"nodes": many}, managedFields=[{"fieldsV1": many}])
    objects.accepted(JOB, job)


def test_an_expression_is_not_run_on_an_endless_status():
    job = an_owner({"template": a_template()}, {"conditions": [{"type": "Other", "status": "True"}] * 40_000})
    assert "succeeded: it would read over 100000" in JOB.read(job).fault


def test_a_wrapped_template_counts_as_often_as_it_is_listed():
    inner = {"kind": "Other", "pod": a_template(initContainers=[{"name": "c"}] * 100)}
    component = {"template": inner, "podSets": [{"path": "template.pod"}] * 3}
    assert "over 256 containers" in APP_WRAPPER.read(an_owner({"components": [component]})).refusal


def test_a_referred_object_has_the_same_limits(calls):
    jobs = [{"name": f"job-{number}", "template": {"spec": {}}} for number in range(2000)]
    runtime = Referred({"spec": {"template": {"spec": {"replicatedJobs": jobs}}}})
    assert "Usher reads" in TRAIN_JOB.read(an_owner({"runtimeRef": {"name": "r"}}), runtime).refusal
    assert "_draft" not in calls


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ("kubernetes.jobmanager.tolerations", "key:a;" * 300),
        ("kubernetes.jobmanager.node-selector", "a:b," * 3000),
    ],
    ids=["tolerations", "selector"],
)
def test_a_list_inside_a_flink_setting_is_limited_too(setting, text):
    role = {"resource": {"memory": "1g"}}
    spec = {"jobManager": role, "taskManager": role, "flinkConfiguration": {setting: text}}
    assert "items" in objects.FLINK.read(an_owner(spec)).refusal
