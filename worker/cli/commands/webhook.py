"""`usher webhook`."""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli import options

app = typer.Typer()


@app.command()
def webhook(
    tls_cert: Annotated[
        Path, typer.Option("--tls-cert", help="The PEM certificate. Reloaded when it changes.")
    ],
    tls_key: Annotated[Path, typer.Option("--tls-key", help="Its PEM key.")],
    listen: options.Listen = "127.0.0.1:9443",
    kinds: options.Kinds = None,
    kind_files: options.KindFiles = None,
    trusted_users: Annotated[
        list[str] | None,
        typer.Option(
            "--trusted-user",
            help="A user who may start jobs: the workers' account, an administrator. "
            "May be repeated, or given with commas.",
        ),
    ] = None,
    scheduling_classes: Annotated[
        bool, typer.Option(help="Apply a namespace's Cozystack SchedulingClass to its new pods.")
    ] = True,
    default_priority_class: Annotated[
        bool | None,
        typer.Option(
            help="Give a job that names no WorkloadPriorityClass the one called default. "
            "Default: as Kueue's ConfigMap says.",
            show_default=False,
        ),
    ] = None,
    namespaces: options.Namespaces = "",
    namespace_selector: options.NamespaceSelector = "",
    manage_unlabelled: options.ManageUnlabelled = False,
    spared_namespaces: options.SparedNamespaces = "",
    kueue_configmap: options.KueueConfig = options.KUEUE_CONFIGMAP,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Serve the admission webhooks that hold queued jobs and guard the queue."""
    import structlog
    import uvloop

    from worker.cli.kinds import managed_kinds, unlabelled_jobs
    from worker.cli.logs import configure_logging
    from worker.kube.catalog import Catalog
    from worker.kube.client import connect
    from worker.kube.kueue import KueueConfigMap
    from worker.webhook.certificates import Certificates
    from worker.webhook.cluster import Cluster
    from worker.webhook.reviewer import Reviewer
    from worker.webhook.server import Server

    configure_logging()
    unlabelled = unlabelled_jobs(manage_unlabelled, spared_namespaces, kueue_configmap)
    managed = managed_kinds(kinds, kind_files, unlabelled)
    certificates = Certificates(tls_cert, tls_key)
    trusted = options.comma_list(",".join(trusted_users or ()))

    async def serve() -> None:
        async with connect(kubeconfig, context) as kube:
            if not trusted:
                structlog.get_logger().warning("no --trusted-user: /validate-owner lets nobody start a job")
            catalog = Catalog(kube, managed, KueueConfigMap(kube, kueue_configmap))
            cluster = Cluster(kube, catalog, options.comma_list(namespaces), namespace_selector)
            reviewer = Reviewer(
                cluster, trusted, applies_classes=scheduling_classes, defaults_priority=default_priority_class
            )
            await Server(cluster, reviewer).run(listen, certificates)

    uvloop.run(serve())
