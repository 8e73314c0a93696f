"""The `usher/` annotations on an owner. Users' objects keep them, so their forms only ever grow."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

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
