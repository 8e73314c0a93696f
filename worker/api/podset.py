"""A pod set, reduced to what comparing and merging need. It holds no image, command or env."""

from typing import Any

import msgspec
from msgspec import Struct

from worker.api.placement import Placement, placement_of
from worker.api.requests import Resources
from worker.text import digest

# What every supported Workload CRD keeps of a node affinity and a topology request. Whatever else one
# prunes would look like an edit for ever. The rest of a request comes from annotations, which are compared.
_KEPT = {
    *("requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"),
    *("nodeSelectorTerms", "matchExpressions", "matchFields", "key", "operator", "values"),
    *("weight", "preference", "required", "preferred", "unconstrained", "podSetGroupName"),
    *("podIndexLabel", "subGroupIndexLabel", "subGroupCount"),
    *("podSetSliceRequiredTopology", "podSetSliceSize"),
}


class PodSet(Struct, frozen=True, omit_defaults=True):
    name: str
    count: int
    placement: Placement
    size: str = ""  # A digest of all that decides one pod's quota.
    kueues_size: str = ""  # The same without the init containers that its operator adds, if there are any.
    requests: dict[str, float] = {}  # One pod's.
    affinity: str = ""  # A digest of its node affinity, by which Kueue chooses flavors too.
    topology: str = ""  # A digest of its topology request.
    min_count: int | None = None
    asks_topology: bool = False


class _Entry(Struct, rename="camel"):
    name: str = "main"
    count: int = 1
    min_count: int | None = None
    template: dict[str, Any] = {}
    topology_request: dict[str, Any] | None = None


def pod_set_of(entry: object) -> PodSet:
    """Read an entry of a Workload's `spec.podSets`. Raises ValueError."""
    typed = msgspec.convert(entry, _Entry)
    spec, request = typed.template.get("spec") or {}, typed.topology_request or {}
    resources = msgspec.convert(spec, Resources)
    return PodSet(
        name=typed.name,
        count=typed.count,
        placement=placement_of(typed.template),
        size=resources.digest(),
        requests=resources.total(),
        affinity=_digest_of_kept((spec.get("affinity") or {}).get("nodeAffinity")),
        topology=_digest_of_kept(request),
        min_count=typed.min_count,
        asks_topology=any(request.get(key) is not None for key in ("required", "preferred", "unconstrained")),
    )


def _digest_of_kept(value: Any) -> str:
    return digest(kept) if (kept := _kept(value)) else ""


def _kept(value: Any) -> Any:
    """Empty equals absent, as it does once Go has read and written a value."""
    if isinstance(value, dict):
        fields = {key: _kept(item) for key, item in value.items() if key in _KEPT}
        return {key: item for key, item in fields.items() if item is not None} or None
    if isinstance(value, list):
        return [_kept(item) for item in value] or None
    return None if value == "" else value
