"""The latest overview. It is made again after each change, apart from any request."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn, TypeVar

from worker.explain.facts import Facts
from worker.explain.queueing.queues import ClusterQueue, Queues, cluster_queue_of, cohort_of, local_queue_of
from worker.explain.web.index import Index
from worker.explain.web.overview import Overview
from worker.explain.web.places import Places
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.resources import CLUSTER_QUEUES, COHORTS, LOCAL_QUEUES, Resource

T = TypeVar("T")

REST = 10  # Times as long as the work took, so that a page seldom has to wait for it.
PLACES_SECONDS = 2


class Board:
    def __init__(self, kube: Kube, index: Index) -> None:
        self.overview: Overview | None = None  # Until all is read.
        self._index, self._places = index, Places(kube)

    async def keep_current(self) -> NoReturn:
        while True:
            await self._index.renewed.wait()
            self._index.renewed.clear()
            if self._index.loaded:
                notes = Facts("")
                queues, began = await self._queues(notes), time.monotonic()
                self.overview = Overview(
                    self._index.rows.values(), queues, self._places.positions, notes.notes
                )
                await asyncio.sleep(REST * (time.monotonic() - began))

    async def keep_asking_kueue(self) -> NoReturn:
        while True:
            if self.overview and await self._places.renew(self.overview.line.waiting):
                self._index.renewed.set()
            await asyncio.sleep(PLACES_SECONDS)

    async def _queues(self, notes: Facts) -> Queues:
        local = await self._listed(notes, LOCAL_QUEUES, self._index.namespace, local_queue_of)
        cluster = await self._listed(notes, CLUSTER_QUEUES, "", cluster_queue_of)
        named = (
            await self._named({each.cluster_queue for each in local or ()}) if cluster is None else cluster
        )
        in_cohort = any(each.parent for each in named)
        cohorts = await self._listed(notes, COHORTS, "", cohort_of) if in_cohort else []
        return Queues(
            local={(each.namespace, each.name): each for each in local or ()},
            cluster={each.name: each for each in named},
            cohorts={each.name: each for each in cohorts or ()},
            all_local=local is not None,
            all_cluster=cluster is not None,
            all_cohorts=cohorts is not None,
        )

    async def _listed(
        self, notes: Facts, resource: Resource, namespace: str, reader: Callable[[Object], T]
    ) -> list[T] | None:
        try:
            return [reader(obj) for obj in await self._index.reading().select(resource, namespace, "", "")]
        except ApiError as error:
            notes.note_unread(f"{resource.kind}s", error)
        except ValueError as error:
            notes.note(f"A {resource.kind} cannot be read: {error}. Mend that field.")
        return None

    async def _named(self, names: Iterable[str]) -> list[ClusterQueue]:
        """For whoever may get a ClusterQueue, and not list them."""
        found = []
        for name in filter(None, names):
            with suppress(ApiError, ValueError):
                if obj := await self._index.reading().get(CLUSTER_QUEUES, "", name):
                    found.append(cluster_queue_of(obj))
        return found
