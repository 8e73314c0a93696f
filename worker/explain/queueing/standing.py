"""Where one Workload stands. Make a `Cluster` once for some queues, and ask it about any number."""

from fractions import Fraction
from typing import NamedTuple

from msgspec import Struct

from worker.explain.queueing.amounts import NONE, Amounts, Pool, in_words, summed
from worker.explain.queueing.capacity import Capacity, Supply
from worker.explain.queueing.charging import Rules
from worker.explain.queueing.demand import Demand
from worker.explain.queueing.fitting import Need, fits, needs_in
from worker.explain.queueing.line import Line, Position
from worker.explain.queueing.never import Never, never_of
from worker.explain.queueing.queues import ClusterQueue, Queues


class QuotaRow(NamedTuple):
    flavor: str
    resource: str
    supply: Supply
    asked: Fraction  # By the pod sets that may take this flavor. For an elastic job, what it grows by.
    refusal: str = ""  # Why none may, as words that follow the flavor's name.
    blocks: bool = False  # No choice of flavors has room for the job's resources of this group.

    @property
    def short(self) -> Fraction:
        """By how much, as far as is known."""
        free = self.supply.free
        return NONE if free is None or self.refusal else max(self.asked - free, NONE)


class Standing(Struct, frozen=True):
    demand: Demand
    cluster_queue: str | None = None
    position: Position | None = None
    quota: list[QuotaRow] = []
    holders: list[Demand] = []
    never: Never | None = None
    behind: int = 0  # How many must start first, in a queue that lets none pass.

    @property
    def shortage(self) -> str:
        """As in `2 cpu in flavor spot; 1 cpu in flavor reserved`."""
        flavors: dict[str, Amounts] = {}
        for row in self.quota:
            if row.blocks and row.short:
                flavors.setdefault(row.flavor, {})[row.resource] = row.short
        return "; ".join(f"{in_words(short)} in flavor {flavor}" for flavor, short in flavors.items())


class Cluster:
    """`rules` is None where Kueue's configuration is out of sight."""

    def __init__(self, queues: Queues, rules: Rules | None = None) -> None:
        self.queues, self.rules, self.capacity = queues, rules, Capacity(queues)

    def never(self, demand: Demand) -> Never | None:
        """It needs no other Workload, and does not depend on what is in use."""
        return never_of(demand, self.queues, self.capacity, self.rules)

    def supplies(self, queue: ClusterQueue) -> dict[Pool, Supply]:
        return {pool: self.capacity.supply(queue, pool) for pool in queue.limits}

    def standing(self, demand: Demand, line: Line, position: Position | None = None) -> Standing:
        """`position` is Kueue's own, if it gave one."""
        name = demand.holds_in or self.queues.cluster_queue_of(demand.namespace, demand.queue)
        if not demand.wants_quota:
            return Standing(demand, name)
        position = position or line.positions.get(demand.key)
        if (queue := self.queues.cluster.get(name or "")) is None:
            pools = {pool for each in line.holding.get(name or "", ()) for pool in each.held}
            wanted = {pool: demand.requests[pool[1]] for pool in pools if pool[1] in demand.requests}
            return Standing(
                demand, name, position, [], line.largest({name or "": wanted}), self.never(demand)
            )
        old = line.demands.get((demand.namespace, demand.replaces))
        quota = [
            row
            for group in queue.groups
            for row in self._rows(queue, group.flavors, needs_in(group, demand, queue, self.queues), old)
        ]
        holders = [each for each in line.largest(self._contested(queue, quota)) if each is not old]
        behind = (position.cluster_queue or 1) - 1 if position and queue.strict else 0
        return Standing(demand, name, position, quota, holders, self.never(demand), behind)

    def _rows(
        self, queue: ClusterQueue, flavors: tuple[str, ...], needs: list[Need], old: Demand | None
    ) -> list[QuotaRow]:
        """A slice keeps the flavors of the one that it replaces, and is charged only the difference."""
        held = old.held if old else {}
        kept = [flavor for flavor in flavors if any(flavor == each for each, _ in held)] or flavors

        def room(pool: Pool) -> Fraction | None:
            free = self.capacity.supply(queue, pool).free
            return None if free is None else free + held.get(pool, NONE)

        blocks = not fits(
            [(need.whole, [each for each in need.flavors if each in kept]) for need in needs], room
        )
        rows = []
        for flavor in kept:
            takers = [need for need in needs if flavor in need.flavors]
            for resource, amount in summed(need.whole for need in takers or needs).items():
                pool, refusal = (flavor, resource), "" if takers else needs[0].refusals[flavor]
                asked = max(amount - held.get(pool, NONE), NONE)
                rows.append(QuotaRow(*pool, self.capacity.supply(queue, pool), asked, refusal, blocks))
        return rows

    def _contested(self, queue: ClusterQueue, quota: list[QuotaRow]) -> dict[str, dict[Pool, Fraction]]:
        """In its own queue, and in those that borrow what it needs or have what it would borrow."""
        usable = [row for row in quota if row.asked and not row.refusal]
        rows = {(row.flavor, row.resource): row for row in [row for row in usable if row.short] or usable}

        def would_borrow(pool: Pool) -> bool:
            supply = rows[pool].supply
            return supply.used + rows[pool].asked > supply.nominal and supply.most != supply.nominal

        return {
            each.name: {
                pool: row.asked
                for pool, row in rows.items()
                if each is queue or would_borrow(pool) or self.capacity.supply(each, pool).borrowed
            }
            for each in (queue, *self.capacity.peers(queue))
        }
