"""Kueue's configuration, and where it is at odds with Usher's."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec import Struct

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.errors import UsherError
from worker.kube.resources import Resource

CHECK = "kueue-config"
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
KEY = "controller_manager_config.yaml"

_DEFAULT_FRAMEWORKS = ["batch/job"]


class _Integrations(Struct, rename="camel"):
    frameworks: list[str] | None = None
    external_frameworks: list[str] | None = None
    label_keys_to_copy: list[str] | None = None


class _Named(Struct):
    name: str


class _MultiKueue(Struct, rename="camel"):
    external_frameworks: list[_Named] | None = None


class KueueConfig(Struct, rename="camel"):
    integrations: _Integrations | None = None
    manage_jobs_without_queue_name: bool | None = None
    multi_kueue: _MultiKueue | None = None

    def framework_of(self, resource: Resource) -> str | None:
        """The integration of Kueue's own that manages this kind, if one is on."""
        kind = resource.kind.lower()
        name = kind if resource.group == "apps" else f"{resource.group}/{kind}"
        frameworks = self.integrations.frameworks if self.integrations else None
        return name if name in (frameworks or _DEFAULT_FRAMEWORKS) else None


async def read_kueue_config(installation: Installation) -> KueueConfig:
    place = installation.settings.kueue_config
    found = await installation.kube.get(CONFIG_MAPS, *place.split("/"))
    if (text := ((found or {}).get("data") or {}).get(KEY)) is None:
        raise UsherError(
            f"there is no ConfigMap {place} with the key {KEY}. Name Kueue's with --kueue-configmap."
        )
    return parse(text, place)


def parse(text: str, place: str) -> KueueConfig:
    try:
        return msgspec.yaml.decode(text, type=KueueConfig)
    except msgspec.DecodeError as error:
        cause = " ".join(str(error).split())
        raise UsherError(f"{place} holds no configuration that Kueue can read: {cause}. Mend it.") from error


def judge(
    config: KueueConfig, resources: Sequence[Resource], copied_labels: Sequence[str], *, dry_run: bool = False
) -> list[Finding]:
    findings = [
        *(finding for resource in resources for finding in _ownership(config, resource, dry_run)),
        *_unsupported(config, resources),
        *_labels(config, copied_labels),
    ]
    return findings or [Finding(CHECK, "ok", "Kueue's configuration agrees with Usher's")]


def _entry(resource: Resource) -> str:
    return f"{resource.kind}.{resource.version}.{resource.group}"


def _ownership(config: KueueConfig, resource: Resource, dry_run: bool) -> Iterator[Finding]:
    # A dry run writes nothing, so it can rehearse a handover beside Kueue's own integration.
    finding, entry = partial(Finding, CHECK, "warning" if dry_run else "failed"), _entry(resource)
    if framework := config.framework_of(resource):
        yield finding(
            f"both Kueue and Usher would manage {resource.name}",
            f"Take {framework} out of integrations.frameworks (an empty list means batch/job), "
            f"add {entry} to integrations.externalFrameworks, and restart Kueue.",
        )
    elif entry not in ((config.integrations or _Integrations()).external_frameworks or ()):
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
    dispatched = {each.name for each in (config.multi_kueue or _MultiKueue()).external_frameworks or ()}
    if entries := [entry for entry in map(_entry, resources) if entry in dispatched]:
        yield Finding(
            CHECK,
            "failed",
            "Usher does not support MultiKueue, which is set to dispatch its kinds",
            "Take them out of multiKueue.externalFrameworks.",
            entries,
        )


def _labels(config: KueueConfig, copied_labels: Sequence[str]) -> Iterator[Finding]:
    wanted = (config.integrations or _Integrations()).label_keys_to_copy or []
    if missing := [key for key in wanted if key not in copied_labels]:
        yield Finding(
            CHECK,
            "failed",
            "Usher's Workloads would lack labels that integrations.labelKeysToCopy names",
            f"Give the workers, and doctor, --label-keys-to-copy {','.join([*copied_labels, *missing])}",
            missing,
        )
