"""The copies as a source for `gather`. It tells what it reads, so that a change there renews the answer."""

from collections.abc import Callable

from worker.explain.sources import Type, selects, terms_of
from worker.explain.web.copies import Copies, Copy, Part, Topic
from worker.kube.client import Object
from worker.kube.resources import EVENTS, WORKLOADS, Resource


class Reading:
    """For one answer."""

    complete = True

    def __init__(self, copies: Copies, types: list[Type], depends_on: Callable[[Topic], None]) -> None:
        self._copies, self._types, self._depends_on = copies, types, depends_on
        self._met: dict[str, None] = {}

    async def types(self, *, afresh: bool = False) -> list[Type]:
        return self._types

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        self._depends_on(Topic(resource.name, namespace, "name", name))
        if namespace:
            self._met[name] = None
        return (await self._copies.holding(resource, Part(namespace, name))).get((namespace, name))

    async def workloads(self, namespace: str, labels: str = "") -> list[Object]:
        """Only those of the objects read so far. `gather` looks for no others, and all would take long."""
        copy = await self._copies.holding(WORKLOADS, Part(namespace))
        return self._about(copy, [Topic(WORKLOADS.name, namespace, "owner", name) for name in self._met])

    async def select(self, resource: Resource, namespace: str, labels: str, fields: str) -> list[Object]:
        copy = await self._copies.holding(resource, Part(namespace, labels=labels))
        by_term = [
            [Topic(resource.name, namespace, "label", f"{key}={value}") for value in values]
            for key, values in terms_of(labels)
            if values and namespace
        ]
        fewest = min(
            by_term, key=lambda each: sum(map(copy.count, each)), default=[Topic(resource.name, namespace)]
        )
        return [obj for obj in self._about(copy, fewest) if selects(labels, obj)]

    async def events(self, namespace: str, uid: str) -> list[Object]:
        copy = await self._copies.holding(EVENTS, Part(namespace))
        return self._about(copy, [Topic(EVENTS.name, namespace, "about", uid)])

    def _about(self, copy: Copy, topics: list[Topic]) -> list[Object]:
        for topic in topics:
            self._depends_on(topic)
        return [obj for topic in topics for obj in copy.about(topic)]
