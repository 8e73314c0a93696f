"""One page of the list: filtered, and counted by state."""

import math
from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar
from urllib.parse import urlencode

from worker.explain.headline import TONES
from worker.explain.web.overview import Overview

T = TypeVar("T")

PAGE_SIZE = 50


class Pager(Generic[T]):
    def __init__(self, entries: Sequence[T], asked: str, size: int = PAGE_SIZE) -> None:
        self.total = len(entries)
        self.pages = max(math.ceil(self.total / size), 1)
        self.page = min(max(int(asked[:9]) if asked.isdecimal() else 1, 1), self.pages)
        self.skipped = (self.page - 1) * size
        self.entries = entries[self.skipped : self.skipped + size]


class Listing:
    def __init__(self, overview: Overview, query: Mapping[str, str]) -> None:
        self.filters = {name: query.get(name, "").strip() for name in ("namespace", "queue", "name", "state")}
        namespace, queue, name, state = self.filters.values()
        self.namespaces = sorted((overview.namespaces | {namespace}) - {""})
        self.queues = sorted((overview.queue_names | {queue}) - {""})

        shelves = {each: overview.shelf(namespace, queue, each) for each in TONES}
        if part := name.lower():
            shelves = {
                each: [row for row in rows if part in row.title or part in row.subject.name]
                for each, rows in shelves.items()
            }
        self.counts = {each: len(rows) for each, rows in shelves.items() if rows or each == state}
        self.in_scope = sum(self.counts.values())
        chosen = (
            [row for each, rows in shelves.items() if state in ("", each) for row in rows]
            if name
            else overview.shelf(namespace, queue, state)
        )
        self.pager = Pager(chosen, query.get("page", ""))

    def link(self, **changes: object) -> str:
        return "/?" + urlencode({name: value for name, value in (self.filters | changes).items() if value})
