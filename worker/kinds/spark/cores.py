"""A number of CPUs that may be fractional."""

import math
import re

from worker.api.quantity import parse_quantity

MOST_CORES = 2**31 - 1

_CORES = re.compile(r"[0-9.]+(m|e-?[0-9]+)?")  # No `k` or `Gi`: in this field they are slips.


def millicores(value: object) -> int | None:
    """Rounded up, as Kubernetes does. None for what is no positive number of CPUs."""
    text = str(value).strip()
    try:
        milli = math.ceil(parse_quantity(text) * 1000) if _CORES.fullmatch(text) else 0
    except ValueError:
        return None
    return milli if 0 < milli <= MOST_CORES * 1000 else None


def whole_cores(milli: int) -> int:
    return -(-milli // 1000)
