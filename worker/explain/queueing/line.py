"""All the Workloads in sight: who waits in what order, and who holds quota."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction

from msgspec import Struct

from worker.explain.queueing.amounts import Pool
from worker.explain.queueing.demand import Demand
from worker.explain.queueing.queues import Queues

MOST_HOLDERS = 5


class Position(Struct, frozen=True, rename="camel"):
    """1 is the first."""

    local_queue: int
    cluster_queue: int | None  # None where its LocalQueue is out of sight.
    estimated: bool


def turn_of(demand: Demand) -> tuple[int, str, str]:
    """Kueue's order, as a key to sort by. Under admission fair sharing, past usage comes before it."""
    return -demand.priority, demand.turn, demand.uid


class Line:
    """Making one sorts the waiting Workloads. After that, a position costs one look-up."""

    def __init__(self, demands: Iterable[Demand], queues: Queues) -> None:
        self.demands = {each.key: each for each in demands}
        self.waiting: dict[str | None, list[Demand]] = defaultdict(list)  # By ClusterQueue, in order.
        self.holding: dict[str, list[Demand]] = defaultdict(list)
        self.positions: dict[tuple[str, str], Position] = {}
        counts: Counter[tuple[str, str]] = Counter()
        for each in sorted((each for each in self.demands.values() if each.in_line), key=turn_of):
            local = queues.local.get(home := (each.namespace, each.queue))
            if not each.queue or (local.stopped if local else queues.all_local):
                continue
            counts[home] += 1
            (waiting := self.waiting[local.cluster_queue if local else None]).append(each)
            self.positions[each.key] = Position(counts[home], len(waiting) if local else None, estimated=True)
        for each in self.demands.values():
            if each.holds_in:
                self.holding[each.holds_in].append(each)

    def largest(self, needs: Mapping[str, Mapping[Pool, Fraction]]) -> list[Demand]:
        """Those that hold the most of some need, which is given for each ClusterQueue to look in."""
        shares = (
            (max((each.held[pool] / need[pool] for pool in need.keys() & each.held), default=0), each)
            for queue, need in needs.items()
            for each in self.holding.get(queue, ())
        )
        found = heapq.nsmallest(MOST_HOLDERS, shares, key=lambda pair: (-pair[0], pair[1].key))
        return [each for share, each in found if share]
