"""Patches for an object that no schema has checked yet.

Where a path meets something other than a map, there is no patch: the schema refuses that, and says it best.
"""

from typing import Any

from worker.api.pointer import Op, Steps, assign, dig, pointer


def assign_if_maps(obj: dict[str, Any], parent: Steps, values: dict[str, Any]) -> list[Op]:
    return assign(obj, parent, values) if _leads_to_a_map(obj, pointer(parent)) else []


def if_maps(obj: dict[str, Any], ops: list[Op]) -> list[Op]:
    return ops if all(_leads_to_a_map(obj, op["path"].rpartition("/")[0]) for op in ops) else []


def _leads_to_a_map(value: Any, path: str) -> bool:
    """Or to nothing, where one can be made."""
    for step in path.split("/")[1:]:
        if isinstance(value, list) and step.isdecimal():
            value = dig(value, int(step))
        elif isinstance(value, dict):
            value = value.get(step.replace("~1", "/").replace("~0", "~"))
        else:
            return value is None
    return isinstance(value, dict | None)
