"""Holding jobs that have no queue label, and Kueue's keys where they would do nothing."""

import pytest

from tests.pure.webhook.writes import a_ray_job, annotated, change, held, labelled, merged, patched
from worker.api import keys
from worker.kinds.loader import builtin_kinds
from worker.kinds.unlabelled import Unlabelled
from worker.manifests import read_objects
from worker.sandbox.objects import a_job
from worker.webhook.change import Change
from worker.webhook.hold import hold
from worker.webhook.unlabelled import takes_the_mark
from worker.webhook.validate import validate

K = keys.KUEUE
ON = Unlabelled(True, ("kube-system",))
JOB = builtin_kinds()["jobs.batch"].under(ON)


def reviewed(kind, new, old=None):
    written = Change.of(kind, new, old)
    return patched(new, hold(written, unlabelled=takes_the_mark(written)))


def test_every_example_is_held_as_it_would_be_in_a_queue(shared):
    kinds, seen = builtin_kinds(), set()
    for obj in (obj for file in sorted(shared.glob("examples/*/*.yaml")) for obj in read_objects(file)):
        if kind := kinds.get(f"{obj['kind'].lower()}s.{obj['apiVersion'].partition('/')[0]}"):
            kind = kind.under(ON)
            bare = merged(obj, {"metadata": {"name": "it", "labels": {kind.queue_label: None}}})
            marked, queued = (
                reviewed(kind, bare),
                reviewed(kind, merged(bare, labelled(kind.queue_label, "q"))),
            )
            assert marked["spec"] == queued["spec"]
            assert validate(Change.of(kind, marked)) == validate(Change.of(kind, queued))
            assert kind.read(marked).ignored or keys.UNLABELLED in marked["metadata"]["labels"]
            assert reviewed(kind, marked) == marked
            seen.add(kind.hold.name)
    assert seen >= {"suspend", "gate"}


@pytest.mark.parametrize(
    ("edit", "mark"),
    [
        ({}, "held"),
        ({"spec": {"suspend": True}}, "suspended"),
        ({"metadata": {"namespace": "kube-system"}}, None),
        (labelled(keys.QUEUE_NAME, "main"), None),
    ],
)
def test_the_mark_says_who_suspended_it(edit, mark):
    job = reviewed(JOB, merged(a_job(queue=None, suspend=False), edit))
    assert job["metadata"]["labels"].get(keys.UNLABELLED) == mark


def test_a_job_cannot_get_out_by_dropping_its_label_or_its_mark():
    for old in (reviewed(JOB, a_job()), reviewed(JOB, a_job(queue=None, suspend=False))):
        new = reviewed(JOB, merged(old, {"metadata": {"labels": None}, "spec": {"suspend": False}}), old)
        assert new["metadata"]["labels"] == {keys.UNLABELLED: "held"}
        (refusal,) = validate(Change.of(JOB, new, old)).refusals
        assert "only Usher may unsuspend" in refusal


@pytest.mark.parametrize(
    "key", ["job-min-parallelism", "job-completions-equal-parallelism", "pod-group-name", "priority-boost"]
)
def test_what_would_not_be_honoured_is_refused_by_name_but_only_when_it_is_new(key):
    job = held(merged(a_ray_job(), annotated(K + key, "1")))
    (refusal,) = validate(change(job)).refusals
    assert K + key in refusal
    assert not validate(change(merged(job, labelled("team", "a")), job))


def test_kueues_own_gate_is_refused():
    (refusal,) = validate(change(a_job(pod={"schedulingGates": [{"name": K + "admission"}]}))).refusals
    assert K + "admission" in refusal


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (annotated(keys.PRIORITY_CLASS, "high"), "Make it a label"),
        (labelled(keys.ADMISSION_GATED_BY, "a"), "Make it an annotation"),
        (annotated(keys.REQUIRED_TOPOLOGY, "rack"), "only on a pod template"),
        (labelled(K + "priorityclass", "high"), f"does not know {K}priorityclass"),
    ],
)
def test_what_is_out_of_place_earns_a_warning(edit, said):
    verdict = validate(change(merged(a_job(), edit)))
    (warning,) = verdict.warnings
    assert (said in warning, verdict.refusals) == (True, [])
