"""Fractional `cores` in a Kubeflow SparkApplication: Spark gets a whole number, and the pod the fraction.

The fraction is stored in `coreRequest`, and the whole number in `sparkConf`. That leaves `cores` absent, so
that any value written there later can be seen, even the number that the fraction was rounded to.
A `coreRequest` counts as derived while its role's mark, an annotation, holds the very same text.
"""

from typing import Any, NamedTuple

import msgspec

from worker.api.edits import assign_if_maps
from worker.api.pointer import assign, dig
from worker.kinds.spark.cores import millicores, whole_cores
from worker.text import cut
from worker.unit.verdict import Verdict

Object = dict[str, Any]

# Outside `usher/`, since they change in users' own writes.
MARKS = {role: f"spark.usher/{role}-core-request" for role in ("driver", "executor")}
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class _Cores(NamedTuple):
    """A role's CPUs, as they are stored."""

    cores: object
    request: object
    in_conf: object
    mark: object

    @classmethod
    def of(cls, app: object, role: str) -> "_Cores":
        return cls(
            dig(app, "spec", role, "cores"),
            dig(app, "spec", role, "coreRequest"),
            dig(app, "spec", "sparkConf", _conf_key(role)),
            dig(app, "metadata", "annotations", MARKS[role]),
        )


def round_cores(new: Object, old: Object | None) -> Verdict:
    verdict = Verdict()
    for role in MARKS:
        if isinstance(dig(new, "spec", role), dict):
            verdict += _round_role(new, old, role)
    return verdict


def _round_role(new: Object, old: Object | None, role: str) -> Verdict:
    written = _Cores.of(new, role)
    if written.cores is not None and millicores(written.cores) is None:
        shown = cut(msgspec.json.encode(written.cores).decode(), 60)
        return Verdict(
            refusals=[
                f'spec.{role}.cores is {shown}. Give a number of CPUs above 0, such as 2, 0.25 or "100m"'
            ]
        )
    wanted = _rounded(new, old, role)
    return Verdict(
        assign(new, ["spec", role], {"cores": wanted.cores, "coreRequest": wanted.request})
        + assign_if_maps(new, ["spec", "sparkConf"], {_conf_key(role): wanted.in_conf})
        + assign(new, ["metadata", "annotations"], {MARKS[role]: wanted.mark})
    )


def _rounded(new: Object, old: Object | None, role: str) -> _Cores:
    written, before, applied = (_Cores.of(app, role) for app in (new, old, _applied_manifest(new, old)))
    milli, in_conf = millicores(written.cores), written.in_conf
    derived = written.request == written.mark and applied.request is None
    request = None if derived else written.request
    if earlier := millicores(written.mark):
        whole = whole_cores(earlier)
        if milli is None and not _withdrawn(new, old, role):
            if in_conf in (None, str(whole)):
                milli = earlier if derived else whole * 1000
        elif type(written.cores) is int and written == before and applied.cores != whole:
            milli = earlier  # Stored with its whole number in `cores`, and not edited.
        in_conf = None if in_conf == str(whole) else in_conf
    if milli is None:
        return _Cores(None, request, in_conf, None)
    conf_requests = dig(new, "spec", "sparkConf", f"spark.kubernetes.{role}.request.cores") is not None
    if request is not None or conf_requests or not milli % 1000:
        return _Cores(whole_cores(milli), request, in_conf, None)
    if before.request == before.mark == f"{milli}m":
        return before  # In whichever form: to the operator, any change of the spec means "run again".
    return _Cores(None, f"{milli}m", str(whole_cores(milli)), f"{milli}m")


def _conf_key(role: str) -> str:
    return f"spark.{role}.cores"


def _withdrawn(new: Object, old: Object | None, role: str) -> bool:
    """Whether this is an apply of a manifest that had `cores` and has no more. The spec cannot show it."""
    return any(asks(old, role) and not asks(new, role) for asks in (_by_client_apply, _by_server_apply))


def _by_client_apply(app: Object | None, role: str) -> bool:
    return dig(_last_applied(app), "spec", role, "cores") is not None


def _by_server_apply(app: Object | None, role: str) -> bool:
    return any(
        entry.get("operation") == "Apply"
        and dig(entry, "fieldsV1", "f:spec", f"f:{role}", "f:cores") is not None
        for entry in dig(app, "metadata", "managedFields") or ()
    )


def _applied_manifest(new: Object, old: Object | None) -> object:
    """What the user wrote, if this update is a client-side `kubectl apply` of an edited manifest."""
    manifest = _last_applied(new)
    return None if old is None or manifest == _last_applied(old) else manifest


def _last_applied(app: Object | None) -> object:
    try:
        return msgspec.json.decode(dig(app, "metadata", "annotations", LAST_APPLIED) or "null")
    except (msgspec.DecodeError, RecursionError):
        return None
