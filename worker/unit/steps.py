"""What a decision can ask for. A write carries the object as observed, whose version is its condition."""

from enum import StrEnum
from typing import Any, ClassVar

from msgspec import Struct

from worker.api.pointer import Op
from worker.api.workload import Workload
from worker.unit.owner import Owner
from worker.unit.pod import Pod


class Notice(Struct, frozen=True):
    """An Event on the owner, which may be dropped under load."""

    reason: str
    message: str
    warning: bool = False


class Reason(StrEnum):
    """Why there is nothing to do."""

    GONE = "gone"
    FINISHED = "finished"
    NOT_QUEUED = "not queued"
    REFUSED = "refused"
    PREBUILT = "prebuilt workload"
    FAILED = "failed"
    WORKLOAD_FINISHED = "workload finished"
    WORKLOAD_DELETING = "workload being deleted"
    PODS_STOPPING = "pods stopping"
    PODS_LEFT_RUNNING = "pods left running"
    ON_HOLD = "on hold"
    QUOTA = "quota"
    CHECKS = "checks"
    NO_PODS_YET = "no pods yet"
    RUNNING = "running"


class Wait(Struct, frozen=True):
    reason: Reason
    recheck: bool = False  # What it waits for may send no change.
    notices: tuple[Notice, ...] = ()
    within: float = 0  # As `recheck`, for what is in no hurry: the most seconds until the next look.


class Stuck(Struct, frozen=True):
    reason: str
    message: str


class Part(StrEnum):
    OWNER = "owner"
    WORKLOADS = "workloads"
    GATED_PODS = "gated pods"  # With the owner and the Workloads: all but the other pods.


class ReadLive(Struct, frozen=True):
    only: Part | None = None


class ReadReferences(Struct, frozen=True):
    flavors: tuple[str, ...] = ()
    workload_priority: str = ""
    pod_priority: str = ""


class ReadSchedulingClass(Struct, frozen=True):
    name: str


class Write(Struct, frozen=True, kw_only=True):
    name: ClassVar[str]  # The `step` of logs and metrics.
    notices: tuple[Notice, ...] = ()


class PatchOwner(Write, frozen=True):
    subresource: ClassVar[str] = ""
    owner: Owner
    ops: list[Op]


class Start(PatchOwner, frozen=True):
    name = "start"


class Seat(PatchOwner, frozen=True):
    name = "seat"
    needs_listing: bool = True  # Or else, of its pods, only the gated ones need be read.


class Record(PatchOwner, frozen=True):
    """Only `usher/applied` changes."""

    name = "record"


class Reapply(PatchOwner, frozen=True):
    name = "reapply"


class PrepareStop(PatchOwner, frozen=True):
    name = "prepare_stop"


class Stop(PatchOwner, frozen=True):
    name = "stop"


class ClearStartTime(PatchOwner, frozen=True):
    name = "clear_start_time"
    subresource = "status"


class Restore(PatchOwner, frozen=True):
    name = "restore"


class WriteFence(PatchOwner, frozen=True):
    name = "fence"


class Tidy(PatchOwner, frozen=True):
    name = "tidy"


class TidyStatus(Tidy, frozen=True):
    subresource = "status"


class RestoreChildren(Write, frozen=True):
    name = "restore_children"
    patches: list[ClearStartTime | Restore]  # Each of a child Job.


class StopChildren(Write, frozen=True):
    name = "stop"
    patches: list[Stop]


class Ungate(Write, frozen=True):
    name = "start"
    patches: list[tuple[Pod, list[Op]]]
    needs_listing: bool = True


class TidyPods(Write, frozen=True):
    name = "tidy"
    patches: list[tuple[Pod, list[Op]]]


class DeletePods(Write, frozen=True):
    name = "stop"
    pods: list[Pod]


class Create(Write, frozen=True):
    name = "create"
    body: dict[str, Any]


class Delete(Write, frozen=True):
    name = "delete"
    workload: Workload


class DeleteOwner(Write, frozen=True):
    name = "delete_job"
    owner: Owner


class PatchWorkload(Write, frozen=True):
    subresource: ClassVar[str] = "status"
    workload: Workload
    patch: list[Op] | dict[str, Any]


class Update(PatchWorkload, frozen=True):
    name = "update"
    subresource = ""


class Adopt(PatchWorkload, frozen=True):
    name = "adopt"
    subresource = ""


class RemoveFinalizer(PatchWorkload, frozen=True):
    name = "remove_finalizer"
    subresource = ""


class Release(PatchWorkload, frozen=True):
    name = "release"


class Requeue(PatchWorkload, frozen=True):
    name = "requeue"


class Finish(PatchWorkload, frozen=True):
    name = "finish"


class Fail(PatchWorkload, frozen=True):
    name = "fail"


class Reclaim(PatchWorkload, frozen=True):
    name = "reclaim"


class PodsReady(PatchWorkload, frozen=True):
    name = "pods_ready"


class CarryTime(PatchWorkload, frozen=True):
    name = "carry_time"


class AwaitPods(PatchWorkload, frozen=True):
    name = "await_pods"


class Report(Write, frozen=True):
    """Create the SchedulingFailure Event, and only then take the finalizer off."""

    name = "report"
    message: str
    field: str
    then: RemoveFinalizer


Step = (
    (Wait | Stuck | ReadLive | ReadReferences | ReadSchedulingClass)
    | (Start | Seat | Record | Reapply | PrepareStop | Stop | ClearStartTime | Restore | WriteFence | Tidy)
    | (RestoreChildren | StopChildren | Ungate | DeletePods | AwaitPods | CarryTime | Adopt)
    | (TidyPods | DeleteOwner | Requeue)
    | (Create | Delete | Update | RemoveFinalizer | Release | Finish | Fail | Reclaim | PodsReady | Report)
)
