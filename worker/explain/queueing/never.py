"""Why a Workload will never get quota unless a person acts, and what that person can do."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from worker.explain.queueing import verdicts
from worker.explain.queueing.amounts import in_words, quantity, summed
from worker.explain.queueing.capacity import Capacity
from worker.explain.queueing.charging import Rules
from worker.explain.queueing.demand import Demand
from worker.explain.queueing.fitting import Need, fits, needs_in
from worker.explain.queueing.queues import ClusterQueue, LocalQueue, Queues
from worker.explain.queueing.verdicts import says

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
        return _missing(demand, queues) or _breach(demand) or _reported(demand, queues)
    queue = queues.cluster.get(local.cluster_queue)
    if closed := _closed(local, queue, queues, capacity):
        return closed
    if queue is None:
        return _breach(demand) or _reported(demand, queues)
    found = (
        _unwelcome(demand, queue, queues)
        or _breach(demand)
        or _uncovered(demand, queue, queues, rules)
        or next(_misfits(demand, queue, queues, capacity), None)
    )
    in_sight = (
        demand.namespace in queues.namespaces
        and all(flavor in queues.flavors for flavor, _ in queue.limits)
        and (not queue.parent or (queues.all_cluster and queues.all_cohorts))
    )
    return found or (None if in_sight else _reported(demand, queues))


def uncovered(demand: Demand, queues: Queues) -> list[str]:
    if (pools := queues.pools_of(demand.namespace, demand.queue)) is None:
        return []
    asked = {name for ask in demand.asks if ask.least for name in ask.each}
    return sorted(asked - {resource for _, resource in pools})


def _missing(demand: Demand, queues: Queues) -> Never | None:
    names = sorted(name for namespace, name in queues.local if namespace == demand.namespace)
    # In a namespace with no queue at all, something other than Kueue may admit. Kueue says so at once.
    by_kueue = names or not demand.uid or says(demand, verdicts.NO_LOCAL_QUEUE)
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
    invalid = says(demand, verdicts.INVALID)
    return Never(demand.verdict.message, remedy) if demand.verdict and invalid else None


def _uncovered(demand: Demand, queue: ClusterQueue, queues: Queues, rules: Rules | None) -> Never | None:
    names = [
        name
        for name in uncovered(demand, queues)
        if verdicts.finds_uncovered(demand, name) or (rules and rules.needs_quota_for(name))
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


def _reported(demand: Demand, queues: Queues) -> Never | None:
    """For a user who may not read the queues, Kueue's message is the only evidence."""
    remedies = {
        verdicts.NO_LOCAL_QUEUE: _NAME_A_QUEUE,
        verdicts.CLOSED: f"{_OTHER_QUEUE} open this one.",
        verdicts.UNWELCOME: f"{_OTHER_QUEUE} let the namespace in.",
    }
    remedy = next((each for pattern, each in remedies.items() if says(demand, pattern)), "")
    if verdicts.rules_out_every_flavor(demand, queues):
        remedy = "Change the job's requests, node selector or tolerations, or use another queue."
    return Never(demand.verdict.message, remedy) if demand.verdict and remedy else None
