"""What could be read about one job. Any part may be missing, and `notes` says why."""

from typing import NamedTuple

from msgspec import Struct, field

from worker.api import keys
from worker.api.pointer import dig
from worker.api.workload import Flavor, OwnerReference, Workload
from worker.kinds.kind import Kind
from worker.kube.resources import Resource
from worker.manifests import Object
from worker.podset.resolve import SchedulingClass
from worker.unit.owner import Owner
from worker.unit.pod import Pod


class Found(NamedTuple):
    resource: Resource
    obj: Object

    @property
    def reference(self) -> OwnerReference:
        metadata = self.obj["metadata"]
        return OwnerReference(
            self.resource.api_version, self.resource.kind, metadata["name"], metadata.get("uid", "")
        )


class Moment(Struct, frozen=True):
    time: str
    source: str
    reason: str
    message: str = ""
    warning: bool = False


class Facts(Struct):
    namespace: str
    workload: Workload | None = None
    priority: int | None = None
    found: Found | None = None  # The owner, of whatever kind.
    kind: Kind | None = None
    owner: Owner | None = None  # The same as a worker reads it, where its kind is known.
    pods: tuple[Pod, ...] | None = None  # Of a kind that is held by gates, where they could be read.
    flavors: dict[str, Flavor] = field(default_factory=dict)
    unknown_flavors: set[str] = field(default_factory=set)  # They may well exist.
    scheduling_class: SchedulingClass | None = None
    events: list[Moment] = field(default_factory=list)
    creations: list[Moment] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    saw_all_workloads: bool = True

    @property
    def reference(self) -> OwnerReference | None:
        return self.found.reference if self.found else self.workload.owner if self.workload else None

    @property
    def subject(self) -> str:
        if self.reference:
            return spelled(self.reference)
        return f"workload/{self.workload.name}" if self.workload else ""

    def last_warning(self, since: str | None = None) -> Moment | None:
        """On the owner. Those on the Workload are Kueue's, such as that it once found no quota."""
        source = f"{self.found.resource.kind} event" if self.found else ""
        warnings = [
            event
            for event in self.events
            if event.warning and event.source == source and event.time >= (since or "")
        ]
        return max(warnings, key=lambda event: event.time, default=None)


def spelled(reference: OwnerReference) -> str:
    return f"{reference.kind.lower()}/{reference.name}"


def has_queue_label(obj: Object) -> bool:
    return any(dig(obj, "metadata", "labels", label) for label in (keys.QUEUE_NAME, keys.GATED_QUEUE_NAME))


def flavor_names(workload: Workload) -> set[str]:
    return (
        {name for each in workload.admission.assignments for name in each.flavors}
        if workload.admission
        else set()
    )
