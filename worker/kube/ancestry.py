"""Whether an object is the child of something that is queued, and so must not be queued again."""

from collections.abc import Mapping

import msgspec

from worker.api.names import workload_name
from worker.api.pointer import dig
from worker.api.workload import Metadata, OwnerReference
from worker.kube.catalog import Served
from worker.kube.client import Kube
from worker.kube.resources import WORKLOADS

DEEPEST = 10  # As in Kueue.


async def has_queued_ancestor(
    kube: Kube,
    by_group_kind: Mapping[tuple[str, str], Served],
    namespace: str,
    controller: OwnerReference | None,
) -> bool:
    """Follow controllers up through the managed kinds.

    A controller of another kind, which Usher may not read, counts as queued if it has a Workload.
    That covers the kinds that Kueue's own integrations run.
    """
    for _ in range(DEEPEST):
        if controller is None:
            return False
        served = by_group_kind.get((controller.group, controller.kind))
        if served is None:
            return await kube.get(WORKLOADS, namespace, workload_name(controller)) is not None
        parent = await kube.get_served(served.resource, namespace, controller.name)
        # A child whose parent is gone is about to be collected, or orphaned and looked at again.
        if parent is None or dig(parent, "metadata", "labels", served.kind.queue_label):
            return True
        controller = msgspec.convert(parent["metadata"], Metadata).controller
    return False
