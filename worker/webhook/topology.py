"""Kueue's rules for topology annotations, which it checks on jobs and not on Workloads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from worker.api.keys import (
    POD_SET_GROUP,
    PREFERRED_TOPOLOGY,
    REQUIRED_TOPOLOGY,
    SLICE_CONSTRAINTS,
    SLICE_SIZE,
    SLICE_TOPOLOGY,
    UNCONSTRAINED_TOPOLOGY,
)
from worker.api.placement import placement_of
from worker.kinds.draft import PodSetDraft
from worker.kinds.topology import topology_request


def topology_flaws(drafts: Sequence[PodSetDraft]) -> Iterator[str]:
    groups: dict[str, list[tuple[int, tuple[str | None, ...]]]] = defaultdict(list)
    for draft in drafts:
        annotations = placement_of(draft.template).annotations
        for flaw in (*_mismatches(annotations), *_slice_sizes(annotations, draft.count)):
            yield f"pod set {draft.name}: {flaw}"
        if POD_SET_GROUP in annotations:
            level = annotations.get(REQUIRED_TOPOLOGY), annotations.get(PREFERRED_TOPOLOGY)
            groups[annotations[POD_SET_GROUP]].append((draft.count, level))
    for name, members in groups.items():
        counts, levels = zip(*members, strict=True)
        if len(members) != 2 or 1 not in counts or len(set(levels)) > 1:
            yield (
                f"{POD_SET_GROUP} {name!r} must be on two pod sets with the same topology, "
                "one of them a single pod"
            )


def _mismatches(annotations: dict[str, str]) -> Iterator[str]:
    present = annotations.keys()
    if len(present & {REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY, UNCONSTRAINED_TOPOLOGY}) > 1:
        yield f"keep only one of {REQUIRED_TOPOLOGY}, {PREFERRED_TOPOLOGY} and {UNCONSTRAINED_TOPOLOGY}"
    if (SLICE_TOPOLOGY in present) != (SLICE_SIZE in present):
        yield f"give both of {SLICE_TOPOLOGY} and {SLICE_SIZE}, or neither"
    if SLICE_CONSTRAINTS in present and present & {SLICE_TOPOLOGY, SLICE_SIZE}:
        yield f"give {SLICE_CONSTRAINTS} or {SLICE_TOPOLOGY}, not both"
    if POD_SET_GROUP in present and (
        present & {SLICE_TOPOLOGY, SLICE_CONSTRAINTS} or not present & {REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY}
    ):
        yield f"{POD_SET_GROUP} needs a required or preferred topology, and no slices"
    if annotations.get(POD_SET_GROUP, "").isdecimal():
        yield f"{POD_SET_GROUP} must not be a number"


def _slice_sizes(annotations: dict[str, str], count: int) -> Iterator[str]:
    request = topology_request(annotations, {})
    layers = request.get("podsetSliceRequiredTopologyConstraints", ())
    sizes = [layer["size"] for layer in layers] or [request.get("podSetSliceSize", 0)]
    if sizes[0] > count:
        yield f"a slice of {sizes[0]} pods is larger than the set. Make it smaller"
    if any(outer % inner for outer, inner in pairwise(sizes)):
        yield f"each size in {SLICE_CONSTRAINTS} must divide the one before it"
