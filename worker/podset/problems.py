"""Why an admission cannot be applied, in words that name the remedy."""

import json

from msgspec import Struct

from worker.api import keys
from worker.podset.info import KUEUE, TEMPLATE, Conflict, Sourced
from worker.text import cut

# Two of each, with the longest legal key and names, still fit an Event's 1024 bytes.
VALUE_BYTES = 120
ORIGIN_BYTES = 80


class MissingFlavor(Struct, frozen=True):
    """It passes: the flavor may yet be created."""

    name: str


class WrongSetCount(Struct, frozen=True):
    assigned: int
    present: int


Problem = Conflict | MissingFlavor | WrongSetCount


def describe(problem: Problem, *, whole: bool = False) -> str:
    """Unless `whole`, long values are cut so that the text fits an Event."""
    match problem:
        case MissingFlavor(name):
            return f"ResourceFlavor {name} does not exist. Create it, or have Kueue admit the job on another."
        case WrongSetCount(assigned, present):
            return (
                f"the admission assigns {assigned} pod sets, but the job has {present}. "
                "Delete the Workload to queue the job again."
            )
        case Conflict():
            return f"{clash(problem, whole=whole)}. {_remedy(problem)}"


def clash(conflict: Conflict, *, whole: bool = False) -> str:
    return (
        f"conflict in pod set {conflict.pod_set}: {conflict.field} key {cut(conflict.key, 320)} is "
        f"{_side(conflict.held, whole)} but {_side(conflict.offered, whole)}"
    )


def _side(side: Sourced, whole: bool) -> str:
    value, origin = json.dumps(side.value, ensure_ascii=False), str(side.origin)
    if not whole:
        value, origin = cut(value, VALUE_BYTES), cut(origin, ORIGIN_BYTES)
    return f"{value} (from {origin})"


def _remedy(conflict: Conflict) -> str:
    origins = {conflict.held.origin, conflict.offered.origin}
    if origins == {TEMPLATE, KUEUE} and conflict.key.startswith(keys.KUEUE):
        return (
            "Remove that key from the job, which looks copied from a started one; the edit queues it again."
        )
    if TEMPLATE in origins:
        return "Remove or change that key in the job; the edit queues it again."
    return "Make the two agree, then delete the Workload to queue the job again."
