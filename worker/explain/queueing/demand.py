"""A Workload as Kueue's scheduler sees it. It is small, so that one can be kept for every Workload."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

import msgspec
from msgspec import Struct

from worker.api.placement import Toleration
from worker.api.pointer import dig
from worker.api.requests import by_value
from worker.api.workload import Condition, Workload
from worker.explain.queueing.amounts import Amounts, Pool, summed, times
from worker.explain.queueing.charging import Charging
from worker.explain.queueing.selectors import Selector

_REQUIRED_NODES = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
_LEVELS = ("required", "preferred", "podSetSliceRequiredTopology")
# Kueue's scheduler gives the others, and counts the requests as it does so.
_BEFORE_COUNTING = ("Inadmissible", "Suspended", "AdmissionGated", "OnHold")


class Ask(Struct, frozen=True):
    """One pod set."""

    name: str
    count: int  # Without its reclaimable pods.
    least: int  # The fewest that it may be admitted with.
    each: Amounts
    requested: frozenset[str] = frozenset()  # The resources that its template names.
    doubtful: frozenset[str] = frozenset()  # Kueue may charge less of these.
    breach: str = ""
    claims: bool = False  # It has resource claims, whose devices only Kueue can count.
    node_selector: dict[str, str] = {}
    node_terms: tuple[Selector, ...] = ()  # Its required node affinity. One must match.
    tolerations: tuple[Toleration, ...] = ()
    levels: tuple[str, ...] | None = None  # None unless it asks for a topology.


class Demand(Struct, frozen=True):
    namespace: str
    name: str
    uid: str
    queue: str
    priority: int
    asks: tuple[Ask, ...]
    requests: Amounts  # In all: what it holds, or else what it asks for.
    counted: bool = False  # By Kueue itself.
    waiting_since: str | None = None  # None once it is admitted, and while it is paused or finished.
    wants_quota: bool = False
    in_line: bool = False  # It wants quota, and nothing of its own keeps Kueue from considering it.
    turn: str = ""  # The time by which Kueue orders it among those of its priority.
    verdict: Condition | None = None  # Kueue's `QuotaReserved=False`, if that is of the present spec.
    replaces: str = ""  # The elastic slice whose quota it takes over, in its namespace.
    holds_in: str = ""  # A ClusterQueue.
    held: dict[Pool, Fraction] = {}
    ends_at: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name


def demand_of(obj: dict[str, Any], workload: Workload, charging: Charging | None = None) -> Demand:
    """`workload` is `workload_of(obj)`. `charging` counts only until Kueue has. Raises ValueError."""
    quota = workload.condition("QuotaReserved")
    current = quota and quota.status == "False" and quota.observed_generation in (0, workload.generation)
    verdict = quota if current else None
    totals = _kueues_totals(obj) if verdict and verdict.reason not in _BEFORE_COUNTING else {}
    asks = tuple(
        _ask(entry, workload, index, charging or Charging(), totals.get(workload.pod_sets[index].name))
        for index, entry in enumerate(obj["spec"]["podSets"])
    )
    held = _held(obj, workload) if workload.holds_quota else {}
    granted = summed({resource: amount} for (_, resource), amount in held.items() if resource != "pods")
    on_hold = quota is not None and quota.reason == "OnHold"
    waits = workload.active and not (workload.admitted or workload.finished or workload.deleting or on_hold)
    created = str(dig(obj, "metadata", "creationTimestamp") or "")
    return Demand(
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        queue=workload.queue,
        priority=msgspec.convert(dig(obj, "spec", "priority") or 0, int),
        asks=asks,
        requests=granted or summed(times(ask.each, ask.count) for ask in asks if ask.count),
        counted=bool(totals or held),
        waiting_since=(max(created, *_times(workload, "Evicted", "Requeued")) or None) if waits else None,
        wants_quota=waits and not workload.holds_quota,
        in_line=waits and not (workload.holds_quota or _kept_out(workload)),
        turn=_turn(workload) or created,
        verdict=verdict,
        replaces=workload.replaces,
        holds_in=workload.admission.cluster_queue if workload.admission and workload.holds_quota else "",
        held=held,
        ends_at=_end(workload),
    )


def _kueues_totals(obj: dict[str, Any]) -> dict[str, Amounts]:
    entries = dig(obj, "status", "resourceRequests") or ()
    return {dig(each, "name"): by_value(dig(each, "resources")) for each in entries}


def _ask(entry: Any, workload: Workload, index: int, charging: Charging, total: Amounts | None) -> Ask:
    pod_set, count = workload.pod_sets[index], max(workload.unreclaimed(index), 0)
    spec, topology = dig(entry, "template", "spec") or {}, dig(entry, "topologyRequest") or {}
    each, doubtful, breach = charging.of(spec)
    if total is not None and count:
        each, doubtful = {name: amount / count for name, amount in total.items() if amount}, frozenset()
    levels = tuple(topology[key] for key in _LEVELS if topology.get(key))
    sliced = topology.get("podsetSliceRequiredTopologyConstraints")
    return Ask(
        name=pod_set.name,
        count=count,
        least=count if pod_set.min_count is None else min(pod_set.min_count, count),
        each=each,
        requested=frozenset(pod_set.requests),
        doubtful=doubtful,
        breach=breach,
        claims=bool(spec.get("resourceClaims")),
        node_selector=pod_set.placement.node_selector,
        node_terms=msgspec.convert(
            dig(spec, *_REQUIRED_NODES, "nodeSelectorTerms") or (), tuple[Selector, ...]
        ),
        tolerations=pod_set.placement.tolerations,
        levels=levels if pod_set.asks_topology or levels or sliced else None,
    )


def _held(obj: dict[str, Any], workload: Workload) -> dict[Pool, Fraction]:
    """Reclaimed pods, and those that an elastic job has shed, are still in the admission."""
    entries = dig(obj, "status", "admission", "podSetAssignments") or ()
    return summed(
        {(flavor, resource): amount * workload.covers(index) / workload.granted(index)}
        for index, entry in enumerate(entries[: len(workload.pod_sets)])
        for resource, amount in by_value(entry.get("resourceUsage")).items()
        if workload.granted(index) and amount and (flavor := dig(entry, "flavors", resource))
    )


def _times(workload: Workload, *conditions: str) -> list[str]:
    return [(each and each.last_transition_time) or "" for each in map(workload.holding, conditions)]


def _kept_out(workload: Workload) -> bool:
    requeued = workload.condition("Requeued")
    return bool(
        workload.gated_by
        or (requeued and requeued.status == "False")
        or workload.holding("WaitingForReplacementPods")
    )


def _turn(workload: Workload) -> str | None:
    evicted = workload.holding("Evicted")
    to_the_back = evicted and evicted.reason in ("PodsReadyTimeout", "AdmissionCheck")
    return evicted.last_transition_time if evicted and to_the_back else None


def _end(workload: Workload) -> str | None:
    (admitted,) = _times(workload, "Admitted")
    if not admitted or workload.max_seconds is None:
        return None
    end = datetime.fromisoformat(admitted) + timedelta(seconds=workload.max_seconds - workload.past_seconds)
    return f"{end.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
