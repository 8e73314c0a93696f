"""`usher uninstall`: a way out that strands nothing."""

from typing import Annotated

import typer

from worker.cli import options
from worker.cli.commands.resolve import Output

app = typer.Typer()


@app.command()
def uninstall(
    yes: Annotated[bool, typer.Option("--yes", help="Remove it all. Without this, only show it.")] = False,
    kinds: options.Kinds = None,
    kind_files: options.KindFiles = None,
    redis_url: options.RedisUrl = None,
    namespaces: options.Namespaces = "",
    namespace_selector: options.NamespaceSelector = "",
    kueue_configmap: options.KueueConfig = options.KUEUE_CONFIGMAP,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: Output = "table",
) -> None:
    """Show or remove the webhook configurations, then the finalizers and gates that would strand objects.

    It refuses while workers run. Ungated pods start without quota. Exits 1 if something could not be removed.
    """
    import asyncio

    from worker.admin import uninstall as way_out
    from worker.admin.installation import Installation, InstallationOptions
    from worker.cli.kinds import managed_kinds
    from worker.explain.output import print_blocks, print_json
    from worker.kube.client import connect

    names = options.comma_list(namespaces)
    settings = InstallationOptions(
        managed_kinds(kinds, kind_files), kueue_configmap, redis_url, names, namespace_selector
    )

    async def run() -> way_out.UninstallReport:
        async with connect(kubeconfig, context, announce=True) as kube:
            return await way_out.uninstall(Installation(kube, settings), for_real=yes)

    report = asyncio.run(run())
    if output == "json":
        print_json(report)
    else:
        print_blocks([way_out.report_lines(report)])
    raise typer.Exit(int(report.failed))
