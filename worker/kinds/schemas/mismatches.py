"""Where a declaration and a schema disagree. In a cluster, most of these would fail in silence."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from worker.kinds.declaration import Cel, Declaration, PodSetRule
from worker.kinds.kind import Kind
from worker.kinds.overlays import INDEX, ITEM, NAME, steps_in
from worker.kinds.references import REFERRED
from worker.kinds.schemas.field import ANYTHING, Field, nearest
from worker.kinds.schemas.selections import UNKNOWN, NoField, NoValue, Scope, faults_in
from worker.unit.overlay import Entry

Problem = Literal["absent", "pruned", "type", "value"]

LABELS, GATES = "metadata.labels", "spec.schedulingGates"
STARTED = (LABELS, "metadata.annotations", "spec.nodeSelector", "spec.tolerations")

_OVER_A_POD = ("pods.podSetFrom", "hold.podGate.groupFrom")
_MOST_NAMES = 12
_AT_THE_POD = "Use hold.podGate, which writes to the pods, or add the field to the CRD."


class Mismatch(Struct, frozen=True):
    field: str  # The declaration's.
    path: str  # In the object.
    problem: Problem
    nearest: str | None
    message: str
    remedy: str


def mismatches(kind: Kind, root: Field) -> list[Mismatch]:
    return in_paths(kind, root) + in_expressions(kind, root)


def in_expressions(kind: Kind, root: Field) -> list[Mismatch]:
    return list(dict.fromkeys(_expressions(kind.declaration, root)))


def in_paths(kind: Kind, root: Field) -> list[Mismatch]:
    declaration = kind.declaration
    found = [*_hold(declaration, root), *_templates(kind, root), *_write_at(declaration, root)]
    for path in (
        declaration.pods.stamp if declaration.pods and isinstance(declaration.pods.stamp, tuple) else ()
    ):
        found += _written(
            "pods.stamp", root, path, "the stamp", "Name a map of labels that reaches its pods."
        )
    return list(dict.fromkeys(found))


def keeps(template: Field, path: str) -> bool:
    return not list(_written("", template, path, "", ""))


def _hold(declaration: Declaration, root: Field) -> Iterator[Mismatch]:
    if path := declaration.hold.suspend:
        remedy = "Name the boolean that stops its pods, or use hold.gate."
        yield from _written("hold.suspend", root, path, "the suspension", remedy, "boolean")
    if (value := declaration.hold.value) and value.path:
        remedy = "Name the string that stops its pods, or use hold.gate."
        yield from _written("hold.value.path", root, value.path, "the held value", remedy, "string")
        field = root.at(*value.path.split("."))
        for name, text in (("held", value.held), ("released", value.released)):
            if field and field.choices and text not in (None, *field.choices):
                yield _impossible(f"hold.value.{name}", NoValue(field, str(text)))
    for index, path in enumerate(declaration.fixed_while_running):
        if isinstance(found := _follow(root, path), NoField):
            yield _absent(f"fixedWhileRunning[{index}]", found)


def _templates(kind: Kind, root: Field) -> Iterator[Mismatch]:
    root = _as_pod_sets_see(kind.declaration, root)
    for path in kind.adapter.templates:
        yield from _template(kind, "adapter", root, path, wrapped=False)
    for index, rule in enumerate(kind.declaration.pod_sets):
        field = f"podSets[{index}]"
        if not rule.for_each:
            yield from _template(
                kind, f"{field}.template", root, rule.template, wrapped=rule.wrapped is not False
            )
        elif isinstance(whole := _follow(root, rule.for_each), NoField):
            yield _absent(f"{field}.forEach", whole)
        elif item := _item(root, rule):
            yield from _template(
                kind, f"{field}.template", item, rule.template, wrapped=rule.wrapped is not False
            )
        else:
            yield _mistyped(f"{field}.forEach", whole, "a list or a map")


def _template(kind: Kind, field: str, parent: Field, path: str, *, wrapped: bool) -> Iterator[Mismatch]:
    declaration = kind.declaration
    if isinstance(template := _follow(parent, path), NoField):
        yield _absent(field, template)
        return
    if wrapped:
        return
    if not template.at("spec", "containers"):
        inner = next((each.path for _, each in _within(template) if each.at("spec", "containers")), None)
        message = f"{template.path} is no pod template: it has no spec.containers"
        remedy = (
            _suggesting(inner) or "Name what holds a pod's metadata and spec, or give each pod a Workload."
        )
        yield Mismatch(field, template.path, "type", inner, message, remedy)
        return
    for written in () if kind.hold.writes_pods or declaration.write_at else STARTED:
        yield from _written(field, template, written, "what a start writes", _AT_THE_POD)
    if declaration.hold.gate is not False:
        yield from _written("hold.gate", template, GATES, "the gate", _AT_THE_POD)
    if declaration.pods and declaration.pods.stamp is True:
        remedy = "Use pods.ownerLabel, with a label that the operator gives its pods."
        yield from _written("pods.stamp", template, LABELS, "the stamp", remedy)


def _write_at(declaration: Declaration, root: Field) -> Iterator[Mismatch]:
    if not (write_at := declaration.write_at):
        return
    in_item = write_at.path.startswith(ITEM)
    for base in [_item(root, rule) for rule in declaration.pod_sets] if in_item else [root]:
        place = base and _place(base, steps_in(write_at.path.removeprefix(ITEM)))
        if isinstance(place, NoField):
            yield _absent("writeAt.path", place)
        elif place:
            remedy = "Name a place that takes all four, and see whether it is flat."
            for path in (each.partition(".")[2] if write_at.flat else each for each in STARTED):
                yield from _written("writeAt.path", place, path, "what a start writes", remedy)


def _place(field: Field, steps: Sequence[str | Entry]) -> Field | NoField:
    for step in steps:
        if isinstance(step, Entry):
            name, below = f"[{step.key}]", field.items
            if below and not below.get(step.key):
                return NoField(below, step.key)
        elif step == NAME:  # It may be any of the fields.
            name, below = step, Field(field.path_to("*"), ANYTHING) if field.names else field.values
        else:
            name, below = step, field.items if step == INDEX else field.get(step)
        if below is None:
            return NoField(field, name)
        field = below
    return field


def _as_pod_sets_see(declaration: Declaration, root: Field) -> Field:
    return root.having({REFERRED: ANYTHING}) if declaration.refers_to else root


def _written(
    field: str, parent: Field, path: str, what: str, remedy: str, wanted: str = ""
) -> Iterator[Mismatch]:
    """With no type `wanted`, it is a list, or a map that must take any key."""
    whole = parent.path_to(path)
    message = f"the API server would prune {whole}, and with it {what}"
    if isinstance(found := _follow(parent, path), NoField):
        # Only a path that the declaration spells can be misspelt.
        near = _nearest(found) if not parent.path else None
        yield Mismatch(field, whole, "pruned", near, message, _suggesting(near) or remedy)
    elif wanted and found.type not in ("", wanted):
        yield _mistyped(field, found, f"a {wanted}", remedy)
    elif not (wanted or found.values or found.items):
        yield Mismatch(field, whole, "pruned", None, message, remedy)


def _expressions(declaration: Declaration, root: Field) -> Iterator[Mismatch]:
    for field, source in _sources(declaration, ""):
        for fault in faults_in(source, _scope(declaration, field, root)):
            yield _absent(field, fault) if isinstance(fault, NoField) else _impossible(field, fault)


def _sources(form: object, prefix: str) -> Iterator[tuple[str, str]]:
    """Every expression of the form, so that a new field is checked with no word here."""
    if isinstance(form, tuple):
        for index, item in enumerate(form):
            yield from _sources(item, f"{prefix}[{index}]")
    elif isinstance(form, Struct):
        for each in structs.fields(form):
            name, value = f"{prefix}.{each.encode_name}".removeprefix("."), getattr(form, each.name)
            if isinstance(value, str) and each.type in (Cel, Cel | None):
                yield name, value
            yield from _sources(value, name)


def _scope(declaration: Declaration, field: str, root: Field) -> Scope:
    if field in _OVER_A_POD:
        return {"self": [Field.of_object(ANYTHING)]}
    if index := re.match(r"podSets\[(\d+)\]", field):
        root = _as_pod_sets_see(declaration, root)
        item = _item(root, declaration.pod_sets[int(index[1])])
        return {"self": [root], "item": [item] if item else UNKNOWN}
    names = [(rule.name or "").lower() for rule in declaration.pod_sets]
    needed = Field("needed", {"type": "object", "properties": dict.fromkeys(names, ANYTHING)})
    return {"self": [root], "needed": [needed] if names and all(names) else UNKNOWN}


def _item(root: Field, rule: PodSetRule) -> Field | None:
    whole = root.at(*rule.for_each.split(".")) if rule.for_each else None
    if whole and whole.names and not whole.values:
        return Field(whole.path_to("*"), ANYTHING)  # Each of its fields may have another schema.
    return whole and (whole.items or whole.values)


def _follow(field: Field, path: str) -> Field | NoField:
    for name in path.split("."):
        if (below := field.get(name)) is None:
            return NoField(field, name)
        field = below
    return field


def _within(field: Field) -> Sequence[tuple[str, Field]]:
    """Its fields, and then theirs."""
    first = list(field.listed())
    return [*first, *(each for _, child in first for each in child.listed())]


def _nearest(missing: NoField) -> str | None:
    """A name spelt much the same, or else that very name a level or two further in."""
    parent, name = missing
    if near := nearest(name, parent.names):
        return parent.path_to(near)
    return next((each.path for called, each in _within(parent.items or parent) if called == name), None)


def _absent(field: str, missing: NoField) -> Mismatch:
    parent, path, near = missing.parent, missing.parent.path_to(missing.name), _nearest(missing)
    if parent.type == "array":
        remedy = (
            f"{parent.path} is a list: go through its items, with forEach or with a macro such as exists."
        )
    else:
        has = f"has {_some(parent.names)}" if parent.names else "has no fields"
        remedy = _suggesting(near) or f"Name another: {parent.path or 'the object'} {has}."
    return Mismatch(field, path, "absent", near, f"the schema has no {path}", remedy)


def _impossible(field: str, fault: NoValue) -> Mismatch:
    path, near = fault.field.path, nearest(fault.value, fault.field.choices)
    remedy = _suggesting(near) or f"Use one of {_some(fault.field.choices)}."
    return Mismatch(field, path, "value", near, f"{path} is never {fault.value}", remedy)


def _mistyped(field: str, found: Field, wanted: str, remedy: str = "Name another field.") -> Mismatch:
    message = f"{found.path} is of type {found.type}, where {wanted} is needed"
    return Mismatch(field, found.path, "type", None, message, remedy)


def _suggesting(near: str | None) -> str:
    return f"Did you mean {near}?" if near else ""


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + (", …" if len(names) > _MOST_NAMES else "")
