"""`usher resolve`: the merge, offline."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

app = typer.Typer()

Output = Annotated[Literal["table", "json"], typer.Option("-o", "--output", help="How to print the answer.")]
FILES = typer.Option(
    "-f", "--filename", metavar="FILE…", help="YAML or JSON as kubectl prints it; - is standard input."
)


class _SeveralFiles(TyperCommand):
    """Reads `-f a b` as `-f a -f b`, so that a shell's `*.yaml` works and the files keep their order."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for arg in args:
            after_file = spelled[-2:-1] in (["-f"], ["--filename"])
            spelled += ["-f", arg] if after_file and (arg == "-" or not arg.startswith("-")) else [arg]
        return super().parse_args(ctx, spelled)


@app.command(cls=_SeveralFiles)
def resolve(paths: Annotated[list[Path], FILES], output: Output = "table") -> None:
    """Merge flavors and admission checks for every Workload in some files, with no cluster.

    Exits 0 if all resolved, 1 if some did not, and 2 on input that it cannot read.
    """
    from worker.explain.files import Files
    from worker.explain.layout import Layout
    from worker.explain.output import print_blocks, print_faults, print_json
    from worker.explain.resolved import Resolved
    from worker.podset.resolve import resolve as merge

    files = Files(paths)
    results = [Resolved(workload, merge(workload, files.flavors)) for workload in files.workloads]
    if output == "table":
        layout = Layout.of_stdout()
        print_blocks(result.lines(layout) for result in results)
    elif results or not files.faults:
        print_json([result.entry() for result in results])
    print_faults(files.faults, found=bool(results))
    raise typer.Exit(2 if files.faults else int(any(result.outcome != "resolved" for result in results)))
