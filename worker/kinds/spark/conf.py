"""Spark's settings, read by its rules. Conf holds secrets, so a refusal never quotes a value."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from worker.api.quantity import parse_quantity
from worker.kinds.draft import Refusal
from worker.text import cut

MIB = 2**20

_SIZE = re.compile(r"([0-9]{1,18})(b|[kmgtp]b?)?")
_WHOLE = re.compile(r"\+?[0-9]{1,9}")


class Setting(NamedTuple):
    text: str
    field: str  # Where the user wrote it.

    def refusal(self, wanted: str) -> Refusal:
        return Refusal(f"{cut(self.field, 200)} must be {wanted}. Correct it, so that the pods can be sized")


def bytes_of(text: str, bare_unit: int) -> int | None:
    """A size in Spark's notation, where every unit is a power of 1024. None if it is not one."""
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        return None
    return int(match[1]) << 10 * "bkmgtp".index(match[2][0]) if match[2] else int(match[1]) * bare_unit


class Conf:
    """Each reader gives None for a setting that is not there, and raises `Refusal` for a bad one."""

    def __init__(self, spark_conf: Mapping[str, Any] | None) -> None:
        self._settings = {
            key: Setting(str(value), f"spec.sparkConf[{key}]") for key, value in (spark_conf or {}).items()
        }

    def __contains__(self, key: str) -> bool:
        return key in self._settings

    def put(self, key: str, value: object, field: str) -> None:
        """An operator's own field, which stands for a setting."""
        if value is not None:
            self._settings[key] = Setting(str(value), field)

    def under(self, prefix: str) -> dict[str, str]:
        return {
            key.removeprefix(prefix): setting.text
            for key, setting in self._settings.items()
            if key.startswith(prefix)
        }

    def field(self, key: str) -> str:
        return self._settings[key].field

    def text(self, key: str) -> str:
        return self._settings[key].text.strip() if key in self else ""

    def flag(self, key: str) -> bool:
        if key in self and self.text(key).lower() not in ("true", "false"):
            raise self._settings[key].refusal("true or false")
        return self.text(key).lower() == "true"

    def whole(self, key: str, least: int = 0) -> int | None:
        if key not in self:
            return None
        if not _WHOLE.fullmatch(self.text(key)) or int(self.text(key)) < least:
            raise self._settings[key].refusal(f"a whole number from {least} to 999999999")
        return int(self.text(key))

    def factor(self, key: str) -> float | None:
        if key not in self:
            return None
        try:
            if 0 <= (value := float(self.text(key))) < math.inf:
                return value
        except ValueError:
            pass
        raise self._settings[key].refusal("a number from 0, such as 0.1")

    def mebibytes(self, key: str, bare_unit: int = MIB) -> int | None:
        if key not in self:
            return None
        size = bytes_of(self.text(key), bare_unit)
        if size is None or size >= 2**63:
            raise self._settings[key].refusal(
                "a size as Spark writes it, such as 512m or 2g (not 1.5g or 1Gi)"
            )
        return size // MIB

    def quantity(self, key: str) -> str | None:
        return quantity_of(self._settings[key]) if key in self else None


def quantity_of(setting: Setting) -> str:
    try:
        if parse_quantity(setting.text) >= 0:
            return setting.text.strip()
    except ValueError:
        pass
    raise setting.refusal("a Kubernetes quantity from 0, such as 2, 500m or 1Gi")
