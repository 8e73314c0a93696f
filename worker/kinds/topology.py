"""A pod set's `topologyRequest`, from its template's annotations."""

from typing import Annotated, Any

import msgspec

from worker.podset.keys import (
    POD_SET_GROUP,
    PREFERRED_TOPOLOGY,
    REQUIRED_TOPOLOGY,
    SLICE_CONSTRAINTS,
    SLICE_SIZE,
    SLICE_TOPOLOGY,
    UNCONSTRAINED_TOPOLOGY,
)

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
    if POD_SET_GROUP in annotations and request.keys() & {"required", "preferred"}:
        request["podSetGroupName"] = annotations[POD_SET_GROUP]
    return request


def _level(annotations: dict[str, str]) -> dict[str, Any]:
    if REQUIRED_TOPOLOGY in annotations:
        return {"required": annotations[REQUIRED_TOPOLOGY]}
    if PREFERRED_TOPOLOGY in annotations:
        return {"preferred": annotations[PREFERRED_TOPOLOGY]}
    if UNCONSTRAINED_TOPOLOGY not in annotations:
        return {}
    if annotations[UNCONSTRAINED_TOPOLOGY] not in _GO_BOOLEANS:
        raise ValueError(f'the annotation {UNCONSTRAINED_TOPOLOGY} must be "true" or "false"')
    return {"unconstrained": _GO_BOOLEANS[annotations[UNCONSTRAINED_TOPOLOGY]]}


def _slices(annotations: dict[str, str]) -> dict[str, Any]:
    if SLICE_CONSTRAINTS in annotations:
        form = Annotated[list[_Layer], msgspec.Meta(min_length=1, max_length=3)]
        layers = _parse(annotations, SLICE_CONSTRAINTS, form, "a JSON list of 1 to 3 {topology, size}")
        return {"podsetSliceRequiredTopologyConstraints": msgspec.to_builtins(layers)}
    if SLICE_TOPOLOGY in annotations and SLICE_SIZE in annotations:
        size = _parse(annotations, SLICE_SIZE, _Size, "a whole number from 1")
        return {"podSetSliceRequiredTopology": annotations[SLICE_TOPOLOGY], "podSetSliceSize": size}
    return {}


def _parse(annotations: dict[str, str], key: str, form: Any, wanted: str) -> Any:
    try:
        return msgspec.json.decode(annotations[key], type=form)
    except msgspec.DecodeError:
        raise ValueError(f"the annotation {key} must be {wanted}") from None
