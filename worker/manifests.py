"""Read Kubernetes objects and declarations from the files that people save."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import webencodings
import yaml
from yaml.composer import Composer, ComposerError

from worker.errors import UsherError

Object = dict[str, Any]

MOST_BYTES = 256 * 2**20
MOST_LEVELS = 100
MOST_EXPANSION = 100  # How many times its own size a file may become once its aliases are written out.

_BETWEEN_JSON = re.compile(r"(?:\s|---)*+")
_JOINED_BOM = "\n\ufeff"  # Where `cat` has put one file after another.
_TOO_DEEP = f"it is nested more than {MOST_LEVELS} levels deep, which is the limit"


def read_objects(path: Path) -> list[Object]:
    """Every object in a YAML or JSON file, Lists unwrapped. `-` is standard input."""
    try:
        return list(_objects(read_documents(path), "document", {}))
    except ValueError as error:
        raise UsherError(f"{source_name(path)}: {error}.") from error


def read_documents(path: Path) -> list[Any]:
    try:
        documents = _parse(_read(path).replace(_JOINED_BOM, "\n"))
        _check_nesting(documents)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise UsherError(f"{source_name(path)}: {_cause(error)}.") from error
    return documents


def source_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _read(path: Path) -> str:
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES // 2**20} MiB, which is the limit. Split it")
    text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    return text


def _parse(text: str) -> list[Any]:
    """YAML 1.1 is not quite a superset of JSON: it has no surrogate pairs, and no run of bare values."""
    try:
        return list(_json_documents(text))
    except json.JSONDecodeError as as_json:
        try:
            return list(yaml.load_all(text, _Loader))
        except yaml.MarkedYAMLError as as_yaml:
            # The parser that got further is the one that the file was written for.
            if as_yaml.problem_mark and as_yaml.problem_mark.index < as_json.pos:
                raise as_json from None
            raise


def _json_documents(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (gap := _BETWEEN_JSON.match(text, position)) and gap.end() < len(text):
        document, position = decoder.raw_decode(text, gap.end())
        yield document


def _check_nesting(level: list[Any]) -> None:
    for _ in range(MOST_LEVELS):
        level = [child for value in level for child in _children(value) if isinstance(child, dict | list)]
    if level:
        raise ValueError(_TOO_DEEP)


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _objects(values: list[Any], place: str, implied: Object) -> Iterator[Object]:
    for number, value in enumerate(values, start=1):
        inside = f"{place} {number}, item"
        match value:
            case list():
                yield from _objects(value, inside, implied)
            case {"kind": str(kind), "items": list() | None as items} if kind.endswith("List"):
                # The API server leaves these two out of the items of a typed list.
                typed = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
                yield from _objects(items or [], inside, typed if typed["kind"] else {})
            case {"kind": "List"}:
                raise ValueError(f"{place} {number} is a List whose `items` is not a list. Save it again")
            case dict() if value:
                yield implied | value
            case dict() | None:
                continue
            case _:
                raise ValueError(f"{place} {number} is not an object. Give YAML or JSON as kubectl prints it")


def _cause(error: Exception) -> str:
    match error:
        case OSError():
            return f"cannot be read: {error.strerror}. Name a file, or - for standard input"
        case RecursionError() | yaml.MarkedYAMLError(problem="exceeded maximum nesting depth"):
            return _TOO_DEEP
        case UnicodeDecodeError():
            return f"byte {error.start} is not {error.encoding} text. Save the file as UTF-8"
        case json.JSONDecodeError():
            return f"line {error.lineno}, column {error.colno}: broken JSON: {error.msg}"
        case yaml.MarkedYAMLError(problem_mark=mark) if mark:
            what = ", ".join(part for part in (error.context, error.problem) if part)
            return f"line {mark.line + 1}, column {mark.column + 1}: broken YAML: {what}"
        case _:
            return str(error).partition("\n")[0]


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser under Python's composer. The C composer overflows the stack on deep nesting."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)
        self._path: list[Any] = []
        self._size, self._most = 0, min(MOST_EXPANSION * len(text), 2 * MOST_BYTES)
        self._anchored_sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        before = self._size
        self._path.append(index)
        node = super().compose_node(parent, index)
        self._path.pop()
        if isinstance(event, yaml.AliasEvent):
            self._expand(node, event)
            return node
        self._size += 1 + len(getattr(event, "value", ""))
        if event.anchor:
            self._anchored_sizes[node] = self._size - before
        if parent is None and isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
        if len(self._path) == 2 and isinstance(index, int) and getattr(self._path[1], "value", "") == "items":
            # Nodes take many times the memory of their values, so a List's items are built as they come.
            return yaml.ScalarNode("built", self.construct_document(node))
        return node

    def _expand(self, node: yaml.Node, alias: Any) -> None:
        # An alias inside its own anchor has no size yet, and no end.
        self._size += self._anchored_sizes.get(node, self._most)
        if self._size > self._most:
            raise ValueError(
                f"line {alias.start_mark.line + 1}: its aliases expand to over {MOST_EXPANSION} times "
                f"its size, or past {2 * MOST_BYTES // 2**20} MiB, which is the limit. Write them out"
            )

    def construct_typed(self, node: Any) -> Any:
        """A boolean or a number. As for kubectl, 12:30 is text, and so is what only looks like one."""
        try:
            if ":" not in node.value:
                return yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        except (ValueError, LookupError):
            pass
        return self.construct_text(node)

    def construct_text(self, node: Any) -> str:
        return str(self.construct_scalar(node))


def _refuse_repeated_keys(document: yaml.MappingNode) -> None:
    """Files joined with no `---` make one mapping, in which the last object would hide the others."""
    seen = set()
    for key, _ in document.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise ComposerError(
                    None, None, f"a second `{key.value}`. Put --- between objects", key.start_mark
                )
            seen.add(key.value)


_Loader.add_constructor("built", lambda _, node: node.value)
for _tag in ("bool", "int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_typed)
for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_text)
