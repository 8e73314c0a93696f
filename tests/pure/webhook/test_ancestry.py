"""Which children of a queued job are part of it, where its pods have Workloads of their own."""

import pytest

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
