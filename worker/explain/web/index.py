"""A row for every Workload, and for every queued job that has none, kept current from copies in memory.

Each row is worked out again when something that it read has changed. So a page costs no request.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn

from worker.explain.facts import has_queue_label
from worker.explain.queue_reader import QueueReader
from worker.explain.sources import ClusterSource, Type, forbidden
from worker.explain.web.copies import Copies, Copy, Part, Topic, name_of, topics_of
from worker.explain.web.reading import Reading
from worker.explain.web.rows import Row, Subject, row_of
from worker.kinds.kind import Kind
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError, KubeError
from worker.kube.resources import PODS, WORKLOADS, Resource

LOOK_SECONDS = 10
MOST_REMEMBERED = 10_000

Reader = Subject | str  # A namespace stands for what its waiting jobs share: their queues.


class Index:
    def __init__(self, kube: Kube, kinds: Mapping[str, Kind], namespace: str, config_map: str) -> None:
        self.kinds, self.config_map = kinds, config_map
        self.rows: dict[Subject, Row] = {}
        self.loaded = False
        self.renewed = asyncio.Event()  # Set when a row or a queue changes.
        self._kube = kube
        self._copies = Copies(kube, self, namespace)
        self._workloads: Copy | None = None
        self._types: list[Type] = []
        self._jobs: dict[Resource, Copy] = {}
        self._queues: dict[str, QueueReader] = {}
        self._readers: dict[Topic, set[Reader]] = defaultdict(set)
        self._read: dict[Reader, list[Topic]] = defaultdict(list)
        self._stale: OrderedDict[Reader, None] = OrderedDict()
        self._has_stale = asyncio.Event()
        self._known: OrderedDict[tuple[str, str, str], None] = OrderedDict()

    @property
    def namespace(self) -> str:
        """Empty for all."""
        return self._copies.namespace

    @property
    def failure(self) -> KubeError | None:
        return (self._workloads and self._workloads.refusal) or self._copies.failure

    @property
    def unread_kinds(self) -> list[str]:
        return sorted(resource.name for resource, copy in self._jobs.items() if copy.refusal)

    def reading(self, reader: Reader | None = None) -> Reading:
        return Reading(self._copies, self._types, partial(self._depend, reader))

    def remember(self, resource: str, namespace: str, name: str) -> None:
        """That it existed, so that its page can tell a deletion from a mistyped name."""
        self._known[resource, namespace, name] = None
        self._known.move_to_end((resource, namespace, name))
        if len(self._known) > MOST_REMEMBERED:
            self._known.popitem(last=False)

    def existed(self, resource: str, namespace: str, name: str) -> bool:
        return (resource, namespace, name) in self._known

    async def keep_current(self) -> NoReturn:
        async with self._copies.tasks as tasks:
            await self._load()
            tasks.create_task(self._keep_looking())
            while True:
                await self._has_stale.wait()
                await self._renew_stale()

    async def _load(self) -> None:
        self._workloads = self._copies.begun(WORKLOADS, Part(self.namespace))
        await self._workloads.settled.wait()
        if self._workloads.refusal and forbidden(self._workloads.refusal) and not self.namespace:
            self._copies.namespace = self._kube.default_namespace  # Most people may read only their own.
            self._workloads = self._copies.begun(WORKLOADS, Part(self.namespace))
        while not await self._discover():  # noqa: ASYNC110  Only the server knows when it will answer.
            await asyncio.sleep(1)
        for copy in (self._workloads, *self._jobs.values()):
            await copy.settled.wait()
        await self._renew_stale()
        self.loaded = True
        self.renewed.set()

    def changed(self, resource: Resource, obj: Object) -> None:
        for topic in topics_of(resource, obj):
            self._mark(*self._readers.get(topic, ()))
        listed = resource == WORKLOADS or (self._is_job(resource) and has_queue_label(obj))
        if listed and self.namespace in ("", name_of(obj)[0]):
            self._mark(Subject(resource, *name_of(obj)))
        if resource.group == WORKLOADS.group:
            self.renewed.set()

    def usage_changed(self) -> None:
        self.renewed.set()

    def rights_changed(self) -> None:
        self._mark(*self._read)
        self.renewed.set()

    def _is_job(self, resource: Resource) -> bool:
        return resource == PODS or resource.name in self.kinds

    def _mark(self, *readers: Reader) -> None:
        for reader in readers:
            self._stale[reader] = None
            self._has_stale.set()
            if isinstance(reader, str):
                self._stale.move_to_end(reader, last=False)

    def _depend(self, reader: Reader | None, topic: Topic) -> None:
        if reader is not None and reader not in self._readers[topic]:
            self._readers[topic].add(reader)
            self._read[reader].append(topic)

    def _forget(self, reader: Reader) -> None:
        for topic in self._read.pop(reader, ()):
            self._readers[topic].discard(reader)
            if not self._readers[topic]:
                del self._readers[topic]

    async def _renew_stale(self) -> None:
        """Those that are stale now, so that it ends even in a cluster that never rests."""
        self._has_stale.clear()
        for _ in range(len(self._stale)):
            reader, _ = self._stale.popitem(last=False)
            self._forget(reader)
            if isinstance(reader, str):
                self._queues.pop(reader, None)
                self._mark(*self._readers.get(_queues_of(reader), ()))
            else:
                await self._renew(reader)
                await asyncio.sleep(0)  # For the pages.

    async def _renew(self, subject: Subject) -> None:
        namespace = subject.namespace
        if namespace not in self._queues:
            self._queues[namespace] = QueueReader(self.reading(namespace), self.config_map)
        row = None
        with suppress(ApiError):  # It may no longer be read.
            row = await row_of(subject, self.reading(subject), self.kinds, self._queues[namespace])
        if row != self.rows.get(subject):
            self.renewed.set()
        if row:
            self.rows[subject] = row
        elif self.rows.pop(subject, None):
            self.remember(subject.resource.name, namespace, subject.name)
        if row and (row.demand is None or row.demand.wants_quota):
            self._depend(subject, _queues_of(namespace))
        if not row and len(self._read[subject]) == 1:  # It read only itself, so it is gone or not queued.
            self._forget(subject)

    async def _keep_looking(self) -> NoReturn:
        """For what no watch tells: new kinds, and time that has passed."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            await self._discover()
            self._mark(*(subject for subject, row in self.rows.items() if row.may_change_with_time))

    async def _discover(self) -> bool:
        try:
            types = await ClusterSource(self._kube).types()
        except KubeError:
            return False
        if types != self._types:
            self._types = types
            preferred = {each.resource.name: each.resource for each in reversed(types)}
            self._jobs = {
                resource: self._copies.begun(resource, Part(self.namespace))
                for resource in filter(self._is_job, preferred.values())
            }
            self.rights_changed()
        return True


def _queues_of(namespace: str) -> Topic:
    return Topic("queues", namespace)
