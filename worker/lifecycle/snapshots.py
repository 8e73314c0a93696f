"""What of an object goes to Redis: versions, states and scheduling fields, and never a pod spec."""

from enum import StrEnum

import msgspec
from msgspec.structs import replace

from worker.api.placement import Placement
from worker.api.podset import PodSet
from worker.api.workload import Check, Condition, OwnerReference, Workload
from worker.text import cut, digest
from worker.unit.annotations import Applied
from worker.unit.owner import Owner
from worker.unit.pod import Pod

Snapshot = Owner | Workload | Pod

SNAPSHOT_BYTES = 16 * 1024
_NAME_BYTES = 253
_POD_SETS = 32  # More than any Kueue lets a Workload have.


class Outline(msgspec.Struct, frozen=True, tag="x"):
    """In place of a snapshot that is too large: just what a live read goes by. Nothing is decided from it."""

    of: Snapshot


class Standing(StrEnum):
    """One letter, from which a Lua script tells whether a key calls for a start, a stop or a release."""

    OWNER_HELD = "h"
    OWNER_RUNNING = "r"
    OWNER_DONE = "d"
    WORKLOAD_MAY_RUN = "a"
    WORKLOAD_OWES_QUOTA = "e"
    WORKLOAD_RESERVED = "q"
    OTHER = "-"


def standing(snapshot: Snapshot) -> Standing:
    match snapshot:
        case Owner() if snapshot.outcome or snapshot.deleting:
            return Standing.OWNER_DONE
        case Owner():
            return Standing.OWNER_HELD if snapshot.held else Standing.OWNER_RUNNING
        case Workload() if snapshot.may_run:
            return Standing.WORKLOAD_MAY_RUN
        case Workload() if snapshot.holds_quota:
            owes = snapshot.evicted or snapshot.deleting
            return Standing.WORKLOAD_OWES_QUOTA if owes else Standing.WORKLOAD_RESERVED
    return Standing.OTHER


def can_wait(snapshot: Snapshot) -> bool:
    """Whether a change to this is in no hurry: it is unlikely to call for a start, a release or a finish."""
    match snapshot, standing(snapshot):
        case Owner(edited=edited), Standing.OWNER_HELD:
            return not edited  # Then it has never run, and has no pods to be rid of.
        case Workload() as workload, Standing.WORKLOAD_MAY_RUN:
            return workload.holding("PodsReady") is not None
        case Workload(), Standing.OTHER | Standing.WORKLOAD_RESERVED:
            return True
        case _, letter:
            return letter is Standing.OWNER_RUNNING


def likeness(pod: Pod, *, seats_matter: bool) -> str:
    """Pods that share it are read as one, with their number. `lua/common.lua` knows the first letter.

    A seat on the owner names a pod by its uid, so one that depends on that is like no other.
    """
    named = seats_matter and not (pod.gated or pod.exited or pod.seated_by)
    alike = replace(pod, name="", uid=pod.uid if named else "", version="", placement=Placement())
    return ("}" if pod.gated else "~") + digest(alike)


def encoded(observed: Snapshot) -> bytes:
    """At most `SNAPSHOT_BYTES`, whatever the object holds."""
    whole = msgspec.msgpack.encode(trimmed(observed))
    return whole if len(whole) <= SNAPSHOT_BYTES else msgspec.msgpack.encode(Outline(_outlined(observed)))


def _outlined(observed: Snapshot) -> Snapshot:
    identity = observed.name, observed.uid, observed.version
    match observed:
        case Owner():
            return Owner(observed.namespace, *identity)
        case Workload(owner=owner):
            # Once its owner is gone, only these tell which pods still use its quota.
            names = (cut(each.name, _NAME_BYTES) for each in observed.pod_sets[:_POD_SETS])
            pod_sets = tuple(PodSet(name, 0, Placement()) for name in names)
            reference = owner and OwnerReference("", "", "", cut(owner.uid, _NAME_BYTES))
            return Workload(observed.namespace, *identity, pod_sets, owner=reference)
        case Pod():
            return Pod(*identity, exited=observed.exited)


def trimmed(observed: Snapshot) -> Snapshot:
    match observed:
        case Owner():
            return _trimmed_owner(observed)
        case Workload():
            admission = observed.admission
            if admission and any(each.domains for each in admission.assignments):
                bare = tuple(replace(each, domains=()) for each in admission.assignments)
                admission = replace(admission, assignments=bare)
            return replace(
                observed,
                pod_sets=_digested(observed.pod_sets),
                admission=admission,
                conditions=tuple(_trimmed_condition(condition) for condition in observed.conditions),
                checks=tuple(_trimmed_check(check) for check in observed.checks),
            )
        case Pod():
            return replace(observed, placement=Placement())


def _trimmed_owner(owner: Owner) -> Owner:
    sites = tuple(
        replace(site, absent={} if owner.starts_live else site.absent, inherited=site.inherited.digested())
        for site in owner.sites
    )
    return replace(
        owner,
        details=None,
        fault=owner.fault and "unreadable",
        failure=owner.failure and "failed",
        pod_sets=_digested(owner.pod_sets),
        sites=sites,
        pods=tuple(replace(pod, placement=pod.placement.digested()) for pod in owner.pods),
        applied=owner.applied and _trimmed_record(owner.applied),
    )


def _digested(pod_sets: tuple[PodSet, ...]) -> tuple[PodSet, ...]:
    return tuple(replace(pod_set, placement=pod_set.placement.digested()) for pod_set in pod_sets)


def _trimmed_record(applied: Applied) -> Applied:
    pod_sets = {
        name: replace(
            given,
            info=given.info.digested(),
            own=given.own.digested(),
            later=given.later and given.later.digested(),
        )
        for name, given in applied.pod_sets.items()
    }
    return replace(applied, pod_sets=pod_sets, rejection=applied.rejection and "rejected")


def _trimmed_condition(condition: Condition) -> Condition:
    # PodsReady is the one condition that is written from a snapshot.
    since = condition.last_transition_time if condition.type == "PodsReady" else None
    return replace(condition, message="", last_transition_time=since)


def _trimmed_check(check: Check) -> Check:
    # A message can pass on a webhook's denial, which can quote a secret.
    message = digest(check.message) if check.state == "Pending" and check.message else ""
    return Check(check.name, check.state, message, pod_set_updates=check.pod_set_updates)
