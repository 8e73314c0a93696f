"""What a seating writes on the owner, and how that stays cheap for a large one.

Its pods each take their seat along as they are ungated, so the owner need not list them all. It keeps a count
of them, `taken`, which is never too low: every seating raises it, in the same conditional write, and only a
listing of the pods lowers it. While that count leaves room, new pods are seated with no listing.
"""

from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import assign
from worker.text import digest
from worker.unit.annotations import ANNOTATIONS, Applied, encode_seats
from worker.unit.pod import Pod
from worker.unit.steps import Seat
from worker.unit.unit import Unit

FEW_PODS = 64
# A listing clears the owner of the seats that pods have taken along. Spaced by the owner's size,
# listings cost each pod the same.
LEAST_STRIDE, MOST_LISTINGS = 64, 16
LISTED_FOR_A_READ = 4  # Reading one pod by name costs about as much as listing so many.


def seated(unit: Unit) -> list[Pod]:
    """A pod with no gate counts, however that came about."""
    seats = set(unit.owner.seats)
    return [pod for pod in unit.pods if pod.uid in seats or not pod.gated]


def is_large(unit: Unit) -> bool:
    """Never a group of pods: each pass lists those."""
    return unit.seen.kind_name != "Pod" and _size(unit) > FEW_PODS


def seat(unit: Unit, entering: list[Pod], applied: Applied) -> Seat:
    owner, sitting = unit.owner, seated(unit)
    kept = _needed_seats(unit) if unit.seen.live else set(owner.seats)
    seats = kept | {pod.uid for pod in entering}
    known = {pod.uid for pod in sitting}
    taken, added = unit.tally(sitting), unit.tally(pod for pod in entering if pod.uid not in known)
    pod_sets = {}
    for name, given in applied.pod_sets.items():
        before = taken[name] if unit.seen.live else max(taken[name], given.taken or 0)
        pod_sets[name] = replace(given, taken=before + added[name] if is_large(unit) else None)
    written = encode_seats(seats or owner.seats[:1])  # With none, it would look as if it waited.
    counted = digest(written) if is_large(unit) else ""
    changes = {
        keys.SEATS: written,
        keys.APPLIED: replace(applied, pod_sets=pod_sets, counted_seats=counted).encode(),
        keys.SCHEDULING_FAILURE: None,
    }
    return Seat(owner, assign(owner.obj, ANNOTATIONS, changes))


def fit_by_the_count(unit: Unit, entering: list[Pod], applied: Applied, room: dict[str, int]) -> bool:
    """Whether they may be seated with no listing. `room` is what the pods in sight would then leave."""
    if applied.counted_seats != digest(encode_seats(unit.owner.seats)):
        return False  # In a rollout, an earlier release seats pods and leaves the count as it is.
    in_sight, added, total = unit.tally(seated(unit)), unit.tally(entering), 0
    for name, given in applied.pod_sets.items():
        if given.taken is None or (added[name] and given.taken - in_sight[name] > room[name]):
            return False
        total += max(given.taken, in_sight[name])
    return total % _stride(unit) + len(entering) < _stride(unit)


def few_are_gated(unit: Unit) -> bool:
    """So few that reading them by name costs less than a listing."""
    gated = sum(pod.copies for pod in unit.pods if pod.gated)
    return is_large(unit) and gated * LISTED_FOR_A_READ <= sum(pod.copies for pod in unit.pods)


def has_spare_seats(unit: Unit) -> bool:
    """Enough to be worth a write of their own, as after a start of many pods at once."""
    spare = len(unit.owner.seats) - max(len(_needed_seats(unit)), 1)
    return is_large(unit) and spare > (FEW_PODS if unit.seen.live else _stride(unit))


def _needed_seats(unit: Unit) -> set[str]:
    pods = (pod for pod in unit.pods if pod.gated or pod.seated_by != unit.owner.uid)
    return {pod.uid for pod in pods}.intersection(unit.owner.seats)


def _size(unit: Unit) -> int:
    return sum(pod_set.count for pod_set in unit.owner.pod_sets)


def _stride(unit: Unit) -> int:
    return max(LEAST_STRIDE, _size(unit) // MOST_LISTINGS)
