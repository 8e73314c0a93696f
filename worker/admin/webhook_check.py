"""Whether the API server calls the webhook for each kind, and gets an answer.

The probe is a dry-run create that can never be stored: it has an annotation whose key is invalid. The
webhook takes every `usher/` annotation off a new job, so a complaint about that key shows that it did not.
"""

import asyncio
from collections.abc import Sequence

import msgspec

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.admin.registrations import (
    MUTATE_OWNER,
    VALIDATE_OWNER,
    Registration,
    covers,
    namespace_selector,
    registrations,
)
from worker.api import keys
from worker.kube.catalog import Served
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.resources import NAMESPACES
from worker.kube.transport import Request

CHECK = "webhook"

_MARK = f"{keys.USHER}doctor probe"


async def check_webhook(installation: Installation) -> list[Finding]:
    found, served = await registrations(installation.kube), await installation.served()
    return list(await asyncio.gather(*(_check_kind(installation, found, each) for each in served)))


async def _check_kind(installation: Installation, found: Sequence[Registration], served: Served) -> Finding:
    name = served.resource.name
    mutating, validating = (
        [hook for each in found for hook in each.webhooks(path) if covers(hook, served.resource, operation)]
        for path, operation in ((MUTATE_OWNER, "CREATE"), (VALIDATE_OWNER, "UPDATE"))
    )
    if not (mutating and validating):
        return _unregistered(served, VALIDATE_OWNER if mutating else MUTATE_OWNER, installation)
    scope = await installation.scope()
    for webhook in mutating:
        labels = namespace_selector(webhook)
        for namespace in await installation.kube.items(
            NAMESPACES, labels=labels, fields="status.phase=Active"
        ):
            if namespace["metadata"]["name"] in scope:
                return await _probe(installation.kube, served, namespace["metadata"]["name"], mutating)
    message = f"{name}: the webhook's namespaceSelector picks no managed namespace"
    return Finding(CHECK, "failed", message, "Make it agree with --namespaces and --namespace-selector.")


def _unregistered(served: Served, path: str, installation: Installation) -> Finding:
    if path == VALIDATE_OWNER:
        effect = "a user can start a job that has no quota, until Usher stops it"
    else:
        effect = "a job must be created with its hold in place, or its pods start before they have quota"
    needed = served.kind.hold.writes_pods and path == MUTATE_OWNER and not installation.settings.dry_run
    return Finding(
        CHECK,
        "failed" if needed else "warning",
        f"{served.resource.name}: no webhook configuration calls {path}, so {effect}",
        "Register the webhook for this kind, with the chart or as docs/webhook.md says.",
    )


async def _probe(kube: Kube, served: Served, namespace: str, webhooks: Sequence[Object]) -> Finding:
    resource = served.resource
    metadata = {
        "name": "usher-doctor-probe",
        "labels": {served.kind.queue_label: "probe"},
        "annotations": {_MARK: ""},
    }
    body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": {}}
    headers = {"Content-Type": "application/json"}
    request = Request("POST", resource.path(namespace), {"dryRun": "All"}, headers, msgspec.json.encode(body))
    subject = f"{resource.name}: a dry run in the namespace {namespace}"
    try:
        await kube.call("create", resource.name, request)
    except ApiError as error:
        if fault := _fault(error, subject, webhooks):
            return fault
    return Finding(CHECK, "ok", f"{subject} was answered by {MUTATE_OWNER}")


def _fault(error: ApiError, subject: str, webhooks: Sequence[Object]) -> Finding | None:
    """None for the refusal that an empty job earns after the webhook has seen it."""
    if "metadata.annotations" in error.message:
        return Finding(
            CHECK,
            "failed",
            f"{subject} passed the webhook unchanged",
            "See that the webhook is up, that it has the same --kinds and namespaces as doctor, "
            "and that Kueue's configuration does not claim the kind.",
        )
    ours = any(f'"{webhook["name"]}"' in error.message for webhook in webhooks)
    if ours and "failed calling webhook" in error.message:
        remedy = "Queued jobs cannot be created. Look at the webhook's pods, its Service and the caBundle."
        return Finding(CHECK, "failed", f"{subject} met this: {error.message}", remedy)
    if ours or (error.code == 422 and "webhook" not in error.message):
        return None
    remedy = "Run doctor as someone who may create such a job, or try one with kubectl --dry-run=server."
    return Finding(CHECK, "unknown", f"{subject} ended too early to tell: {error.message}", remedy)
