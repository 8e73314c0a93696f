"""A pod set's `topologyRequest`, from its template's annotations."""

from typing import Annotated, Any

import msgspec

from worker.podset.keys import KUEUE, UNCONSTRAINED_TOPOLOGY

_REQUIRED = KUEUE + "podset-required-topology"
_PREFERRED = KUEUE + "podset-preferred-topology"
_SLICE = KUEUE + "podset-slice-required-topology"
_SLICE_SIZE = KUEUE + "podset-slice-size"
_CONSTRAINTS = KUEUE + "podset-slice-required-topology-constraints"
_GROUP = KUEUE + "podset-group-name"

_GO_BOOLEANS = dict.fromkeys(["1", "t", "T", "true", "TRUE", "True"], True) | dict.fromkeys(
    ["0", "f", "F", "false", "FALSE", "False"], False
)
_Size = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]


class _Layer(msgspec.Struct):
    topology: str
    size: _Size


def topology_request(annotations: dict[str, str], ranks: dict[str, Any]) -> dict[str, Any]:
    """Empty when nothing applies. Raises ValueError."""
    request = _level(annotations) | _slices(annotations) | ranks
    if _GROUP in annotations and request.keys() & {"required", "preferred"}:
        request["podSetGroupName"] = annotations[_GROUP]
    return request


def _level(annotations: dict[str, str]) -> dict[str, Any]:
    if _REQUIRED in annotations:
        return {"required": annotations[_REQUIRED]}
    if _PREFERRED in annotations:
        return {"preferred": annotations[_PREFERRED]}
    if UNCONSTRAINED_TOPOLOGY not in annotations:
        return {}
    if annotations[UNCONSTRAINED_TOPOLOGY] not in _GO_BOOLEANS:
        raise ValueError(f'the annotation {UNCONSTRAINED_TOPOLOGY} must be "true" or "false"')
    return {"unconstrained": _GO_BOOLEANS[annotations[UNCONSTRAINED_TOPOLOGY]]}


def _slices(annotations: dict[str, str]) -> dict[str, Any]:
    if _CONSTRAINTS in annotations:
        form = Annotated[list[_Layer], msgspec.Meta(min_length=1, max_length=3)]
        layers = _parse(annotations, _CONSTRAINTS, form, "a JSON list of 1 to 3 {topology, size}")
        return {"podsetSliceRequiredTopologyConstraints": msgspec.to_builtins(layers)}
    if _SLICE in annotations and _SLICE_SIZE in annotations:
        size = _parse(annotations, _SLICE_SIZE, _Size, "a whole number from 1")
        return {"podSetSliceRequiredTopology": annotations[_SLICE], "podSetSliceSize": size}
    return {}


def _parse(annotations: dict[str, str], key: str, form: Any, wanted: str) -> Any:
    try:
        return msgspec.json.decode(annotations[key], type=form)
    except msgspec.DecodeError:
        raise ValueError(f"the annotation {key} must be {wanted}") from None
