"""What Usher knows of an owner, whatever its kind."""

from typing import Any, Literal

from msgspec import Struct

from worker.api.placement import Placement
from worker.api.podset import PodSet
from worker.api.pointer import Op, pointer, put
from worker.api.workload import OwnerReference
from worker.unit.annotations import ANNOTATIONS, Applied, Fence
from worker.unit.pod import Pod
from worker.unit.site import Site, overlaying, with_parents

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
    edited: bool = False  # Its spec has changed since its creation, as every start and stop makes it.
    annotated: bool = False
    queue: str | None = None  # Empty while it is held with no queue label.
    mark: str = ""  # Its label `usher/unlabelled`.
    controller: OwnerReference | None = None
    deleting: bool = False
    prebuilt: str = ""  # The name of the Workload that it is to adopt.
    dispatched: bool = False  # MultiKueue runs it in another cluster.

    ignored: bool = False
    on_hold: bool = False  # It needs no quota for now.
    refusal: str = ""  # Why it can get no Workload.
    unprepared: bool = False  # The refusal is for want of what the webhook adds.
    fault: str = ""  # What could not be read. The rest is read all the same, since a stop needs little.

    elastic: bool = False  # It grows and shrinks while it runs, through Workload slices.
    counted_live: bool = False  # Its counts are those of another object, which no snapshot shows.
    suspended: bool = False
    held: bool = False  # No new pod of it can run before Usher acts.
    capped: bool = False  # No more of its pods run than were admitted, whatever its counts say.
    scales_down: bool = True  # Or else it runs as many pods as it was started with, whatever its counts say.
    active: bool = False  # By its status alone; its pods may say more.
    ready: bool | None = None  # None leaves it to its pods.
    outcome: Outcome | None = None
    last_words: str | None = None  # Its outcome's message, once it can never run again and has no pod left.
    stops_in_stages: bool = False  # Suspend, remove `status.startTime`, restore.
    stopping: bool = False  # Such a stop was begun.
    restores_when_idle: bool = False  # Its operator refuses a restore while it is active.
    start_time_set: bool = False  # Its templates are frozen until `status.startTime` is removed.

    pod_sets: tuple[PodSet, ...] = ()
    sites: tuple[Site, ...] = ()  # One for each pod set.
    gated_sets: tuple[str, ...] = ()  # Those whose template has Usher's gate.
    needed: dict[str, int] = {}  # How many pods of each set make it ready.
    remaining: dict[str, int] = {}  # How many have yet to end for good, where its status says.
    running: dict[str, int] = {}  # How many run, where its status says.
    pod_revision: str = ""  # What a pod made now would be made from, where its status says.
    prepare: tuple[Op, ...] = ()  # Goes before any write to the sites.
    due: tuple[Op, ...] = ()  # What its adapter wants written to it before anything else is done.
    due_in_status: tuple[Op, ...] = ()
    starts_live: bool = False  # The start writes a pod spec, which a snapshot may not hold.

    priority_class: str = ""  # A WorkloadPriorityClass.
    pod_priority_class: str = ""
    max_seconds: int | None = None
    gated_by: str = ""
    provisioning: dict[str, str] = {}

    fence: Fence | None = None
    failure: str | None = None
    seats: tuple[str, ...] = ()
    applied: Applied | None = None

    pods: tuple[Pod, ...] = ()  # Itself, if it is one.
    details: Details | None = None

    # A snapshot has no object. A step built without it is one that only a live read may decide.
    @property
    def obj(self) -> dict[str, Any]:
        return self.details.obj if self.details else {}

    def annotating(self, values: dict[str, str]) -> list[Op]:
        """Needs no more than a snapshot."""
        if not self.annotated:
            return [put(pointer(ANNOTATIONS), values)]
        return [put(pointer([*ANNOTATIONS, key]), value) for key, value in values.items()]

    def placing(self, placements: list[Placement]) -> list[Op]:
        """The writes that give each pod set's template that placement."""
        changes = list(zip(self.sites, (each.placement for each in self.pod_sets), placements, strict=True))
        ops = [op for site, old, new in changes if site.overlay is None for op in site.writes(old, new)]
        ops += overlaying(self.obj, changes)
        return with_parents(self.sites, [*self.prepare, *ops]) if ops else []
