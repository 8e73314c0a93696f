"""Paths into an object, and JSON Patch operations on them."""

from collections.abc import Sequence
from typing import Any

Op = dict[str, Any]
Steps = Sequence[str | int]


def pointer(steps: Steps) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def steps_of(path: str) -> Steps:
    """A step of digits is taken for a list's index."""
    steps = (step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:])
    return [int(step) if step.isdecimal() else step for step in steps]


def dig(value: Any, *steps: str | int) -> Any:
    """The value at a path, or None if any of it is missing."""
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def absent_maps(obj: Any, steps: Steps) -> dict[str, Any]:
    """The maps, outermost first, that must be made before something can be put under a path."""
    prefixes = (steps[:length] for length in range(1, len(steps) + 1))
    return {pointer(prefix): {} for prefix in prefixes if dig(obj, *prefix) is None}


def put(path: str, value: Any) -> Op:
    """On a map, `add` also replaces."""
    return {"op": "add", "path": path, "value": value}


def remove(path: str) -> Op:
    return {"op": "remove", "path": path}


def assign(obj: Any, parent: Steps, values: dict[str, Any]) -> list[Op]:
    """Set keys of the map at `parent`, making it if need be. None removes a key."""
    held = dig(obj, *parent) or {}
    changed = {key: value for key, value in values.items() if held.get(key) != value}
    ops = [
        remove(pointer([*parent, key])) if value is None else put(pointer([*parent, key]), value)
        for key, value in changed.items()
    ]
    return [*(put(path, value) for path, value in absent_maps(obj, parent).items()), *ops] if ops else []
