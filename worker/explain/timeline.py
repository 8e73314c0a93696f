"""Conditions and Events, in the order in which they happened."""

from datetime import UTC, datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from worker.api.pointer import dig
from worker.api.workload import Condition
from worker.explain.facts import Facts, Found, Moment
from worker.lifecycle.status import FAILED_TO_START
from worker.manifests import Object

MOST_MOMENTS = 15
# Times have whole seconds, and much of a job's life happens within one.
_USUAL_ORDER = (
    "Created",
    "CreatedWorkload",
    "QuotaReserved",
    "Admitted",
    "Started",
    "PodsReady",
    "Evicted",
    "Stopped",
)


class _Event(Struct, rename="camel"):
    type: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None
    event_time: str | None = None


def moment_of(event: Object, kind: str) -> Moment:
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
    moments = [*facts.creations, *map(_condition, conditions), *facts.events]
    if any(event.reason == "CreatedWorkload" for event in facts.events):
        moments = [each for each in moments if (each.source, each.reason) != ("Workload", "Created")]
    return _said_once(sorted(moments, key=_order)[-MOST_MOMENTS:])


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


def _order(moment: Moment) -> tuple[str, int]:
    name = moment.reason.partition(" ")[0]
    return moment.time, (*_USUAL_ORDER, name).index(name)


def _to_the_second(time: object) -> str:
    """In UTC, so that the text sorts as the time does."""
    try:
        return f"{datetime.fromisoformat(str(time)).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    except (ValueError, OverflowError):
        return str(time or "")
