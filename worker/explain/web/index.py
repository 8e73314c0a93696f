"""Every Workload's state, kept in memory by one watch, so that a page of the list costs no request."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from typing import NamedTuple, NoReturn

from worker.api.workload import Flavor, Workload, flavor_of, workload_of
from worker.explain.facts import Facts, flavor_names
from worker.explain.merge import merge_of
from worker.explain.sources import forbidden
from worker.explain.verdict import Verdict, with_workload
from worker.kube.client import Kube, Object
from worker.kube.errors import KubeError
from worker.kube.follow import Expired, Follower, Mirror
from worker.kube.resources import FLAVORS, WORKLOADS

RETRY_SECONDS = 2


class Row(NamedTuple):
    namespace: str
    name: str
    created: str
    queue: str
    subject: str
    verdict: Verdict
    workload: Workload | None = None  # Kept while a change to a flavor could change the verdict.


class Index:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.namespace = namespace
        self.loaded = False
        self._flavors_forbidden = False
        self._flavors = Mirror(kube, FLAVORS, flavor_of)
        self._kube = kube
        self._follower = Follower(kube, WORKLOADS, namespace=namespace)
        self._entries: dict[tuple[str, str], Row] = {}
        self._judged_with: Mapping[str, Flavor] | None = None

    @property
    def failure(self) -> KubeError | None:
        return self._follower.failure

    def entries(self) -> list[Row]:
        flavors = None if self._flavors_forbidden or self._flavors.failure else self._flavors.items
        if flavors != self._judged_with:
            self._judged_with = None if flavors is None else dict(flavors)
            for key, entry in self._entries.items():
                if entry.workload:
                    self._entries[key] = entry._replace(verdict=self._verdict(entry.workload))
        return list(self._entries.values())

    async def keep_current(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            try:
                await self._flavors.load()
            except KubeError as error:
                self._flavors_forbidden = forbidden(error)
            if not self._flavors_forbidden:
                tasks.create_task(self._flavors.keep_current())
            while True:
                try:
                    await self._follow(await self._load())
                except Expired:
                    pass
                except KubeError as error:
                    self._after(error)
                await asyncio.sleep(RETRY_SECONDS)

    def _after(self, error: KubeError) -> None:
        if forbidden(error) and not self.namespace:
            # Most people may read only their own namespace.
            self.namespace = self._kube.default_namespace
            self._follower = Follower(self._kube, WORKLOADS, namespace=self.namespace)
        else:
            self._follower.failure = error

    async def _load(self) -> str:
        entries = {} if self.loaded else self._entries  # The first listing shows as it comes.
        entries.clear()
        async for page in self._follower.pages():
            entries.update({_key(obj): self._entry(obj) for obj in page["items"]})
        self._entries, self.loaded, self._judged_with = entries, True, None
        return str(page["metadata"]["resourceVersion"])

    async def _follow(self, version: str) -> None:
        async with aclosing(self._follower.changes(version)) as changes:
            async for change, obj in changes:
                if change == "DELETED":
                    self._entries.pop(_key(obj), None)
                else:
                    self._entries[_key(obj)] = self._entry(obj)

    def _entry(self, obj: Object) -> Row:
        namespace, name = _key(obj)
        created = obj["metadata"]["creationTimestamp"]
        try:
            workload = workload_of(obj)
        except ValueError as error:
            verdict = Verdict("stuck", f"cannot be read: {error}.")
            return Row(namespace, name, created, "", f"workload/{name}", verdict)
        subject, kept = Facts(namespace, workload).subject, workload if workload.holds_quota else None
        return Row(namespace, name, created, workload.queue, subject, self._verdict(workload), kept)

    def _verdict(self, workload: Workload) -> Verdict:
        facts = Facts(workload.namespace, workload, flavors=dict(self._judged_with or {}))
        if self._judged_with is None:
            facts.unknown_flavors = flavor_names(workload)
        return with_workload(facts, workload, merge_of(facts, workload))


def _key(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["namespace"], obj["metadata"]["name"]
