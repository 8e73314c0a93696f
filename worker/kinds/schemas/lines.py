"""Lines of a YAML file. A CRD's words stay within their comment or their value."""

import textwrap
from collections.abc import Iterator

import yaml

from worker.text import printable

WIDTH = 100


def comment(text: str) -> Iterator[str]:
    lines = textwrap.wrap(printable(text), WIDTH, break_long_words=False, break_on_hyphens=False)
    return (f"# {line}" for line in lines)


def entry(key: str, value: str | int) -> str:
    return yaml.safe_dump({key: value}, width=2**30).rstrip("\n")
