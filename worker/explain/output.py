"""Standard output and standard error, for the commands that answer and exit."""

import json
import sys
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from typing import cast

import msgspec

from worker.text import printable


def print_json(value: object) -> None:
    """In ASCII, so that no control character reaches a terminal."""
    print(json.dumps(value, indent=2, default=msgspec.to_builtins))


def print_blocks(blocks: Iterable[Iterable[str]]) -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    for index, lines in enumerate(blocks):
        print("\n" * bool(index) + "\n".join(lines))


def print_faults(faults: Sequence[object], *, found: bool) -> None:
    for fault in faults if faults or found else ["the files hold no Workload."]:
        print(f"usher: {printable(str(fault))}", file=sys.stderr)
