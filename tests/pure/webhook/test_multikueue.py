import pytest

from tests.pure.webhook.writes import a_fleet, a_ray_job, a_training, annotated, change, held, merged, patched
from worker.api import keys
from worker.kinds.loader import builtin_kinds
from worker.sandbox.objects import a_job
from worker.webhook.multikueue import dispatch, received, undispatched
from worker.webhook.validate import validate

ORIGIN = {keys.MULTIKUEUE_ORIGIN: "hub"}


@pytest.mark.parametrize(
    "job",
    [
        a_job(),
        a_job(managedBy="kubernetes.io/job-controller"),
        a_ray_job(),
        a_ray_job(managedBy=keys.MULTIKUEUE),
    ],
)
def test_a_job_is_taken_from_its_own_operator(job):
    assert patched(job, dispatch(change(job).new))["spec"]["managedBy"] == keys.MULTIKUEUE


@pytest.mark.parametrize(
    ("job", "why"),
    [
        (a_training(), "cannot carry trainings.example.com"),
        (a_fleet("a"), "cannot carry fleets.example.com"),
        (a_job(managedBy="example.com/other"), "names another controller"),
        (merged(a_job(), annotated(keys.ELASTIC_JOB, "true")), keys.ELASTIC_JOB),
    ],
)
def test_what_multikueue_cannot_carry_is_refused_by_name(job, why):
    (refusal,) = dispatch(change(job).new).refusals
    assert "MultiKueue" in refusal
    assert why in refusal


def test_a_job_that_exists_can_only_move_between_multikueues_queues():
    assert "Create it again" in dispatch(change(a_job()).new, exists=True).refusals[0]
    assert not dispatch(change(a_job(managedBy=keys.MULTIKUEUE)).new, exists=True)


def test_a_job_that_nothing_would_run_is_warned_of():
    assert "no pods" in undispatched(change(a_job(managedBy=keys.MULTIKUEUE)).new).warnings[0]
    assert not undispatched(change(a_job()).new)


def arrived(resource, obj):
    own, verdict = received(builtin_kinds()[resource], obj)
    assert patched(obj, verdict) == own
    return own


def test_a_copy_of_a_job_loses_the_selector_that_the_manager_generated():
    generated = {"batch.kubernetes.io/controller-uid": "1"}
    made = {"selector": {"matchLabels": generated}, "pod_metadata": {"labels": generated | {"app": "a"}}}
    spec = arrived("jobs.batch", a_job(labels=ORIGIN, **made))["spec"]
    assert ("selector" in spec, spec["template"]["metadata"]["labels"]) == (False, {"app": "a"})
    for job in (a_job(**made), a_job(labels=ORIGIN, manualSelector=True, **made)):
        assert arrived("jobs.batch", job) == job


def test_of_the_managers_records_a_copy_keeps_only_its_progress():
    records = {keys.PROGRESS: "{}", keys.FENCE: "{}"}
    copy = held(a_job(labels=ORIGIN, annotations=records))
    assert (copy["metadata"]["annotations"], validate(change(copy)).refusals) == ({keys.PROGRESS: "{}"}, [])
    assert not held(a_job(annotations=records))["metadata"]["annotations"]


def test_a_copy_of_a_pod_loses_kueues_own_hold():
    gates = [{"name": keys.KUEUE + "admission"}, {"name": "example.com/gate"}]
    pod = {
        "metadata": {"labels": ORIGIN | {keys.KUEUE + "managed": "true"}},
        "spec": {"schedulingGates": gates},
    }
    assert arrived("pods", pod) == {"metadata": {"labels": ORIGIN}, "spec": {"schedulingGates": gates[1:]}}


GROUPED = {keys.POD_GROUP: "group", keys.PREBUILT_WORKLOAD: "other"}


@pytest.mark.parametrize(
    ("resource", "labels", "annotations", "why"),
    [
        ("jobs.batch", {}, {keys.PREBUILT_WORKLOAD: "No/name"}, "no Workload can have the name"),
        ("jobs.batch", {keys.PREBUILT_WORKLOAD: "w"}, {keys.ELASTIC_JOB: "true"}, "cannot be elastic"),
        ("workflows.argoproj.io", {keys.PREBUILT_WORKLOAD: "w"}, {}, "a Workload of its own"),
        ("pods", GROUPED, {}, "has the group's name"),
    ],
)
def test_a_prebuilt_workload_that_can_have_no_meaning_is_refused_by_name(resource, labels, annotations, why):
    refusal = builtin_kinds()[resource].read(a_job(labels=labels, annotations=annotations)).refusal
    assert keys.PREBUILT_WORKLOAD in refusal
    assert why in refusal
