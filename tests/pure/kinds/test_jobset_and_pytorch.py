import pytest

from tests.pure.kinds.objects import (
    JOBSET,
    PYTORCH,
    a_condition,
    a_replicated_job,
    a_template,
    accepted,
    an_owner,
    counts,
    entry,
)

JOBS = [
    a_replicated_job("lead"),
    a_replicated_job("crew", job={"parallelism": 4, "completions": 3}, replicas=2),
    a_replicated_job("spare", replicas=0),
]


def test_a_jobset_has_a_pod_set_for_each_replicated_job():
    jobset = an_owner({"replicatedJobs": JOBS})
    assert counts(JOBSET, jobset) == [("lead", 1), ("crew", 6), ("spare", 0)]
    assert entry(JOBSET, jobset, "crew")["topologyRequest"] == {
        "podIndexLabel": "batch.kubernetes.io/job-completion-index",
        "subGroupIndexLabel": "jobset.sigs.k8s.io/job-index",
        "subGroupCount": 2,
    }


def jobs(**by_name):
    return {"replicatedJobsStatus": [{"name": name, **tally} for name, tally in by_name.items()]}


@pytest.mark.parametrize(
    ("status", "want"),
    [
        (None, (False, False, None)),
        (jobs(crew={"suspended": 2}), (False, False, None)),
        (jobs(crew={"active": 2, "ready": 2}), (True, False, None)),
        (jobs(crew={"active": 1, "ready": 1, "succeeded": 1}, lead={"ready": 1}), (True, True, None)),
        (jobs(crew={"ready": 1}, lead={"ready": 2}), (False, False, None)),
        (a_condition("Suspended"), (False, False, None)),
        (a_condition("Completed"), (False, False, "Succeeded")),
        (a_condition("Failed"), (False, False, "Failed")),
    ],
)
def test_jobset_status(status, want):
    owner = accepted(JOBSET, an_owner({"replicatedJobs": JOBS}, status))
    assert (owner.active, owner.ready, owner.outcome) == want


def a_pytorch_job(status=None, elastic=None, **roles):
    specs = {role: {"template": a_template(), **fields} for role, fields in roles.items()}
    return an_owner({"pytorchReplicaSpecs": specs} | ({"elasticPolicy": elastic} if elastic else {}), status)


METRICS = {"metrics": [{"type": "Resource"}]}


@pytest.mark.parametrize(
    ("job", "want"),
    [
        (a_pytorch_job(Worker={"replicas": 3}, Master={}), [("master", 1), ("worker", 3)]),
        (a_pytorch_job(Master={}), [("master", 1)]),
        (a_pytorch_job(Worker={"replicas": 2}, elastic={"maxReplicas": 8}), [("worker", 2)]),
        (a_pytorch_job(Worker={"replicas": 2}, elastic={"maxReplicas": 8} | METRICS), [("worker", 8)]),
        (a_pytorch_job(Worker={"replicas": 2}, elastic={"minReplicas": 3} | METRICS), [("worker", 3)]),
        (a_pytorch_job(Worker={"replicas": 2}, elastic=METRICS), [("worker", 2)]),
    ],
)
def test_pytorch_counts(job, want):
    assert counts(PYTORCH, job) == want
    assert entry(PYTORCH, job, want[0][0])["topologyRequest"] == {
        "podIndexLabel": "training.kubeflow.org/replica-index"
    }


def test_a_pytorch_role_that_would_get_no_quota_is_refused():
    assert "Master and Worker" in PYTORCH.read(a_pytorch_job(Master={}, worker={})).refusal


@pytest.mark.parametrize(
    ("status", "want"),
    [
        ({"replicaStatuses": {"Master": {}}}, (False, False, None, "")),
        ({"replicaStatuses": {"Master": {"succeeded": 1}, "Worker": {"active": 1}}}, (True, False, None, "")),
        (a_condition("Running"), (False, True, None, "")),
        (a_condition("Running", "False"), (False, False, None, "")),
        (a_condition("Succeeded", message="done"), (False, False, "Succeeded", "done")),
        (a_condition("Failed", message="oom"), (False, False, "Failed", "oom")),
    ],
)
def test_pytorch_status(status, want):
    owner = accepted(PYTORCH, a_pytorch_job(status, Master={}))
    assert (owner.active, owner.ready, owner.outcome, owner.details.message) == want
