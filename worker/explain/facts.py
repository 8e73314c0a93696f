"""What could be read about one job. Any part may be missing, and `notes` says why."""

from typing import NamedTuple

from msgspec import Struct, field

from worker.api import keys
from worker.api.pointer import dig
from worker.api.workload import Flavor, OwnerReference, Workload
from worker.explain.queueing.demand import Demand
from worker.explain.queueing.never import Never
from worker.explain.queueing.standing import Cluster, Standing
from worker.kinds.kind import Kind
from worker.kube.errors import ApiError
from worker.kube.resources import Resource
from worker.manifests import Object
from worker.podset.resolve import SchedulingClass
from worker.unit.owner import Owner
from worker.unit.unit import Binding, Observed, Unit

_PROGRESS = ("CreatedWorkload", "UpdatedWorkload", "DeletedWorkload", "Started", "Stopped")
_CHECKED = ("ErrWorkloadCompose", "RestartBackoff", "SchedulingFailure", "UnreadableJob")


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
    owner_gone: bool = False  # For certain, and not just out of sight.
    seen: Observed | None = None  # What a worker would decide on. None for a job that is not Usher's to run.
    binding: Binding | None = None
    group: str = ""  # That of the pod in `found`, if they are queued as one.
    saw_pods: bool = True
    flavors: dict[str, Flavor] = field(default_factory=dict)
    unknown_flavors: set[str] = field(default_factory=set)  # They may well exist.
    scheduling_class: SchedulingClass | None = None
    events: list[Moment] = field(default_factory=list)
    creations: list[Moment] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    saw_all_workloads: bool = True
    demand: Demand | None = None
    cluster: Cluster | None = None  # Its queues, while it wants quota.
    never: Never | None = None
    doubt: str = ""  # Why it most likely will never run, where that cannot be known.
    standing: Standing | None = None  # Set by `waiting.read_standing`, as it takes every Workload.

    @property
    def reference(self) -> OwnerReference | None:
        return self.found.reference if self.found else self.workload.owner if self.workload else None

    @property
    def subject(self) -> str:
        if self.group:
            return f"pod group {self.group}"
        if self.reference:
            return spelled(self.reference)
        return f"workload/{self.workload.name}" if self.workload else ""

    @property
    def unit(self) -> Unit | None:
        return Unit(self.seen, self.seen.owner) if self.seen and self.seen.owner else None

    def owners_events(self, since: str | None = None) -> list[Moment]:
        """The latest first. Those on the Workload are Kueue's, such as that it once found no quota."""
        source = f"{self.found.resource.kind} event" if self.found else ""
        events = (event for event in self.events if event.source == source and event.time >= (since or ""))
        return sorted(events, key=lambda event: event.time)[::-1]

    def standing_warning(self, since: str | None = None) -> Moment | None:
        """The latest, unless the job has moved on since. An Event stays when its cause is mended."""
        for event in self.owners_events(since):
            if event.reason in _PROGRESS:
                break
            if event.warning and not (self.seen and self._is_checked_here(event)):
                return event
        return None

    def _is_checked_here(self, warning: Moment) -> bool:
        """If its cause were still there, the workers' rules would have found it just now."""
        if warning.reason == "Refused":  # But only the API server knows how many pod sets are too many.
            return not (self.owner and f"it has {len(self.owner.pod_sets)} pod sets" in warning.message)
        return warning.reason.endswith("NotFound") or warning.reason in _CHECKED

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def note_unread(self, what: str, error: ApiError) -> None:
        why = "you lack the permission (403 Forbidden)" if error.code == 403 else str(error).rstrip(".")
        self.note(f"{what} could not be read: {why}.")


def spelled(reference: OwnerReference) -> str:
    return f"{reference.kind.lower()}/{reference.name}"


def has_queue_label(obj: Object) -> bool:
    """Or the mark of a job that is held for want of one."""
    labels = (keys.QUEUE_NAME, keys.GATED_QUEUE_NAME, keys.UNLABELLED)
    return any(dig(obj, "metadata", "labels", label) for label in labels)


def flavor_names(workload: Workload) -> set[str]:
    return (
        {name for each in workload.admission.assignments for name in each.flavors}
        if workload.admission
        else set()
    )
