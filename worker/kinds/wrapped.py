"""A pod set rule with `wrapped`: its template is a whole object, sized by that kind's own declaration."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from worker.api.pointer import Steps, dig, pointer
from worker.kinds import extent
from worker.kinds.declaration import Declaration, PodSetRule, Wrapped
from worker.kinds.draft import PodSetDraft, Refusal
from worker.kinds.expression import Expression, Scope
from worker.kinds.podsets import PodSetReader
from worker.kinds.spelling import spelt_like, without_nulls
from worker.unit.site import Site

Object = dict[str, Any]

_STEP = re.compile(r"\[(\d{1,9})\]|([^.\[]+)")


class Wrappable(Protocol):
    declaration: Declaration

    def drafts(self, obj: Object) -> list[PodSetDraft]: ...

    def groups(self, obj: Object) -> int: ...


Wrappables = Callable[[], Mapping[str, Wrappable]]


class _Listed(Struct):
    path: str
    count: Annotated[int, Meta(ge=0)] = 1


class WrappedReader(PodSetReader):
    def __init__(self, field: str, rule: PodSetRule, kinds: Wrappables) -> None:
        super().__init__(field, rule)
        plain = PodSetRule(rule.template, rule.name, rule.name_from, rule.for_each, rule.when)
        if replace(rule, wrapped=False) != plain:
            raise ValueError(f"{field}.wrapped: it goes only with template, name, nameFrom, forEach and when")
        wrapped = rule.wrapped if isinstance(rule.wrapped, Wrapped) else Wrapped()
        self._kinds, self._inferred = kinds, wrapped.inferred
        self._listed = None
        if wrapped.listed is not None:
            self._listed = Expression(f"{field}.wrapped.listed", wrapped.listed, (list,), *self._variables)

    def drafts(self, obj: Object) -> Iterator[PodSetDraft]:
        drafts = extent.few(
            replace(draft, name=self._name(scope) if self._name else self._rule.name or "", item=item)
            for item, scope in self._items(obj)
            if self._when(scope)
            for draft in self._of_item(obj, item, scope)
        )
        extent.check_value([draft.template for draft in drafts])  # One can be listed many times.
        for number, draft in enumerate(drafts):
            yield replace(draft, name=f"{draft.name.lower()}-{number}")

    def _of_item(self, obj: Object, item: Steps, scope: Scope) -> Iterator[PodSetDraft]:
        """Those that the job lists come first and in its order, which is the order of their overlays."""
        steps = [*item, *self._rule.template.split(".")]
        inner = without_nulls(dig(obj, *steps))
        if not isinstance(inner, dict):
            raise ValueError(f"{self._field}.template: the object wraps nothing at {pointer(steps)}")
        kind = next((kind for name, kind in self._kinds().items() if spelt_like(name, inner)), None)
        listed = msgspec.convert(self._listed(scope), list[_Listed]) if self._listed else []
        sized = self._sized(obj, steps, inner, kind) if kind else []
        if kind and not listed:
            self._check_unlisted(kind.declaration.resource, sized)
        by_root = {draft.site.root: draft for draft in sized}
        for each in listed:
            path = [*item, *(field or int(index) for index, field in _STEP.findall(each.path))]
            known = pointer(path) in by_root
            yield by_root.pop(pointer(path)) if known else self._plain(obj, path, each.count)
        yield from by_root.values()

    def _sized(self, obj: Object, steps: Steps, inner: Object, kind: Wrappable) -> list[PodSetDraft]:
        declaration = kind.declaration
        inner = {"metadata": {}} | inner
        if declaration.hold.own_gate:
            return [self._plain(obj, steps, 1)]
        if declaration.refers_to or declaration.write_at:
            return []
        try:
            times, drafts = kind.groups(inner), kind.drafts(inner)
        except ValueError as error:
            raise ValueError(f"{declaration.resource} at {pointer(steps)}: {error}") from error
        return [
            replace(
                draft,
                count=draft.count * times,
                site=_moved(draft.site, pointer(steps)),
                min_count=None,
                needed=None,
                remaining=None,
                ranks=draft.ranks if times == 1 else {},
            )
            for draft in drafts
        ]

    def _plain(self, obj: Object, steps: Steps, count: int) -> PodSetDraft:
        if not isinstance(dig(obj, *steps, "spec"), dict):
            raise ValueError(f"{self._field}.wrapped: the object has no pod template at {pointer(steps)}")
        return PodSetDraft("", count, without_nulls(dig(obj, *steps)), Site.of_template(obj, steps))

    def _check_unlisted(self, resource: str, sized: Sequence[PodSetDraft]) -> None:
        if not sized:
            raise Refusal(f"it wraps one of {resource}, whose pods cannot be sized. Queue that by itself")
        if self._inferred is not None and resource not in self._inferred:
            raise Refusal(
                f"it wraps one of {resource}, whose pods would get no flavor from its operator. "
                "List that object's pod sets"
            )


def _moved(site: Site, prefix: str) -> Site:
    absent = {prefix + path: value for path, value in site.absent.items()}
    return replace(site, root=prefix + site.root, absent=absent, count_pointers=(), raised_pointers=())
