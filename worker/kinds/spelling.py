"""Objects that no API server has seen: those in files, and those inside other objects."""

from typing import Any


def spelt_like(resource: str, obj: dict[str, Any]) -> bool:
    name, group = str(obj.get("kind")).lower(), str(obj.get("apiVersion")).rpartition("/")[0]
    plurals = (name, f"{name}s", f"{name}es", f"{name[:-1]}ies")
    return resource in (f"{plural}.{group}".removesuffix(".") for plural in plurals)


def without_nulls(value: Any) -> Any:
    """The API server drops them, so no expression meets one in a cluster."""
    if isinstance(value, dict):
        return {str(key): without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value
