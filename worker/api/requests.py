"""What a pod requests, by value."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from msgspec import Struct

from worker.api.pointer import dig
from worker.api.quantity import parse_quantity
from worker.text import digest

CLAIMS = "resourceClaims"  # Counted beside the resources, as each takes devices.

Amounts = dict[str, str | int | float]


class _ClaimUse(Struct):
    name: str = ""
    request: str | None = None


class _Requirements(Struct):
    requests: Amounts | None = None
    limits: Amounts | None = None
    claims: list[_ClaimUse] | None = None

    def requested(self) -> dict[str, Fraction]:
        """A limit with no request is a request, whether or not something has filled it in yet."""
        return by_value(self.limits) | by_value(self.requests)

    def spelled(self) -> list[object]:
        uses = [(use.name, use.request or "") for use in self.claims or ()]
        return [_as_text(self.requested()), _as_text(by_value(self.limits)), uses]


_NOTHING = _Requirements()


class _Container(Struct, rename="camel"):
    resources: _Requirements | None = None
    restart_policy: str | None = None

    @property
    def needs(self) -> _Requirements:
        return self.resources or _NOTHING

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class _Claim(Struct, rename="camel"):
    name: str = ""
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class Resources(Struct, rename="camel"):
    """Every field of a pod's spec that decides its quota. Its methods raise ValueError."""

    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    resources: _Requirements | None = None
    overhead: Amounts | None = None
    runtime_class_name: str | None = None
    resource_claims: list[_Claim] | None = None

    def digest(self) -> str:
        return digest(
            [
                [container.needs.spelled() for container in self.containers or ()],
                [(each.needs.spelled(), each.is_sidecar) for each in self.init_containers or ()],
                (self.resources or _NOTHING).spelled(),
                _as_text(by_value(self.overhead)),
                self.runtime_class_name or "",
                self.resource_claims or [],
            ]
        )

    def total(self) -> dict[str, float]:
        claims = {CLAIMS: float(len(self.resource_claims))} if self.resource_claims else {}
        return {name: float(amount) for name, amount in self.requested().items()} | claims

    def requested(self) -> dict[str, Fraction]:
        """As Kubernetes adds them up, but for the overhead, which only a real pod shows."""
        running: Any = Counter()  # Of fractions, for which it has no type.
        starting: Any = Counter()
        for container in self.init_containers or ():
            for name, amount in container.needs.requested().items():
                starting[name] = max(starting[name], running[name] + amount)
                running[name] += amount if container.is_sidecar else 0
        for container in self.containers or ():
            running.update(container.needs.requested())
        whole_pod = self.resources or _NOTHING
        total = by_value(whole_pod.limits) | (running | starting) | by_value(whole_pod.requests)
        return {name: Fraction(amount) for name, amount in total.items()}


def requests_of(container: dict[str, Any]) -> dict[str, Any]:
    """As they are spelled. A limit with no request is a request."""
    return {
        **(dig(container, "resources", "limits") or {}),
        **(dig(container, "resources", "requests") or {}),
    }


def covered(container: dict[str, Any], others: Iterable[dict[str, Any]]) -> bool:
    """Whether the others together request as much of everything."""
    offered = [by_value(requests_of(other)) for other in others]
    return all(
        amount <= sum(requests.get(name, 0) for requests in offered)
        for name, amount in by_value(requests_of(container)).items()
    )


def by_value(amounts: Mapping[str, object] | None) -> dict[str, Fraction]:
    return {name: parse_quantity(str(amount)) for name, amount in (amounts or {}).items()}


def _as_text(amounts: dict[str, Fraction]) -> dict[str, str]:
    return {name: str(amount) for name, amount in amounts.items()}
