"""Every Workload's state, kept in memory by one watch, so that a page of the list costs no request."""

import asyncio
from collections.abc import Mapping
from typing import Any, NamedTuple

from worker.api.workload import Flavor, Workload, flavor_of, workload_of
from worker.explain.facts import Facts, flavor_names
from worker.explain.headline import Headline, of_workload
from worker.explain.merge import merge_of
from worker.explain.sources import forbidden
from worker.kube.client import Kube, Object
from worker.kube.errors import KubeError
from worker.kube.follow import Mirror
from worker.kube.resources import FLAVORS, WORKLOADS


class WorkloadRow(NamedTuple):
    namespace: str
    name: str
    created: str
    queue: str
    subject: str
    headline: Headline
    workload: Workload | None = None  # Kept while a change to a flavor could change the headline.
    judged_with: Mapping[str, Flavor] | None = None


class Index:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.namespace = namespace
        self._kube = kube
        self._flavors_forbidden = False
        self._flavors = Mirror(kube, FLAVORS, flavor_of)
        self._workloads = Mirror(kube, WORKLOADS, self._row, namespace=namespace)
        self._judged_with: Mapping[str, Flavor] | None = None

    @property
    def loaded(self) -> bool:
        return self._workloads.loaded

    @property
    def failure(self) -> KubeError | None:
        return self._workloads.failure

    def rows(self) -> list[WorkloadRow]:
        flavors = None if self._flavors_forbidden or self._flavors.failure else self._flavors.items
        if flavors != self._judged_with:
            self._judged_with = None if flavors is None else dict(flavors)
        rows = self._workloads.items
        for key, row in rows.items():
            if row.workload and row.judged_with is not self._judged_with:
                rows[key] = row._replace(headline=self._headline(row.workload), judged_with=self._judged_with)
        return list(rows.values())

    async def keep_current(self) -> None:
        self._flavors_forbidden = await _may_not_list(self._flavors)
        if await _may_not_list(self._workloads) and not self.namespace:
            # Most people may read only their own namespace.
            self.namespace = self._kube.default_namespace
            self._workloads = Mirror(self._kube, WORKLOADS, self._row, namespace=self.namespace)
        async with asyncio.TaskGroup() as tasks:
            if not self._flavors_forbidden:
                tasks.create_task(self._flavors.keep_current())
            await self._workloads.keep_current()

    def _row(self, obj: Object) -> WorkloadRow:
        namespace, name, created = (
            obj["metadata"][key] for key in ("namespace", "name", "creationTimestamp")
        )
        try:
            workload = workload_of(obj)
        except ValueError as error:
            headline = Headline("stuck", f"cannot be read: {error}.")
            return WorkloadRow(namespace, name, created, "", f"workload/{name}", headline)
        subject, kept = Facts(namespace, workload).subject, workload if workload.holds_quota else None
        headline = self._headline(workload)
        return WorkloadRow(
            namespace, name, created, workload.queue, subject, headline, kept, self._judged_with
        )

    def _headline(self, workload: Workload) -> Headline:
        facts = Facts(workload.namespace, workload, flavors=dict(self._judged_with or {}))
        if self._judged_with is None:
            facts.unknown_flavors = flavor_names(workload)
        return of_workload(facts, workload, merge_of(facts, workload))


async def _may_not_list(mirror: Mirror[Any]) -> bool:
    """Loads it, if it may."""
    try:
        await mirror.load()
    except KubeError as error:
        return forbidden(error)
    return False
