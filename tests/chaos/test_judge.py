"""The judge passes sound histories, and names the violation in doctored ones."""

import pytest

from tests.chaos.history import Failure, Job, Workload, Write
from tests.chaos.judge import judge

HELD = Job("job")
STARTED = HELD._replace(suspended=False, flavor="red", merged=True)
RUNNING = STARTED._replace(active=True, running=True)
STOPPING = HELD._replace(active=True)
DONE = STARTED._replace(finished=True)
PINNED = HELD._replace(flavor="blue")

QUEUED = Workload("job", "uid")
ADMITTED = QUEUED._replace(reserved=True, flavor="red")
EVICTED = ADMITTED._replace(evicted=True)
RELEASED = QUEUED._replace(evicted=True)
SUCCEEDED = ADMITTED._replace(finished="Succeeded")
FAILED = ADMITTED._replace(finished="FailedToStart")
EVENT = Failure("job")

RUNS = [HELD, QUEUED, ADMITTED, STARTED, RUNNING]
CONFLICTS = [PINNED, QUEUED, ADMITTED, FAILED]


def let_go(workload):
    return workload._replace(finalizer=False)


def history(states):
    return [Write(revision, state) for revision, state in enumerate(states, start=2)]


def kinds(writes, head):
    return {violation.kind for violation in judge(writes, head, ["job"]).violations}


SOUND = {
    "waits": [HELD, None, QUEUED],
    "runs": RUNS,
    "returns": [*RUNS, EVICTED, STOPPING, HELD, RELEASED, ADMITTED, STARTED, RUNNING],
    "starts on quota that is still its own": [HELD, QUEUED, ADMITTED, EVICTED, STARTED, HELD, RELEASED],
    "completes": [*RUNS, DONE, SUCCEEDED, let_go(SUCCEEDED)],
    "is deleted": [*RUNS, RUNNING._replace(gone=True), SUCCEEDED, let_go(SUCCEEDED)],
    "conflicts": [*CONFLICTS, EVENT, let_go(FAILED)],
}
DOCTORED = [
    ("started without quota", [HELD, QUEUED, RUNNING, ADMITTED]),
    ("started without quota", [*RUNS, EVICTED, HELD, RELEASED, STARTED, HELD]),
    ("started twice for one admission", [*RUNS, HELD, RUNNING]),
    ("started twice for one admission", [*RUNS, EVICTED, HELD, STARTED, HELD, RELEASED]),
    ("started on the wrong flavor", [HELD, QUEUED, ADMITTED._replace(flavor="green"), RUNNING]),
    ("started on the wrong flavor", [*CONFLICTS[:3], STARTED, PINNED, FAILED, EVENT, let_go(FAILED)]),
    ("quota freed while running", [*RUNS, EVICTED, STOPPING, RELEASED, HELD]),
    ("quota freed while running", [*RUNS[:-1], EVICTED, RELEASED, HELD]),
    ("finished without cause", [HELD, QUEUED, ADMITTED, FAILED, let_go(FAILED)]),
    ("a second Workload", [HELD, QUEUED, QUEUED._replace(gone=True), QUEUED._replace(uid="other")]),
    ("an Event without a conflict", [*RUNS, EVENT]),
    ("two Events for one conflict", [*CONFLICTS, EVENT, EVENT, let_go(FAILED)]),
    ("no Event for a conflict", [*CONFLICTS, let_go(FAILED)]),
    ("no Workload", []),
    ("no Workload", [HELD]),
    ("no Workload", [HELD, QUEUED, QUEUED._replace(gone=True)]),
    ("never started", [HELD, QUEUED, ADMITTED]),
    ("no pod runs", [HELD, QUEUED, ADMITTED, STARTED]),
    ("never released", [*RUNS, EVICTED, HELD]),
    ("never restored", [*RUNS, EVICTED, STARTED._replace(suspended=True), RELEASED]),
    ("never finished", [*RUNS, DONE]),
    ("never finished", [*RUNS, RUNNING._replace(gone=True)]),
    ("finalizer left on", [*RUNS, DONE, SUCCEEDED]),
]


@pytest.mark.parametrize("states", SOUND.values(), ids=list(SOUND))
def test_a_sound_history_passes_in_whatever_order_it_is_given(states):
    assert not kinds(history(states)[::-1], len(states) + 1)


@pytest.mark.parametrize(("violation", "states"), DOCTORED, ids=[violation for violation, _ in DOCTORED])
def test_each_violation_is_named(violation, states):
    assert kinds(history(states), len(states) + 1) == {violation}


def test_any_missing_write_fails_the_run():
    writes = history([None, *RUNS, None, None])
    for index in range(len(writes)):
        assert "gap in the history" in kinds(writes[:index] + writes[index + 1 :], writes[-1].revision)
