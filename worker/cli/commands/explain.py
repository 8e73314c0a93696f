"""`usher explain`: why a job waits, runs or failed."""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli.commands.resolve import FILES, Output
from worker.cli.options import Context, KindFiles, Kubeconfig

app = typer.Typer()


@app.command()
def explain(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="KIND/NAME", help="A job of any kind, one of its pods, or a Workload."),
    ] = None,
    namespace: Annotated[
        str, typer.Option("-n", "--namespace", help="Default: the context's.", show_default=False)
    ] = "",
    paths: Annotated[list[Path] | None, FILES] = None,
    output: Output = "table",
    kind_files: KindFiles = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a job waits, runs or failed, and where each value in its pod sets comes from.

    With -f it reads files in place of a cluster, and with no name it explains every Workload in them.
    """
    import asyncio

    from worker.cli.kinds import declared_kinds
    from worker.explain import answers
    from worker.explain.files import Files
    from worker.explain.layout import Layout
    from worker.explain.output import print_blocks, print_faults, print_json
    from worker.explain.target import Target
    from worker.explain.terminal import explanation_lines
    from worker.kinds.loader import known_kinds

    kinds, words = known_kinds(declared_kinds(kind_files)), words or []
    # Files are what a shell makes of `-f *.yaml`. The word after a kind is a name, whatever else it names.
    named = 2 if words and "/" not in words[0] and not Path(words[0]).is_file() else 0
    more = [word for word in words[named:] if paths and Path(word).is_file()]
    words = [word for word in words if word not in more]
    files = Files([*(paths or ()), *map(Path, more)])
    if not paths:
        found = [asyncio.run(answers.in_cluster(kubeconfig, context, kinds, namespace, Target.parse(words)))]
    elif words:
        found = [asyncio.run(answers.one_in_files(files, kinds, namespace, Target.parse(words)))]
    else:
        found = asyncio.run(answers.all_in_files(files, kinds, namespace))

    if output == "table":
        print_blocks(explanation_lines(each, Layout.of_stdout()) for each in found)
    elif found or not files.faults:
        print_json(found[0].as_json() if words else [each.as_json() for each in found])
    print_faults(files.faults, found=bool(found))
    raise typer.Exit(2 if files.faults else 0)
