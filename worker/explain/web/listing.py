"""One page of the list: filtered, counted by state, and with what needs a person first."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from worker.explain.headline import TONES
from worker.explain.web.index import WorkloadRow

PAGE_SIZE = 50
_RANKS = {state: rank for rank, state in enumerate(TONES)}


class Listing:
    def __init__(self, entries: Sequence[WorkloadRow], query: Mapping[str, str]) -> None:
        self.filters = {name: query.get(name, "").strip() for name in ("namespace", "queue", "name", "state")}
        namespace, queue, name, state = self.filters.values()
        self.namespaces = sorted(({entry.namespace for entry in entries} | {namespace}) - {""})
        self.queues = sorted(({entry.queue for entry in entries} | {queue}) - {""})
        in_scope = [
            entry
            for entry in entries
            if namespace in ("", entry.namespace)
            and queue in ("", entry.queue)
            and (name.lower() in entry.name or name.lower() in entry.subject)
        ]
        counts = Counter(entry.headline.state for entry in in_scope)
        self.counts = {each: counts[each] for each in TONES if counts[each] or each == state}
        self.in_scope = len(in_scope)

        chosen = [entry for entry in in_scope if state in ("", entry.headline.state)]
        chosen.sort(key=lambda entry: entry.created, reverse=True)
        chosen.sort(key=lambda entry: _RANKS[entry.headline.state])
        self.total = len(chosen)
        self.pages = max(math.ceil(self.total / PAGE_SIZE), 1)
        asked = query.get("page", "")[:9]
        self.page = min(max(int(asked) if asked.isdecimal() else 1, 1), self.pages)
        self.skipped = (self.page - 1) * PAGE_SIZE
        self.entries = chosen[self.skipped : self.skipped + PAGE_SIZE]

    def link(self, **changes: object) -> str:
        return "/?" + urlencode({name: value for name, value in (self.filters | changes).items() if value})
