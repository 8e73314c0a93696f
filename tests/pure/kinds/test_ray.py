import pytest

from tests.pure.kinds.objects import (
    RAY_CLUSTER,
    RAY_JOB,
    a_group,
    a_ray_job,
    a_ray_spec,
    a_template,
    accepted,
    an_owner,
    counts,
    placement,
    pod_spec,
    requests,
)

AUTOSCALING = {"enableInTreeAutoscaling": True}
SMALL = {"cpu": "200m", "memory": "256Mi"}


@pytest.fixture(params=["RayCluster", "RayJob"])
def ray(request):
    """A kind and an owner with this cluster: the two declarations must size it alike."""
    if request.param == "RayJob":
        return lambda spec: (RAY_JOB, a_ray_job(spec, submissionMode="HTTPMode"))
    return lambda spec: (RAY_CLUSTER, an_owner(spec))


@pytest.mark.parametrize(
    ("group", "cluster", "count"),
    [
        ({}, {}, 0),
        ({"replicas": 3}, {}, 3),
        ({"replicas": 0, "minReplicas": 2}, {}, 2),
        ({"replicas": 9, "maxReplicas": 4}, {}, 4),
        ({"replicas": 3, "numOfHosts": 4}, {}, 12),
        ({"replicas": 3, "numOfHosts": 0}, {}, 3),
        ({"replicas": 3, "minReplicas": 3, "suspend": True}, {}, 0),
        ({"replicas": 1, "maxReplicas": 5, "numOfHosts": 2}, AUTOSCALING, 10),
        ({"suspend": True}, AUTOSCALING, 0),
    ],
)
def test_a_groups_count(ray, group, cluster, count):
    assert counts(*ray(a_ray_spec(a_group(**group), **cluster))) == [("head", 1), ("small", count)]


@pytest.mark.parametrize("group", [{}, {"maxReplicas": 2**31 - 1}], ids=["as written", "as defaulted"])
def test_unbounded_autoscaling_is_refused(ray, group):
    kind, obj = ray(a_ray_spec(a_group("bounded", maxReplicas=2), a_group(**group), **AUTOSCALING))
    assert "Set maxReplicas" in kind.read(obj).refusal


def test_a_group_may_not_be_named_head(ray):
    kind, obj = ray(a_ray_spec(a_group("Head")))
    assert "would be named head" in kind.read(obj).refusal


@pytest.mark.parametrize(
    ("options", "want"),
    [({}, {"cpu": "500m", "memory": "512Mi"}), ({"resources": {"requests": {"cpu": 2}}}, {"cpu": 2})],
)
def test_the_autoscaler_counts_in_the_head(ray, options, want):
    assert requests(*ray(a_ray_spec(autoscalerOptions=options, **AUTOSCALING)), "head")["autoscaler"] == want


@pytest.mark.parametrize("pod_set", ["head", "small"])
def test_the_history_collector_counts_in_every_pod(ray, pod_set):
    spec = a_ray_spec(a_group(), historyServerOptions={"collectorOptions": {}})
    assert requests(*ray(spec), pod_set)["collector"] == {"cpu": "50m", "memory": "64Mi"}


def test_an_ordinary_cluster_is_sized_by_its_templates_as_in_kueue(ray):
    for pod_set in ("head", "small"):
        spec = a_ray_spec(a_group(), gcsFaultToleranceOptions={})
        assert pod_spec(*ray(spec), pod_set) == a_template()["spec"]


def test_a_tiny_worker_needs_its_init_containers_quota(ray):
    spec = a_ray_spec(a_group(template=a_template(cpu="100m")))
    assert requests(*ray(spec), "small", "initContainers") == {"wait-gcs-ready": SMALL}


def test_a_tiny_head_needs_the_clean_up_jobs_quota_under_fault_tolerance(ray):
    kind, obj = ray(a_ray_spec(head=a_template(memory="100Mi")))
    assert requests(kind, obj, "head", "initContainers") == {}
    obj["metadata"]["annotations"] = {"ray.io/ft-enabled": "True"}
    assert requests(kind, obj, "head", "initContainers") == {"redis-cleanup": SMALL}


