"""What Kueue charges for one pod: its requests, after LimitRanges, overhead and Kueue's own rules."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from worker.api import requests
from worker.api.pointer import dig
from worker.api.requests import Resources, by_value
from worker.explain.queueing.amounts import NONE, Amounts, quantity, rounded, summed, times


class Transformation(Struct, frozen=True, rename="camel"):
    input: str
    strategy: str | None = None
    multiply_by: str = ""
    outputs: requests.Amounts | None = None


class Rules(Struct, frozen=True, rename="camel"):
    """`resources` in Kueue's configuration."""

    exclude_resource_prefixes: tuple[str, ...] | None = None
    transformations: tuple[Transformation, ...] | None = None
    device_class_mappings: list[Any] | None = None
    quota_check_strategy: str | None = None

    def applied(self, requested: Amounts) -> Amounts:
        excluded = self.exclude_resource_prefixes or ()
        counted = {name: amount for name, amount in requested.items() if not name.startswith(excluded)}
        used = [each for each in self.transformations or () if each.input in counted]
        made = summed(
            times(by_value(each.outputs), counted[each.input] * counted.get(each.multiply_by, 1))
            for each in used
        )
        replaced = {each.input for each in used if each.strategy == "Replace"}
        kept = {name: amount for name, amount in counted.items() if name not in replaced}
        return summed([kept, {name: max(amount, NONE) for name, amount in made.items()}])

    def needs_quota_for(self, resource: str) -> bool:
        """For certain. An extended resource may be a device class, which is charged under another name."""
        may_be_device = bool(self.device_class_mappings) and "/" in resource
        return self.quota_check_strategy != "IgnoreUndeclared" and not may_be_device


class Range(Struct, frozen=True, rename="camel"):
    """An entry of a LimitRange."""

    type: str
    max: requests.Amounts | None = None
    min: requests.Amounts | None = None
    default: requests.Amounts | None = None
    default_request: requests.Amounts | None = None


def ranges_of(limit_range: Any) -> list[Range]:
    return msgspec.convert(dig(limit_range, "spec", "limits") or [], list[Range])


class Charge(NamedTuple):
    amounts: Amounts
    doubtful: frozenset[str]  # Resources of which a LimitRange that is out of sight may make it less.
    breach: str  # Of a LimitRange, or of its own limits.


class Charging(Struct, frozen=True):
    """In one namespace. None is out of sight."""

    rules: Rules | None = None
    ranges: Sequence[Range] | None = None
    overheads: Mapping[str, Amounts] = {}  # By RuntimeClass.

    def of(self, spec: dict[str, Any]) -> Charge:
        """Raises ValueError."""
        msgspec.convert(spec, Resources)
        pod = {
            key: [self._defaulted(each, "Container") for each in spec.get(key) or ()]
            for key in ("initContainers", "containers")
        }
        containers = [*pod["initContainers"], *pod["containers"]]
        whole = {"resources": self._defaulted(spec, "Pod")["resources"]} if spec.get("resources") else {}
        overhead = by_value(spec.get("overhead")) or self.overheads.get(
            spec.get("runtimeClassName") or "", {}
        )
        total = summed([msgspec.convert(pod | whole, Resources).requested(), overhead])
        charged = self.rules.applied(total) if self.rules else total
        return Charge(
            {name: rounded(name, amount) for name, amount in charged.items() if amount > 0},
            frozenset(_only_limited(spec) if self.ranges is None else ()),
            next(self._breaches(containers, total), ""),
        )

    def _defaulted(self, holder: dict[str, Any], kind: str) -> dict[str, Any]:
        """Unlike Kubernetes, Kueue prefers a default request to the container's own limit."""
        limits, requested = (dig(holder, "resources", key) or {} for key in ("limits", "requests"))
        for each in self.ranges or ():
            if each.type == kind:
                limits, requested = (each.default or {}) | limits, (each.default_request or {}) | requested
        return holder | {"resources": {"limits": limits, "requests": limits | requested}}

    def _breaches(self, containers: list[dict[str, Any]], total: Amounts) -> Iterator[str]:
        for container in containers:
            who = f"container {container.get('name', '')}"
            limits, requested = (by_value(container["resources"][key]) for key in ("limits", "requests"))
            for name, limit in limits.items():
                if requested[name] > limit:
                    asked = quantity(name, requested[name])
                    yield f"{who} requests {asked} {name}, above its limit of {quantity(name, limit)}"
            yield from self._outside("Container", who, requested, requested | limits)
        yield from self._outside("Pod", "each pod", total, total)

    def _outside(self, kind: str, who: str, low: Amounts, high: Amounts) -> Iterator[str]:
        for each in (each for each in self.ranges or () if each.type == kind):
            for side, sign, bounds, amounts in (("most", 1, each.max, high), ("least", -1, each.min, low)):
                for name, bound in by_value(bounds).items():
                    if name in amounts and sign * (amounts[name] - bound) > 0:
                        yield (
                            f"{who} asks for {quantity(name, amounts[name])} {name}, "
                            f"and the namespace's LimitRange wants at {side} {quantity(name, bound)}"
                        )


def _only_limited(spec: dict[str, Any]) -> Iterator[str]:
    """An extended resource's request must equal its limit, so no default can lower that."""
    for holder in (spec, *(spec.get("initContainers") or ()), *(spec.get("containers") or ())):
        limits, requested = (dig(holder, "resources", key) or {} for key in ("limits", "requests"))
        yield from (name for name in limits if name not in requested and "/" not in name)
