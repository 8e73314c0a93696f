"""An owner that comes to be refused or ignored while it runs is stopped and restored like any other."""

import pytest
from msgspec.structs import replace

from tests.pure.kinds.objects import KUBEFLOW, RAY_JOB, a_kubeflow_app, a_ray_job, accepted, an_owner
from tests.pure.lifecycle.builders import JOB, Scene
from worker.api import keys
from worker.kinds.adapters.job import MIN_PARALLELISM
from worker.kinds.kind import Kind

BORROWED = "example.com/borrowed"


def ignoring(**changes):
    ignore = f"self.metadata.?annotations[?'{BORROWED}'].hasValue()"
    return Kind(replace(JOB.declaration, ignore=ignore, **changes), "a test")


def ignored_while_running():
    return Scene(ignoring()).running().annotated(BORROWED, "")


def test_an_ignored_owner_keeps_its_quota_until_its_pods_are_gone():
    scene = ignored_while_running().stopped()
    assert "nodeSelector" not in scene.owner["spec"]["template"]["spec"]
    assert scene.next() == "Wait pods stopping"
    assert scene.owner_status(active=0).next() == "fence"


def test_an_ignored_owner_can_finish():
    scene = ignored_while_running().owner_status(conditions=[{"type": "Complete", "status": "True"}])
    assert scene.next() == "finish"


def test_an_ignored_owner_that_cannot_be_read_is_stopped_only_if_it_has_a_workload():
    scene = ignored_while_running()
    scene.kind = ignoring(active="self.status.absent")
    assert scene.next() == "stop"
    assert scene.without_workload().next() == "Wait not queued"


@pytest.mark.parametrize("spec", [{}, a_ray_job(shutdownAfterJobFinishes=False)["spec"]])
def test_an_ignored_owner_need_not_be_fit_to_queue(spec):
    owner = RAY_JOB.read(an_owner(spec | {"clusterSelector": {"ray.io/cluster": "shared"}}))
    assert (owner.ignored, owner.refusal, owner.fault) == (True, "", "")


def test_a_job_with_a_bad_least_parallelism_gets_its_template_and_count_back():
    scene = Scene(parallelism=4, annotations={MIN_PARALLELISM: "2"}).admitted()
    scene.workload["status"]["admission"]["podSetAssignments"][0]["count"] = 3
    scene.take("start").owner_status(active=3, startTime="2026-01-01T00:00:00Z")
    assert scene.owner["spec"]["parallelism"] == 3
    spec = scene.annotated(MIN_PARALLELISM, "many").stopped().owner["spec"]
    assert (spec["parallelism"], spec["template"]["spec"].get("nodeSelector")) == (4, None)
    assert keys.STOPPING not in scene.owner["metadata"]["annotations"]


def test_a_job_with_a_bad_topology_request_is_restored():
    scene = Scene().running()
    scene.owner["spec"]["template"]["metadata"]["annotations"][keys.UNCONSTRAINED_TOPOLOGY] = "perhaps"
    assert "nodeSelector" not in scene.stopped().owner["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    "edit",
    [{"driver": {"memory": "1.5g"}}, {"dynamicAllocation": {"enabled": True}}, {"executor": {"cores": 0}}],
)
def test_a_spark_application_that_cannot_be_sized_keeps_what_a_restore_needs(edit):
    def for_restoring(owner):
        return [(each.name, each.placement) for each in owner.pod_sets], owner.sites, owner.prepare

    app = a_kubeflow_app(nodeSelector={"disk": "ssd"})
    refused = KUBEFLOW.read(an_owner(app["spec"] | edit))
    assert refused.refusal
    assert refused.details.entries == []
    assert for_restoring(refused) == for_restoring(accepted(KUBEFLOW, app))