def test_a_groups_labels_beat_its_templates(ray):
    group = a_group(template=a_template(metadata={"labels": {"a": "1", "b": "1"}}), labels={"b": "2"})
    assert placement(*ray(a_ray_spec(group)), "small").labels == {"a": "1", "b": "2"}


@pytest.mark.parametrize(("state", "ready"), [("", False), ("suspended", False), ("ready", True)])
def test_a_cluster_is_ready_by_its_state_and_never_finishes(state, ready):
    owner = accepted(RAY_CLUSTER, an_owner(a_ray_spec(), {"state": state}))
    assert (owner.ready, owner.outcome) == (ready, None)


@pytest.mark.parametrize(
    ("spec", "sets", "in_head"),
    [
        ({}, ["head", "small", "submitter"], ["main"]),
        ({"submissionMode": "K8sJobMode"}, ["head", "small", "submitter"], ["main"]),
        ({"submissionMode": "HTTPMode"}, ["head", "small"], ["main"]),
        ({"submissionMode": "SidecarMode"}, ["head", "small"], ["main", "ray-job-submitter"]),
    ],
)
def test_where_the_submitter_runs(spec, sets, in_head):
    job = a_ray_job(a_ray_spec(a_group()), **spec)
    assert [name for name, _ in counts(RAY_JOB, job)] == sets
    assert list(requests(RAY_JOB, job, "head")) == in_head


def test_the_default_submitter_is_kuberays_and_is_never_written_from_a_snapshot():
    resources = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    assert pod_spec(RAY_JOB, a_ray_job(), "submitter") == {
        "restartPolicy": "Never",
        "containers": [{"name": "ray-job-submitter", "image": "img", "resources": resources}],
    }
    assert accepted(RAY_JOB, a_ray_job()).starts_live
    assert not accepted(RAY_JOB, a_ray_job(submitterPodTemplate=a_template())).starts_live


def test_a_job_on_an_existing_cluster_is_left_alone():
    assert RAY_JOB.read(an_owner({"clusterSelector": {"ray.io/cluster": "shared"}})).ignored
    assert not RAY_JOB.read(a_ray_job(clusterSelector={})).ignored


@pytest.mark.parametrize(
    ("job", "remedy"),
    [
        (a_ray_job(shutdownAfterJobFinishes=False), "Set spec.shutdownAfterJobFinishes"),
        (an_owner({"rayClusterSpec": a_ray_spec()}), "Set spec.shutdownAfterJobFinishes"),
        (an_owner({"shutdownAfterJobFinishes": True}), "Give it spec.rayClusterSpec"),
        (a_ray_job(a_ray_spec(a_group("submitter"))), "would be named submitter"),
    ],
)
def test_refused_jobs(job, remedy):
    assert remedy in RAY_JOB.read(job).refusal


@pytest.mark.parametrize(
    ("spec", "warnings"),
    [({}, 0), ({"submissionMode": "InteractiveMode"}, 1), ({"ttlSecondsAfterFinished": 9}, 1)],
)
def test_warnings(spec, warnings):
    assert len(RAY_JOB.warnings(a_ray_job(**spec))) == warnings


@pytest.mark.parametrize(
    ("deployment", "job", "active", "outcome"),
    [
        ("", "", False, None),
        ("Suspended", "", False, None),
        ("Initializing", "", True, None),
        ("Suspending", "RUNNING", True, None),
        ("Running", "SUCCEEDED", True, None),
        ("Retrying", "FAILED", True, None),
        ("Complete", "SUCCEEDED", True, "Succeeded"),
        ("Complete", "STOPPED", True, "Failed"),
        ("Failed", "FAILED", True, "Failed"),
        ("ValidationFailed", "", True, "Failed"),
    ],
)
def test_a_jobs_status(deployment, job, active, outcome):
    status = {"jobDeploymentStatus": deployment, "jobStatus": job, "message": "why"}
    owner = accepted(RAY_JOB, a_ray_job(status=status))
    assert (owner.active, owner.outcome, owner.details.message) == (active, outcome, "why" if outcome else "")
