"""`usher doctor`: whether an installation is sound."""

from typing import Annotated

import typer

from worker.cli import options
from worker.cli.commands.resolve import Output

app = typer.Typer()


@app.command()
def doctor(
    roles: Annotated[
        list[str] | None,
        typer.Option(
            "--role",
            metavar="ROLE[=NAMESPACE/NAME]",
            help="Check the permissions of watcher, worker or webhook: for that service account, or else for "
            "the current identity. May be repeated, or given with commas. Default: all three.",
        ),
    ] = None,
    kinds: options.Kinds = None,
    kind_files: options.KindFiles = None,
    namespaces: options.Namespaces = "",
    namespace_selector: options.NamespaceSelector = "",
    manage_unlabelled: options.ManageUnlabelled = False,
    spared_namespaces: options.SparedNamespaces = "",
    label_keys_to_copy: Annotated[str, typer.Option(help="As the workers have it.", show_default=False)] = "",
    delete_deactivated_after: options.Retention = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="The servers run with --dry-run.")] = False,
    redis_url: options.RedisUrl = None,
    kueue_configmap: options.KueueConfig = options.KUEUE_CONFIGMAP,
    output: Output = "table",
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Check an installation, and change nothing. Give it the servers' options. Exits 1 if a check failed."""
    import asyncio

    from worker.admin.doctor import examine
    from worker.admin.findings import finding_lines
    from worker.admin.installation import InstallationOptions
    from worker.admin.permissions import identities
    from worker.cli.kinds import managed_kinds, unlabelled_jobs
    from worker.explain.output import print_blocks, print_json

    names = options.comma_list(namespaces)
    unlabelled = unlabelled_jobs(manage_unlabelled, spared_namespaces, kueue_configmap)
    managed = managed_kinds(kinds, kind_files, unlabelled)
    settings = InstallationOptions(
        managed, kueue_configmap, redis_url, names, namespace_selector, dry_run, delete_deactivated_after
    )
    accounts = identities(options.comma_list(",".join(roles or ())))
    copied = options.comma_list(label_keys_to_copy)
    findings = asyncio.run(examine(kubeconfig, context, settings, accounts, copied))
    if output == "json":
        print_json(findings)
    else:
        print_blocks([finding_lines(findings)])
    raise typer.Exit(int(any(finding.status == "failed" for finding in findings)))
