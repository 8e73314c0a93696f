"""Which binding a unit has. Only what is observed decides, so snapshots and a live read agree."""

from worker.lifecycle.grouped import GroupName
from worker.lifecycle.prebuilt import Prebuilt
from worker.lifecycle.slices import Slices
from worker.unit.unit import Binding, Observed, Unit

_SLICES = Slices()


def binding_of(seen: Observed, usual: Binding) -> Binding:
    """`usual` is that of its source, for a unit that asks for no other."""
    if _is_prebuilt(seen):
        return usual.prebuilt() if isinstance(usual, GroupName) else Prebuilt()
    if (seen.owner and seen.owner.elastic) or any(each.slice_name for each in seen.workloads):
        return _SLICES
    return usual


def _is_prebuilt(seen: Observed) -> bool:
    """Also for an owner that names none any more, until it has done with the one that it had."""
    if seen.owner is None or seen.owner.prebuilt:
        return seen.owner is not None
    adopted = [each for each in seen.workloads if each.adopted]
    return bool(adopted) and any(each in adopted for each in Unit(seen, seen.owner).workloads)
