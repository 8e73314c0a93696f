"""Which jobs can be elastic, and how they are sized."""

import pytest

from tests.pure.kinds.objects import KINDS
from tests.support.elastic import elastic
from tests.support.operators import a_ray_cluster, a_ray_job, a_ray_service
from worker.admin.elastic import has_slices
from worker.api import keys
from worker.kinds.references import Referred
from worker.kube.kueue import KueueConfig
from worker.sandbox.objects import a_job
from worker.webhook.change import Change, Version
from worker.webhook.hold import hold
from worker.webhook.scale import guard_growth
from worker.webhook.validate import validate

JOB, CLUSTER = KINDS["jobs.batch"], KINDS["rayclusters.ray.io"]
JOB_NAME = "batch.kubernetes.io/job-name"
CAN = {
    *("jobs", "jobsets", "statefulsets", "rayclusters", "rayjobs", "rayservices", "daskclusters", "daskjobs"),
    *("pytorchjobs", "tfjobs", "xgboostjobs", "paddlejobs", "jaxjobs", "mpijobs", "flinkdeployments"),
}


@pytest.mark.parametrize("resource", KINDS)
def test_each_kind_takes_the_annotation_or_refuses_it_by_name(resource):
    owner = KINDS[resource].read(elastic({"metadata": {"name": "it"}, "spec": {"containers": []}}))
    can = resource.partition(".")[0] in CAN
    assert (owner.elastic, keys.ELASTIC_JOB in owner.refusal) == (can, not can)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"annotations": {keys.KUEUE + "job-min-parallelism": "1"}}, "partial admission"),
        ({"annotations": {keys.PREBUILT_WORKLOAD: "mine"}}, "prebuilt"),
        ({"managedBy": keys.KUEUE + "multikueue"}, "MultiKueue"),
        ({"pod_metadata": {"annotations": {keys.REQUIRED_TOPOLOGY: "rack"}}}, "topology"),
        ({"pod_metadata": {"annotations": {keys.PREFERRED_TOPOLOGY: "rack"}}}, "topology"),
        ({"pod_metadata": {"annotations": {keys.SLICE_TOPOLOGY: "rack", keys.SLICE_SIZE: "1"}}}, "topology"),
        ({"manualSelector": True}, JOB_NAME),
        ({"manualSelector": True, "pod_metadata": {"labels": {JOB_NAME: "another"}}}, JOB_NAME),
    ],
)
def test_the_webhook_and_a_worker_refuse_it_beside(job, cause):
    job = elastic(a_job(**job))
    (refusal,) = validate(Change.of(JOB, job)).refusals
    assert cause in refusal
    assert cause in JOB.read(job).refusal


def test_a_job_with_a_manual_selector_can_be_elastic_if_its_pods_bear_its_name():
    job = elastic(a_job(manualSelector=True, pod_metadata={"labels": {JOB_NAME: "job"}}))
    assert not validate(Change.of(JOB, job)).refusals


@pytest.mark.parametrize(("value", "warns"), [("true", False), ("false", False), ("True", True), ("", True)])
def test_a_value_that_only_seems_to_make_it_elastic_earns_a_warning(value, warns):
    verdict = validate(Change.of(JOB, a_job(annotations={keys.ELASTIC_JOB: value})))
    assert any(keys.ELASTIC_JOB in each for each in verdict.warnings) == warns


def counts(kind, obj, referred=None):
    return [each.count for each in kind.read(obj, referred).pod_sets]


def test_an_autoscaling_cluster_asks_for_the_replicas_that_it_has():
    cluster = a_ray_cluster(workers=2)
    cluster["spec"]["enableInTreeAutoscaling"] = True
    assert counts(CLUSTER, cluster) == [1, 10]
    assert counts(CLUSTER, elastic(cluster)) == [1, 2]


@pytest.mark.parametrize(("resource", "make"), [("rayjobs", a_ray_job), ("rayservices", a_ray_service)])
def test_a_job_has_its_clusters_counts_only_while_it_runs(resource, make):
    kind, job, scaled = KINDS[f"{resource}.ray.io"], elastic(make()), Referred(a_ray_cluster(workers=4))
    for suspended, workers in ((True, 1), (False, 4)):
        job["spec"]["suspend"] = suspended
        assert counts(kind, job, scaled)[:2] == [1, workers]
    assert kind.read(job, Referred(fault="it cannot be read")).fault


@pytest.mark.parametrize(("annotate", "stops"), [(elastic, False), (dict, True)])
def test_the_webhook_lets_only_an_elastic_job_grow_while_it_runs(annotate, stops):
    gated = {"pod": {"schedulingGates": [{"name": keys.ADMISSION_GATE}]}, "suspend": False, "completions": 9}
    old, new = (annotate(a_job(parallelism=count, **gated)) for count in (1, 2))
    assert bool(hold(Change.of(JOB, new, old)).patch) == stops
    assert bool(guard_growth(Version(JOB, old), 2).refusals) == stops


@pytest.mark.parametrize(
    ("gate", "release", "on"),
    [
        (None, "v0.17.8", False),
        (True, "v0.17.8", True),
        (None, "0.18.0", True),
        (False, "", False),
        (None, "", True),
    ],
)
def test_doctor_knows_whether_kueue_has_slices(gate, release, on):
    config = KueueConfig({} if gate is None else {"ElasticJobsViaWorkloadSlices": gate})
    assert has_slices(config, release) == on
