"""All rows and queues at one moment, sorted ahead, so that a page costs the same among any number."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from worker.explain.headline import TONES
from worker.explain.queueing.amounts import Pool, summed
from worker.explain.queueing.capacity import Supply
from worker.explain.queueing.line import Line, Position
from worker.explain.queueing.queues import ClusterQueue, LocalQueue, Queues
from worker.explain.queueing.standing import Cluster
from worker.explain.web.rows import Row

_RANKS = {state: rank for rank, state in enumerate(TONES)}


class QueueView(NamedTuple):
    name: str  # Empty for the jobs whose LocalQueue is out of sight.
    queue: ClusterQueue | None
    local: list[LocalQueue]
    supplies: dict[Pool, Supply]
    held: dict[Pool, Fraction]  # By the Workloads in sight, where the queue itself is not.
    holders: int
    waiting: list[Row]


class Overview:
    def __init__(
        self,
        rows: Iterable[Row],
        queues: Queues,
        kueues: Mapping[tuple[str, str], Position],
        notes: Sequence[str] = (),
    ) -> None:
        """`kueues` are the positions that Kueue itself has given."""
        self.notes = notes
        ordered = sorted(rows, key=lambda row: (row.subject.namespace, row.title, row.subject.name))
        ordered.sort(key=lambda row: row.created, reverse=True)
        ordered.sort(key=lambda row: _RANKS[row.state])

        # By namespace, queue and state, where empty is any.
        self._shelves: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
        for row in ordered:
            for queue in {"", row.queue}:
                for namespace in ("", row.subject.namespace):
                    self._shelves[namespace, queue, ""].append(row)
                    self._shelves[namespace, queue, row.state].append(row)
        homes = [*self._shelves, *queues.local]
        self.namespaces, self.queue_names = ({home[index] for home in homes} for index in (0, 1))

        self._rows = {row.demand.key: row for row in ordered if row.demand}
        self.line = Line((row.demand for row in ordered if row.demand), queues)
        self._positions = {key: kueues.get(key, each) for key, each in self.line.positions.items()}
        self.queues = self._views(Cluster(queues))

    def shelf(self, namespace: str, queue: str, state: str) -> Sequence[Row]:
        """What most needs a person first, then the newest."""
        return self._shelves.get((namespace, queue, state), ())

    def position(self, row: Row) -> Position | None:
        return self._positions.get(row.demand.key) if row.demand else None

    def has_estimates(self, rows: Iterable[Row]) -> bool:
        return any(position.estimated for position in map(self.position, rows) if position)

    def _views(self, cluster: Cluster) -> dict[str, QueueView]:
        local = defaultdict(list)
        for _, each in sorted(cluster.queues.local.items()):
            local[each.cluster_queue].append(each)
        names = {
            *cluster.queues.cluster,
            *local,
            *self.line.holding,
            *(each or "" for each in self.line.waiting),
        }
        return {name: self._view(cluster, name, local[name]) for name in sorted(names)}

    def _view(self, cluster: Cluster, name: str, local: list[LocalQueue]) -> QueueView:
        queue, holding = cluster.queues.cluster.get(name), self.line.holding.get(name, ())
        keys = [each.key for each in self.line.waiting.get(name or None, ())]
        keys.sort(key=lambda key: self._positions[key].cluster_queue or 0)
        supplies = cluster.supplies(queue) if queue else {}
        held = {} if queue else summed(each.held for each in holding)
        return QueueView(name, queue, local, supplies, held, len(holding), [self._rows[key] for key in keys])
