"""Kubernetes' label selectors, node selector terms and taints."""

import operator
from collections.abc import Mapping

from msgspec import Struct

from worker.api.placement import Toleration

_ORDERS = {"Gt": operator.gt, "Lt": operator.lt}


class Requirement(Struct, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] | None = None

    def met_by(self, labels: Mapping[str, str]) -> bool:
        value, values = labels.get(self.key), self.values or ()
        if self.operator in _ORDERS:
            return any(_ordered(self.operator, value, each) for each in values)
        if self.operator in ("In", "NotIn"):
            return (value in values) == (self.operator == "In")
        return (value is not None) == (self.operator == "Exists")

    def __str__(self) -> str:
        return f"{self.key} {self.operator}" + (f" ({', '.join(self.values)})" if self.values else "")


class Selector(Struct, frozen=True, rename="camel"):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Requirement, ...] | None = None

    def unmet_by(self, labels: Mapping[str, str]) -> list[str]:
        return [
            *(
                f"{key}={value}"
                for key, value in (self.match_labels or {}).items()
                if labels.get(key) != value
            ),
            *(str(each) for each in self.match_expressions or () if not each.met_by(labels)),
        ]


class Taint(Struct, frozen=True):
    key: str
    effect: str
    value: str = ""

    def yields_to(self, toleration: Toleration) -> bool:
        if toleration.effect not in (None, self.effect) or toleration.key not in (None, self.key):
            return False
        if toleration.operator in _ORDERS:
            return _ordered(toleration.operator, self.value, toleration.value or "")
        return toleration.operator == "Exists" or (toleration.value or "") == self.value

    def __str__(self) -> str:
        return f"{self.key}{'=' * bool(self.value)}{self.value}:{self.effect}"


def _ordered(order: str, one: str | None, other: str) -> bool:
    try:
        return bool(_ORDERS[order](int(one or ""), int(other)))
    except ValueError:
        return False
