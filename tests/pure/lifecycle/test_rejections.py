"""What a worker makes of a current write that is turned down."""

import pytest
from msgspec.structs import replace

from tests.pure.lifecycle.builders import Scene
from worker.kube.errors import ApiError
from worker.unit.steps import Create, Reapply, Reason, Restore, Start, Stop, Stuck, Wait
from worker.work.rejections import after_rejection

SEEN = Scene().observed()
ACTIVE = replace(SEEN, owner=replace(SEEN.owner, active=True))
START, REAPPLY, STOP, RESTORE = (step(SEEN.owner, []) for step in (Start, Reapply, Stop, Restore))

INVALID = ApiError(422, {"message": "no good"})
PRUNED = ApiError(422, {"message": 'strict decoding error: unknown field "labels"'})
TOO_MANY = ApiError(422, {"message": "spec.podSets: Too many: 9: must have at most 8 items"})
DENIED = ApiError(422, {"message": 'admission webhook "w" denied the request: no'})
WEBHOOK_DOWN = ApiError(500, {"message": 'failed calling webhook "w": timeout'})

PRUNES = (
    'its CRD would prune what a start writes (unknown field "labels"). '
    "Add those fields to its schema, then delete the Workload to queue the job again."
)
WILL_NOT_TAKE = f"its templates lack the admission, and will not take it: {DENIED}"
TAKES_8 = (
    "Cannot queue this job: it has 9 pod sets, and this cluster's Kueue takes 8. "
    "Merge some, or upgrade Kueue."
)

CASES = {
    "an invalid start is tried again": (START, INVALID, SEEN, Stuck("StartRejected", str(INVALID))),
    "a pruned start fails at once": (START, PRUNED, SEEN, replace(SEEN, rejection=PRUNES)),
    "a denied start is an ordinary error": (START, DENIED, SEEN, None),
    "a denied put-back fails": (REAPPLY, DENIED, SEEN, replace(SEEN, rejection=WILL_NOT_TAKE)),
    "a webhook's outage fails nothing": (REAPPLY, WEBHOOK_DOWN, SEEN, None),
    "a restore waits for the pods": (RESTORE, INVALID, ACTIVE, Wait(Reason.PODS_STOPPING, recheck=True)),
    "a stop goes on without its restore": (STOP, DENIED, SEEN, replace(SEEN, restore_rejection=str(DENIED))),
    "but only once": (STOP, DENIED, replace(SEEN, restore_rejection="before"), None),
    "Kueue takes fewer pod sets": (Create({}), TOO_MANY, SEEN, Stuck("Refused", TAKES_8)),
}


@pytest.mark.parametrize(("step", "error", "seen", "want"), CASES.values(), ids=list(CASES))
def test_after_rejection(step, error, seen, want):
    assert after_rejection(step, error, seen, lasting=False) == want


def test_a_start_that_stays_invalid_fails():
    want = replace(SEEN, rejection="the API server keeps refusing the start: no good")
    assert after_rejection(START, INVALID, SEEN, lasting=True) == want
