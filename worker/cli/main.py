"""The `usher` command. Each module in `commands/` adds its own, and imports what is heavy only when run."""

import pkgutil
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer

from worker.cli import commands
from worker.errors import UsherError
from worker.text import printable


def _print_version(asked: bool) -> None:
    if asked:
        print(f"usher {version('kueue-usher')}")
        raise typer.Exit


def _usher(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run any kind of Kubernetes job under Kueue."""


def build() -> Any:
    app = typer.Typer(
        callback=_usher, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)
    root: Any = typer.main.get_command(app)
    for command in root.commands.values():
        _read_options_from_environment(command)
    return root


def _read_options_from_environment(command: Any) -> None:
    for option in command.params:
        if long_names := [name for name in option.opts if name.startswith("--")]:
            option.envvar = "USHER_" + long_names[0].removeprefix("--").replace("-", "_").upper()
    for subcommand in getattr(command, "commands", {}).values():
        _read_options_from_environment(subcommand)


def main() -> None:
    try:
        build()()
    except UsherError as error:
        print(f"usher: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
