"""`usher run`, `usher watch` and `usher work`. They share options, so one list suits every role."""

from typing import Annotated

import typer

from worker.cli import options
from worker.errors import UsherError

app = typer.Typer()


@app.command("run", help="Watch and work in one process. With no --redis-url, on an embedded queue.")
@app.command("watch", help="Put changes on the Redis streams. Run two for failover with no pause.")
@app.command("work", help="Take keys from the Redis streams and act on them. Run any number.")
def server(
    command: typer.Context,
    kinds: options.Kinds = None,
    kind_file: options.KindFiles = None,
    redis_url: options.RedisUrl = None,
    listen: options.Listen = "127.0.0.1:8080",
    claim_after: Annotated[
        float,
        typer.Option(min=0.1, metavar="SECONDS", help="Take over a silent worker's entries after this long."),
    ] = 5,
    concurrency: Annotated[
        int,
        typer.Option(
            min=1, help="Urgent passes at once in a worker. Bulk ones and retries each get a quarter more."
        ),
    ] = 64,
    namespaces: options.Namespaces = "",
    namespace_selector: options.NamespaceSelector = "",
    manage_unlabelled: options.ManageUnlabelled = False,
    spared_namespaces: options.SparedNamespaces = "",
    kueue_configmap: options.KueueConfig = options.KUEUE_CONFIGMAP,
    label_keys_to_copy: Annotated[
        str,
        typer.Option(
            help="Labels to copy from a job to its Workload besides Kueue's, with commas.", show_default=False
        ),
    ] = "",
    delete_deactivated_after: options.Retention = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Log and count each job's next step, and write nothing to the cluster."
        ),
    ] = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    from worker.cli.kinds import managed_kinds, unlabelled_jobs
    from worker.cli.serving import ServerOptions, serve
    from worker.work.context import Settings

    role = command.info_name
    unlabelled = unlabelled_jobs(manage_unlabelled, spared_namespaces, kueue_configmap)
    managed = managed_kinds(kinds, kind_file, unlabelled)
    if role != "run" and not redis_url:
        raise UsherError(
            f"`usher {role}` shares a Redis with the other role. Give --redis-url, or use `usher run`."
        )
    serve(
        ServerOptions(
            watches=role != "work",
            works=role != "watch",
            kinds=managed,
            redis_url=redis_url or None,
            listen=listen,
            kubeconfig=kubeconfig,
            context=context,
            namespaces=options.comma_list(namespaces),
            namespace_selector=namespace_selector,
            kueue_config=kueue_configmap,
            settings=Settings(
                claim_after,
                concurrency,
                dry_run,
                tuple(options.comma_list(label_keys_to_copy)),
                delete_deactivated_after,
            ),
        )
    )
