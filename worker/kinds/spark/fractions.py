"""Fractional `cores` in a Kubeflow SparkApplication: Spark gets a whole number, and the pod the fraction.

A `coreRequest` counts as derived while its role's mark, an annotation, holds the very same text.
"""

from typing import Any

import msgspec

from worker.api.pointer import assign, dig
from worker.kinds.spark.cores import millicores, whole_cores
from worker.text import cut
from worker.unit.verdict import Verdict

Object = dict[str, Any]

# Outside `usher/`, since they change in users' own writes.
MARKS = {role: f"spark.usher/{role}-core-request" for role in ("driver", "executor")}
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def round_cores(new: Object, old: Object | None) -> Verdict:
    verdict, applied = Verdict(), _applied_manifest(new, old)
    for role in MARKS:
        if isinstance(dig(new, "spec", role), dict):
            verdict += _round_role(new, role, applied)
    return verdict


def _round_role(app: Object, role: str, applied: object) -> Verdict:
    given = dig(app, "spec", role, "cores")
    milli = millicores(given)
    if given is not None and milli is None:
        shown = cut(msgspec.json.encode(given).decode(), 60)
        return Verdict(
            refusals=[
                f'spec.{role}.cores is {shown}. Give a number of CPUs above 0, such as 2, 0.25 or "100m"'
            ]
        )
    cores = None if milli is None else whole_cores(milli)
    request = dig(app, "spec", role, "coreRequest")
    marked = request == dig(app, "metadata", "annotations", MARKS[role])
    if request is not None and not (marked and dig(applied, "spec", role, "coreRequest") is None):
        derived = None
    elif dig(app, "spec", "sparkConf", f"spark.kubernetes.{role}.request.cores") is not None:
        derived = request = None
    elif type(given) is int:
        # Either what an earlier review rounded, or a whole number that the user asks for now.
        rounded = whole_cores(millicores(request) or 0) == given != dig(applied, "spec", role, "cores")
        derived = request = request if rounded else None
    else:
        derived = request = f"{milli}m" if milli and milli % 1000 else None
    return Verdict(
        assign(app, ["spec", role], {"cores": cores, "coreRequest": request})
        + assign(app, ["metadata", "annotations"], {MARKS[role]: derived})
    )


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
