"""What containers request, by value."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from worker.api.pointer import dig
from worker.api.quantity import parse_quantity


def requests_of(container: dict[str, Any]) -> dict[str, Any]:
    """A limit with no request is a request."""
    return {
        **(dig(container, "resources", "limits") or {}),
        **(dig(container, "resources", "requests") or {}),
    }


def covered(container: dict[str, Any], others: Iterable[dict[str, Any]]) -> bool:
    """Whether the others together request as much of everything."""
    offered = [requests_of(other) for other in others]
    return all(
        _value(amount) <= sum(_value(requests.get(name, 0)) for requests in offered)
        for name, amount in requests_of(container).items()
    )


def _value(amount: object) -> Fraction:
    return parse_quantity(str(amount))
