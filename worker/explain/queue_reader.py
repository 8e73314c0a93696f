"""Read the queues that a Workload waits in, and what else decides whether it can ever get quota."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from worker.api.pointer import dig
from worker.api.requests import by_value
from worker.api.workload import Workload
from worker.errors import UsherError
from worker.explain.facts import Facts
from worker.explain.queueing import queues as read
from worker.explain.queueing.amounts import Amounts
from worker.explain.queueing.charging import Charging, Range, Rules, ranges_of
from worker.explain.queueing.demand import demand_of
from worker.explain.queueing.never import uncovered
from worker.explain.queueing.queues import Queues
from worker.explain.queueing.selectors import Selector
from worker.explain.queueing.standing import Cluster
from worker.explain.queueing.verdicts import up_to_date
from worker.explain.sources import ObjectSource
from worker.kube.errors import ApiError
from worker.kube.kueue import KEY
from worker.kube.resources import (
    CLUSTER_QUEUES,
    COHORTS,
    CONFIG_MAPS,
    FLAVORS,
    LIMIT_RANGES,
    LOCAL_QUEUES,
    NAMESPACES,
    RUNTIME_CLASSES,
    TOPOLOGIES,
    Resource,
    namespaced_name,
)
from worker.manifests import Object

T = TypeVar("T")

USUAL_CONFIG_MAP = "kueue-system/kueue-manager-config"
_KUEUES = "app.kubernetes.io/name=kueue"


class _Configuration(Struct):
    resources: Rules | None = None


class _Surroundings(NamedTuple):
    cluster: Cluster
    notes: list[str]


class QueueReader:
    """It reads each thing once, so share one among Workloads, and make another when the queues change."""

    def __init__(self, source: ObjectSource, config_map: str = USUAL_CONFIG_MAP) -> None:
        self._source, self._config_map = source, namespaced_name(config_map, "--kueue-configmap")
        self._found: dict[tuple[Resource, str, str, str], list[Object] | ApiError] = {}
        self._surroundings: dict[tuple[str, str], _Surroundings] = {}
        self._rules: list[Rules | None] = []

    async def judge(self, facts: Facts, obj: Object, workload: Workload) -> None:
        """Sets `demand`, and for a Workload that wants quota, `cluster`, `never` and `doubt`."""
        facts.demand = demand = demand_of(obj, workload)
        if not demand.wants_quota:
            return
        if (home := (demand.namespace, demand.queue)) not in self._surroundings:
            self._surroundings[home] = await self._around(*home)
        cluster, notes = self._surroundings[home]
        for note in notes:
            facts.note(note)
        charging = await self._charging(Facts(facts.namespace) if demand.counted else facts, obj, cluster)
        facts.demand = demand = up_to_date(demand_of(obj, workload, charging), cluster.queues)
        if not demand.counted and any(ask.claims for ask in demand.asks):
            facts.note("The devices in its resource claims are left out until Kueue has counted them.")
        facts.cluster, facts.never = cluster, cluster.never(demand)
        if not (facts.never or cluster.rules) and (names := uncovered(demand, cluster.queues)):
            facts.doubt = (
                f"ClusterQueue {cluster.queues.cluster_queue_of(*home)} does not cover {' or '.join(names)}. "
                "So it will never run, unless Kueue's configuration, which could not be read, "
                "leaves that out."
            )
            facts.note(facts.doubt)

    async def rules(self) -> Rules | None:
        """A cluster with no ConfigMap of Kueue's has its defaults."""
        if not self._rules:
            unread = Facts("")
            named = await self._read(unread, CONFIG_MAPS, *self._config_map)
            found = named or await self._read(unread, CONFIG_MAPS, "", labels=_KUEUES)
            texts = [text for each in found or () if (text := dig(each, "data", KEY))]
            certain = self._source.complete and not unread.notes
            try:
                rules = [
                    msgspec.yaml.decode(text, type=_Configuration).resources or Rules() for text in texts
                ]
            except msgspec.DecodeError:  # Kueue runs on with an earlier one.
                rules, certain = [], False
            self._rules = [rules[0] if len(rules) == 1 else Rules() if certain and not rules else None]
        return self._rules[0]

    async def _around(self, namespace: str, name: str) -> _Surroundings:
        notes, complete = Facts(namespace), self._source.complete
        local, all_local = await self._siblings(notes, LOCAL_QUEUES, namespace, name, read.local_queue_of)
        wanted = local[name].cluster_queue if name in local else ""
        cluster, all_cluster = await self._siblings(notes, CLUSTER_QUEUES, "", wanted, read.cluster_queue_of)
        queue = cluster.get(wanted)
        cohorts = await self._read(notes, COHORTS, "") if queue and queue.parent else None
        if queue and queue.parent and not all_cluster and complete:
            notes.note(
                f"The other queues of cohort {queue.parent} could not be read, so what is free is unknown."
            )
        names = [flavor for group in queue.groups for flavor in group.flavors] if queue else []
        flavors = await self._named(notes, FLAVORS, names, read.node_flavor_of)
        topologies = [each.topology_name for each in flavors.values() if each.topology_name]
        selective = queue and queue.namespaces not in (None, Selector())
        queues = Queues(
            local={(namespace, key): each for key, each in local.items()},
            cluster=cluster,
            cohorts=_parsed(COHORTS, cohorts or [], read.cohort_of),
            flavors=flavors,
            topologies=await self._named(notes, TOPOLOGIES, topologies, read.levels_of),
            namespaces=await self._named(notes, NAMESPACES, [namespace], read.labels_of)
            if selective
            else {namespace: {}},
            all_local=all_local,
            all_cluster=all_cluster,
            all_cohorts=complete and cohorts is not None,
        )
        return _Surroundings(Cluster(queues, await self.rules()), notes.notes)

    async def _charging(self, facts: Facts, obj: Object, cluster: Cluster) -> Charging:
        found = await self._read(facts, LIMIT_RANGES, facts.namespace)
        ranges: list[Range] = [
            each for some in _parsed(LIMIT_RANGES, found or [], ranges_of).values() for each in some
        ]
        classes = [dig(each, "template", "spec", "runtimeClassName") for each in obj["spec"]["podSets"]]
        overheads = await self._named(facts, RUNTIME_CLASSES, [*filter(None, classes)], _overhead_of)
        seen = found is not None and (self._source.complete or bool(found))
        return Charging(cluster.rules, ranges if seen else None, overheads)

    async def _siblings(
        self, notes: Facts, resource: Resource, namespace: str, name: str, reader: Callable[[Object], T]
    ) -> tuple[dict[str, T], bool]:
        """All, or failing that the one. The second value says that what they lack does not exist."""
        if not name:
            return {}, False
        if (found := await self._read(Facts(""), resource, namespace)) is not None:
            return _parsed(resource, found, reader), self._source.complete
        found = await self._read(notes, resource, namespace, name)
        return _parsed(resource, found or [], reader), found == []

    async def _named(
        self, notes: Facts, resource: Resource, names: list[str], reader: Callable[[Object], T]
    ) -> dict[str, T]:
        found = [obj for name in names for obj in await self._read(notes, resource, "", name) or ()]
        return _parsed(resource, found, reader)

    async def _read(
        self, notes: Facts, resource: Resource, namespace: str, name: str = "", labels: str = ""
    ) -> list[Object] | None:
        """One by name, or else all. None if they could not be read."""
        if (key := (resource, namespace, name, labels)) not in self._found:
            try:
                if name:
                    obj = await self._source.get(resource, namespace, name)
                    self._found[key] = [obj] if obj else []
                else:
                    self._found[key] = await self._source.select(resource, namespace, labels, "")
            except ApiError as error:
                self._found[key] = error
        if isinstance(found := self._found[key], ApiError):
            notes.note_unread(f"{resource.kind} {name}" if name else f"{resource.kind}s", found)
            return None
        return found


def _parsed(resource: Resource, found: list[Object], reader: Callable[[Object], T]) -> dict[str, T]:
    parsed = {}
    for obj in found:
        name = dig(obj, "metadata", "name")
        try:
            parsed[name] = reader(obj)
        except ValueError as error:
            raise UsherError(f"{resource.kind} {name} cannot be read: {error}. Mend that field.") from error
    return parsed


def _overhead_of(runtime_class: Object) -> Amounts:
    return by_value(dig(runtime_class, "overhead", "podFixed"))
