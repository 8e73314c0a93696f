"""Kueue's own order of each queue. Each request makes it sort the queue, so few are made."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from worker.explain.queueing.demand import Demand
from worker.explain.queueing.line import Position
from worker.explain.sources import forbidden
from worker.explain.waiting import kueues_order
from worker.explain.web.contact import PATIENCE_SECONDS
from worker.kube.client import Kube
from worker.kube.errors import KubeError

LONGEST_SECONDS = 30  # Under fair sharing, the order changes though no Workload does.
SETTLING_SECONDS = 5  # Kueue may hear of a change later than these pages do.

Positions = dict[tuple[str, str], Position]


class _Order(NamedTuple):
    expected: list[tuple[str, str]]
    since: float
    read_at: float
    positions: Positions


class Places:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._orders: dict[str | None, _Order] = {}

    @property
    def positions(self) -> Positions:
        return {key: each for order in self._orders.values() for key, each in order.positions.items()}

    async def renew(self, waiting: Mapping[str | None, Sequence[Demand]]) -> bool:
        """Whether any has changed."""
        before = {queue: order.positions for queue, order in self._orders.items()}
        self._orders = {queue: order for queue, order in self._orders.items() if queue in waiting}
        for queue, demands in waiting.items():
            expected, now, old = [each.key for each in demands], time.monotonic(), self._orders.get(queue)
            if old is None or old.expected != expected:
                self._orders[queue] = _Order(expected, now, now, await self._read(queue, demands))
            elif old.read_at - old.since < SETTLING_SECONDS or now - old.read_at > LONGEST_SECONDS:
                self._orders[queue] = _Order(expected, old.since, now, await self._read(queue, demands))
        return before != {queue: order.positions for queue, order in self._orders.items()}

    async def _read(self, queue: str | None, demands: Sequence[Demand]) -> Positions:
        """Whoever may not see a ClusterQueue's order may well see that of their own LocalQueues."""
        if queue:
            try:
                return await asyncio.wait_for(kueues_order(self._kube, queue), PATIENCE_SECONDS)
            except (KubeError, TimeoutError) as error:
                if not forbidden(error):
                    return {}
        positions: Positions = {}
        for namespace, name in {(each.namespace, each.queue) for each in demands}:
            with suppress(KubeError, TimeoutError):
                positions |= await asyncio.wait_for(
                    kueues_order(self._kube, name, namespace), PATIENCE_SECONDS
                )
        return positions
