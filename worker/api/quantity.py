"""Kubernetes quantities, by value."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))(?:[eE]([+-]?[0-9]{1,2})|([a-zA-Z]*))"
)
_SUFFIXES = {
    **{
        suffix: Fraction(1000) ** power
        for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)
    },
    **{f"{suffix}i": Fraction(1024) ** power for power, suffix in enumerate("KMGTPE", start=1)},
}
_NANO = 10**9


@lru_cache(maxsize=1024)
def parse_quantity(text: str) -> Fraction:
    """The exact value, rounded up to a billionth as Kubernetes does. Raises ValueError."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match or (match[2] is None and match[3] not in _SUFFIXES):
        raise ValueError(f"{text!r} is not a quantity, such as 2, 500m or 1Gi")
    value = Fraction(match[1]) * (_SUFFIXES[match[3]] if match[2] is None else Fraction(10) ** int(match[2]))
    magnitude = Fraction(math.ceil(abs(value) * _NANO), _NANO)
    return -magnitude if value < 0 else magnitude
