"""What of an object goes to Redis: versions, states and scheduling fields, and never a pod spec."""

from enum import StrEnum

from msgspec.structs import replace

from worker.api.placement import Placement
from worker.api.workload import Check, Condition, Workload
from worker.text import cut
from worker.unit.owner import Owner, Pod

Snapshot = Owner | Workload | Pod


class Standing(StrEnum):
    """One letter, from which a Lua script tells whether a key calls for a start, a stop or a release."""

    OWNER_HELD = "h"
    OWNER_RUNNING = "r"
    OWNER_DONE = "d"
    WORKLOAD_MAY_RUN = "a"
    WORKLOAD_OWES_QUOTA = "e"
    WORKLOAD_RESERVED = "q"
    OTHER = "-"


def standing(snapshot: Snapshot, *, gated: bool) -> Standing:
    match snapshot:
        case Owner() if snapshot.outcome or snapshot.deleting:
            return Standing.OWNER_DONE
        case Owner():
            return Standing.OWNER_HELD if gated or snapshot.suspended else Standing.OWNER_RUNNING
        case Workload() if snapshot.may_run:
            return Standing.WORKLOAD_MAY_RUN
        case Workload() if snapshot.holds_quota:
            owes = snapshot.evicted or snapshot.deleting
            return Standing.WORKLOAD_OWES_QUOTA if owes else Standing.WORKLOAD_RESERVED
    return Standing.OTHER


def trimmed(observed: Snapshot) -> Snapshot:
    match observed:
        case Owner():
            return replace(
                observed,
                details=None,
                fault=observed.fault and "unreadable",
                failure=observed.failure and "failed",
                sites=tuple(
                    replace(site, absent={}) if observed.starts_live else site for site in observed.sites
                ),
                prepare=() if observed.starts_live else observed.prepare,
            )
        case Workload():
            return replace(
                observed,
                conditions=tuple(_trimmed_condition(condition) for condition in observed.conditions),
                checks=tuple(_trimmed_check(check) for check in observed.checks),
            )
        case Pod():
            return replace(observed, placement=Placement())


def _trimmed_condition(condition: Condition) -> Condition:
    # PodsReady is the one condition that is written from a snapshot.
    since = condition.last_transition_time if condition.type == "PodsReady" else None
    return Condition(condition.type, condition.status, condition.reason, last_transition_time=since)


def _trimmed_check(check: Check) -> Check:
    message = cut(check.message, 1024) if check.state == "Pending" else ""
    return Check(check.name, check.state, message, pod_set_updates=check.pod_set_updates)
