from typing import Any

from worker.kinds.draft import Draft
from worker.kinds.owner import Owner


class Adapter:
    """What YAML cannot say about a kind. A method raises `Refusal`, or ValueError for a malformed object."""

    # Suspend, remove `status.startTime`, restore: three writes, where other kinds take one.
    staged_stop = False
    # How many pod sets a declaration gives it. With none, it makes its own.
    declared_pod_sets = 0

    def drafts(self, obj: dict[str, Any], declared: list[Draft]) -> list[Draft]:
        return declared

    def refine(self, obj: dict[str, Any], owner: Owner) -> Owner:
        """Has the last word on an owner that was read without fault."""
        return owner
