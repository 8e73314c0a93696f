"""An elastic job runs while its next slice waits, and the answer says both."""

import json

import pytest

from tests.pure.lifecycle.test_slices import growing

NO_ROOM = "insufficient unused quota"

SITUATIONS = {
    "waiting": (lambda: growing().condition("QuotaReserved", "Pending", "False", message=NO_ROOM), NO_ROOM),
    "deactivated": (lambda: growing().workload_spec(active=False), "cannot grow by 1 pod until"),
    "checks": (lambda: growing().reserved(checks=["booking"]).replaced(), "admission checks: booking"),
    "admitted": (lambda: growing().admitted().replaced(), "about to grow by 1 pod"),
    "grown": (lambda: growing().admitted().replaced().settled().spec(parallelism=5), "to grow by 2 pods"),
}


@pytest.mark.parametrize(("situation", "said"), SITUATIONS.values(), ids=list(SITUATIONS))
def test_it_is_running_and(usher, save, situation, said):
    scene = situation()
    labels = {"batch.kubernetes.io/job-name": "job"}
    for pod in scene.pods:
        pod |= {"apiVersion": "v1", "kind": "Pod"}
        pod["metadata"] |= {"namespace": "ns", "labels": pod["metadata"]["labels"] | labels}
    saved = save(*json.loads(json.dumps([scene.owner, *scene.workloads, *scene.pods])))
    answer = json.loads(usher("explain", "job/job", "-f", saved, "-o", "json").out)
    assert answer["state"] == "running"
    assert said in answer["summary"]
