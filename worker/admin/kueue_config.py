"""Where Kueue's configuration is at odds with Usher's."""

from collections.abc import Iterator, Sequence
from functools import partial

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.api import keys
from worker.errors import UsherError
from worker.kube.catalog import Served
from worker.kube.errors import KubeError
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


async def kueue_config_if_any(installation: Installation) -> KueueConfig | None:
    """Kueue may be gone already. A failed request does not show that, and must not cost it its finalizers."""
    try:
        return await read_kueue_config(installation)
    except KubeError:
        raise
    except UsherError:
        return None


def judge(
    config: KueueConfig,
    served: Sequence[Served],
    copied_labels: Sequence[str],
    *,
    dry_run: bool = False,
    default_queue: bool = False,
    retention: int | None = None,
) -> list[Finding]:
    """`default_queue` says that a managed namespace has the LocalQueue default, and no `/reclaim-pod`."""
    findings = [
        *(finding for each in served for finding in _ownership(config, each, dry_run)),
        *(_queued_twice(config, served) if default_queue else ()),
        *_unmatched(config, served, retention),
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
            "Register the webhook's /reclaim-pod, with the chart or as docs/webhook.md says. "
            f"Or take {', '.join(POD_FRAMEWORKS)} out of integrations.frameworks.",
            names,
        )


def _unmatched(config: KueueConfig, served: Sequence[Served], retention: int | None) -> Iterator[Finding]:
    """Settings that reach only Kueue's own integrations."""
    if config.manage_jobs_without_queue_name and not any(each.kind.unlabelled.managed for each in served):
        yield Finding(
            CHECK,
            "failed",
            "manageJobsWithoutQueueName does not reach Usher's kinds, so their unlabelled jobs need no quota",
            "Give Usher --manage-unlabelled. Run doctor with it first, to see the jobs that it would stop.",
        )
    if config.retention and retention is None:
        yield Finding(
            CHECK,
            "warning",
            f"afterDeactivatedByKueue is {config.retention}, and Usher deletes no deactivated job",
            "Give Usher as many seconds in --delete-deactivated-after.",
        )
    if (config.feature_gates or {}).get("CustomMetricLabels"):
        yield Finding(
            CHECK,
            "warning",
            "Usher copies nothing to Workloads for CustomMetricLabels, so Kueue's metrics may lack a value",
            "Take such values from labels, and list those in integrations.labelKeysToCopy.",
        )
