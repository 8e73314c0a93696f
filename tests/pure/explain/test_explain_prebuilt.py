"""Jobs on prebuilt Workloads, and on either side of MultiKueue."""

import json

import pytest

from tests.pure.lifecycle.builders import K, Scene, controlled_by
from tests.pure.lifecycle.test_prebuilt import ORIGIN, Prebuilt, adopted
from worker.sandbox.objects import a_flavor


def dispatched():
    return Scene(managedBy=K + "multikueue").running()


CASES = {
    "to adopt": (lambda: Prebuilt().prebuilt(), "no-workload", "about to adopt the prebuilt Workload mine"),
    "another's": (
        lambda: Prebuilt().prebuilt(**controlled_by("Job", "rival")),
        "stuck",
        "Workload mine belongs to Job rival",
    ),
    "adopted": (adopted, "waiting-for-quota", "is waiting for quota"),
    "a mismatch": (lambda: adopted().requesting("2"), "failed", "other resources"),
    "fenced": (lambda: adopted().requesting("2").take("fence"), "failed", "other resources"),
    "out of sync": (
        lambda: adopted().requesting("2").take("fence", "finish", "remove_finalizer"),
        "failed",
        "create one that matches",
    ),
    "a copy": (
        lambda: Prebuilt().prebuilt(labels=ORIGIN).take("adopt").running(),
        "running",
        "on the manager cluster",
    ),
    "dispatched": (
        lambda: dispatched().workload_status(clusterName="west"),
        "running",
        "worker cluster west",
    ),
    "never dispatched": (dispatched, "running", "no worker cluster has it"),
}


@pytest.mark.parametrize(("situation", "state", "words"), CASES.values(), ids=list(CASES))
def test_it_is_explained(usher, save, situation, state, words):
    scene = situation()
    workload = scene.workload | {"apiVersion": K + "v1beta2", "kind": "Workload"}
    run = usher(
        "explain", "job/job", "-f", save(scene.owner, workload, a_flavor("a", {"zone": "a"})), "-o", "json"
    )
    answer = json.loads(run.out)
    assert answer["state"] == state
    assert words in " ".join([answer["summary"], *answer["notes"]])
