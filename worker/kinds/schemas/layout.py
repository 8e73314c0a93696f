"""Where a schema seems to keep its pod templates, their counts and its hold. All of it is guesswork."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from worker.kinds.schemas.field import Field

EACH = "*"  # The name of a step into a list's items or a map's values.

_IN_A_PATH = re.compile(r"[\w/-]+", re.ASCII)
_CEL_NAME = re.compile(r"(?!(in|true|false|null)\Z)[A-Za-z_]\w*", re.ASCII)
_TEMPLATE = re.compile(r"pod|(\w*pod)?template(spec)?", re.IGNORECASE)
_SUSPEND = ("suspend", "suspended", "hold", "held", "stopped", "paused", "pause")
_STOPPED = ("suspended", "stopped", "halted", "paused")
_RUNNING = ("running", "started", "active", "always")


class Step(NamedTuple):
    name: str
    field: Field
    required: bool


Trail = tuple[Step, ...]  # From the object's root.


def trails(root: Field, top: str) -> Iterator[Trail]:
    """To each field under `top`, outermost first, but never into a pod template or a pod's spec."""
    level: list[Trail] = [(Step(top, field, top == "spec"),)] if (field := root.get(top)) else []
    while level:
        yield from level
        level = [(*trail, step) for trail in level if not has_pods(trail) for step in _steps(trail[-1].field)]


def _steps(field: Field) -> Iterator[Step]:
    for name, below in field.listed():
        if _IN_A_PATH.fullmatch(name):
            yield Step(name, below, field.requires(name))
    described = field.type == "array" or isinstance(field.schema.get("additionalProperties"), dict)
    if described and (each := field.items or field.values):
        yield Step(EACH, each, True)


def has_pods(trail: Trail) -> bool:
    return is_template(trail) or "containers" in trail[-1].field.names or trail[-1].field.whole_object


def is_template(trail: Trail) -> bool:
    name, field, _ = trail[-1]
    if field.whole_object:
        return False
    if "spec" in field.names and (spec := field.get("spec")) and spec.names:
        return "containers" in spec.names
    return bool(_TEMPLATE.fullmatch(name) and field.at("spec", "containers"))


def is_plain(trail: Trail) -> bool:
    return all(step.name != EACH for step in trail)


def suspend_field(spec: list[Trail]) -> Trail | None:
    found = [
        trail
        for trail in spec
        if is_plain(trail) and trail[-1].field.type == "boolean" and trail[-1].name in _SUSPEND
    ]
    return min(found, key=lambda trail: (len(trail), _SUSPEND.index(trail[-1].name)), default=None)


def held_value(spec: list[Trail]) -> tuple[Trail, str, str] | None:
    """A string that has a value for stopped and one for running."""
    for trail in filter(is_plain, spec):
        held, released = (
            [each for each in trail[-1].field.choices if each.lower() in words]
            for words in (_STOPPED, _RUNNING)
        )
        if held and released:
            return trail, held[0], released[0]
    return None


def path_of(trail: Trail) -> str:
    return ".".join(step.name for step in trail)


def selection(trail: Trail) -> tuple[str, bool]:
    """In CEL, from the last item on the way or else from `self`, and whether that is an optional."""
    text, optional = "self", False
    for name, _, required in trail:
        if name == EACH:
            text, optional = "item", False
            continue
        optional = optional or not required
        mark = "?" if optional else ""
        text += f".{mark}{name}" if _CEL_NAME.fullmatch(name) else f'[{mark}"{name}"]'
    return text, optional


def value_or(trail: Trail, otherwise: str) -> str:
    text, optional = selection(trail)
    return f"{text}.orValue({otherwise})" if optional else text
