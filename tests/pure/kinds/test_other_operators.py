"""What is particular to the training kinds, Volcano and Sandbox."""

import pytest

from tests.pure.kinds.objects import KINDS, SANDBOX, VOLCANO, a_template, accepted, an_owner

ROLE = {"template": a_template()}


@pytest.mark.parametrize(
    ("plural", "spec", "remedy"),
    [
        ("tfjobs", {"tfReplicaSpecs": {"Worker": ROLE, "ps": ROLE}}, "Chief, Master, PS, Worker and"),
        ("xgboostjobs", {"xgbReplicaSpecs": {"Master": ROLE, "worker": ROLE}}, "Master and Worker"),
        ("jaxjobs", {"jaxReplicaSpecs": {"Master": ROLE}}, "Name the role Worker"),
        ("paddlejobs", {"paddleReplicaSpecs": {"PS": ROLE}}, "Master and Worker"),
        ("mpijobs", {"mpiReplicaSpecs": {"Launcher": ROLE, "Worker": ROLE}}, "1 or more replicas"),
        ("mpijobs", {"mpiReplicaSpecs": {"Worker": ROLE | {"replicas": 1}}}, "a Launcher"),
    ],
)
def test_roles_that_would_get_no_quota_or_never_run_are_refused(plural, spec, remedy):
    assert remedy in KINDS[f"{plural}.kubeflow.org"].read(an_owner(spec)).refusal


def test_the_training_operators_mpijob_is_refused():
    obj = an_owner({"mpiReplicaSpecs": {"Launcher": ROLE}}) | {"apiVersion": "kubeflow.org/v1"}
    assert "kubeflow.org/v2beta1" in KINDS["mpijobs.kubeflow.org"].read(obj).refusal


def test_a_volcano_task_with_no_name_gets_the_one_that_volcano_will_give_it():
    tasks = [ROLE | {"name": "head", "replicas": 1}, ROLE | {"replicas": 2}, ROLE | {"name": ""}]
    drafts = VOLCANO.drafts(an_owner({"tasks": tasks}))
    assert [(each.name, each.count) for each in drafts] == [("head", 1), ("default1", 2), ("default2", 0)]


@pytest.mark.parametrize(
    ("policy", "warned"),
    [
        ({"event": "PodEvicted", "action": "RestartJob"}, False),
        ({"event": "TaskCompleted", "action": "CompleteJob"}, False),
        ({"event": "PodEvicted", "action": "AbortJob"}, True),
        ({"events": ["*"], "action": "TerminateJob"}, True),
    ],
)
def test_a_volcano_policy_that_makes_a_preemption_final_is_pointed_out(policy, warned):
    for spec in ({"policies": [policy]}, {"tasks": [ROLE | {"policies": [policy]}]}):
        assert bool(VOLCANO.warnings(an_owner(spec))) == warned


@pytest.mark.parametrize(
    ("mode", "condition", "outcome"),
    [
        ("Running", ("Finished", "True", "PodSucceeded"), "Succeeded"),
        ("Running", ("Finished", "True", "PodFailed"), "Failed"),
        ("Suspended", ("Finished", "True", "PodSucceeded"), None),
        ("Suspended", ("Finished", "True", "PodFailed"), None),
        ("Suspended", ("Ready", "False", "SandboxExpired"), "Succeeded"),
    ],
)
def test_the_end_of_a_stopped_sandboxs_pod_is_no_finish(mode, condition, outcome):
    status = {"conditions": [dict(zip(("type", "status", "reason"), condition, strict=True))]}
    obj = an_owner({"operatingMode": mode, "podTemplate": a_template()}, status)
    assert accepted(SANDBOX, obj).outcome == outcome
