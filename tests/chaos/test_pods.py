"""What the chaos run keeps from the judge by pods, and what it does not."""

import pytest

from tests.chaos.history import Write
from tests.chaos.pods import judge_pods
from tests.chaos.test_judge import HELD, STARTED
from tests.support.judge import BEYOND_QUOTA, Change

POD_WITH_NO_QUOTA = {
    "metadata": {"namespace": "default", "name": "pod", "uid": "uid"},
    "spec": {"nodeName": "red"},
    "status": {"phase": "Running"},
}


@pytest.mark.parametrize(
    ("job_at_the_pods_birth", "rules"),
    [
        pytest.param(STARTED, [BEYOND_QUOTA], id="made before the stop"),
        pytest.param(HELD._replace(gated=True), [BEYOND_QUOTA], id="gate-held"),
        pytest.param(HELD, [], id="made after the stop"),
    ],
)
def test_only_a_pod_made_for_a_suspended_job_is_exempt(job_at_the_pods_birth, rules):
    writes = [Write(2, job_at_the_pods_birth), Write(3, HELD), Write(4, HELD)]
    changes = [Change(revision, "Pod", POD_WITH_NO_QUOTA) for revision in (2, 4)]
    assert [violation.rule for violation in judge_pods(writes, changes)] == rules


def test_a_deleted_jobs_pods_still_need_quota():
    writes = [Write(2, STARTED), Write(3, STARTED._replace(gone=True))]
    (violation,) = judge_pods(writes, [Change(4, "Pod", POD_WITH_NO_QUOTA)])
    assert violation.rule == BEYOND_QUOTA
