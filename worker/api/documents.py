"""YAML or JSON text, read as kubectl reads it, and within limits."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from yaml.composer import Composer, ComposerError

MOST_BYTES = 256 * 2**20
MOST_LEVELS = 100
MOST_EXPANSION = 100  # How many times its own size a file may become once its aliases are written out.

_BETWEEN_JSON = re.compile(r"(?:\s|---)*+")
TOO_DEEP = f"it is nested more than {MOST_LEVELS} levels deep, which is the limit"

UNPARSABLE = (ValueError, RecursionError, yaml.YAMLError)


def parse_documents(text: str) -> list[Any]:
    """Raises one of `UNPARSABLE`."""
    documents = _parse(text)
    _check_nesting(documents)
    return documents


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
        raise ValueError(TOO_DEEP)


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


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
