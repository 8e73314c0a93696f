"""A merge laid out for people: a row for each value, and both sides of each conflict."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from worker.api.workload import PodSetUpdate
from worker.podset.info import Conflict, Origin, PodSetInfo, Sourced
from worker.podset.resolve import Resolution


class MergedValue(Struct, frozen=True):
    field: str
    key: str
    value: str | None  # A toleration or a scheduling gate is all key.
    origin: str
    conflict: bool = False


class PodSetValues(Struct, frozen=True):
    name: str
    count: int
    values: list[MergedValue]


def pod_set_values(resolution: Resolution) -> list[PodSetValues]:
    conflicts = [problem for problem in resolution.problems if isinstance(problem, Conflict)]
    return [
        PodSetValues(info.name, info.count, list(values_of(info, conflicts))) for info in resolution.pod_sets
    ]


def values_of(info: PodSetInfo, conflicts: list[Conflict]) -> Iterator[MergedValue]:
    sides: dict[tuple[str, str], list[Sourced]] = defaultdict(list)
    for conflict in conflicts:
        if conflict.pod_set == info.name:
            sides[conflict.field, conflict.key] += [conflict.held, conflict.offered]
    for field, held in info.maps.items():
        for key in sorted(held):
            for side in dict.fromkeys([held[key], *sides.get((field, key), ())]):
                yield MergedValue(field, key, side.value, str(side.origin), (field, key) in sides)
    for toleration, origin in info.tolerations:
        yield MergedValue("tolerations", str(toleration), None, str(origin))
    for gate, origin in info.gates.items():
        yield MergedValue("schedulingGates", gate, None, str(origin))


def update_values(update: PodSetUpdate) -> list[MergedValue]:
    return list(values_of(PodSetInfo.of(update.name, 0, update.placement, Origin("check")), []))
