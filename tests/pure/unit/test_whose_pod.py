"""A label says only that a pod may be the owner's."""

import pytest

from worker.api.workload import OwnerReference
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
