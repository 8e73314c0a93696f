"""Fractional `cores` in a Kubeflow SparkApplication: Spark gets a whole number, and the pod the fraction.

A `coreRequest` counts as derived while its role's mark, an annotation, holds the very same text.
"""

import math
import re

import msgspec

from worker.kinds.pointer import assign, dig
from worker.podset.quantity import parse_quantity
from worker.text import cut
from worker.webhook.review import Object, Verdict

# Outside `usher/`, since they change in users' own writes.
MARKS = {role: f"spark.usher/{role}-core-request" for role in ("driver", "executor")}
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
MOST_CORES = 2**31 - 1

_CORES = re.compile(r"[0-9.]+(m|e-?[0-9]+)?")  # No `k` or `Gi`: in this field they are slips.


def round_cores(new: Object, old: Object | None) -> Verdict:
    verdict, applied = Verdict(), _applied_manifest(new, old)
    for role in MARKS:
        if isinstance(dig(new, "spec", role), dict):
            verdict += _round_role(new, role, applied)
    return verdict


def _round_role(app: Object, role: str, applied: object) -> Verdict:
    given = dig(app, "spec", role, "cores")
    milli = _millicores(given)
    if given is not None and milli is None:
        shown = cut(msgspec.json.encode(given).decode(), 60)
        return Verdict(
            refusals=[
                f'spec.{role}.cores is {shown}. Give a number of CPUs above 0, such as 2, 0.25 or "100m"'
            ]
        )
    cores = None if milli is None else _whole(milli)
    request = dig(app, "spec", role, "coreRequest")
    marked = request == dig(app, "metadata", "annotations", MARKS[role])
    if request is not None and not (marked and dig(applied, "spec", role, "coreRequest") is None):
        derived = None
    elif dig(app, "spec", "sparkConf", f"spark.kubernetes.{role}.request.cores") is not None:
        derived = request = None
    elif type(given) is int:
        # Either what an earlier review rounded, or a whole number that the user asks for now.
        rounded = _whole(_millicores(request) or 0) == given != dig(applied, "spec", role, "cores")
        derived = request = request if rounded else None
    else:
        derived = request = f"{milli}m" if milli and milli % 1000 else None
    return Verdict(
        assign(app, ["spec", role], {"cores": cores, "coreRequest": request})
        + assign(app, ["metadata", "annotations"], {MARKS[role]: derived})
    )


def _millicores(value: object) -> int | None:
    """Rounded up, as Kubernetes does. None for what is no positive number of CPUs."""
    text = str(value).strip()
    try:
        milli = math.ceil(parse_quantity(text) * 1000) if _CORES.fullmatch(text) else 0
    except ValueError:
        return None
    return milli if 0 < milli <= MOST_CORES * 1000 else None


def _whole(milli: int) -> int:
    return -(-milli // 1000)


def _applied_manifest(new: Object, old: Object | None) -> object:
    """What the user wrote, if this update is a client-side `kubectl apply` of an edited manifest.

    Nothing else shows an edit from "100m" to 1, since 1 is stored already.
    """
    text, before = (dig(obj, "metadata", "annotations", LAST_APPLIED) for obj in (new, old))
    if old is None or text is None or text == before:
        return None
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
