"""The `usher/` annotations on an owner. Users' objects keep them, so their forms only ever grow."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from worker.api.placement import Placement

ANNOTATIONS = ("metadata", "annotations")

Action = Literal["release", "fail", "discard"]


class Fence(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The decision to free a Workload's quota. It moves the owner's version, which voids old starts."""

    uid: str
    resource_version: str
    action: Action
    reason: str
    active: bool = True  # What the Workload's replacement must have in `spec.active`.

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def decode_fence(text: str | None) -> Fence | None:
    if text is None:
        return None
    try:
        return msgspec.json.decode(text, type=Fence)
    except msgspec.DecodeError:
        # It names no Workload, but still keeps the owner from being started on snapshots.
        return Fence("", "", "release", "unreadable")


def encode_seats(uids: Iterable[str]) -> str:
    return ",".join(sorted(uids))


def decode_seats(text: str | None) -> tuple[str, ...]:
    return tuple(uid for uid in (text or "").split(",") if uid)


def encode_seat(owner_uid: str, pod_uid: str) -> str:
    return f"{owner_uid}/{pod_uid}"


def decode_seat(text: str, pod_uid: str) -> str:
    """The owner's uid, or nothing if it was copied from another pod."""
    owner_uid, _, seated = text.partition("/")
    return owner_uid if seated == pod_uid else ""


Successes = dict[str, frozenset[str]]  # By pod set, digests of its pods' uids.


def encode_successes(successes: Successes) -> str:
    return msgspec.json.encode(successes, order="sorted").decode()


def decode_successes(text: str | None) -> Successes:
    try:
        return msgspec.json.decode(text, type=Successes) if text else {}
    except msgspec.DecodeError:
        return {}


class AppliedPodSet(Struct, frozen=True, omit_defaults=True):
    count: int  # How many pods may run. Under one Workload it only falls.
    info: Placement  # All that the admission gives them.
    own: Placement = Placement()  # The part of it that the template had already.
    asked: int | None = None  # The count, before a partial admission lowered it.
    later: Placement | None = None  # What an elastic job's new pods get, where that is not `info`.
    taken: int | None = None  # Of a large owner's seats: no more pods than this have one.

    @property
    def for_pods(self) -> Placement:
        return self.info if self.later is None else self.later


class Applied(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What a start gave the owner. Later pods get the same, and a restore takes just that away."""

    workload: str
    admission: str  # Tells this admission from the Workload's others.
    pod_sets: dict[str, AppliedPodSet]
    starts: int = 1  # Under this admission.
    started_at: int = 0  # The last of them, in seconds since 1970.
    reapplied_at: int = 0  # When it was put back in the templates, after an edit took it out.
    restored: bool = False
    honoured: str = ""  # For an owner that was found running at another size: a digest of what it asked for.
    rejection: str = ""  # Why the admission could not be stored.
    counted_seats: str = ""  # A digest of the owner's seats when `taken` was written. Others void that count.

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def decode_applied(text: str | None) -> Applied | None:
    """Without a readable one, the Workload tells what was applied."""
    try:
        return msgspec.json.decode(text, type=Applied) if text else None
    except (msgspec.DecodeError, RecursionError):
        return None
