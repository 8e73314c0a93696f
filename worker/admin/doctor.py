"""Doctor's checks. None stores anything, and one that cannot be made is `unknown`, never `ok`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial

from worker.admin import declarations, handover, kueue_config, multikueue, policies, unlabelled, webhook_check
from worker.admin.elastic import check_elastic
from worker.admin.findings import Finding, Status
from worker.admin.installation import Installation, InstallationOptions
from worker.admin.permissions import Account, check_permissions
from worker.admin.registrations import RECLAIM_POD, registrations
from worker.api.pointer import dig
from worker.errors import UsherError
from worker.kube import client
from worker.kube.discovery import require_kueue
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, WORKLOADS
from worker.stream import connection

Check = Callable[[Installation], Awaitable[list[Finding]]]


async def examine(
    kubeconfig: str | None,
    context: str | None,
    settings: InstallationOptions,
    roles: Mapping[str, Account | None],
    copied_labels: Sequence[str],
) -> list[Finding]:
    # With each check, what an error in it means: that the thing is broken, or that doctor could not look.
    checks: list[tuple[str, Check, Status]] = [
        ("kueue-api", _kueue_api, "failed"),
        ("kinds", _kinds, "unknown"),
        (declarations.SCHEMAS, declarations.check_schemas, "unknown"),
        (declarations.FOUND_PODS, declarations.check_found_pods, "unknown"),
        ("namespaces", _namespaces, "failed"),
        ("permissions", partial(check_permissions, roles=roles), "unknown"),
        ("redis", _redis, "failed"),
        ("processes", _processes, "unknown"),
        (webhook_check.CHECK, webhook_check.check_webhook, "unknown"),
        (policies.CHECK, policies.check_policies, "unknown"),
        (kueue_config.CHECK, partial(_kueue_config, copied_labels=copied_labels), "unknown"),
        (multikueue.CHECK, multikueue.check_multikueue, "unknown"),
        (unlabelled.CHECK, unlabelled.check_unlabelled, "unknown"),
        (handover.CHECK, handover.check_handover, "unknown"),
    ]
    async with AsyncExitStack() as stack:
        try:
            kube = await stack.enter_async_context(client.connect(kubeconfig, context, announce=True))
            version = dig(await kube.get_path("/version"), "gitVersion")
            if not version:
                raise UsherError("the server is no Kubernetes API server. Check the kubeconfig's address.")
        except UsherError as error:
            unmade = [Finding(name, "unknown", "not checked, with no API server") for name, _, _ in checks]
            return [Finding.of_error("api-server", "failed", error), *unmade]
        installation = Installation(kube, settings)
        findings = [Finding("api-server", "ok", f"Kubernetes {version} answers")]
        for name, check, on_error in checks:
            try:
                findings += await check(installation) or [Finding(name, "unknown", "no kind is served")]
            except UsherError as error:
                forbidden = isinstance(error, ApiError) and error.code == 403
                findings.append(Finding.of_error(name, "unknown" if forbidden else on_error, error))
        return findings


async def _kueue_api(installation: Installation) -> list[Finding]:
    await require_kueue(installation.kube)
    return [Finding("kueue-api", "ok", f"Workloads are served as {WORKLOADS.api_version}")]


async def _kinds(installation: Installation) -> list[Finding]:
    served = {each.kind.resource: each.resource for each in await installation.served()}
    return [
        Finding("kinds", "ok", f"{name} is served as {served[name].api_version}")
        if name in served
        else Finding(
            "kinds", "failed", f"{name} has no CRD", "Install its operator, or take it out of --kinds."
        )
        for name in (kind.resource for kind in installation.settings.kinds)
    ]


async def _namespaces(installation: Installation) -> list[Finding]:
    if not installation.settings.narrowed:
        return [Finding("namespaces", "ok", "all are managed")]
    if names := await installation.managed_namespaces():
        return [Finding("namespaces", "ok", f"{len(names)} named or selected")]
    remedy = "Label a namespace, or change --namespace-selector or --namespaces."
    return [Finding("namespaces", "warning", "none is managed", remedy)]


async def _redis(installation: Installation) -> list[Finding]:
    if not (url := installation.settings.redis_url):
        remedy = "Give the servers' --redis-url, unless `usher run` uses its embedded queue."
        return [Finding("redis", "unknown", "not checked, with no --redis-url", remedy)]
    async with connection.connect(url) as redis:
        told = await connection.check_server(redis)
    if not told:
        return [Finding("redis", "unknown", connection.UNTOLD, "Let Usher's Redis user run INFO.")]
    return [Finding("redis", "ok", "Redis answers, and its policy is noeviction")]


async def _processes(installation: Installation) -> list[Finding]:
    if not installation.settings.redis_url:
        return [Finding("processes", "unknown", "not checked, with no --redis-url")]
    counted = await installation.census()
    remedy = (
        "Start one, or read its /readyz. If it runs, give doctor the same version, --kinds, --kind-file, "
        "--namespaces, --namespace-selector, --manage-unlabelled, --spared-namespaces and --dry-run: "
        "any difference makes another Redis prefix."
    )
    return [
        Finding("processes", "ok", f"live {role}s: {count}")
        if count
        else Finding("processes", "failed", f"no {role} is live", remedy)
        for role, count in (("watcher", counted.watchers), ("worker", counted.workers))
    ]


async def _kueue_config(installation: Installation, copied_labels: Sequence[str]) -> list[Finding]:
    config = await kueue_config.read_kueue_config(installation)
    return await check_elastic(installation, config) + kueue_config.judge(
        config,
        await installation.served(),
        copied_labels,
        dry_run=installation.settings.dry_run,
        retention=installation.settings.retention,
        default_queue=bool(config.claim_on(PODS.name)) and await _may_queue_twice(installation),
    )


async def _may_queue_twice(installation: Installation) -> bool:
    if any(each.webhooks(RECLAIM_POD) for each in await registrations(installation.kube)):
        return False
    return await installation.has_default_queue()
