"""`usher ui`: `explain` in a browser."""

from typing import Annotated

import typer

from worker.cli.options import KUEUE_CONFIGMAP, Context, KindFiles, Kubeconfig, KueueConfig, Listen

app = typer.Typer()


@app.command()
def ui(
    listen: Listen = "127.0.0.1:8090",
    namespace: Annotated[
        str, typer.Option("-n", "--namespace", help="List only this namespace.", show_default=False)
    ] = "",
    kind_files: KindFiles = None,
    kueue_configmap: KueueConfig = KUEUE_CONFIGMAP,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Serve read-only pages of the jobs and the queues, on loopback and with your kubeconfig."""
    import asyncio

    from worker.cli.kinds import declared_kinds
    from worker.cli.logs import configure_logging
    from worker.explain.web.server import serve
    from worker.kinds.loader import known_kinds

    configure_logging()
    kinds = known_kinds(declared_kinds(kind_files))
    asyncio.run(serve(listen, kubeconfig, context, kinds, namespace, kueue_configmap))
