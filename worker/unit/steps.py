"""What a decision can ask for. A write carries the object as observed, whose version is its condition."""

from typing import Any

from msgspec import Struct

from worker.api.pointer import Op
from worker.api.workload import Workload
from worker.unit.owner import Owner, Pod

START = "start"
RESTORE = "restore"
PODS_READY = "pods_ready"
RUNNING = "running"


class Notice(Struct, frozen=True):
    """An Event on the owner, which may be dropped under load."""

    reason: str
    message: str
    warning: bool = False


class Wait(Struct, frozen=True):
    reason: str
    recheck: bool = False  # What it waits for may send no change.
    notice: Notice | None = None


class Stuck(Struct, frozen=True):
    reason: str
    message: str


class ReadLive(Struct, frozen=True):
    pass


class ReadReferences(Struct, frozen=True):
    flavors: tuple[str, ...] = ()
    workload_priority: str = ""
    pod_priority: str = ""


class ReadSchedulingClass(Struct, frozen=True):
    name: str


class Write(Struct, frozen=True, kw_only=True):
    name: str  # The `step` of logs and metrics.
    notices: tuple[Notice, ...] = ()


class PatchOwner(Write, frozen=True):
    owner: Owner
    ops: list[Op]
    subresource: str = ""


class CreateWorkload(Write, frozen=True):
    body: dict[str, Any]


class PatchWorkload(Write, frozen=True):
    workload: Workload
    patch: list[Op] | dict[str, Any]
    subresource: str = ""


class DeleteWorkload(Write, frozen=True):
    workload: Workload


class ReportFailure(Write, frozen=True):
    """Create the SchedulingFailure Event, and only then take the finalizer off."""

    message: str
    field: str
    then: PatchWorkload


class PatchPods(Write, frozen=True):
    patches: list[tuple[Pod, list[Op]]]


class DeletePods(Write, frozen=True):
    pods: list[Pod]


Step = Wait | Stuck | ReadLive | ReadReferences | ReadSchedulingClass | Write
