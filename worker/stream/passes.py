"""What a pass is given, and what it leaves behind."""

from enum import Enum
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from worker.api.names import Key
from worker.api.workload import Workload
from worker.lifecycle.snapshots import Outline, Snapshot
from worker.unit.owner import Owner
from worker.unit.pod import Pod

_decode_snapshot = msgspec.msgpack.Decoder(Snapshot | Outline).decode


class Stream(Enum):
    urgent = "u"
    bulk = "b"
    retry = "r"  # For a key whose last pass failed.


class StreamEntry(NamedTuple):
    stream: Stream
    id: bytes
    key: Key


class Backoff(Struct, frozen=True):
    """Why a key is in the delay set. The reason is one of a few words, never a message."""

    reason: str
    attempts: int
    since: float  # On Redis's clock, as `View.now` is.
    delay: float
    stuck: bool


class View(Struct):
    now: float
    backoff: Backoff | None = None
    due: bool = False  # The backoff's delay is over.
    incomplete: bool = False  # Some snapshot is only an outline, or unreadable. Decide nothing from any.
    owner: Owner | None = None
    outdated: bool = False  # A start has written a newer owner than this snapshot.
    workloads: list[Workload] = []
    pods: list[Pod] = []
    admitted_at: dict[str, int] = {}  # By Workload name, in milliseconds, for those not yet timed.
    stored_backoff: bytes = b""  # As read, so that it can be compared with what is there later.

    def add(self, body: bytes) -> None:
        header, _, encoded = body.partition(b"\n")
        snapshot = _decode_snapshot(encoded)
        if isinstance(snapshot, Outline):
            self.incomplete, snapshot = True, snapshot.of
        if isinstance(snapshot, Owner):
            self.owner, self.outdated = snapshot, header.startswith(b"x")
        elif isinstance(snapshot, Workload):
            self.workloads.append(snapshot)
            if since := header[1 : header.index(b" ")]:
                self.admitted_at[snapshot.name] = int(since)
        else:
            copies = header[1 : header.index(b" ")]
            self.pods.append(replace(snapshot, copies=int(copies)) if copies else snapshot)


class PassResult(Struct, frozen=True):
    backoff: Backoff | None = None
    started_version: str = ""  # The owner's, after a start.
    timed: str = ""  # A Workload in `admitted_at` whose owner runs now.
