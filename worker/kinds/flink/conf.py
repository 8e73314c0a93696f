"""`spec.flinkConfiguration`, read as Flink reads it. A refusal names the setting, and never its value."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from worker.api.quantity import parse_quantity
from worker.kinds.draft import Refusal
from worker.text import cut

MOST_LISTED = 2000  # In one setting's text. Parallelism overrides have one for each vertex.

_MEMORY = re.compile(r"([0-9]{1,19})\s*([a-z]*)")
_UNITS = {"": 1, "b": 1, "bytes": 1} | {
    name: 1024**power
    for power, prefix in enumerate(["kibi", "mebi", "gibi", "tebi"], start=1)
    for name in (prefix[0], f"{prefix[0]}b", f"{prefix}bytes")
}


class Conf:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = dict(_flattened(settings))

    def text(self, key: str) -> str:
        return self._settings.get(key, "")

    def flag(self, key: str) -> bool:
        return self.text(key).lower() == "true"

    def number(self, *keys: str) -> Fraction | None:
        """The first that is set. To Flink, one that is not above 0 is not."""
        for key in filter(self.text, keys):
            try:
                number = parse_quantity(self.text(key))
            except ValueError:
                raise Refusal(f"{cut(key, 200)} in spec.flinkConfiguration is no number. Mend it") from None
            if number > 0:
                return number
        return None

    def items(self, key: str) -> list[str]:
        return [item.strip() for item in _split(self.text(key), ";") if item.strip()]

    def mapping(self, key: str) -> dict[str, str]:
        """As `a:1,b:2`, or else as the settings below the key."""
        below = {
            name.removeprefix(f"{key}."): text
            for name, text in self._settings.items()
            if name.startswith(f"{key}.")
        }
        return pairs(self.text(key)) or below


def pairs(text: str) -> dict[str, str]:
    split = (pair.partition(":") for pair in _split(text.strip("{} "), ",") if pair.strip())
    return {key.strip(" '\""): value.strip(" '\"") for key, _, value in split}


def _split(text: str, separator: str) -> list[str]:
    if text.count(separator) >= MOST_LISTED:
        raise Refusal(f"a setting in spec.flinkConfiguration lists over {MOST_LISTED} items. List fewer")
    return text.split(separator)


def mebibytes(text: str) -> int | None:
    """Flink's notation, in which 2048m is 2048 MiB, and then Kubernetes' in any case."""
    if (match := _MEMORY.fullmatch(text.strip().lower())) and match[2] in _UNITS:
        return int(int(match[1]) * _UNITS[match[2]] // 2**20)
    with suppress(ValueError):
        quantity = "".join(text.split()).upper().removesuffix("B").replace("I", "i")
        return parse_quantity(quantity) // 2**20
    return None


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, ";".join(map(str, value)) if isinstance(value, list) else str(value).strip()
