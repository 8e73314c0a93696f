from typing import Any

from worker.api.pointer import Op
from worker.kinds.draft import PodSetDraft
from worker.unit.owner import Owner
from worker.unit.verdict import Verdict


class Adapter:
    """What YAML cannot say about a kind. A method raises `Refusal`, or ValueError for a malformed object."""

    # Suspend, remove `status.startTime`, restore: three writes, where other kinds take one.
    staged_stop = False
    # How many pod sets a declaration gives it. With none, it makes its own. None is any number.
    declared_pod_sets: int | None = 0
    # The paths of the templates of those that it makes, for a check against the schema.
    templates: tuple[str, ...] = ()
    # Why no job of its kind can be elastic.
    inelastic = ""

    def referred(self, obj: dict[str, Any], referred: dict[str, Any], /) -> dict[str, Any]:
        """What the owner refers to, as its operator changes that for it."""
        return referred

    def drafts(self, obj: dict[str, Any], declared: list[PodSetDraft]) -> list[PodSetDraft]:
        return declared

    def refine(self, obj: dict[str, Any], owner: Owner) -> Owner:
        """Has the last word on an owner that was read without fault."""
        return owner

    def before_deleting(self, obj: dict[str, Any], pod_sets: set[str]) -> list[Op]:
        """What the owner must hold before a stop deletes pods of these sets. Nothing, once it does."""
        return []

    # The rest is asked by the webhook, of objects that no schema may have checked yet. None of it raises.

    def normalize(self, new: dict[str, Any], old: dict[str, Any] | None) -> Verdict:
        """For every write to an object of the kind, queued or not."""
        return Verdict()

    def as_copied(self, obj: dict[str, Any]) -> dict[str, Any]:
        """A job that MultiKueue is creating, with its labels and spec as this cluster needs them."""
        return obj

    def when_queued(self, obj: dict[str, Any]) -> Verdict:
        """What must change, besides the hold, for it to wait its turn."""
        return Verdict()

    def flaws(self, obj: dict[str, Any]) -> list[str]:
        """What a write to a queued object may not bring in."""
        return []

    def pods_are_made(self, obj: dict[str, Any]) -> bool:
        """Whether its pods wait at the gate with sizes that no edit can reach."""
        return False
