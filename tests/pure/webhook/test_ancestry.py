"""Which children of a queued job are part of it, where its pods have Workloads of their own."""

import pytest

from worker.api import keys
from worker.api.workload import OwnerReference
from worker.kinds.loader import builtin_kinds
from worker.kube.ancestry import has_queued_ancestor
from worker.kube.catalog import Served
from worker.kube.resources import Resource

GROUPED = Resource("leaderworkerset.x-k8s.io", "v1", "leaderworkersets", "LeaderWorkerSet")
KIND = builtin_kinds()[GROUPED.name]


class OneQueuedJob:
    async def get_served(self, resource, namespace, name):
        return {"metadata": {"name": name, "uid": "1", "labels": {KIND.queue_label: "main"}}}


@pytest.mark.parametrize(
    ("child", "covered"), [("statefulsets.apps", True), ("jobs.batch", False), ("pods", False)]
)
async def test_only_what_makes_its_pods_is(child, covered):
    kinds = {(GROUPED.group, GROUPED.kind): Served(KIND, GROUPED)}
    controller = OwnerReference(GROUPED.api_version, GROUPED.kind, "job", "1")
    assert await has_queued_ancestor(OneQueuedJob(), kinds, "ns", controller, child) == covered


class AParentOfAnotherIntegration:
    def __init__(self, adopter):
        self._workload = {"metadata": {"ownerReferences": [adopter | {"controller": True}]}}

    async def resource_of(self, api_version, kind):
        return Resource("example.com", "v1", "others", kind)

    async def get_metadata(self, resource, namespace, name):
        return {"metadata": {"uid": "1", "annotations": {keys.PREBUILT_WORKLOAD: "mine"}}}

    async def get(self, resource, namespace, name):
        return self._workload if name == "mine" else None


@pytest.mark.parametrize(("adopter", "covered"), [("1", True), ("2", False)])
async def test_a_parent_is_queued_by_a_prebuilt_workload_that_is_its_own(adopter, covered):
    parent = {"apiVersion": "example.com/v1", "kind": "Other", "name": "job"}
    kube, controller = (
        AParentOfAnotherIntegration(parent | {"uid": adopter}),
        OwnerReference(*parent.values(), "1"),
    )
    assert await has_queued_ancestor(kube, {}, "ns", controller, "jobs.batch") == covered
