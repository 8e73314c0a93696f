"""`usher secrets`, which a chart that was rendered away from the cluster runs as a Job."""

from typing import Annotated

import typer

from worker.cli import options

app = typer.Typer()


@app.command()
def secrets(
    namespace: Annotated[str, typer.Option(help="Where Usher is installed.")] = "usher-system",
    name: Annotated[str, typer.Option(help="What the names of the chart's objects begin with.")] = "usher",
    redis: Annotated[bool, typer.Option(help="Make the bundled Redis's password.")] = True,
    webhook: Annotated[
        bool, typer.Option(help="Make the webhook's certificate, and set its caBundle.")
    ] = True,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Make the chart's Secrets in the cluster, where they are missing. Safe to repeat."""
    import asyncio

    from worker.admin.provisioning import HelmRelease
    from worker.kube.client import connect

    async def provide() -> None:
        async with connect(kubeconfig, context) as kube:
            release = HelmRelease(kube, namespace, name)
            if redis:
                print(await release.provide_password())
            if webhook:
                print(await release.provide_certificate())
                print(await release.trust_certificate())

    asyncio.run(provide())
