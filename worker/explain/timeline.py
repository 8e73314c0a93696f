"""Conditions and Events, in the order in which they happened."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from worker.api.pointer import dig
from worker.api.workload import Condition
from worker.explain.facts import Facts, Found, Moment
from worker.lifecycle.status import FAILED_TO_START
from worker.manifests import Object

MOST_MOMENTS = 15
# Times have whole seconds, and much of a job's life happens within one. These put a cause before its effect.
_BIRTH = ("Created", "CreatedWorkload", "UpdatedWorkload")
_WAIT = ("PodsReady=False", "QuotaReserved=False", "Pending", "Inadmissible", "PreemptedWorkload")
_START = (
    *("QuotaReserved", "Evicted=False", "Preempted=False", "UpdatedAdmissionCheck", "Admitted"),
    *("Started", "Resumed", "SuccessfulCreate", "Scheduled", "PodsReady"),
)
_EVICTION = (
    *("AdmissionCheckRejected", "DeactivationTarget", "Preempted", "Evicted", "Stopped", "SuccessfulDelete"),
    *("Suspended", "Admitted=False", "Requeued=False", "Requeued"),
)
_ANY_OTHER = ""
_END = ("Completed", "Finished", "SchedulingFailure", "FinishedWorkload", "DeletedWorkload")


class _Event(Struct, rename="camel"):
    type: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None
    event_time: str | None = None


def moments_of(events: Iterable[Object], kind: str) -> list[Moment]:
    """In the order in which they were stored. A listing goes by their names, which tell nothing."""
    stored = sorted(events, key=lambda event: str(dig(event, "metadata", "resourceVersion") or "").zfill(20))
    return [_moment_of(event, kind) for event in stored]


def _moment_of(event: Object, kind: str) -> Moment:
    typed = msgspec.convert(event, _Event)
    time = (
        dig(event, "series", "lastObservedTime")
        or typed.last_timestamp
        or typed.event_time
        or dig(event, "metadata", "creationTimestamp")
    )
    return Moment(_to_the_second(time), f"{kind} event", typed.reason, typed.message, typed.type == "Warning")


def creation_of(found: Found) -> list[Moment]:
    time = dig(found.obj, "metadata", "creationTimestamp")
    return [Moment(_to_the_second(time), found.resource.kind, "Created")] if time else []


def timeline_of(facts: Facts) -> list[Moment]:
    conditions = facts.workload.conditions if facts.workload else ()
    by_type = sorted(conditions, key=lambda each: each.type)
    moments = [*facts.creations, *map(_condition, by_type), *facts.events]
    if any(event.reason == "CreatedWorkload" for event in facts.events):
        moments = [each for each in moments if (each.source, each.reason) != ("Workload", "Created")]
    evicted = bool(facts.workload and facts.workload.evicted)
    ordered = [
        moment
        for _, second in groupby(sorted(moments, key=attrgetter("time")), attrgetter("time"))
        for moment in _causes_first(list(second), evicted)
    ]
    return _said_once(ordered[-MOST_MOMENTS:])


def _causes_first(moments: list[Moment], evicted: bool) -> list[Moment]:
    """Those of one second. If it has a start and an eviction, the one that still holds came last."""
    ends_evicted = evicted and any(_name(each) == "Evicted" for each in moments)
    middle = (*_START, *_EVICTION, *_WAIT) if ends_evicted else (*_EVICTION, *_WAIT, *_START)
    order = (*_BIRTH, *middle, _ANY_OTHER, *_END)
    return sorted(moments, key=lambda each: order.index(_name(each) if _name(each) in order else _ANY_OTHER))


def _name(moment: Moment) -> str:
    """Kueue's Event for an eviction has the cause in its reason."""
    return moment.reason.partition(" ")[0].partition("DueTo")[0]


def _said_once(moments: list[Moment]) -> list[Moment]:
    """An eviction's message is copied into four conditions and an Event. The first keeps it."""
    said: set[str] = set()
    shortened = []
    for moment in moments:
        shortened.append(replace(moment, message="") if moment.message in said else moment)
        said.add(moment.message)
    return shortened


def _condition(condition: Condition) -> Moment:
    holds = condition.status == "True"
    reason = "" if condition.reason == condition.type else condition.reason
    name = condition.type if holds else f"{condition.type}={condition.status}"
    return Moment(
        _to_the_second(condition.last_transition_time),
        "Workload",
        f"{name} ({reason})" if reason else name,
        condition.message,
        holds and (condition.type == "Evicted" or reason in (FAILED_TO_START, "Failed")),
    )


def _to_the_second(time: object) -> str:
    """In UTC, so that the text sorts as the time does."""
    try:
        return f"{datetime.fromisoformat(str(time)).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    except (ValueError, OverflowError):
        return str(time or "")
