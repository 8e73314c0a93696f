"""Read a waiting job's place in line, and who holds the quota that it waits for."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from worker.api.workload import workload_of
from worker.explain.facts import Facts
from worker.explain.queueing.demand import Demand, demand_of
from worker.explain.queueing.line import Line, Position
from worker.explain.queueing.queues import LocalQueue, Queues, local_queue_of
from worker.explain.queueing.standing import Cluster
from worker.explain.sources import forbidden
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError, KubeError
from worker.kube.resources import CLUSTER_QUEUES, LOCAL_QUEUES, WORKLOADS, Resource
from worker.kube.transport import HttpRequest

_MOST_PENDING = 100_000  # Kueue gives no more at once.
_PATIENCE_SECONDS = 10  # The API server waits a minute for a Kueue that does not answer.


async def kueues_order(kube: Kube, queue: str, namespace: str = "") -> dict[tuple[str, str], Position]:
    """From the visibility API: of a LocalQueue, or with no namespace a ClusterQueue. Raises `KubeError`."""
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
    position, why = await _kueues_position(kube, demand, cluster.queues)
    line = line or await _line(kube, facts, demand, cluster)
    facts.standing = standing = cluster.standing(demand, line, position)
    if why and standing.position:
        facts.note(f"Its place is an estimate from the Workloads in sight: {why}.")


def line_of(workloads: Iterable[Object], local_queues: Iterable[Object]) -> Line:
    """Of saved objects."""
    return Line(_demands(workloads), Queues(_by_name(local_queues)))


async def _kueues_position(kube: Kube, demand: Demand, queues: Queues) -> tuple[Position | None, str]:
    """Or else why there is none. The two queues take separate permissions."""
    if not (demand.in_line and demand.uid and demand.queue):
        return None, ""
    shared, why = queues.cluster_queue_of(demand.namespace, demand.queue), ""
    for queue in [(demand.queue, demand.namespace), *([(shared, "")] if shared else [])]:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                position = (await kueues_order(kube, *queue)).get(demand.key)
            return position, "" if position else "Kueue does not list it among those that wait"
        except (KubeError, TimeoutError) as error:
            if not forbidden(error):
                return None, "Kueue's visibility API is off, or does not answer"
            why = "you may not ask Kueue's visibility API (403 Forbidden)"
    return None, why


async def _line(kube: Kube, facts: Facts, demand: Demand, cluster: Cluster) -> Line:
    """Where it can tell, it lists only the namespaces that draw on the same quota."""
    queues, namespaces = cluster.queues, [""]
    with suppress(ApiError):
        queues = replace(queues, local={**_by_name(await kube.items(LOCAL_QUEUES)), **queues.local})
        name = queues.cluster_queue_of(demand.namespace, demand.queue) or ""
        peers = cluster.capacity.peers(queues.cluster[name]) if name in queues.cluster else []
        sharing = {name, *(each.name for each in peers)}
        namespaces = sorted(
            {each.namespace for each in queues.local.values() if each.cluster_queue in sharing}
        )

    found: dict[str, list[Demand]] = {}
    for namespace in dict.fromkeys([*namespaces, demand.namespace]):
        try:
            if "" not in found:
                pages = kube.pages(WORKLOADS, namespace)
                found[namespace] = [each async for page in pages for each in _demands(page["items"])]
        except ApiError as error:
            own = namespace == demand.namespace
            facts.note_unread("The other Workloads" if own else "Workloads in other namespaces", error)
    others = [each for some in found.values() for each in some]
    return Line([*others, demand] if found.keys() & {"", demand.namespace} else others, queues)


def _demands(workloads: Iterable[Object]) -> list[Demand]:
    demands = []
    for obj in workloads:
        with suppress(ValueError):  # Its own answer says what is wrong with it.
            if not (workload := workload_of(obj)).finished:
                demands.append(demand_of(obj, workload))
    return demands


def _by_name(local_queues: Iterable[Object]) -> dict[tuple[str, str], LocalQueue]:
    return {(each.namespace, each.name): each for each in map(local_queue_of, local_queues)}
