"""What a ClusterQueue can give, now and at best, through its tree of cohorts."""

from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

from worker.explain.queueing.amounts import NONE, Pool
from worker.explain.queueing.queues import ClusterQueue, Cohort, Limits, Queues

_NO_QUOTA = Limits()


class Supply(NamedTuple):
    """Of one resource in one flavor. None is unknown, as when the rest of the cohort is out of sight."""

    nominal: Fraction
    used: Fraction  # Reserved, whether admitted or not.
    borrowed: Fraction
    free: Fraction | None  # With what it may borrow, and without what it has lent.
    most: Fraction | None  # Were nothing else running.


class _Subtree(NamedTuple):
    quota: Fraction
    usage: Fraction
    kept: Fraction  # What a lending limit keeps from the parent.


class Capacity:
    """Remembers what it works out, so make another when the queues change."""

    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._children: dict[str, list[ClusterQueue | Cohort]] = defaultdict(list)
        for cohort in queues.cohorts.values():
            self._children[cohort.parent].append(cohort)
        for queue in queues.cluster.values():
            self._children[queue.parent].append(queue)
        self._supplies: dict[tuple[str, Pool], Supply] = {}
        self._subtrees: dict[tuple[type, str, Pool], _Subtree] = {}

    def ancestors(self, queue: ClusterQueue) -> list[Cohort]:
        """Nearest first. The last has a parent only if they form a cycle."""
        line: dict[str, Cohort] = {}
        name = queue.parent
        while name and name not in line:
            line[name] = self._queues.cohorts.get(name) or Cohort(name)
            name = line[name].parent
        return list(line.values())

    def in_cycle(self, queue: ClusterQueue) -> bool:
        return any(root.parent for root in self.ancestors(queue)[-1:])

    def peers(self, queue: ClusterQueue) -> list[ClusterQueue]:
        """The other queues under its topmost cohort."""
        root = self.ancestors(queue)[-1:]
        others = (each for each in self._queues.cluster.values() if each.name != queue.name)
        return [each for each in others if self.ancestors(each)[-1:] == root] if root else []

    def supply(self, queue: ClusterQueue, pool: Pool) -> Supply:
        if (queue.name, pool) not in self._supplies:
            self._supplies[queue.name, pool] = self._supply(queue, pool)
        return self._supplies[queue.name, pool]

    def _supply(self, queue: ClusterQueue, pool: Pool) -> Supply:
        limits, used = queue.limits.get(pool, _NO_QUOTA), queue.reserved.get(pool, NONE)
        own = limits.nominal, used, max(used - limits.nominal, NONE) if queue.parent else NONE
        if queue.parent and (
            self.in_cycle(queue) or not (self._queues.all_cluster and self._queues.all_cohorts)
        ):
            return Supply(*own, None, None if limits.borrowing is None else limits.nominal + limits.borrowing)
        line: list[ClusterQueue | Cohort] = [queue, *self.ancestors(queue)]
        most, usage, _ = self._subtree(line.pop(), pool)
        free = most - usage
        for node in reversed(line):
            quota, usage, kept = self._subtree(node, pool)
            most, free = most + kept, free + max(kept - usage, NONE)
            if (borrowing := node.limits.get(pool, _NO_QUOTA).borrowing) is not None:
                most, free = min(most, quota + borrowing), min(free, quota + borrowing - usage)
        return Supply(*own, max(free, NONE), most)

    def _subtree(self, node: ClusterQueue | Cohort, pool: Pool) -> _Subtree:
        if (key := (type(node), node.name, pool)) not in self._subtrees:
            limits = node.limits.get(pool, _NO_QUOTA)
            quota, usage = limits.nominal, NONE
            if isinstance(node, ClusterQueue):
                usage = node.reserved.get(pool, NONE)
            else:
                for child in (self._subtree(each, pool) for each in self._children[node.name]):
                    quota, usage = (
                        quota + child.quota - child.kept,
                        usage + max(child.usage - child.kept, NONE),
                    )
            kept = NONE if limits.lending is None else max(quota - limits.lending, NONE)
            self._subtrees[key] = _Subtree(quota, usage, kept)
        return self._subtrees[key]
