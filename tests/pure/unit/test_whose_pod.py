"""A label says only that a pod may be the owner's."""

import pytest

from tests.pure.lifecycle.builders import Scene, controlled_by
from worker.api.workload import OwnerReference
from worker.kube.ancestry import with_own_pods
from worker.unit.pod import Claimants, Pod

CLAIMANTS = Claimants(
    "present", {"its-workload": "present", "old-workload": "earlier"}, frozenset({"seated"})
)
ANOTHERS = {"controller": OwnerReference("apps/v1", "ReplicaSet", "x", "x", True), "referred": ("x",)}
NOBODYS, ASK_ITS_CONTROLLER = "", None

PODS = {
    "one that refers to the owner": ({"referred": ("x", "present")}, "present"),
    "or to an earlier one of its name": ({"referred": ("earlier",), "workload": "its-workload"}, "earlier"),
    "one with a seat": (ANOTHERS | {"uid": "seated"}, "present"),
    "one with an owner's uid in its label": (ANOTHERS | {"owner": "earlier"}, "earlier"),
    "or another's": ({"owner": "x", "workload": "its-workload"}, NOBODYS),
    "one that an owner's admission has started": (ANOTHERS | {"workload": "old-workload"}, "earlier"),
    "but with a mark and no seat it may be a copy": (
        ANOTHERS | {"workload": "its-workload"},
        ASK_ITS_CONTROLLER,
    ),
    "one with some controller": (ANOTHERS, ASK_ITS_CONTROLLER),
    "one with none": ({}, "present"),
    "unless another job has started it": ({"workload": "other"}, NOBODYS),
    "which a gated copy only seems to be": ({"workload": "other", "gated": True}, "present"),
}


@pytest.mark.parametrize(("fields", "owner"), PODS.values(), ids=list(PODS))
def test_whose_it_is(fields, owner):
    assert CLAIMANTS.of(Pod(**{"name": "p", "uid": "p", "version": "1"} | fields)) == owner


def test_an_owner_that_is_gone_claims_no_orphan():
    claimants = Claimants("", {"old-workload": "earlier"})
    assert claimants.uids == {"earlier"}
    assert claimants.of(Pod("p", "p", "1")) == NOBODYS


def test_an_owner_without_seats_goes_by_the_mark():
    pod = Pod("p", "p", "1", workload="its-workload", **ANOTHERS)
    assert Claimants("present", CLAIMANTS.by_workload).of(pod) == "present"


async def test_a_pod_is_of_the_owner_of_the_pod_that_controls_it():
    scene = Scene.gated().pod("executor", metadata=controlled_by("Pod", "driver"))
    scene.pod("driver", metadata={"ownerReferences": None})
    pods = [scene.kind.read_pod(pod) for pod in scene.pods]
    seen = await with_own_pods(NoController(), "ns", scene.observed(), pods)
    assert [pod.owner for pod in seen.pods] == ["owner-1"] * 2


class NoController:
    """A cluster in which no reference leads to the owner."""

    async def resource_of(self, api_version, kind):
        return None
