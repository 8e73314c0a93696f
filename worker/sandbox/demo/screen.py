"""What the viewer sees."""

import asyncio
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.status import Status
from rich.table import Table
from rich.text import Text

from worker.errors import UsherError

READING_SECONDS = 1.5
WIDEST = 110
_COLOURS = {"usher": "green", "stand-in": "magenta", "you": "cyan", "kubernetes": "blue"}


class Unexpected(UsherError):
    """The cluster did not do what the demo was about to claim."""


class Screen:
    def __init__(self, console: Console) -> None:
        self._console = console
        console.width = min(console.width, WIDEST)

    async def scene(self, title: str) -> None:
        if self._console.is_terminal:
            await asyncio.sleep(READING_SECONDS)
        self.heading(title)

    def heading(self, title: str) -> None:
        self._console.print()
        self._console.rule(Text(title, "bold"), align="left", style="dim")

    def busy(self, text: str) -> Status:
        return self._console.status(Text(text))

    def note(self, text: str) -> None:
        self._console.print(Padding(Text(text, "dim"), (0, 2), expand=False))

    def say(self, who: str, text: str) -> None:
        self._row(Text(who, _COLOURS[who]), Text(text))

    def expect(self, holds: object, claim: str) -> None:
        if not holds:
            raise Unexpected(f"the demo stopped, as this turned out to be untrue: {claim}")
        self._row(Text("ok", "bold green"), Text(claim, "bold"))

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = Table(box=box.ROUNDED, border_style="dim")
        for heading in headings:
            table.add_column(heading, overflow="fold")
        for row in rows:
            table.add_row(*(Text(str(cell)) for cell in row))
        self._row("", table)

    def copyable(self, text: str) -> None:
        self._console.print(Text(f"    {text}", "cyan"), soft_wrap=True)

    def _row(self, label: RenderableType, content: RenderableType) -> None:
        grid = Table.grid(padding=(0, 2))
        grid.add_column(width=10, justify="right")
        grid.add_column(overflow="fold")
        grid.add_row(label, content)
        self._console.print(grid)
