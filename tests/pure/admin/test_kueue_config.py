import pytest
import yaml

from worker.admin.kueue_config import judge
from worker.errors import UsherError
from worker.kinds.loader import builtin_kinds
from worker.kube.catalog import Served
from worker.kube.kueue import parse
from worker.kube.resources import PODS, Resource
from worker.sandbox.objects import JOBS

RAY_JOBS = Resource("ray.io", "v1", "rayjobs", "RayJob")
DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
WORKFLOWS = Resource("argoproj.io", "v1alpha1", "workflows", "Workflow")
SOUND = {"frameworks": ["pod"], "externalFrameworks": ["Job.v1.batch"]}


def judged(config, resource=JOBS, labels=(), **how):
    served = Served(builtin_kinds()[resource.name], resource)
    return judge(parse(yaml.safe_dump(config), "here"), [served], labels, **how)


FAULTS = {
    "no integrations mean batch/job": ({}, JOBS, "Take batch/job out"),
    "so does an empty list": ({"integrations": SOUND | {"frameworks": []}}, JOBS, "Take batch/job out"),
    "both manage a kind": (
        {"integrations": {"frameworks": ["ray.io/rayjob"]}},
        RAY_JOBS,
        "Take ray.io/rayjob",
    ),
    "one with a short name": (
        {"integrations": {"frameworks": ["deployment"]}},
        DEPLOYMENTS,
        "Take deployment",
    ),
    "pods, by implication": ({"integrations": {"frameworks": ["statefulset"]}}, PODS, "Take statefulset"),
    "an entry with no group": ({"integrations": {"externalFrameworks": ["Pod.v1"]}}, PODS, "Take it out"),
    "a Deployment's pods": ({"integrations": SOUND}, DEPLOYMENTS, "Add Deployment.v1.apps to"),
    "not external": ({"integrations": SOUND}, RAY_JOBS, "Add RayJob.v1.ray.io to"),
    "external in another version": (
        {"integrations": {"externalFrameworks": ["RayJob.v1alpha1.ray.io"]}},
        RAY_JOBS,
        "Add RayJob.v1.ray.io to",
    ),
    "jobs with no queue": (
        {"integrations": SOUND, "manageJobsWithoutQueueName": True},
        JOBS,
        "--manage-unlabelled",
    ),
}


@pytest.mark.parametrize(("config", "resource", "remedy"), FAULTS.values(), ids=list(FAULTS))
def test_a_fault_has_its_remedy(config, resource, remedy):
    (finding,) = judged(config, resource, ["team"])
    assert finding.status == "failed"
    assert remedy in finding.remedy


def test_retention_that_only_kueue_has_is_a_warning():
    config = {
        "integrations": SOUND,
        "objectRetentionPolicies": {"workloads": {"afterDeactivatedByKueue": "1h"}},
    }
    (finding,) = judged(config)
    assert (finding.status, "--delete-deactivated-after" in finding.remedy) == ("warning", True)
    assert [each.status for each in judged(config, retention=3600)] == ["ok"]


@pytest.mark.parametrize(
    ("gate", "release", "on"),
    [
        (None, "", False),
        (None, "v0.19.2", False),
        (None, "v0.20.0", True),
        (None, "1.0", True),
        (True, "v0.18.0", True),
        (False, "v0.20.0", False),
        (None, "main", False),
    ],
)
def test_the_default_priority_class_goes_by_the_gate_and_then_the_release(gate, release, on):
    gates = {} if gate is None else {"WorkloadPriorityClassDefaulting": gate}
    assert parse(yaml.safe_dump({"featureGates": gates}), "here").defaults_the_priority_class(release) is on


def test_settings_that_do_not_touch_usher_pass():
    config = {
        "integrations": SOUND | {"labelKeysToCopy": ["team"]},
        "manageJobsWithoutQueueName": False,
        "multiKueue": {"gcInterval": "1m", "externalFrameworks": [{"name": "Other.v1.example.com"}]},
        "waitForPodsReady": {"timeout": "5m"},
    }
    assert [finding.status for finding in judged(config, labels=["more", "team"])] == ["ok"]


def test_the_copied_labels_are_kueues_and_the_options():
    (finding,) = judged({"integrations": SOUND | {"labelKeysToCopy": ["team", "cost"]}}, labels=["team", "a"])
    assert (finding.status, finding.message.partition("labels ")[2]) == ("ok", "team, cost, a")


CLAIMS = {
    "batch/job": "jobs.batch",
    "jobset.x-k8s.io/jobset": "jobsets.jobset.x-k8s.io",
    "kubeflow.org/pytorchjob": "pytorchjobs.kubeflow.org",
    "ray.io/raycluster": "rayclusters.ray.io",
    "sparkoperator.k8s.io/sparkapplication": "sparkapplications.sparkoperator.k8s.io",
    "statefulset": "statefulsets.apps",
    "pod": "pods",
}


@pytest.mark.parametrize(("framework", "resource"), CLAIMS.items())
def test_a_framework_claims_its_kind_and_no_namesake(framework, resource):
    config = parse(f"integrations: {{frameworks: [{framework}]}}", "here")
    others = ["jobs.batch.volcano.sh", "sparkapplications.spark.apache.org"]
    assert [each for each in (*CLAIMS.values(), *others) if config.claim_on(each)] == [
        resource,
        *["pods"] * (framework == "statefulset"),
    ]


@pytest.mark.parametrize("resource", [PODS, WORKFLOWS], ids=["pods", "workflows"])
def test_a_kind_that_makes_only_pods_needs_no_entry(resource):
    assert [finding.status for finding in judged({}, resource, default_queue=True)] == ["ok"]


def test_kueues_default_queue_takes_the_pods_of_a_job_without_its_label():
    config = {"integrations": SOUND}
    (finding,) = judged(config, WORKFLOWS, default_queue=True)
    assert (finding.status, finding.items) == ("warning", [WORKFLOWS.name])
    assert [each.status for each in judged(config, WORKFLOWS) + judged(config, default_queue=True)] == [
        "ok"
    ] * 2


def test_a_dry_run_may_rehearse_beside_kueue():
    assert [finding.status for finding in judged({}, dry_run=True)] == ["warning"]


@pytest.mark.parametrize("text", ["", "a: [", "integrations: {frameworks: batch/job}"])
def test_an_unreadable_configuration_is_named(text):
    with pytest.raises(UsherError, match=r"^here holds no configuration that Kueue can read: .*Mend it\.$"):
        parse(text, "here")
