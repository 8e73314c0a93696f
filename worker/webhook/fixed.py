"""The parts of an owner that its declaration keeps from edits while it runs."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from worker.api.pointer import dig
from worker.api.quantity import parse_quantity
from worker.webhook.change import Version


def edited_fixed_paths(old: Version, new: Version) -> Iterator[str]:
    for path in old.kind.declaration.fixed_while_running:
        before, after = (_meaning(dig(each.obj, *path.split("."))) for each in (old, new))
        if before != after:
            yield path


def _meaning(value: Any, field: str = "") -> Any:
    """An operator that writes the object back adds empty fields, and spells quantities its own way."""
    if isinstance(value, list):
        return [_meaning(item) for item in value] or None
    if not isinstance(value, dict):
        return None if value == "" else value
    if field in ("requests", "limits"):
        with suppress(ValueError):
            return {name: parse_quantity(str(amount)) for name, amount in value.items()} or None
    return {key: kept for key, item in value.items() if (kept := _meaning(item, key)) is not None} or None
