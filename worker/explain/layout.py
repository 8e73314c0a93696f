"""Lines for a terminal. All text passes through `printable` here, and none is cut."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import typer

from worker.explain.values import MergedValue, PodSetValues
from worker.text import printable

NARROWEST_COLUMN = 30


class Row(NamedTuple):
    cells: Sequence[str]
    colour: str | None = None


class Layout(NamedTuple):
    width: int
    coloured: bool

    @classmethod
    def of_stdout(cls) -> "Layout":
        """A pipe has no width, so each value stays on one line for grep."""
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        return cls(shutil.get_terminal_size((sys.maxsize, 0)).columns, coloured)

    def text(
        self, text: str, indent: int = 0, colour: str | None = None, bold: bool = False
    ) -> Iterator[str]:
        for line in self._wrapped(text, indent):
            yield " " * indent + self._painted(line, colour, bold)

    def table(self, rows: Sequence[Row], indent: int) -> Iterator[str]:
        """The last column wraps. Where it has too little room, it goes under the others."""
        columns = zip(*(row.cells[:-1] for row in rows), strict=True)
        widths = [max(len(printable(cell)) for cell in column) + 2 for column in columns]
        margin = indent + sum(widths)
        needed = min(max((len(row.cells[-1]) for row in rows), default=0), NARROWEST_COLUMN)
        for (*cells, last), colour in rows:
            if self.width - margin < needed:
                yield from self.text("  ".join(cells), indent, colour)
                yield from self.text(last, indent + 2, colour)
                continue
            start = "".join(printable(cell).ljust(width) for cell, width in zip(cells, widths, strict=True))
            for line in self._wrapped(last, margin):
                yield " " * indent + self._painted((start + line).rstrip(), colour)
                start = " " * len(start)

    def pod_set(self, pod_set: PodSetValues) -> Iterator[str]:
        pods = "pod" if pod_set.count == 1 else "pods"
        yield from self.text(f"{pod_set.name} ({pod_set.count} {pods})", 2, bold=True)
        rows = [
            Row((value.field, value.origin, pair(value) + "  (conflict)"), "red")
            if value.conflict
            else Row((value.field, value.origin, pair(value)))
            for value in pod_set.values
        ]
        yield from self.table([Row(("FIELD", "FROM", "VALUE"), "bright_black"), *rows], 4)

    def _wrapped(self, text: str, margin: int) -> list[str]:
        text, room = printable(text), max(self.width - margin, 1)
        return [text] if len(text) <= room else textwrap.wrap(text, room, break_on_hyphens=False)

    def _painted(self, text: str, colour: str | None, bold: bool = False) -> str:
        return typer.style(text, colour, bold=bold or None) if self.coloured and (colour or bold) else text


def pair(value: MergedValue) -> str:
    return value.key if value.value is None else value.key + "=" + (value.value or '""')
