"""A place in an owner whose scheduling fields its operator lays over a pod template that is elsewhere."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from worker.api.placement import Placement, placement_of


class Entry(Struct, frozen=True):
    """The item of a list that has this value under this key."""

    key: str
    value: str


Step = str | int | Entry


class Overlay(Struct, frozen=True, omit_defaults=True):
    below: tuple[Step, ...] = ()  # From the site's root, which is the first list on the way, if any.
    flat: bool = False  # It has the fields side by side, with no `metadata` and `spec`.
    replaces_tolerations: bool = False

    def held(self, root: Any) -> Placement:
        """Raises ValueError if something on the way is of another shape."""
        for step in self.below:
            root = _child(root, step)
        return placement_of({"metadata": root, "spec": root} if self.flat else root or {})

    def laid_over(self, template: Placement, held: Placement) -> Placement:
        added = held - template
        replaced = self.replaces_tolerations and held.tolerations
        return Placement(
            template.labels | held.labels,
            template.annotations | held.annotations,
            template.node_selector | held.node_selector,
            held.tolerations if replaced else template.tolerations + added.tolerations,
            template.gates + added.gates,
        )

    def needed(self, template: Placement, wanted: Placement) -> Placement:
        """What it must hold for the pods to get `wanted`."""
        whole = self.replaces_tolerations and wanted.tolerations != template.tolerations
        return replace(wanted - template, tolerations=wanted.tolerations) if whole else wanted - template

    def holding(self, root: Any, placement: Placement) -> Any:
        """A copy of `root`."""
        for field, value in placement.as_fields().items():
            within = () if self.flat else ("metadata" if field in ("labels", "annotations") else "spec",)
            root = _with(root, (*self.below, *within, field), value)
        return root


def _child(parent: Any, step: Step) -> Any:
    if parent is None:
        return None
    if isinstance(step, str) and isinstance(parent, dict):
        return parent.get(step)
    if isinstance(step, str) or not (
        isinstance(parent, list) and all(isinstance(item, dict) for item in parent)
    ):
        raise ValueError("writeAt.path: the object has something of another shape there")
    if isinstance(step, int):
        return parent[step] if step < len(parent) else None
    return next((item for item in parent if item.get(step.key) == step.value), None)


def _with(parent: Any, steps: Sequence[Step], value: Any) -> Any:
    """What is left empty goes, up to the last list. Kueue's integrations count on what is above that."""
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    child = _with(_child(parent, step), rest, value)
    if isinstance(step, str):
        stays = child or not all(isinstance(each, str) for each in rest[1:])
        return {key: item for key, item in (parent or {}).items() if key != step} | (
            {step: child} if stays else {}
        )
    items = list(parent or ())
    if isinstance(step, int):
        items += [{}] * (step + 1 - len(items))
        items[step] = child
        while items and not items[-1]:
            items.pop()
        return items
    # It goes last, since of several patches the last wins.
    others = [item for item in items if item.get(step.key) != step.value]
    return [*others, child | {step.key: step.value}] if child.keys() - {step.key} else others
