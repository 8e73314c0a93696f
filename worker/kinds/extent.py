"""How much of one object Usher reads. Each check stops at its limit, and comes before the work.

A process reads one object at a time, so an object that took seconds would hold up everyone else's. The limits
are far above what a Workload takes: a running job that is edited to somewhat more must still be restored.
"""

from collections.abc import Iterable, Iterator, Sized
from itertools import accumulate, islice, repeat
from typing import Any

from worker.kinds.draft import PodSetDraft, Refusal
from worker.kinds.limits import MOST_POD_SETS

Branch = dict[str, Any] | list[Any]

MOST_DRAFTS = 2 * MOST_POD_SETS
MOST_ITEMS = 256
# By one expression. That may take in a status, which can fill etcd's 1.5 MB through no fault of the user's.
MOST_READ = 100_000

_MOST_MAPS = 1024  # In one list. CEL's `map` takes time by the square of that.
_VALUES = ("fields and list items", 30_000)
# What costs far more than any other value, by the field that holds it. Each limit is for the whole object.
_COSTLY = {
    **dict.fromkeys(("containers", "initContainers", "sidecars"), ("containers", 256)),
    **dict.fromkeys(("requests", "limits", "overhead"), ("requests and limits", 2048)),
    **dict.fromkeys(("tolerations", "schedulingGates"), ("tolerations and scheduling gates", 1024)),
}


def check_items(path: str, items: Sized) -> None:
    """For a list of which each item is worked on, as under `forEach`."""
    if len(items) > MOST_ITEMS:
        raise Refusal(
            f"{path} has {len(items)} items, and Usher reads at most {MOST_ITEMS}. "
            f"A Workload takes 1 to {MOST_POD_SETS} pod sets: merge them, or split the job"
        )


def check_object(obj: dict[str, Any]) -> None:
    """Leaves out what its user did not write."""
    metadata = obj.get("metadata")
    written = metadata | {"managedFields": None} if isinstance(metadata, dict) else metadata
    check_value(obj | {"metadata": written, "status": None})


def check_value(value: Branch) -> None:
    counted: dict[str, int] = {}
    for field, branch in _branches(value):
        for what, most in (_COSTLY[field], _VALUES) if field in _COSTLY else (_VALUES,):
            counted[what] = counted.get(what, 0) + len(branch)
            if counted[what] > most:
                raise _too_many(what, most)
        if len(branch) > _MOST_MAPS and isinstance(branch, list) and isinstance(branch[0], dict):
            raise _too_many("objects in one list", _MOST_MAPS)


def few(drafts: Iterable[PodSetDraft]) -> list[PodSetDraft]:
    taken = list(islice(drafts, MOST_DRAFTS + 1))
    if len(taken) > MOST_DRAFTS:
        raise Refusal(f"it has over {MOST_DRAFTS} pod sets, and a Workload takes 1 to {MOST_POD_SETS}")
    return taken


def has_more_values(value: Branch, most: int) -> bool:
    return any(count > most for count in accumulate(len(branch) for _, branch in _branches(value)))


def _too_many(what: str, most: int) -> Refusal:
    return Refusal(f"it has over {most} {what}, which is the most that Usher reads. Use fewer, or split it")


def _branches(value: Branch) -> Iterator[tuple[str, Branch]]:
    """Each map and list, with the field that holds it. One is entered only after it was yielded."""
    unread = [("", value)]
    while unread:
        yield (found := unread.pop())
        inside = found[1].items() if isinstance(found[1], dict) else zip(repeat(""), found[1])
        unread += [each for each in inside if isinstance(each[1], (dict, list))]
