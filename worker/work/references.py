"""Flavors, priority classes and scheduling classes. They are few, so each worker mirrors them itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import structlog
from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import dig
from worker.api.workload import flavor_of
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.follow import Mirror
from worker.kube.resources import (
    FLAVORS,
    NAMESPACES,
    PRIORITY_CLASSES,
    SCHEDULING_CLASSES,
    WORKLOAD_PRIORITY_CLASSES,
    Resource,
)
from worker.podset.resolve import SchedulingClass
from worker.unit.steps import ReadReferences
from worker.unit.unit import PodPriority, References

log = structlog.get_logger()
T = TypeVar("T")


class ReferenceSource:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._flavors = Mirror(kube, FLAVORS, flavor_of)
        self._workload_priorities = Mirror(kube, WORKLOAD_PRIORITY_CLASSES, _value)
        self._pod_priorities = Mirror(kube, PRIORITY_CLASSES, _pod_priority)
        self._class_names = Mirror(kube, NAMESPACES, _class_name, labels=keys.SCHEDULING_CLASS)
        self.mirrors: list[Mirror[Any]] = [self._flavors, self._workload_priorities, self._pod_priorities]

    async def load(self) -> None:
        for mirror in self.mirrors:
            await mirror.load()
        try:
            await self._class_names.load()
        except ApiError as error:
            if error.code != 403:
                raise
            log.info("scheduling classes are not checked: Usher may not list namespaces")
        else:
            self.mirrors.append(self._class_names)

    def take_news(self) -> bool:
        """Whether one has come or gone since the last call, which may be what a stuck owner waits for."""
        news = any(mirror.membership_changed.is_set() for mirror in self.mirrors)
        for mirror in self.mirrors:
            mirror.membership_changed.clear()
        return news

    def mirrored(self, namespace: str) -> References:
        return References(
            self._flavors.items,
            self._workload_priorities.items,
            self._pod_priorities.items,
            unread_class=self._class_names.items.get(namespace, ""),
        )

    async def confirmed(self, references: References, asked: ReadReferences) -> References:
        return replace(
            references,
            flavors=await self._reread(references.flavors, FLAVORS, flavor_of, asked.flavors),
            workload_priorities=await self._reread(
                references.workload_priorities, WORKLOAD_PRIORITY_CLASSES, _value, [asked.workload_priority]
            ),
            pod_priorities=await self._reread(
                references.pod_priorities, PRIORITY_CLASSES, _pod_priority, [asked.pod_priority]
            ),
            confirmed=True,
        )

    async def with_class(self, references: References, name: str) -> References:
        try:
            obj = await self._kube.get(SCHEDULING_CLASSES, "", name)
        except ApiError as error:
            if error.code != 403:
                raise
            obj = None  # As in the webhook, a class that cannot be read is not applied.
        found = SchedulingClass(name, dig(obj, "spec", "nodeSelector") or {}) if obj else None
        return replace(references, unread_class="", scheduling_class=found)

    async def _reread(
        self, known: Mapping[str, T], resource: Resource, trim: Callable[[Object], T], names: Sequence[str]
    ) -> dict[str, T]:
        items = dict(known)
        for name in filter(None, names):
            items.pop(name, None)
            if obj := await self._kube.get(resource, "", name):
                items[name] = trim(obj)
        return items


def _value(obj: Object) -> int:
    return int(obj.get("value", 0))


def _pod_priority(obj: Object) -> PodPriority:
    return PodPriority(_value(obj), bool(obj.get("globalDefault")))


def _class_name(namespace: Object) -> str:
    return str(dig(namespace, "metadata", "labels", keys.SCHEDULING_CLASS) or "")
