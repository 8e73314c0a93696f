"""Read a waiting job's place in line, and who holds the quota that it waits for."""

from contextlib import suppress
from dataclasses import replace

from worker.api.workload import workload_of
from worker.explain.facts import Facts
from worker.explain.queueing.demand import Demand, demand_of
from worker.explain.queueing.line import Line, Position
from worker.explain.queueing.queues import local_queue_of
from worker.kube.client import Kube
from worker.kube.errors import ApiError
from worker.kube.resources import CLUSTER_QUEUES, LOCAL_QUEUES, WORKLOADS, Resource
from worker.kube.transport import HttpRequest

_MOST_PENDING = 100_000  # Kueue gives no more at once.


async def kueues_order(kube: Kube, queue: str, namespace: str = "") -> dict[tuple[str, str], Position]:
    """From the visibility API: of a LocalQueue, or with no namespace a ClusterQueue. Raises `ApiError`."""
    kind = LOCAL_QUEUES if namespace else CLUSTER_QUEUES
    resource = Resource(f"visibility.{kind.group}", kind.version, kind.plural, kind.kind)
    path = resource.path(namespace, queue, "pendingworkloads")
    summary = await kube.call(
        "get", resource.name, HttpRequest("GET", path, {"limit": str(_MOST_PENDING)}, {})
    )
    return {
        (each["metadata"]["namespace"], each["metadata"]["name"]): Position(
            each.get("positionInLocalQueue", 0) + 1,
            each.get("positionInClusterQueue", 0) + 1,
            estimated=False,
        )
        for each in summary.get("items") or ()
    }


async def read_standing(kube: Kube, facts: Facts, line: Line | None = None) -> None:
    """Sets `facts.standing`. It lists Workloads, unless it is given their `line`."""
    demand, cluster = facts.demand, facts.cluster
    if not (demand and cluster):
        return
    position = None
    if demand.in_line and demand.uid and demand.queue:
        with suppress(ApiError):
            position = (await kueues_order(kube, demand.queue, demand.namespace)).get(demand.key)
    if line is None:
        local = dict(cluster.queues.local)
        with suppress(ApiError):
            local |= {
                (it.namespace, it.name): it for it in map(local_queue_of, await kube.items(LOCAL_QUEUES))
            }
        line = Line([*await _demands(kube, facts), demand], replace(cluster.queues, local=local))
    facts.standing = cluster.standing(demand, line, position)


async def _demands(kube: Kube, facts: Facts) -> list[Demand]:
    for namespace in ("", facts.namespace):
        try:
            return [
                demand_of(obj, workload_of(obj))
                async for page in kube.pages(WORKLOADS, namespace)
                for obj in page["items"]
            ]
        except ApiError as error:
            facts.note_unread("The other Workloads" if namespace else "Workloads in other namespaces", error)
    return []
