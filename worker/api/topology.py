"""The domains that Kueue assigns to a pod set, which a Workload holds in compressed form."""

from typing import NamedTuple

from msgspec import Struct, field


class Domain(NamedTuple):
    node_selector: dict[str, str]
    pods: int


class _Individual(Struct):
    roots: list[str] = []
    prefix: str = ""
    suffix: str = ""


class _Values(Struct):
    universal: str = ""
    individual: _Individual | None = None

    def __getitem__(self, index: int) -> str:
        each = self.individual
        return each.prefix + each.roots[index] + each.suffix if each else self.universal


class _Counts(Struct):
    universal: int = 0
    individual: list[int] = []

    def __getitem__(self, index: int) -> int:
        return self.individual[index] if self.individual else self.universal


class _Slice(Struct, rename="camel"):
    domain_count: int = 0
    values_per_level: list[_Values] = []
    pod_counts: _Counts = field(default_factory=_Counts)


class TopologyAssignment(Struct):
    levels: list[str] = []
    slices: list[_Slice] = []

    def domains(self) -> tuple[Domain, ...]:
        return tuple(
            Domain(
                {
                    level: values[index]
                    for level, values in zip(self.levels, part.values_per_level, strict=False)
                },
                part.pod_counts[index],
            )
            for part in self.slices
            for index in range(part.domain_count)
        )
