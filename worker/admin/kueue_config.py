"""Where Kueue's configuration is at odds with Usher's."""

from collections.abc import Iterator, Sequence
from functools import partial

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.errors import UsherError
from worker.kube.kueue import KEY, Integrations, KueueConfig, MultiKueue, parse
from worker.kube.resources import CONFIG_MAPS, Resource

CHECK = "kueue-config"


async def read_kueue_config(installation: Installation) -> KueueConfig:
    place = installation.settings.kueue_config
    found = await installation.kube.get(CONFIG_MAPS, *place.split("/"))
    if (text := ((found or {}).get("data") or {}).get(KEY)) is None:
        raise UsherError(
            f"there is no ConfigMap {place} with the key {KEY}. Name Kueue's with --kueue-configmap."
        )
    return parse(text, place)


def judge(
    config: KueueConfig, resources: Sequence[Resource], copied_labels: Sequence[str], *, dry_run: bool = False
) -> list[Finding]:
    findings = [
        *(finding for resource in resources for finding in _ownership(config, resource, dry_run)),
        *_unsupported(config, resources),
    ]
    keys = ", ".join(dict.fromkeys((*config.copied_labels, *copied_labels)))
    copied = f", and Workloads get the labels {keys}" if keys else ""
    return findings or [Finding(CHECK, "ok", f"Kueue's configuration agrees with Usher's{copied}")]


def _entry(resource: Resource) -> str:
    return f"{resource.kind}.{resource.version}.{resource.group}"


def _ownership(config: KueueConfig, resource: Resource, dry_run: bool) -> Iterator[Finding]:
    # A dry run writes nothing, so it can rehearse a handover beside Kueue's own integration.
    finding, entry = partial(Finding, CHECK, "warning" if dry_run else "failed"), _entry(resource)
    if framework := config.claim_on(resource.name):
        yield finding(
            f"Kueue's configuration claims {resource.name}, so Usher leaves them to Kueue",
            f"Take {framework} out of integrations.frameworks (an empty list means batch/job), "
            f"add {entry} to integrations.externalFrameworks, and restart Kueue.",
        )
    elif entry not in ((config.integrations or Integrations()).external_frameworks or ()):
        yield finding(
            f"Kueue does not know {resource.name}, so it may queue their Jobs and pods a second time",
            f"Add {entry} to integrations.externalFrameworks, let Kueue get, list and watch the kind, "
            "and restart Kueue.",
        )


def _unsupported(config: KueueConfig, resources: Sequence[Resource]) -> Iterator[Finding]:
    if config.manage_jobs_without_queue_name:
        yield Finding(
            CHECK,
            "failed",
            "Usher does not support manageJobsWithoutQueueName: with no queue label, a job needs no quota",
            "Turn it off, and give each namespace a LocalQueue named default, which the webhook applies.",
        )
    dispatched = {each.name for each in (config.multi_kueue or MultiKueue()).external_frameworks or ()}
    if entries := [entry for entry in map(_entry, resources) if entry in dispatched]:
        yield Finding(
            CHECK,
            "failed",
            "Usher does not support MultiKueue, which is set to dispatch its kinds",
            "Take them out of multiKueue.externalFrameworks.",
            entries,
        )
