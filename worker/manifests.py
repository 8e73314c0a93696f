"""Read Kubernetes objects and declarations from the files that people save."""

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import webencodings
import yaml

from worker.api.documents import MOST_BYTES, TOO_DEEP, UNPARSABLE, parse_documents
from worker.errors import UsherError

Object = dict[str, Any]

_JOINED_BOM = "\n\ufeff"  # Where `cat` has put one file after another.


def read_objects(path: Path) -> list[Object]:
    """Every object in a YAML or JSON file, Lists unwrapped. `-` is standard input."""
    try:
        return list(_objects(read_documents(path), "document", {}))
    except ValueError as error:
        raise UsherError(f"{source_name(path)}: {error}.") from error


def read_documents(path: Path) -> list[Any]:
    try:
        return parse_documents(_read(path).replace(_JOINED_BOM, "\n"))
    except (OSError, *UNPARSABLE) as error:
        raise UsherError(f"{source_name(path)}: {_cause(error)}.") from error


def source_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _read(path: Path) -> str:
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES // 2**20} MiB, which is the limit. Split it")
    text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    return text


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
            return TOO_DEEP
        case UnicodeDecodeError():
            return f"byte {error.start} is not {error.encoding} text. Save the file as UTF-8"
        case json.JSONDecodeError():
            return f"line {error.lineno}, column {error.colno}: broken JSON: {error.msg}"
        case yaml.MarkedYAMLError(problem_mark=mark) if mark:
            what = ", ".join(part for part in (error.context, error.problem) if part)
            return f"line {mark.line + 1}, column {mark.column + 1}: broken YAML: {what}"
        case _:
            return str(error).partition("\n")[0]
