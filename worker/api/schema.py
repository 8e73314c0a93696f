"""What is valid in a pod's spec and not in a Workload's, whose schema is made from the same Go types."""

from typing import Any

# Lists that the schema takes for maps, each with its keys. A pod may repeat an entry in several of them.
LIST_KEYS = {
    "env": ("name",),
    "ports": ("containerPort", "protocol"),
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
    "claims": ("name",),
    "hostAliases": ("ip",),
    "imagePullSecrets": ("name",),
    "resourceClaims": ("name",),
    "schedulingGates": ("name",),
    "topologySpreadConstraints": ("topologyKey", "whenUnsatisfiable"),
    "volumes": ("name",),
}
_DEFAULT_KEYS = {"protocol": "TCP", "name": ""}
_QUANTITY_MAPS = ("requests", "limits", "overhead")
_QUANTITIES = ("sizeLimit", "divisor")


def storable(value: Any, field: str = "", parent: str = "") -> Any:
    """A copy of a pod's spec. Of repeated entries, the last takes the place of the first."""
    if isinstance(value, dict):
        return {key: storable(item, key, field) for key, item in value.items()}
    if isinstance(value, list):
        items = [storable(item) for item in value]
        if field in LIST_KEYS:
            return list({_identity(item, LIST_KEYS[field]): item for item in items}.values())
        return list(dict.fromkeys(items)) if (parent, field) == ("exitCodes", "values") else items
    # A quantity may be 0.5 in a pod, and only a whole number or a string in a custom resource.
    is_quantity = parent in _QUANTITY_MAPS or field in _QUANTITIES
    return str(value) if is_quantity and isinstance(value, float) else value


def _identity(item: dict[str, Any], keys: tuple[str, ...]) -> tuple[object, ...]:
    return tuple(item.get(key) or _DEFAULT_KEYS.get(key) for key in keys)
