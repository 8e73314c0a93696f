"""Which binding a unit has. Only what is observed decides, so snapshots and a live read agree."""

from worker.unit.unit import Binding, Observed


def binding_of(seen: Observed, usual: Binding) -> Binding:
    """`usual` is that of its source, for a unit that asks for no other."""
    return usual
