"""A declaration's `writeAt`: where a start writes, if that is not in the templates."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from worker.api.placement import Placement, placement_of, with_placement
from worker.api.podset import PodSet
from worker.api.pointer import Steps, absent_maps, dig, pointer
from worker.kinds.declaration import WriteAt
from worker.kinds.draft import PodSetDraft
from worker.unit.overlay import Entry, Overlay, Step
from worker.unit.site import Site

Object = dict[str, Any]

NAME, INDEX, ITEM = "$name", "$index", "item."
_STEP = re.compile(r"\[(\w+)=([^]]+)\]|(\$?[\w/-]+)")


class Overlays:
    """Its methods raise ValueError."""

    def __init__(self, write_at: WriteAt) -> None:
        self._write_at, self._in_item = write_at, write_at.path.startswith(ITEM)
        self._steps = steps_in(write_at.path.removeprefix(ITEM))

    def over_drafts(self, obj: Object, drafts: Sequence[PodSetDraft]) -> list[PodSetDraft]:
        laid, taken = [], Counter[str]()
        for draft in drafts:
            item = draft.item if self._in_item else ()
            site, placement = self._site(
                obj, item, draft.name, taken[pointer(item)], placement_of(draft.template)
            )
            taken[pointer(item)] += 1
            template = with_placement(draft.template, placement)
            site = replace(site, count_pointers=draft.site.count_pointers)
            laid.append(replace(draft, template=template, site=site, starts_live=True))
        return laid

    def over_started(self, obj: Object, pod_sets: Sequence[PodSet]) -> list[tuple[PodSet, Site]]:
        """For pod sets as they were before their start, whose placement has what the job itself put here."""
        laid = []
        for index, pod_set in enumerate(pod_sets):
            _, held = self._site(obj, (), pod_set.name, index, Placement())
            site, placement = self._site(obj, (), pod_set.name, index, pod_set.placement - held)
            laid.append((replace(pod_set, placement=placement), site))
        return laid

    def _site(
        self, obj: Object, item: Steps, name: str, index: int, template: Placement
    ) -> tuple[Site, Placement]:
        """With what the pods get."""
        steps = [_filled(step, name, index) for step in self._steps]
        split = next((at for at, step in enumerate(steps) if not isinstance(step, str)), len(steps))
        root = [*item, *map(str, steps[:split])]
        overlay = Overlay(tuple(steps[split:]), self._write_at.flat, self._write_at.replaces_tolerations)
        site = Site(pointer(root), absent=absent_maps(obj, root[:-1]), inherited=template, overlay=overlay)
        return site, overlay.laid_over(template, overlay.held(dig(obj, *root)))


def steps_in(path: str) -> list[str | Entry]:
    return [field or Entry(key, value) for key, value, field in _STEP.findall(path)]


def _filled(step: Step, name: str, index: int) -> Step:
    if isinstance(step, Entry):
        return Entry(step.key, name) if step.value == NAME else step
    return name if step == NAME else index if step == INDEX else step
