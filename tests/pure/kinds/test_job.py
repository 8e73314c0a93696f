import pytest

from tests.pure.kinds.objects import JOB, a_condition, a_template, accepted, an_owner, counts, entry
from tests.pure.lifecycle.builders import Scene
from worker.api import keys
from worker.kinds.adapters.job import COMPLETIONS_FOLLOW, MIN_PARALLELISM


def a_job(status=None, annotations=None, **spec):
    return an_owner({"template": a_template(), **spec}, status, annotations=annotations or {})


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ({}, 1),
        ({"parallelism": 0}, 0),
        ({"parallelism": 5, "completions": 3}, 3),
        ({"parallelism": 2, "completions": 9}, 2),
    ],
)
def test_count(spec, count):
    assert counts(JOB, a_job(**spec)) == [("main", count)]


@pytest.mark.parametrize(
    ("status", "want"),
    [
        (None, (False, False, None)),
        ({"terminating": 3}, (False, False, None)),
        ({"active": 3, "ready": 2}, (True, False, None)),
        ({"ready": 1, "succeeded": 1, "uncountedTerminatedPods": {"succeeded": ["u"]}}, (False, True, None)),
        (a_condition("SuccessCriteriaMet"), (False, False, None)),
        (a_condition("FailureTarget"), (False, False, None)),
        (a_condition("Complete", "False"), (False, False, None)),
        (a_condition("Complete"), (False, False, "Succeeded")),
        (a_condition("Failed"), (False, False, "Failed")),
    ],
)
def test_status(status, want):
    owner = accepted(JOB, a_job(status, parallelism=3))
    assert (owner.active, owner.ready, owner.outcome) == want


def test_the_controllers_labels_stay_in_the_job_and_out_of_the_workload():
    kept = {"job-name": "it", "controller-uid": "u", "batch.kubernetes.io/controller-uid": "u"}
    job = a_job(template=a_template(metadata={"labels": kept | {"batch.kubernetes.io/job-name": "it"}}))
    assert entry(JOB, job, "main")["template"]["metadata"] == {
        "labels": {"batch.kubernetes.io/job-name": "it"}
    }
    assert accepted(JOB, job).sites[0].kept_labels == kept | {"batch.kubernetes.io/job-name": "it"}


def test_a_half_done_stop_shows():
    owner = accepted(JOB, a_job({"startTime": "2030-01-01T00:00:00Z"}, {keys.STOPPING: "true"}, suspend=True))
    assert (owner.suspended, owner.stopping, owner.start_time_set) == (True, True, True)


@pytest.mark.parametrize(
    ("follow", "fields"), [("", ["parallelism"]), ("true", ["parallelism", "completions"])]
)
def test_partial_admission(follow, fields):
    owner = accepted(
        JOB, a_job(annotations={MIN_PARALLELISM: "2", COMPLETIONS_FOLLOW: follow}, parallelism=4)
    )
    assert owner.pod_sets[0].min_count == 2
    assert owner.sites[0].count_pointers == tuple(f"/spec/{field}" for field in fields)


@pytest.mark.parametrize("least", ["0", "5", "-1", "two", "", "9" * 5000])
def test_a_bad_least_parallelism_is_refused(least):
    assert "from 1 to 4" in JOB.read(a_job(annotations={MIN_PARALLELISM: least}, parallelism=4)).refusal


INDEXED = {"completionMode": "Indexed", "parallelism": 4, "completions": 6}


@pytest.mark.parametrize(
    ("spec", "status", "freed"),
    [
        ({"parallelism": 4, "completions": 6}, {"succeeded": 2}, 0),
        ({"parallelism": 4, "completions": 6}, {"succeeded": 3}, 1),
        ({"parallelism": 4}, {"succeeded": 1}, 1),
        ({"parallelism": 1}, {"succeeded": 1}, 0),
        (INDEXED, {"completedIndexes": "0,2-3", "failedIndexes": "3-4"}, 2),
        (INDEXED, {"completedIndexes": "3-2000000000"}, 1),
        # The pod set has two pods, and one of them still runs.
        ({"parallelism": 5, "completions": 2}, {"succeeded": 1}, 1),
    ],
)
def test_reclaimable_pods(spec, status, freed):
    scene = Scene(**spec).running(pods=0).owner_status(**status)
    if freed:
        assert scene.take("reclaim").workload["status"]["reclaimablePods"] == [
            {"name": "main", "count": freed}
        ]
    assert scene.next() in ("Wait running", "pods_ready")


@pytest.mark.parametrize(
    ("spec", "sound"),
    [
        (INDEXED | {"completions": 4}, True),
        ({"completionMode": "Indexed"}, True),
        (INDEXED, False),
        ({"parallelism": 4, "completions": 4}, False),
    ],
)
def test_completions_can_follow_only_in_an_indexed_job_with_as_many(spec, sound):
    assert (JOB.adapter.flaws(a_job(annotations={COMPLETIONS_FOLLOW: "true"}, **spec)) == []) is sound
