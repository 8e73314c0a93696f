"""`usher demo`."""

import asyncio
import signal
from importlib.util import find_spec
from typing import Annotated

import typer

from worker.errors import UsherError

app = typer.Typer()


@app.command()
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up until Ctrl-C, for kubectl and the web page.")
    ] = False,
) -> None:
    """Show Usher at work, on a throwaway control plane on this machine."""
    if not all(map(find_spec, ("rattler", "trustme"))):
        raise UsherError(
            "the demo needs packages that are not installed. "
            "Run `make demo` in a checkout, or install Usher with its extra: kueue-usher[demo]."
        )
    from rich.console import Console

    from worker.sandbox.demo.screen import Screen
    from worker.sandbox.demo.show import show
    from worker.sandbox.process import unless_signalled

    ending = asyncio.run(unless_signalled(show(Screen(Console()), keep=keep)))
    if isinstance(ending, signal.Signals):
        raise typer.Exit(128 + ending)
