"""What only some kinds need from the webhook, picked by their declaration's adapter."""

from collections.abc import Callable
from typing import NamedTuple

from worker.kinds.adapters.job import COMPLETIONS_FOLLOW
from worker.kinds.kind import Kind
from worker.kinds.pointer import dig
from worker.webhook.cores import round_cores
from worker.webhook.edits import assign_if_maps
from worker.webhook.review import Object, Verdict

_TIMEOUTS = ("spec", "applicationTolerations", "applicationTimeoutConfig")
_DRIVER_START = "driverStartTimeoutMillis"


class Quirks(NamedTuple):
    always: Callable[[Object, Object | None], Verdict] = lambda _new, _old: Verdict()
    when_queued: Callable[[Object], Verdict] = lambda _: Verdict()
    flaws: Callable[[Object], list[str]] = lambda _: []
    pods_are_made: Callable[[Object], bool] = lambda _: False  # And wait at the gate, as large as they were.


def _without_driver_timeout(obj: Object) -> Verdict:
    """It runs while the driver is gated, and would fail an application for waiting its turn."""
    millis = dig(obj, *_TIMEOUTS, _DRIVER_START)
    if millis is not None and not (type(millis) is int and millis > 0):
        return Verdict()
    notice = f"{_DRIVER_START} is set to 0, which turns it off: it would count the time in the queue"
    return Verdict(assign_if_maps(obj, _TIMEOUTS, {_DRIVER_START: 0}), warnings=[notice] if millis else [])


def _driver_is_requested(app: Object) -> bool:
    """The operator has then read this attempt's conf and templates, the executors' too."""
    return bool(dig(app, "status", "currentState", "currentStateSummary") == "DriverRequested")


def _completions_cannot_follow(job: Object) -> list[str]:
    asked = dig(job, "metadata", "annotations", COMPLETIONS_FOLLOW)
    if asked in (None, "false"):
        return []
    if asked != "true":
        return [f'the annotation {COMPLETIONS_FOLLOW} must be "true" or "false"']
    parallelism, completions = (dig(job, "spec", field) or 1 for field in ("parallelism", "completions"))
    if dig(job, "spec", "completionMode") == "Indexed" and parallelism == completions:
        return []
    return [
        f"the annotation {COMPLETIONS_FOLLOW} needs an Indexed Job with as many completions as parallelism"
    ]


_BY_ADAPTER: dict[str | None, Quirks] = {
    "job": Quirks(flaws=_completions_cannot_follow),
    "kubeflow-spark": Quirks(always=round_cores),
    "apache-spark-application": Quirks(
        when_queued=_without_driver_timeout, pods_are_made=_driver_is_requested
    ),
}


def quirks_of(kind: Kind) -> Quirks:
    return _BY_ADAPTER.get(kind.declaration.adapter, Quirks())
