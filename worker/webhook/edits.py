"""Patches for an object that no schema has checked yet."""

from typing import Any

from worker.kinds.pointer import Op, Steps, assign, dig


def assign_if_maps(obj: dict[str, Any], parent: Steps, values: dict[str, Any]) -> list[Op]:
    """Nothing where the path meets something other than a map: the schema refuses that, and says it best."""
    on_the_way = (dig(obj, *parent[: length + 1]) for length in range(len(parent)))
    return assign(obj, parent, values) if all(isinstance(each, dict | None) for each in on_the_way) else []
