"""An expression's syntax tree, with its macros expanded.

The CEL library gives it only as a serialized `cel.expr.CheckedExpr`, whose field numbers are those below.
"""

from collections import defaultdict
from dataclasses import dataclass

from google.protobuf import any_pb2, empty_pb2
from google.protobuf.unknown_fields import UnknownFieldSet

from worker.kinds.expression import serialized


@dataclass
class Constant:
    text: str | None  # None if it is no string.


@dataclass
class Variable:
    name: str


@dataclass
class Call:
    """Operators too, such as `_==_`. `a.b` is `_[_]`, a list `[]` and a map `{}`."""

    function: str
    arguments: list["Node"]  # A method's receiver comes first.


@dataclass
class Loop:
    """What `exists`, `map`, `cel.bind` and the other macros become."""

    variable: str
    over: "Node"
    accumulator: str
    initial: "Node"
    step: "Node"
    result: "Node"


Node = Constant | Variable | Call | Loop


def parse(source: str | int) -> Node:
    """Of an expression that compiles."""
    return _node(_fields(any_pb2.Any.FromString(serialized(source)).value)[4][0])


def _node(message: bytes) -> Node:
    which, (body,) = _fields(message).popitem()
    parts = _fields(body)
    match which:
        case 3:
            return Constant(parts[6][0].decode() if parts[6] else None)
        case 4:
            return Variable(parts[1][0].decode())
        case 5:
            return Call("_[_]", [_node(parts[1][0]), Constant(parts[2][0].decode())])
        case 6:
            return Call(parts[2][0].decode(), [_node(each) for each in parts[1] + parts[3]])
        case 7:
            return Call("[]", [_node(each) for each in parts[1]])
        case 8:
            return Call(
                "{}", [_node(each) for entry in map(_fields, parts[2]) for each in entry[3] + entry[4]]
            )
    over, initial, step, result = (_node(parts[number][0]) for number in (2, 4, 6, 7))
    return Loop(parts[1][0].decode(), over, parts[3][0].decode(), initial, step, result)


def _fields(message: bytes) -> defaultdict[int, list[bytes]]:
    """Its strings and messages, by number."""
    fields = defaultdict(list)
    empty = empty_pb2.Empty.FromString(message)
    for field in UnknownFieldSet(empty):
        if isinstance(field.data, bytes):
            fields[field.field_number].append(field.data)
    return fields
