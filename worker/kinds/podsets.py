"""A declaration's `podSets`, applied to an object."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from worker.api.placement import Placement, placement_of
from worker.api.pointer import Steps, dig, pointer
from worker.api.requests import covered
from worker.kinds import extent
from worker.kinds.declaration import PodSetRule
from worker.kinds.draft import PodSetDraft
from worker.kinds.expression import Expression, Scope
from worker.podset.resolve import DNS_LABEL
from worker.unit.site import Site


class PodSetReader:
    """Raises ValueError: at construction for a faulty rule, and later for an object that does not fit."""

    def __init__(self, field: str, rule: PodSetRule) -> None:
        if (rule.name is None) == (rule.name_from is None):
            raise ValueError(f"{field}: give one of name and nameFrom")
        if rule.for_each and rule.name is not None:
            raise ValueError(f"{field}.name: under forEach each set needs its own name; use nameFrom")
        if rule.name is not None and not DNS_LABEL.fullmatch(rule.name.lower()):
            raise ValueError(
                f"{field}.name: {rule.name!r} is not a DNS label (letters, digits and -, at most 63)"
            )
        if isinstance(rule.count, int) and rule.count < 0:
            raise ValueError(f"{field}.count: it is below 0")

        self._variables = ["item", "index"] if rule.for_each else []

        def compiled(name: str, source: str | int, *gives: type) -> Expression:
            return Expression(f"{field}.{name}", source, gives, *self._variables)

        def optional(name: str, source: str | int | None, gives: type) -> Expression | None:
            return None if source is None else compiled(name, source, gives)

        self._field, self._rule = field, rule
        self._when = compiled("when", rule.when, bool)
        self._count = compiled("count", rule.count, int, list)
        self._reclaimable = optional("reclaimable", rule.reclaimable, int)
        self._name = optional("nameFrom", rule.name_from, str)
        self._default_template = optional("defaultTemplate", rule.default_template, dict)
        self._overriding_labels = optional("overridingLabels", rule.overriding_labels, dict)
        self._sub_group_count = optional("ranks.subGroupCount", rule.ranks.sub_group_count, int)
        self._extras = [
            (
                extra,
                compiled(f"extraContainers[{index}].when", extra.when, bool),
                compiled(f"extraContainers[{index}].resources", extra.resources, dict),
            )
            for index, extra in enumerate(rule.extra_containers)
        ]

    def check_extent(self, obj: dict[str, Any]) -> None:
        """Raises `Refusal`."""
        if (path := self._rule.for_each) and isinstance(items := dig(obj, *path.split(".")), list | dict):
            extent.check_items(path, items)

    def drafts(self, obj: dict[str, Any]) -> Iterator[PodSetDraft]:
        for base, scope in self._items(obj):
            if self._rule.when is True or self._when(scope):
                yield replace(self._draft(obj, [*base, *self._rule.template.split(".")], scope), item=base)

    def _items(self, obj: dict[str, Any]) -> list[tuple[Steps, Scope]]:
        if not self._rule.for_each:
            return [((), {"self": obj})]
        steps = self._rule.for_each.split(".")
        items = dig(obj, *steps) or []
        if not isinstance(items, list | dict):
            raise ValueError(f"{self._field}.forEach: {self._rule.for_each} is not a list or a map")
        indexes = sorted(items) if isinstance(items, dict) else range(len(items))
        return [([*steps, index], {"self": obj, "item": items[index], "index": index}) for index in indexes]

    def _draft(self, obj: dict[str, Any], steps: Steps, scope: Scope) -> PodSetDraft:
        template, site = dig(obj, *steps), Site.of_template(obj, steps)
        defaulted = template is None and self._default_template is not None
        if template is None and self._default_template:
            template = {"metadata": {}, "spec": {}} | self._default_template(scope)
            above = {path: value for path, value in site.absent.items() if len(path) < len(site.root)}
            site = replace(site, absent=above | {site.root: template})
        if not isinstance(template, dict):
            raise ValueError(f"{self._field}.template: the object has no pod template at {pointer(steps)}")
        if self._overriding_labels and (labels := self._overriding_labels(scope)):
            metadata = (template.get("metadata") or {}) | {"labels": placement_of(template).labels | labels}
            template, site = (
                template | {"metadata": metadata},
                replace(site, inherited=Placement(labels=labels)),
            )
        count, whole = self._total(scope), self._with_extras(template, scope)
        inits, own_inits = (len(dig(each, "spec", "initContainers") or ()) for each in (whole, template))
        return PodSetDraft(
            name=(self._name(scope) if self._name else self._rule.name or "").lower(),
            count=count,
            remaining=max(count - self._reclaimable(scope), 0) if self._reclaimable else None,
            template=whole,
            added_inits=inits - own_inits,
            site=site,
            ranks=self._ranks(scope),
            starts_live=defaulted,
        )

    def _total(self, scope: Scope) -> int:
        value = self._count(scope)
        counts = value if isinstance(value, list) else [value]
        if not all(type(count) is int and count >= 0 for count in counts):
            raise ValueError(f"{self._field}.count: gives something other than whole numbers from 0")
        return sum(counts)

    def _with_extras(self, template: dict[str, Any], scope: Scope) -> dict[str, Any]:
        spec = dict(template.get("spec") or {})
        for extra, when, resources in self._extras:
            if not when(scope):
                continue
            container = {"name": extra.name, "resources": resources(scope)}
            # An init container that needs no more quota is left out, as Kueue's own integrations do.
            if not (extra.init and covered(container, spec.get("containers") or [])):
                field = "initContainers" if extra.init else "containers"
                spec[field] = [*(spec.get(field) or ()), container]
        return template | {"spec": spec}

    def _ranks(self, scope: Scope) -> dict[str, Any]:
        ranks = {
            "podIndexLabel": self._rule.ranks.pod_index_label,
            "subGroupIndexLabel": self._rule.ranks.sub_group_index_label,
            "subGroupCount": self._sub_group_count(scope) if self._sub_group_count else None,
        }
        return {name: value for name, value in ranks.items() if value is not None}
