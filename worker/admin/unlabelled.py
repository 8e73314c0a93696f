"""Jobs with no queue label: those that cannot be held, and those that nobody would let run."""

from collections.abc import AsyncIterator

import msgspec

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.admin.kueue_config import kueue_config_if_any
from worker.admin.registrations import holding, registrations
from worker.api import keys
from worker.api.names import Key
from worker.api.workload import Metadata
from worker.kube.catalog import Served
from worker.kube.client import Object
from worker.kube.kueue import KueueConfig

CHECK = "unlabelled"

_ENTRY = "unlabelled."  # How the names of the webhook entries for them begin.


async def held_jobs(installation: Installation, served: Served) -> AsyncIterator[Object]:
    """Those that Usher has suspended, and their users have not."""
    kind, resource = served
    async for obj in installation.objects(resource, f"{keys.UNLABELLED}={keys.HELD}"):
        owner = kind.read(obj)
        if owner.suspended and not (owner.queue or owner.outcome or owner.deleting):
            yield obj


def kueue_holds_them(config: KueueConfig | None, served: Served) -> bool:
    return bool(config and config.manage_jobs_without_queue_name and config.claim_on(served.kind.resource))


async def check_unlabelled(installation: Installation) -> list[Finding]:
    served, config = await installation.served(), await kueue_config_if_any(installation)
    findings = await _stranded(installation, served, config)
    if not installation.settings.manages_unlabelled:
        return findings or [Finding(CHECK, "ok", "jobs with no queue label are left alone")]
    findings += [*await _unguarded(installation, served), *await _running_on(installation, served)]
    return findings or [Finding(CHECK, "ok", "jobs with no queue label are held")]


async def _stranded(
    installation: Installation, served: list[Served], config: KueueConfig | None
) -> list[Finding]:
    names = [
        _name(each, obj)
        for each in served
        if config and config.claim_on(each.kind.resource) and not kueue_holds_them(config, each)
        async for obj in held_jobs(installation, each)
    ]
    message = (
        "Usher held these for want of a queue label, and their kind is now Kueue's, which leaves them so"
    )
    remedy = "Give each a queue label, or unsuspend it. `usher uninstall` unsuspends them all."
    return [Finding(CHECK, "warning", message, remedy, names)] if names else []


async def _unguarded(installation: Installation, served: list[Served]) -> list[Finding]:
    found = await registrations(installation.kube)
    names = [
        resource.name
        for _, resource in served
        if not any(hook["name"].startswith(_ENTRY) for hook in holding(found, resource))
    ]
    message = "no webhook that fails closed holds new jobs of these kinds, so some start with no quota"
    remedy = "Set the chart's manageUnlabelled, or add the entries that docs/webhook.md names."
    return [Finding(CHECK, "warning", message, remedy, names)] if names else []


async def _running_on(installation: Installation, served: list[Served]) -> list[Finding]:
    names = []
    for each in (each for each in served if each.kind.hold.writes_pods):
        kind = each.kind
        async for obj in installation.objects(each.resource, f"!{keys.UNLABELLED},!{kind.queue_label}"):
            metadata = msgspec.convert(obj["metadata"], Metadata)
            if kind.unlabelled.covers(metadata.namespace) and not metadata.owner_references:
                owner = kind.read(obj)
                names += [] if owner.outcome or owner.deleting or owner.ignored else [_name(each, obj)]
    message = "these can be gated only from their creation, so they run on with no quota"
    return [Finding(CHECK, "warning", message, "Create them again.", names)] if names else []


def _name(served: Served, obj: Object) -> str:
    return str(Key(served.kind.resource, obj["metadata"]["namespace"], obj["metadata"]["name"]))
