"""PodSetInfo: what a pod set gets, and where each value came from."""

from typing import Literal, NamedTuple

from msgspec import Struct, field

from worker.api.placement import Placement, Toleration

Field = Literal["annotations", "labels", "nodeSelector"]


class Origin(NamedTuple):
    source: Literal["template", "flavor", "check", "Kueue", "pod", "scheduling class", "its admission"]
    name: str = ""

    def __str__(self) -> str:
        return f"{self.source} {self.name}".rstrip()


TEMPLATE = Origin("template")
KUEUE = Origin("Kueue")
RECORD = Origin("its admission")


class Sourced(NamedTuple):
    value: str
    origin: Origin


class Conflict(Struct, frozen=True):
    """One key with two values. It is permanent: only a change to one side mends it."""

    pod_set: str
    field: Field
    key: str
    held: Sourced
    offered: Sourced


class PodSetInfo(Struct):
    name: str
    count: int
    labels: dict[str, Sourced] = field(default_factory=dict)
    annotations: dict[str, Sourced] = field(default_factory=dict)
    node_selector: dict[str, Sourced] = field(default_factory=dict)
    tolerations: list[tuple[Toleration, Origin]] = field(default_factory=list)
    gates: dict[str, Origin] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, count: int, placement: Placement, origin: Origin) -> "PodSetInfo":
        def sourced(values: dict[str, str]) -> dict[str, Sourced]:
            return {key: Sourced(value, origin) for key, value in values.items()}

        return cls(
            name,
            count,
            sourced(placement.labels),
            sourced(placement.annotations),
            sourced(placement.node_selector),
            [(toleration, origin) for toleration in placement.tolerations],
            dict.fromkeys(placement.gates, origin),
        )

    @property
    def maps(self) -> dict[Field, dict[str, Sourced]]:
        """In the order in which Kueue looks for conflicts."""
        return {"annotations": self.annotations, "labels": self.labels, "nodeSelector": self.node_selector}

    @property
    def placement(self) -> Placement:
        def plain(values: dict[str, Sourced]) -> dict[str, str]:
            return {key: sourced.value for key, sourced in values.items()}

        return Placement(
            plain(self.labels),
            plain(self.annotations),
            plain(self.node_selector),
            tuple(toleration for toleration, _ in self.tolerations),
            tuple(self.gates),
        )

    def merge(self, other: "PodSetInfo") -> list[Conflict]:
        """Take in what `other` adds. Where the two disagree, the value already held stays."""
        conflicts = []
        for (name, held), offered in zip(self.maps.items(), other.maps.values(), strict=True):
            for key, sourced in offered.items():
                if held.setdefault(key, sourced).value != sourced.value:
                    conflicts.append(Conflict(self.name, name, key, held[key], sourced))
        known = {toleration.identity for toleration, _ in self.tolerations}
        for toleration, origin in other.tolerations:
            if toleration.identity not in known:
                known.add(toleration.identity)
                self.tolerations.append((toleration, origin))
        for gate, origin in other.gates.items():
            self.gates.setdefault(gate, origin)
        return conflicts
