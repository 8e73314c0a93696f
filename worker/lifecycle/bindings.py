"""Which binding a unit has. Only what is observed decides, so snapshots and a live read agree."""

from worker.lifecycle.slices import Slices
from worker.unit.unit import Binding, Observed

_SLICES = Slices()


def binding_of(seen: Observed, usual: Binding) -> Binding:
    """`usual` is that of its source, for a unit that asks for no other."""
    if (seen.owner and seen.owner.elastic) or any(each.slice_name for each in seen.workloads):
        return _SLICES
    return usual
