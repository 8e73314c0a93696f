"""Where Kueue's configuration is at odds with Usher's."""

from collections.abc import Iterator, Sequence
from functools import partial

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.api import keys
from worker.errors import UsherError
from worker.kube.catalog import Served
from worker.kube.kueue import (
    KEY,
    POD_FRAMEWORKS,
    Integrations,
    KueueConfig,
    is_external_framework,
    parse,
)
from worker.kube.resources import CONFIG_MAPS, PODS, Resource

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
    config: KueueConfig,
    served: Sequence[Served],
    copied_labels: Sequence[str],
    *,
    dry_run: bool = False,
    default_queue: bool = False,
) -> list[Finding]:
    """`default_queue` says that a managed namespace has the LocalQueue default."""
    findings = [
        *(finding for each in served for finding in _ownership(config, each, dry_run)),
        *(_queued_twice(config, served) if default_queue else ()),
        *_unsupported(config),
    ]
    labels = ", ".join(dict.fromkeys((*config.copied_labels, *copied_labels)))
    copied = f", and Workloads get the labels {labels}" if labels else ""
    return findings or [Finding(CHECK, "ok", f"Kueue's configuration agrees with Usher's{copied}")]


def entry_of(resource: Resource) -> str:
    return f"{resource.kind}.{resource.version}.{resource.group}"


def _ownership(config: KueueConfig, served: Served, dry_run: bool) -> Iterator[Finding]:
    # A dry run writes nothing, so it can rehearse a handover beside Kueue's own integration.
    finding, (kind, resource) = partial(Finding, CHECK, "warning" if dry_run else "failed"), served
    entries = (config.integrations or Integrations()).external_frameworks or ()
    entry = entry_of(resource) if is_external_framework(kind) else None
    if framework := config.claim_on(resource.name):
        adding = f"add {entry} to integrations.externalFrameworks, " if entry else ""
        yield finding(
            f"Kueue's configuration claims {resource.name}, so Usher leaves them to Kueue",
            f"Take {framework} out of integrations.frameworks (an empty list means batch/job), "
            f"{adding}and restart Kueue.",
        )
    elif entry and entry not in entries:
        yield finding(
            f"Kueue does not know {resource.name}, so it may queue their Jobs and pods a second time",
            f"Add {entry} to integrations.externalFrameworks, let Kueue get, list and watch the kind, "
            "and restart Kueue.",
        )
    if (groupless := f"{resource.kind}.{resource.version}") in entries:
        yield Finding(
            CHECK,
            "failed",
            f"Kueue does not start with the entry {groupless}, which names no group",
            "Take it out of integrations.externalFrameworks.",
        )


def _queued_twice(config: KueueConfig, served: Sequence[Served]) -> Iterator[Finding]:
    """Kueue's pod webhook spares only the pods of an ancestor that has Kueue's own queue label."""
    names = [each.kind.resource for each in served if each.kind.queue_label != keys.QUEUE_NAME]
    if names and config.claim_on(PODS.name):
        yield Finding(
            CHECK,
            "warning",
            "where a LocalQueue is named default, Kueue queues the pods of these kinds a second time",
            f"Take {', '.join(POD_FRAMEWORKS)} out of integrations.frameworks. "
            "Or rename that LocalQueue, or keep its namespace out of managedJobsNamespaceSelector.",
            names,
        )


def _unsupported(config: KueueConfig) -> Iterator[Finding]:
    if config.manage_jobs_without_queue_name:
        yield Finding(
            CHECK,
            "failed",
            "Usher does not support manageJobsWithoutQueueName: with no queue label, a job needs no quota",
            "Turn it off, and give each namespace a LocalQueue named default, which the webhook applies.",
        )
