"""A write to an owner: the object before and after it, as its kind reads them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from worker.api import keys
from worker.api.podset import pod_set_of
from worker.kinds.draft import PodSetDraft, Refusal
from worker.kinds.kind import MALFORMED, Kind
from worker.kinds.limits import check_pod_sets
from worker.unit.owner import Owner
from worker.webhook.review import Object, metadata_of


class Sizing(NamedTuple):
    drafts: list[PodSetDraft]
    failure: str = ""


class Version:
    """One state of an owner. Each reading is made once, and only if a rule asks for it."""

    def __init__(self, kind: Kind, obj: Object) -> None:
        self.kind, self.obj = kind, obj
        self.metadata = metadata_of(obj)
        self.labels = self.metadata.labels or {}
        self.annotations = self.metadata.annotations or {}
        self.queue = self.labels.get(kind.queue_label, "")

    @cached_property
    def owner(self) -> Owner:
        return self.kind.read(self.obj)

    @cached_property
    def sizing(self) -> Sizing:
        if self.kind.references:  # Only a worker fetches what would size it.
            return Sizing([])
        try:
            drafts = self.kind.drafts(self.obj)
            check_pod_sets(drafts, least=0 if self.kind.by_pod else 1)
            for draft in drafts:
                pod_set_of(draft.entry())
        except Refusal as error:
            return Sizing([], str(error))
        except MALFORMED as error:
            return Sizing(
                [], f"the declaration of {self.kind.resource} cannot size it ({error}). Mend either"
            )
        return Sizing(drafts)

    @property
    def drafts(self) -> list[PodSetDraft]:
        return self.sizing.drafts

    @property
    def queued(self) -> bool:
        marked = keys.UNLABELLED in self.labels and self.kind.queue_of(self.metadata) is not None
        return (bool(self.queue) or marked) and not self.owner.ignored

    @property
    def running(self) -> bool:
        return not (self.kind.hold.waiting(self.owner) or self.owner.outcome)

    @property
    def records(self) -> dict[str, str]:
        """The annotations in which the workers keep their state."""
        return {
            key: value
            for key, value in self.annotations.items()
            if key.startswith(keys.USHER) or key == keys.STOPPING
        }


@dataclass(frozen=True)
class Change:
    kind: Kind
    new: Version
    old: Version | None = None
    trusted: bool = False

    @classmethod
    def of(cls, kind: Kind, new: Object, old: Object | None = None, *, trusted: bool = False) -> "Change":
        return cls(kind, Version(kind, new), None if old is None else Version(kind, old), trusted)

    @property
    def queued_before(self) -> Version | None:
        """The old version, if that was in a queue already."""
        return self.old if self.old and self.old.queued else None

    @property
    def moves_the_hold(self) -> bool:
        """A trusted user's start, stop or uninstall, which nothing may stand in the way of."""
        if not (self.trusted and (old := self.queued_before)):
            return False
        hold = self.kind.hold
        return bool(hold.lifted(old.owner, self.new.owner) or hold.lifted(self.new.owner, old.owner))

    @property
    def rightful_records(self) -> dict[str, str]:
        """The records that the workers may have written. Outside a queue, nobody guards those of a start."""
        if self.old is None:  # This one a MultiKueue manager writes for its workers.
            sent = keys.MULTIKUEUE_ORIGIN in self.new.labels
            return {key: value for key, value in self.new.records.items() if sent and key == keys.PROGRESS}
        return {
            key: value
            for key, value in self.old.records.items()
            if self.queued_before or key not in (keys.SEATS, keys.APPLIED)
        }
