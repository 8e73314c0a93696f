"""`usher explain`: why a job waits, runs or failed."""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli.commands.resolve import FILES, Output
from worker.cli.options import KUEUE_CONFIGMAP, Context, KindFiles, Kubeconfig, KueueConfig
from worker.errors import UsherError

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
    submit: Annotated[
        bool,
        typer.Option("--submit", help="Say what the cluster would do with the jobs in -f. Creates nothing."),
    ] = False,
    output: Output = "table",
    kind_files: KindFiles = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    kueue_configmap: KueueConfig = KUEUE_CONFIGMAP,
) -> None:
    """Say why a job waits, runs or failed, and where each value in its pod sets comes from.

    With -f it reads files in place of a cluster, and with no name it explains every Workload in them.
    With --submit it exits 1 if a job in the files could never run.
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
    if submit and (words or not paths):
        raise UsherError("--submit takes files and no name, as in `usher explain --submit -f job.yaml`.")
    cluster = (kubeconfig, context, kinds, namespace)
    if submit:
        found = asyncio.run(answers.before_submitting(*cluster, files, kueue_configmap))
    elif not paths:
        found = [asyncio.run(answers.in_cluster(*cluster, Target.parse(words), kueue_configmap))]
    elif words:
        found = [asyncio.run(answers.one_in_files(files, kinds, namespace, Target.parse(words)))]
    else:
        found = asyncio.run(answers.all_in_files(files, kinds, namespace))

    if output == "table":
        print_blocks(explanation_lines(each, Layout.of_stdout()) for each in found)
    elif found or not files.faults:
        print_json(found[0].as_json() if words else [each.as_json() for each in found])
    print_faults(files.faults, found=bool(found))
    raise typer.Exit(2 if files.faults else int(submit and any(each.state == "stuck" for each in found)))
