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


def test_what_came_before_a_deletion_is_judged_and_what_follows_is_not():
    writes = [Write(2, STARTED), Write(4, STARTED._replace(gone=True))]
    assert judge_pods(writes, [Change(3, "Pod", POD_WITH_NO_QUOTA)])
    assert not judge_pods(writes, [Change(5, "Pod", POD_WITH_NO_QUOTA)])
