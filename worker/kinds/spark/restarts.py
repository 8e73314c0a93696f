"""An Apache SparkApplication's restart policy, kept from counting the attempts that Usher stops.

To the operator a deleted driver is a failed attempt. It keeps the status in memory and overwrites anyone
else's, so its counters cannot be turned back. But it reads `restartConfig` afresh at every failure. So a stop
first notes the attempt in an annotation, and that config is a function of the user's own, the note and the
counters: the stopped attempt restarts, and each limit rises by the stopped attempts that count towards it.
"""

from typing import Any

import msgspec
from msgspec import Struct

from worker.api.edits import assign_if_maps
from worker.api.pointer import Op, assign, dig

Object = dict[str, Any]

STOPS = "spark.usher/stopped-attempts"  # Outside `usher/`, since it changes in users' own writes.

_CONFIG = ("spec", "applicationTolerations", "restartConfig")
_POLICY, _MOST, _MOST_FAILURES = "restartPolicy", "maxRestartAttempts", "maxRestartOnFailure"
_DEFAULT_MOST = 3
_UNDER_WAY = {
    None,
    "Submitted",
    "ScheduledToRestart",
    "DriverRequested",
    "DriverStarted",
    "DriverReady",
    "InitializedBelowThresholdExecutors",
    "RunningHealthy",
    "RunningWithPartialCapacity",
    "RunningWithBelowThresholdExecutors",
}


class _Override(Struct, frozen=True):
    own: str | int | None
    written: str | int | None


class _Stops(Struct, frozen=True):
    """Users' objects keep it, so its form only ever grows."""

    uid: str = ""  # A copy of the application has had no attempts.
    attempts: tuple[int, ...] = ()
    overrides: dict[str, _Override] = {}


class _Attempt(Struct, frozen=True, rename="camel"):
    """Each counter covers that many of the attempts just before this one."""

    id: int = 0
    restart_counter: int = 0
    failure_restart_counter: int = 0


def before_a_stop(app: Object) -> list[Op]:
    """What must be stored before its driver is deleted. An attempt that has ended by itself is not spared."""
    if dig(app, "status", "currentState", "currentStateSummary") not in _UNDER_WAY:
        return []
    stops, now = _stops_of(app), _attempt_of(app)
    counted = {each for each in _attempts(stops, app) if each >= now.id - now.restart_counter}
    return _writes(app, app, stops, tuple(sorted(counted | {now.id})))


def corrections(app: Object, stored: Object) -> list[Op]:
    """After the operator's move to another attempt, or a user's edit of `stored`, which has the status."""
    # A replace drops the note, and a manifest that was exported brings an earlier one.
    stops = max(_stops_of(app), _stops_of(stored), key=lambda each: _attempts(each, stored)[-1:])
    return _writes(app, stored, stops, _attempts(stops, stored)) if stops.attempts else []


def _writes(app: Object, stored: Object, stops: _Stops, attempts: tuple[int, ...]) -> list[Op]:
    own = {field: dig(app, *_CONFIG, field) for field in (_POLICY, _MOST, _MOST_FAILURES)}
    own |= {
        field: override.own
        for field, override in stops.overrides.items()
        if field in own and own[field] == override.written
    }
    if not all(isinstance(own[field], int | None) for field in (_MOST, _MOST_FAILURES)):
        return []  # The schema refuses it.
    wanted = own | _sparing(own, attempts, _attempt_of(stored))
    overrides = {
        field: _Override(own[field], value) for field, value in wanted.items() if value != own[field]
    }
    note = msgspec.json.encode(_Stops(dig(stored, "metadata", "uid"), attempts, overrides)).decode()
    return assign_if_maps(app, _CONFIG, wanted) + assign(
        app, ["metadata", "annotations"], {STOPS: note if attempts else None}
    )


def _sparing(own: Object, attempts: tuple[int, ...], now: _Attempt) -> Object:
    stopping = now.id in attempts
    if own[_POLICY] in (None, "Never"):
        # Just one restart, so that the policy is as good as Never again even if no worker puts it back.
        once = {_POLICY: "OnFailure", _MOST: now.restart_counter + 1, _MOST_FAILURES: None}
        return once if stopping else {}

    def raised(limit: int, counter: int) -> int:
        limit += sum(each >= now.id - counter for each in attempts)
        return max(limit, counter + 1) if stopping else limit

    changes: Object = {_POLICY: "OnFailure"} if stopping and own[_POLICY] != "Always" else {}
    most = _DEFAULT_MOST if own[_MOST] is None else own[_MOST]
    if (more := raised(most, now.restart_counter)) != most:
        changes[_MOST] = more
    if own[_MOST_FAILURES] is not None:
        changes[_MOST_FAILURES] = raised(own[_MOST_FAILURES], now.failure_restart_counter)
    return changes


def _attempts(stops: _Stops, stored: Object) -> tuple[int, ...]:
    return stops.attempts if stops.uid == dig(stored, "metadata", "uid") else ()


def _stops_of(app: Object) -> _Stops:
    try:
        return msgspec.json.decode(dig(app, "metadata", "annotations", STOPS) or "{}", type=_Stops)
    except (msgspec.DecodeError, RecursionError):
        return _Stops()


def _attempt_of(app: Object) -> _Attempt:
    info = dig(app, "status", "currentAttemptSummary", "attemptInfo") or {}
    # Before the operator had counters, it went by the id.
    return msgspec.convert({"restartCounter": info.get("id", 0)} | info, _Attempt)
