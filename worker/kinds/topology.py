"""A pod set's `topologyRequest`, from its template's annotations."""

from typing import Annotated, Any

import msgspec

from worker.api import keys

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
    if keys.POD_SET_GROUP in annotations and request.keys() & {"required", "preferred"}:
        request["podSetGroupName"] = annotations[keys.POD_SET_GROUP]
    return request


def _level(annotations: dict[str, str]) -> dict[str, Any]:
    if keys.REQUIRED_TOPOLOGY in annotations:
        return {"required": annotations[keys.REQUIRED_TOPOLOGY]}
    if keys.PREFERRED_TOPOLOGY in annotations:
        return {"preferred": annotations[keys.PREFERRED_TOPOLOGY]}
    if keys.UNCONSTRAINED_TOPOLOGY not in annotations:
        return {}
    if annotations[keys.UNCONSTRAINED_TOPOLOGY] not in _GO_BOOLEANS:
        raise ValueError(f'the annotation {keys.UNCONSTRAINED_TOPOLOGY} must be "true" or "false"')
    return {"unconstrained": _GO_BOOLEANS[annotations[keys.UNCONSTRAINED_TOPOLOGY]]}


def _slices(annotations: dict[str, str]) -> dict[str, Any]:
    if keys.SLICE_CONSTRAINTS in annotations:
        form = Annotated[list[_Layer], msgspec.Meta(min_length=1, max_length=3)]
        layers = _parse(annotations, keys.SLICE_CONSTRAINTS, form, "a JSON list of 1 to 3 {topology, size}")
        return {"podsetSliceRequiredTopologyConstraints": msgspec.to_builtins(layers)}
    if keys.SLICE_TOPOLOGY in annotations and keys.SLICE_SIZE in annotations:
        size = _parse(annotations, keys.SLICE_SIZE, _Size, "a whole number from 1")
        return {"podSetSliceRequiredTopology": annotations[keys.SLICE_TOPOLOGY], "podSetSliceSize": size}
    return {}


def _parse(annotations: dict[str, str], key: str, form: Any, wanted: str) -> Any:
    try:
        return msgspec.json.decode(annotations[key], type=form)
    except msgspec.DecodeError:
        raise ValueError(f"the annotation {key} must be {wanted}") from None
