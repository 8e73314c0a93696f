"""What `usher resolve` says of one Workload."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from worker.api.workload import Workload
from worker.explain.layout import Layout
from worker.explain.values import pod_set_values
from worker.podset.info import Conflict, PodSetInfo
from worker.podset.problems import MissingFlavor, Problem, describe
from worker.podset.resolve import Resolution

_COLOURS = {"resolved": "green", "not-admitted": "yellow"}


class Resolved(NamedTuple):
    workload: Workload
    resolution: Resolution

    @property
    def outcome(self) -> str:
        """The first problem decides, as it is where Kueue would stop."""
        if not self.workload.admitted:
            return "not-admitted"
        if not self.resolution.problems:
            return "resolved"
        return "missing-flavor" if isinstance(self.resolution.problems[0], MissingFlavor) else "conflict"

    def entry(self) -> dict[str, Any]:
        entry = {"name": self.workload.name, "namespace": self.workload.namespace, "outcome": self.outcome}
        match self.resolution.problems if self.workload.admitted else None:
            case [MissingFlavor(name), *_]:
                return entry | {"flavor": name}
            case [Conflict(_, field, key, held, offered), *_]:
                return entry | {"field": field, "key": key, "values": sorted([held.value, offered.value])}
            case []:
                return entry | {"podSets": [_pod_set_entry(info) for info in self.resolution.pod_sets]}
        return dict(entry)

    def lines(self, layout: Layout) -> Iterator[str]:
        name = f"{self.workload.namespace}/{self.workload.name}".lstrip("/")
        yield from layout.text(f"{name}: {self.outcome}", 0, _COLOURS.get(self.outcome, "red"), bold=True)
        if not self.workload.admitted:
            yield from layout.text("This much is known before admission.", 2)
        for problem in self.resolution.problems:
            yield from layout.text(_described(problem), 2, "red")
        for pod_set in pod_set_values(self.resolution):
            yield from layout.pod_set(pod_set)


def _described(problem: Problem) -> str:
    if isinstance(problem, MissingFlavor):
        return f"ResourceFlavor {problem.name} is not in the files. Add it with another -f."
    return describe(problem, whole=True)


def _pod_set_entry(info: PodSetInfo) -> dict[str, Any]:
    fields = info.placement.as_fields()
    fields |= {name: dict(sorted(fields[name].items())) for name in info.maps}
    fields["tolerations"].sort(key=lambda toleration: json.dumps(toleration, sort_keys=True))
    return {"name": info.name, "count": info.count} | fields
