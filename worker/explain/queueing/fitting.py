"""Which of a ClusterQueue's flavors each pod set may take, and whether they all fit."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from worker.explain.queueing.amounts import Amounts, Pool, summed, times
from worker.explain.queueing.demand import Ask, Demand
from worker.explain.queueing.queues import ClusterQueue, NodeFlavor, Queues, ResourceGroup
from worker.explain.queueing.selectors import Selector

_MOST_TRIES = 2000


class Need(NamedTuple):
    """What one pod set takes from one group of resources."""

    ask: Ask
    each: Amounts
    flavors: list[str]  # Those that it may take.
    refusals: dict[str, str]  # Why not, for each of the others.

    @property
    def whole(self) -> Amounts:
        return times(self.each, self.ask.count)

    @property
    def least(self) -> Amounts:
        certain = {name: amount for name, amount in self.each.items() if name not in self.ask.doubtful}
        return times(certain, self.ask.least)


def needs_in(group: ResourceGroup, demand: Demand, queue: ClusterQueue, queues: Queues) -> list[Need]:
    needs = []
    for ask in demand.asks:
        charged = ask.each | {"pods": Fraction(1)}
        if ask.count and (each := {name: charged[name] for name in group.resources if name in charged}):
            refusals = {
                name: why
                for name in group.flavors
                if (flavor := queues.flavors.get(name))
                and (why := _repels(flavor, ask) or _topology_misfit(flavor, ask, group, queue, queues))
            }
            needs.append(Need(ask, each, [name for name in group.flavors if name not in refusals], refusals))
    return needs


def fits(wants: Sequence[tuple[Amounts, Sequence[str]]], room: Callable[[Pool], Fraction | None]) -> bool:
    """Whether each can have one of its flavors. Unknown room is enough, and so is too long a search."""
    choices: list[tuple[int, dict[Pool, Fraction]]] = [(0, {})]
    for _ in range(_MOST_TRIES):
        if not choices:
            return False
        index, taken = choices.pop()
        if index == len(wants):
            break
        amounts, flavors = wants[index]
        for flavor in flavors:
            more = {(flavor, name): amount for name, amount in amounts.items()}
            after = summed([taken, more])
            if all((limit := room(pool)) is None or after[pool] <= limit for pool in more):
                choices.append((index + 1, after))
    return True


def _repels(flavor: NodeFlavor, ask: Ask) -> str:
    """Kueue judges only the keys that the flavor has."""
    labels, tolerations = flavor.node_labels or {}, (*ask.tolerations, *(flavor.tolerations or ()))
    for taint in flavor.node_taints or ():
        if taint.effect != "PreferNoSchedule" and not any(map(taint.yields_to, tolerations)):
            return f"has the taint {taint}, which the job does not tolerate"
    for key, value in ask.node_selector.items():
        if labels.get(key, value) != value:
            return f"has {key}={labels[key]}, and the job selects {key}={value}"
    unmet = [next(_unmet(term, labels), "") for term in ask.node_terms]
    return unmet[0] if unmet and all(unmet) else ""


def _unmet(term: Selector, labels: dict[str, str]) -> Iterator[str]:
    for each in term.match_expressions or ():
        if each.key in labels and not each.met_by(labels):
            yield f"has {each.key}={labels[each.key]}, and the job's node affinity wants {each}"


def _topology_misfit(
    flavor: NodeFlavor, ask: Ask, group: ResourceGroup, queue: ClusterQueue, queues: Queues
) -> str:
    if ask.levels is None:
        others = (queues.flavors.get(name) for each in queue.groups for name in each.flavors)
        mixed = flavor.topology_name and any(each and not each.topology_name for each in others)
        return "takes only jobs that ask for a topology" if mixed else ""
    if not flavor.topology_name:
        # A group of credits, which a transformation makes, needs none.
        of_nodes = ask.requested.intersection(group.resources)
        return "has no topology, and the job asks for one" if of_nodes else ""
    levels = queues.topologies.get(flavor.topology_name, ask.levels)
    return next((f"has no topology level {level}" for level in ask.levels if level not in levels), "")
