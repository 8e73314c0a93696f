"""A pod set, reduced to what comparing and merging need. It holds no image, command or env."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from worker.api.placement import Placement, placement_of
from worker.api.quantity import parse_quantity


class PodSet(Struct, frozen=True, omit_defaults=True):
    name: str
    count: int
    placement: Placement
    size: str = ""  # A digest of every container's resources, by value.
    steering: str = ""  # A digest of what else Kueue chooses flavors by: node affinity and topology.
    min_count: int | None = None
    asks_topology: bool = False


class _Resources(Struct):
    requests: dict[str, str | int | float] | None = None
    limits: dict[str, str | int | float] | None = None


class _Container(Struct):
    resources: _Resources | None = None


class _Spec(Struct, rename="camel"):
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    resources: _Resources | None = None
    affinity: dict[str, Any] | None = None


class _Entry(Struct, rename="camel"):
    name: str = "main"
    count: int = 1
    min_count: int | None = None
    template: dict[str, Any] = {}
    topology_request: dict[str, Any] | None = None


def pod_set_of(entry: object) -> PodSet:
    """Read an entry of a Workload's `spec.podSets`. Raises ValueError."""
    typed = msgspec.convert(entry, _Entry)
    spec = msgspec.convert(typed.template.get("spec") or {}, _Spec)
    request = typed.topology_request or {}
    node_affinity = (spec.affinity or {}).get("nodeAffinity")
    return PodSet(
        name=typed.name,
        count=typed.count,
        placement=placement_of(typed.template),
        size=_digest(
            [
                [_by_value(container.resources) for container in spec.containers or ()],
                [_by_value(container.resources) for container in spec.init_containers or ()],
                _by_value(spec.resources),
            ]
        ),
        steering=_digest([_pruned(node_affinity), _pruned(request)]),
        min_count=typed.min_count,
        asks_topology=any(request.get(key) is not None for key in ("required", "preferred", "unconstrained")),
    )


def _by_value(resources: _Resources | None) -> list[dict[str, str]]:
    resources = resources or _Resources()
    limits = {name: str(parse_quantity(str(amount))) for name, amount in (resources.limits or {}).items()}
    requests = {name: str(parse_quantity(str(amount))) for name, amount in (resources.requests or {}).items()}
    # A limit with no request is a request, whether or not something has filled it in yet.
    return [limits | requests, limits]


def _pruned(value: Any) -> Any:
    """Empty equals absent, as it does once Go has read and written a value."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _pruned(item)) is not None} or None
    if isinstance(value, list):
        return [_pruned(item) for item in value] or None
    return None if value == "" else value


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()
