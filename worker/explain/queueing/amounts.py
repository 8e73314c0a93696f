"""Amounts of resources, added up exactly."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TypeVar

K = TypeVar("K")

Amounts = dict[str, Fraction]  # By resource.
Pool = tuple[str, str]  # A flavor and a resource.

NONE = Fraction(0)
_DECIMAL = [(Fraction(1000) ** power, suffix) for power, suffix in enumerate(["m", "", *"kMGTPE"], start=-1)]
_BINARY = [(Fraction(1024) ** power, f"{suffix}i") for power, suffix in enumerate("KMGTPE", start=1)]


def summed(parts: Iterable[Mapping[K, Fraction]]) -> dict[K, Fraction]:
    total: dict[K, Fraction] = {}
    for part in parts:
        for key, amount in part.items():
            total[key] = total[key] + amount if key in total else amount
    return total


def times(amounts: Mapping[K, Fraction], factor: Fraction | int) -> dict[K, Fraction]:
    return {key: amount * factor for key, amount in amounts.items()}


def rounded(resource: str, amount: Fraction) -> Fraction:
    """Kueue counts thousandths of a CPU, and whole units of all else."""
    return Fraction(math.ceil(amount * 1000), 1000) if resource == "cpu" else Fraction(math.ceil(amount))


def quantity(resource: str, amount: Fraction) -> str:
    """A canonical quantity: `500m`, `3`, `2Gi`."""
    amount = rounded(resource, amount)
    in_bytes = resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")
    spellings = [
        next((f"{amount // unit}{suffix}" for unit, suffix in reversed(units) if amount % unit == 0), "")
        for units in ([_BINARY, _DECIMAL] if in_bytes else [_DECIMAL])
    ]
    return min(filter(None, spellings), key=len) if amount else "0"


def quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: quantity(resource, amounts[resource]) for resource in sorted(amounts)}


def in_words(amounts: Amounts) -> str:
    return ", ".join(f"{text} {resource}" for resource, text in quantities(amounts).items())
