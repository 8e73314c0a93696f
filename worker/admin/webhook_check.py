"""Whether the API server calls the webhook for each kind, and gets an answer.

The probe is a dry-run create that can never be stored: it has an annotation whose key is invalid. The
webhook takes every `usher/` annotation off a new job or pod, so a complaint about that key shows that it
did not.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.admin.registrations import (
    MUTATE_OWNER,
    MUTATE_POD,
    VALIDATE_OWNER,
    Registration,
    covers,
    holding,
    namespace_selector,
    registrations,
)
from worker.api import keys
from worker.kube.catalog import Served
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.resources import NAMESPACES, PODS, Resource
from worker.kube.transport import HttpRequest

CHECK = "webhook"

_MARK = f"{keys.USHER}doctor probe"


class Probe(NamedTuple):
    served: Served
    resource: Resource  # Of the object that is sent.
    labels: dict[str, str]

    @property
    def route(self) -> str:
        return MUTATE_POD if self.resource == PODS else MUTATE_OWNER


async def check_webhook(installation: Installation) -> list[Finding]:
    found, served = await registrations(installation.kube), await installation.served()
    probes = [probe for each in served for probe in _probes(each)]
    return list(await asyncio.gather(*(_check(installation, found, probe) for probe in probes)))


def _probes(served: Served) -> list[Probe]:
    kind, queued = served.kind, {served.kind.queue_label: "probe"}
    probes = [Probe(served, served.resource, queued)]
    if kind.finder and kind.declaration.hold.pod_gate:
        labels = {key: "probe" if value is None else value for key, value in kind.finder.born_with.items()}
        probes.append(Probe(served, PODS, labels))
    return probes


async def _check(installation: Installation, found: Sequence[Registration], probe: Probe) -> Finding:
    mutating = holding(found, probe.resource)
    validating = (hook for each in found for hook in each.webhooks(VALIDATE_OWNER))
    if not (mutating and any(covers(hook, probe.resource, "UPDATE") for hook in validating)):
        return _unregistered(probe.served, VALIDATE_OWNER if mutating else probe.route, installation)
    scope = await installation.scope()
    for webhook in mutating:
        labels = namespace_selector(webhook)
        for namespace in await installation.kube.items(
            NAMESPACES, labels=labels, fields="status.phase=Active"
        ):
            if namespace["metadata"]["name"] in scope:
                return await _send(installation.kube, probe, namespace["metadata"]["name"], mutating)
    message = f"{probe.served.resource.name}: the webhook's namespaceSelector picks no managed namespace"
    return Finding(CHECK, "failed", message, "Make it agree with --namespaces and --namespace-selector.")


def _unregistered(served: Served, path: str, installation: Installation) -> Finding:
    effect = {
        VALIDATE_OWNER: "a user can start a job that has no quota, until Usher stops it",
        MUTATE_OWNER: "a job must be created with its hold in place, or its pods start with no quota",
        MUTATE_POD: "no pod is gated, and each starts with no quota",
    }[path]
    needed = served.kind.hold.writes_pods and path != VALIDATE_OWNER and not installation.settings.dry_run
    return Finding(
        CHECK,
        "failed" if needed else "warning",
        f"{served.resource.name}: no webhook configuration calls {path}, so {effect}",
        "Register the webhook for this kind, with the chart or as docs/webhook.md says.",
    )


async def _send(kube: Kube, probe: Probe, namespace: str, webhooks: Sequence[Object]) -> Finding:
    resource = probe.resource
    metadata = {"name": "usher-doctor-probe", "labels": probe.labels, "annotations": {_MARK: ""}}
    body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": {}}
    headers = {"Content-Type": "application/json"}
    request = HttpRequest(
        "POST", resource.path(namespace), {"dryRun": "All"}, headers, msgspec.json.encode(body)
    )
    what = "a pod's dry run" if resource != probe.served.resource else "a dry run"
    subject = f"{probe.served.resource.name}: {what} in the namespace {namespace}"
    try:
        await kube.call("create", resource.name, request)
    except ApiError as error:
        if fault := _fault(error, subject, webhooks):
            return fault
    return Finding(CHECK, "ok", f"{subject} was answered by {probe.route}")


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
