"""What Usher knows of an owner and its pods, whatever their kind."""

from typing import Any, Literal

from msgspec import Struct

from worker.api.placement import Placement
from worker.api.podset import PodSet
from worker.api.pointer import Op
from worker.api.workload import OwnerReference
from worker.unit.annotations import Fence
from worker.unit.site import Site

Outcome = Literal["Succeeded", "Failed"]


class Details(Struct, frozen=True):
    """What only a live read has. None of it may reach Redis or a log."""

    obj: dict[str, Any]
    entries: list[dict[str, Any]]  # The Workload's `spec.podSets`, whole templates included.
    message: str = ""


class Owner(Struct, frozen=True, omit_defaults=True, tag="o"):
    namespace: str
    name: str
    uid: str
    version: str
    queue: str | None = None
    controller: OwnerReference | None = None
    deleting: bool = False

    ignored: bool = False
    refusal: str = ""  # Why it can get no Workload.
    fault: str = ""  # Why it could not be read. Then nothing below is sure but `suspended`.

    suspended: bool = False
    active: bool = False  # By its status alone; its pods may say more.
    ready: bool | None = None  # None leaves it to its pods.
    outcome: Outcome | None = None
    stopping: bool = False  # A staged stop was begun.
    start_time_set: bool = False  # Its templates are frozen until `status.startTime` is removed.

    pod_sets: tuple[PodSet, ...] = ()
    sites: tuple[Site, ...] = ()  # One for each pod set.
    needed: dict[str, int] = {}  # How many pods of each set make it ready.
    prepare: tuple[Op, ...] = ()  # Goes before any write to the sites.
    due: tuple[Op, ...] = ()  # What its adapter wants written to it before anything else is done.
    starts_live: bool = False  # The start writes a pod spec, which a snapshot may not hold.
    reclaimable: dict[str, int] = {}

    priority_class: str = ""
    max_seconds: int | None = None
    gated_by: str = ""

    fence: Fence | None = None
    failure: str | None = None
    seats: tuple[str, ...] = ()

    details: Details | None = None


class Pod(Struct, frozen=True, omit_defaults=True, tag="p"):
    name: str
    uid: str
    version: str
    pod_set: str = ""
    gated: bool = False  # By Usher's gate.
    exited: bool = False
    deleting: bool = False
    ready: bool = False
    placement: Placement = Placement()  # Live reads only.
