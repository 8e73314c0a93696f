"""A job on a MultiKueue manager. Its status is a copy, which may never change again."""

import pytest

from tests.pure.lifecycle.builders import K, Scene

# The stand-in's evictions are ten minutes old.
JUST_EVICTED = -590


def dispatched(**job):
    return Scene(managedBy=K + "multikueue", **job).running()


def test_its_quota_waits_for_the_worker_to_report_the_stop():
    scene = dispatched().evicted().later(JUST_EVICTED).stopped()
    assert scene.next() == scene.next(live=False) == "Wait pods stopping"
    assert scene.owner_status(active=0, terminating=1).next() == "Wait pods stopping"
    scene.owner_status(terminating=0).take("release")


def test_but_not_for_ever():
    scene = dispatched().evicted().later(JUST_EVICTED).stopped().later(280)
    assert scene.next() == "Wait pods stopping"
    scene.later(20).take("release")
    assert Scene().running().evicted().stopped().next() == "Wait pods stopping"


@pytest.mark.parametrize("words", ["Admitting remote lost", "Admitting remote no longer exists"])
def test_nor_for_a_worker_that_has_lost_it(words):
    scene = dispatched().condition("Evicted", "AdmissionCheck", message=f'Retry state: "multi" ({words})')
    scene.later(JUST_EVICTED).stopped().take("release")


def test_nor_after_a_pause_at_which_kueue_deletes_the_copy():
    dispatched().workload_spec(active=False).evicted("Deactivated").later(JUST_EVICTED).stopped().take(
        "release"
    )


def test_a_workload_that_must_go_does_not_wait_as_only_its_going_stops_the_copy():
    dispatched().spec(parallelism=2).stopped().take("fence", "delete")
    dispatched().workload_deleted().stopped().take("fence", "remove_finalizer")
    dispatched().without_workload().stopped().take("create")


def test_it_keeps_all_its_quota():
    scene = dispatched(parallelism=3, completions=3).owner_status(succeeded=2, active=1, ready=1)
    assert scene.take("pods_ready").next() == "Wait running"
    assert scene.spec(parallelism=1).next() == "Wait running"


def test_its_next_copy_begins_with_the_pods_that_have_ended():
    ended = {"succeeded": 1, "failed": 2, "completedIndexes": "0"}
    job = {"parallelism": 3, "completions": 3, "completionMode": "Indexed"}
    scene = dispatched(**job).owner_status(**ended).evicted().take("tidy")
    scene.stopped().owner_status(succeeded=2, completedIndexes="0,2").take("tidy", "release")

    copy = Scene(**job).labelled(K + "multikueue-origin", "hub").owner_status(ready=0).admitted()
    copy.annotated("usher/progress", scene.owner["metadata"]["annotations"]["usher/progress"])
    assert (copy.next(live=False), copy.decide().subresource) == ("ReadLive", "status")
    copy.take("tidy", "start")
    assert copy.owner["status"] == {"ready": 0, "succeeded": 2, "failed": 2, "completedIndexes": "0,2"}


def test_a_job_that_multikueue_rejects_is_told_so():
    def rejected(message):
        scene = Scene().workload_spec(active=False)
        return scene.condition("Evicted", "DeactivatedDueToAdmissionCheck", message=message)

    scene = rejected("No multikueue adapter found for owner kind")
    (notice,) = scene.decide().notices
    assert (notice.reason, notice.warning, scene.next(live=False)) == ("Refused", True, "ReadLive")
    assert not rejected("Out of budget").decide().notices
