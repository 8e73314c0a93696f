"""Why a Workload will never get quota unless a person acts, and what that person can do."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from worker.explain.queueing.amounts import in_words, quantity, summed
from worker.explain.queueing.capacity import Capacity
from worker.explain.queueing.charging import Rules
from worker.explain.queueing.demand import Demand
from worker.explain.queueing.fitting import Need, fits, needs_in
from worker.explain.queueing.queues import ClusterQueue, LocalQueue, Queues

_ADMIN = "an administrator"
_OTHER_QUEUE = "Use another queue, or ask an administrator to"
_NAME_A_QUEUE = "Put the name of a LocalQueue in the job's queue-name label."
_MOST_NAMED = 5


class Never(NamedTuple):
    cause: str
    remedy: str


def never_of(demand: Demand, queues: Queues, capacity: Capacity, rules: Rules | None) -> Never | None:
    """The first cause, in the order in which Kueue meets them."""
    if not demand.wants_quota:
        return None
    local = queues.local.get((demand.namespace, demand.queue))
    if local is None:
        return _missing(demand, queues) or _breach(demand) or _reported(demand)
    queue = queues.cluster.get(local.cluster_queue)
    if closed := _closed(local, queue, queues, capacity):
        return closed
    if queue is None:
        return _breach(demand) or _reported(demand)
    found = (
        _unwelcome(demand, queue, queues)
        or _breach(demand)
        or _uncovered(demand, queue, rules)
        or next(_misfits(demand, queue, queues, capacity), None)
    )
    in_sight = (
        demand.namespace in queues.namespaces
        and all(flavor in queues.flavors for flavor, _ in queue.limits)
        and (not queue.parent or (queues.all_cluster and queues.all_cohorts))
    )
    return found or (None if in_sight else _reported(demand))


def uncovered(demand: Demand, queue: ClusterQueue) -> list[str]:
    return sorted({name for ask in demand.asks if ask.least for name in ask.each if not queue.covers(name)})


def _missing(demand: Demand, queues: Queues) -> Never | None:
    names = sorted(name for namespace, name in queues.local if namespace == demand.namespace)
    # In a namespace with no queue at all, something other than Kueue may admit. Kueue says so at once.
    by_kueue = names or not demand.uid or _says(demand, "LocalQueue .* doesn't exist")
    if by_kueue and not demand.queue:
        return Never("it names no queue", _NAME_A_QUEUE)
    if not (queues.all_local and by_kueue):
        return None
    cause = f"namespace {demand.namespace} has no LocalQueue {demand.queue}"
    if not names:
        return Never(
            cause, f"No other is in sight there. Submit in another namespace, or ask {_ADMIN} for one."
        )
    nearest = difflib.get_close_matches(demand.queue, names, _MOST_NAMED, cutoff=0)
    others = f" (there is also {', '.join(nearest[1:])})" if nearest[1:] else ""
    return Never(cause, f"The nearest is {nearest[0]}{others}. Put that in the job's queue-name label.")


def _closed(
    local: LocalQueue, queue: ClusterQueue | None, queues: Queues, capacity: Capacity
) -> Never | None:
    name, resume = f"ClusterQueue {local.cluster_queue}", f"{_OTHER_QUEUE} set its spec.stopPolicy to None."
    if local.stopped:
        return Never(f"LocalQueue {local.name} is stopped", resume)
    if queue is None:
        if queues.all_cluster or (local.inactive and local.inactive.reason == "ClusterQueueDoesNotExist"):
            cause = f"LocalQueue {local.name} leads to {name}, which does not exist"
            return Never(cause, f"{_OTHER_QUEUE} create it.")
        if local.inactive and local.inactive.reason == "ClusterQueueIsInactive":
            return Never(f"{name} is stopped or inactive", f"{_OTHER_QUEUE} see to its condition Active.")
        return None
    if queue.stopped:
        return Never(f"{name} is stopped", resume)
    if queue.inactive:
        return Never(f"{name} is inactive ({queue.inactive.message.rstrip('.')})", f"{_OTHER_QUEUE} mend it.")
    if capacity.in_cycle(queue):
        cohorts = ", ".join(each.name for each in capacity.ancestors(queue))
        return Never(f"the cohorts above {name} form a cycle ({cohorts})", f"{_OTHER_QUEUE} break it.")
    return None


def _unwelcome(demand: Demand, queue: ClusterQueue, queues: Queues) -> Never | None:
    cause = f"ClusterQueue {queue.name} does not take namespace {demand.namespace}"
    if queue.namespaces is None:
        return Never(f"{cause}, or any other", f"{_OTHER_QUEUE} give it a spec.namespaceSelector.")
    labels = queues.namespaces.get(demand.namespace)
    if labels is not None and (unmet := queue.namespaces.unmet_by(labels)):
        return Never(
            f"{cause}, as its namespaceSelector wants {' and '.join(unmet)}",
            f"{_OTHER_QUEUE} change the selector or the namespace's labels.",
        )
    return None


def _breach(demand: Demand) -> Never | None:
    remedy = "Change the job's requests or limits."
    for ask in demand.asks:
        if ask.breach:
            return Never(f"in pod set {ask.name}, {ask.breach}", remedy)
    invalid = _says(demand, "resources (validation failed|didn't satisfy LimitRange).*")
    return Never(demand.verdict.message, remedy) if demand.verdict and invalid else None


def _uncovered(demand: Demand, queue: ClusterQueue, rules: Rules | None) -> Never | None:
    names = [
        name
        for name in uncovered(demand, queue)
        if _says(demand, f".*resource {re.escape(name)} unavailable in ClusterQueue.*")
        or (rules and rules.needs_quota_for(name))
    ]
    if not names:
        return None
    covered = ", ".join(name for group in queue.groups for name in group.resources) or "nothing"
    return Never(
        f"it asks for {' and '.join(names)}, which ClusterQueue {queue.name} does not cover "
        f"(it has {covered})",
        f"Take that out of the job, use another queue, or ask {_ADMIN} to add quota for it.",
    )


def _misfits(demand: Demand, queue: ClusterQueue, queues: Queues, capacity: Capacity) -> Iterator[Never]:
    for group in queue.groups:
        needs = [need for need in needs_in(group, demand, queue, queues) if need.ask.least]
        for need in needs:
            if not need.flavors:
                yield Never(
                    f"pod set {need.ask.name} fits no flavor of ClusterQueue {queue.name}: "
                    + _refusals([need]),
                    "Change the job to suit one of them, or use another queue.",
                )
        if not fits(
            [(need.least, need.flavors) for need in needs], lambda pool: capacity.supply(queue, pool).most
        ):
            yield _too_large(needs, queue, capacity)


def _too_large(needs: list[Need], queue: ClusterQueue, capacity: Capacity) -> Never:
    excesses = []
    for flavor in dict.fromkeys(name for need in needs for name in need.flavors):
        asked = summed(need.least for need in needs if flavor in need.flavors)
        over = {
            name: most
            for name, amount in asked.items()
            if (most := capacity.supply(queue, (flavor, name)).most) is not None and amount > most
        }
        if over:
            limits = ", ".join(quantity(name, over[name]) for name in sorted(over))
            excesses.append(
                f"{in_words({name: asked[name] for name in over})} of flavor {flavor} (at most {limits})"
            )
    reduced = ", even at its fewest pods," if any(need.ask.least < need.ask.count for need in needs) else ""
    refusals = _refusals(needs)
    return Never(
        f"it needs{reduced} more than ClusterQueue {queue.name} can ever give"
        + (" or borrow: " if queue.parent else ": ")
        + " or ".join(excesses)
        + (f"; {refusals}" if refusals else ""),
        f"Ask for less, use another queue, or ask {_ADMIN} for more quota.",
    )


def _refusals(needs: list[Need]) -> str:
    return "; ".join({f"flavor {name} {why}": "" for need in needs for name, why in need.refusals.items()})


# For a user who may not read the queues, Kueue's message is the only evidence. One that is not
# wholly of a known, lasting sort is taken for ordinary waiting.
_LASTING = (
    r"insufficient quota for \S+ in flavor \S+, previously considered podsets requests \(0\) "
    r"\+ current podset request \(\S+\) > maximum capacity \(\S+\)"
    r"|resource \S+ unavailable in ClusterQueue"
    r"|flavor \S+ doesn't match node affinity"
    r"|untolerated taint \{[^{}]*\} in flavor [^\s,]+"
)
_NO_FLAVOR = rf"couldn't assign flavors to pod set \S+: ({_LASTING})(, ({_LASTING}))*"
_CLOSED = r"\w+Queue \S+ (doesn't exist|is (inactive|stopped|terminating or missing))"
_REMEDIES = {
    "LocalQueue .* doesn't exist": _NAME_A_QUEUE,
    _CLOSED: f"{_OTHER_QUEUE} open this one.",
    "workload namespace doesn't match ClusterQueue selector": f"{_OTHER_QUEUE} let the namespace in.",
    _NO_FLAVOR: "Change the job's requests, node selector or tolerations, or use another queue.",
}


def _reported(demand: Demand) -> Never | None:
    may_shrink = any(ask.least < ask.count for ask in demand.asks)  # Kueue speaks only of the full size.
    for pattern, remedy in _REMEDIES.items():
        if (
            demand.verdict
            and _says(demand, pattern)
            and not (may_shrink and "maximum" in demand.verdict.message)
        ):
            return Never(demand.verdict.message, remedy)
    return None


def _says(demand: Demand, pattern: str) -> bool:
    return bool(demand.verdict and re.fullmatch(pattern, demand.verdict.message))
