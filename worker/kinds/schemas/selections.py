"""What an expression selects or compares with, and a schema does not have.

The tree is evaluated on places in the schema, not on values. What cannot be followed is never faulted.
"""

from collections.abc import Mapping
from typing import NamedTuple

from worker.kinds.schemas.field import ANYTHING, Field
from worker.kinds.schemas.syntax import Call, Constant, Loop, Node, Variable, parse


class NoField(NamedTuple):
    parent: Field
    name: str


class NoValue(NamedTuple):
    field: Field
    value: str


class _List(NamedTuple):
    """One that the expression made."""

    items: "Value"


# All that it may be. A number or an empty map adds nothing, since no field can come of it.
Value = list[Field | _List | str]
Scope = Mapping[str, Value]

UNKNOWN: Value = [Field("", ANYTHING)]
_GIVE_AN_ARGUMENT = ("orValue", "or", "value", "dyn", "optional.of", "optional.ofNonZeroValue")
_KEEP_THE_ITEMS = ("reverse", "slice", "distinct", "@sortByAssociatedKeys")


def faults_in(source: str | int, scope: Scope) -> list[NoField | NoValue]:
    evaluation = _Evaluation()
    evaluation.of(parse(source), scope)
    return evaluation.faults


class _Evaluation:
    def __init__(self) -> None:
        self.faults: list[NoField | NoValue] = []

    def of(self, node: Node, scope: Scope) -> Value:
        match node:
            case Constant(text):
                return [] if text is None else [text]
            case Variable(name):
                return scope.get(name, UNKNOWN)
            case Loop():
                item, initial = _items(self.of(node.over, scope)), self.of(node.initial, scope)
                stepped = self.of(node.step, {**scope, node.variable: item, node.accumulator: initial})
                result = stepped if node.over != Call("[]", []) else initial
                return self.of(node.result, {**scope, node.accumulator: result})
            case Call():
                return self._call(node, [self.of(each, scope) for each in node.arguments])

    def _call(self, call: Call, values: list[Value]) -> Value:
        match call.function, call.arguments:
            case "_[_]" | "_[?_]" | "_?._", [_, Constant(str(name))]:
                return self._select(values[0], name)
            case "_[_]" | "_[?_]", _:
                return _indexed(values[0])
            case "_?_:_", _:
                return values[1] + values[2]
            case "[]", _:
                return [_List([each for value in values for each in value])]
            case "{}", []:
                return []
            case "_+_", _ if not any(isinstance(each, str) for each in values[0] + values[1]):
                return [_List(_items(values[0] + values[1]))] if _has_list(values[0]) else UNKNOWN
            case "_==_" | "_!=_", [left, right]:
                self._compare(values[0], [right])
                self._compare(values[1], [left])
            case "@in", [_, Call("[]", listed)]:
                self._compare(values[0], listed)
            case "first" | "last", _:
                return _items(values[0])
        return _passed_on(call.function, values)

    def _select(self, value: Value, name: str) -> Value:
        parents = [each for each in value if isinstance(each, Field)]
        found: Value = [field for parent in parents if (field := parent.get(name))]
        if parents and not found:
            self.faults.append(NoField(parents[0], name))
        return found or UNKNOWN

    def _compare(self, value: Value, others: list[Node]) -> None:
        fields = [each for each in value if isinstance(each, Field)]
        if not (fields and all(field.choices for field in fields)):
            return
        possible = ["", *value, *(choice for field in fields for choice in field.choices)]
        texts = (other.text for other in others if isinstance(other, Constant) and other.text)
        self.faults += [NoValue(fields[0], text) for text in texts if text not in possible]


def _passed_on(function: str, values: list[Value]) -> Value:
    if function in _GIVE_AN_ARGUMENT:
        return [each for value in values for each in value]
    if function in _KEEP_THE_ITEMS and _has_list(values[0]):
        return values[0]
    return [] if function == "optional.none" else UNKNOWN


def _has_list(value: Value) -> bool:
    return any(
        isinstance(each, _List) or (isinstance(each, Field) and each.type == "array") for each in value
    )


def _items(value: Value) -> Value:
    """What a loop goes over. Of a map, those are its keys."""
    items: Value = []
    for each in value:
        if isinstance(each, _List):
            items += each.items
        else:
            items += [each.items] if isinstance(each, Field) and each.items else UNKNOWN
    return items


def _indexed(value: Value) -> Value:
    """By a number, or by a key that is worked out."""
    found: Value = []
    for each in value:
        values = each.values if isinstance(each, Field) and not each.names else None
        found += [values] if values else _items([each])
    return found
