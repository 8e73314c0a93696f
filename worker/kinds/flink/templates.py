"""How Flink's operator lays a role's pod template over the common one."""

from itertools import zip_longest
from typing import Any


def merged(common: Any, own: Any, *, by_name: bool) -> Any:
    """Lists go by position, unless `by_name` is set and every item has a name."""
    if isinstance(common, dict) and isinstance(own, dict):
        return common | {key: merged(common.get(key), item, by_name=by_name) for key, item in own.items()}
    if not (isinstance(common, list) and isinstance(own, list)):
        return common if own is None else own
    if by_name and all(isinstance(item, dict) and "name" in item for item in (*common, *own)):
        ours, theirs = ({item["name"]: item for item in side} for side in (common, own))
        return list(merged(ours, theirs, by_name=True).values())
    return [merged(ours, theirs, by_name=by_name) for ours, theirs in zip_longest(common, own)]
