"""Where a pod set's scheduling fields are written in its owner."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from worker.api.placement import Placement
from worker.api.pointer import Op, Steps, absent_maps, dig, pointer, put, remove, steps_of
from worker.unit.overlay import Overlay

_IN_A_TEMPLATE = {
    "labels": "/metadata/labels",
    "annotations": "/metadata/annotations",
    "nodeSelector": "/spec/nodeSelector",
    "tolerations": "/spec/tolerations",
    "schedulingGates": "/spec/schedulingGates",
}


class Site(Struct, frozen=True, omit_defaults=True):
    """Enough to patch the owner without having it at hand, which is what makes a start one request."""

    root: str  # A JSON pointer.
    layout: dict[str, str] = {}  # Each field's pointer under `root`, where it is not as in a pod template.
    absent: dict[str, Any] = {}  # What to create before writing below it, by pointer and outermost first.
    inherited: Placement = Placement()  # Values that reach the pods by another route, and are not written.
    kept_labels: dict[str, str] = {}  # Labels that are not part of the pod set, and must stay.
    count_pointers: tuple[str, ...] = ()  # Where partial admission writes the count.
    raised_pointers: tuple[str, ...] = ()  # Where it no longer may, and a restore still does.
    overlay: Overlay | None = None  # Where `root` is no template. All of that is then `inherited`.

    @classmethod
    def of_template(cls, obj: dict[str, Any], steps: Steps) -> "Site":
        absent = absent_maps(obj, [*steps, "metadata"]) | absent_maps(obj, [*steps, "spec"])
        return cls(pointer(steps), absent=absent)

    def writes(self, current: Placement, wanted: Placement) -> list[Op]:
        """A map is written key by key, as a snapshot has only digests of the annotations that stay."""
        held, ops = self.own(current).as_fields(), list[Op]()
        for field, value in self.own(wanted).as_fields().items():
            if value == (old := held[field]):
                continue
            path = self.root + (self.layout.get(field) or _IN_A_TEMPLATE[field])
            if isinstance(value, dict) and value and old:
                ops += [remove(path + pointer([key])) for key in old if key not in value]
                ops += [put(path + pointer([key]), new) for key, new in value.items() if old.get(key) != new]
            else:
                ops.append(put(path, value) if value else remove(path))
        return ops

    def own(self, placement: Placement) -> Placement:
        """What the fields here must hold for the pods to get `placement`."""
        inherited = self.inherited
        return Placement(
            without(placement.labels, inherited.labels) | self.kept_labels,
            without(placement.annotations, inherited.annotations),
            without(placement.node_selector, inherited.node_selector),
            tuple(
                toleration for toleration in placement.tolerations if toleration not in inherited.tolerations
            ),
            tuple(gate for gate in placement.gates if gate not in inherited.gates),
        )


def overlaying(obj: dict[str, Any], changes: Iterable[tuple[Site, Placement, Placement]]) -> list[Op]:
    """From each site's current placement to the wanted. A root is written whole, as sites may share it."""
    roots: dict[str, Any] = {}
    for site, current, wanted in changes:
        if overlay := site.overlay:
            needed = overlay.needed(site.inherited, wanted)
            if needed != overlay.needed(site.inherited, current):
                root = roots.get(site.root, dig(obj, *steps_of(site.root)))
                roots[site.root] = overlay.holding(root, needed)
    return [put(path, value) if value else remove(path) for path, value in roots.items()]


def with_parents(sites: Iterable[Site], ops: list[Op]) -> list[Op]:
    """Put in front of `ops` the creation of each absent parent that they need."""
    absent: dict[str, Any] = {}
    for site in sites:
        absent |= site.absent
    needed = (path for path in absent if any(op["path"].startswith(path + "/") for op in ops))
    return [*(put(path, absent[path]) for path in needed), *ops]


def without(values: dict[str, str], others: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if key not in others}
