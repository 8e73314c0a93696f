"""Kueue's configuration, as its ConfigMap has it."""

import asyncio
import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

import msgspec
import structlog
from msgspec import Struct

from worker.api import keys
from worker.api.pointer import dig
from worker.errors import UsherError
from worker.kinds.kind import Kind
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.follow import Mirror
from worker.kube.resources import CONFIG_MAPS, PODS, namespaced_name

log = structlog.get_logger()

KEY = "controller_manager_config.yaml"

_PRIORITY_DEFAULTING_SINCE = (0, 20)
_DEFAULT_FRAMEWORKS = ["batch/job"]
# Each turns Kueue's pod webhook on, which gates every pod that has a queue or can be given the default one.
POD_FRAMEWORKS = ("pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset")


def framework_of(resource: str) -> str:
    """What Kueue's own integration for `plural.group` is called, if it has one."""
    plural, _, group = resource.partition(".")
    kind = plural.removesuffix("s")  # Each kind that Kueue can run has such a plural.
    return kind if group in ("", "apps") else f"{group}/{kind}"


def is_external_framework(kind: Kind) -> bool:
    """Whether the jobs that it controls are parts of it, which get no queue of their own.

    No quota of a pod's, or of a Workflow's, covers a Job that it creates.
    """
    pods = kind.declaration.pods
    makes_only_pods = kind.by_pod and not (pods and pods.through) and kind.queue_label != keys.QUEUE_NAME
    return not (makes_only_pods or kind.resource == PODS.name)


class Integrations(Struct, rename="camel"):
    frameworks: list[str] | None = None
    external_frameworks: list[str] | None = None
    label_keys_to_copy: list[str] | None = None


class _Named(Struct):
    name: str


class MultiKueue(Struct, rename="camel"):
    external_frameworks: list[_Named] | None = None


class _Retention(Struct, rename="camel"):
    after_deactivated_by_kueue: str | None = None


class _RetentionPolicies(Struct):
    workloads: _Retention | None = None


class KueueConfig(Struct, rename="camel"):
    feature_gates: dict[str, bool] | None = None
    object_retention_policies: _RetentionPolicies | None = None
    integrations: Integrations | None = None
    manage_jobs_without_queue_name: bool | None = None
    multi_kueue: MultiKueue | None = None

    @property
    def copied_labels(self) -> tuple[str, ...]:
        return tuple((self.integrations or Integrations()).label_keys_to_copy or ())

    @property
    def dispatched(self) -> set[str]:
        """The kinds for which MultiKueue has its generic adapter, as Kind.version.group."""
        return {each.name for each in (self.multi_kueue or MultiKueue()).external_frameworks or ()}

    @property
    def retention(self) -> str | None:
        """For how long it keeps a job that it has deactivated, as a Go duration."""
        policy = (self.object_retention_policies or _RetentionPolicies()).workloads
        return policy.after_deactivated_by_kueue if policy else None

    def defaults_the_priority_class(self, release: str) -> bool:
        return self.has_feature(
            "WorkloadPriorityClassDefaulting", release, on_since=_PRIORITY_DEFAULTING_SINCE, if_unknown=False
        )

    def has_feature(self, gate: str, release: str, *, on_since: tuple[int, int], if_unknown: bool) -> bool:
        """By its feature gate, or else by its release's default."""
        minor = re.match(r"v?(\d+)\.(\d+)", release)
        by_default = (int(minor[1]), int(minor[2])) >= on_since if minor else if_unknown
        return (self.feature_gates or {}).get(gate, by_default)

    def claim_on(self, resource: str) -> str | None:
        """The integration of Kueue's own that manages `plural.group`, if one is on."""
        names = POD_FRAMEWORKS if resource == PODS.name else [framework_of(resource)]
        frameworks = (self.integrations or Integrations()).frameworks or _DEFAULT_FRAMEWORKS
        return ", ".join(name for name in names if name in frameworks) or None


def parse(text: str, place: str) -> KueueConfig:
    try:
        return msgspec.yaml.decode(text, type=KueueConfig)
    except msgspec.DecodeError as error:
        cause = " ".join(str(error).split())
        raise UsherError(f"{place} holds no configuration that Kueue can read: {cause}. Mend it.") from error


class KueueConfigMap:
    """`config` is None while there is no such ConfigMap."""

    def __init__(self, kube: Kube, place: str) -> None:
        self.place = place
        self.config: KueueConfig | None = None
        namespace, self._name = namespaced_name(place, "--kueue-configmap")
        self._mirror = Mirror(
            kube, CONFIG_MAPS, _content, namespace=namespace, fields=f"metadata.name={self._name}"
        )
        self._kube, self._namespace = kube, namespace

    async def load(self) -> None:
        try:
            await self._mirror.load()
        except ApiError as error:
            if error.code != 403:
                raise
            raise UsherError(
                f"cannot tell which kinds Kueue manages: {error.message}. "
                f"Let this account get, list and watch the ConfigMap {self.place}."
            ) from error
        self.config = self._parsed()

    @property
    def defaults_the_priority_class(self) -> bool:
        return self.config is not None and self.config.defaults_the_priority_class(self._content.release)

    @property
    def _content(self) -> "_Content":
        return self._mirror.items.get(self._name, _Content())

    async def is_behind(self) -> bool:
        """Whether the API server has a change that the watch has yet to bring."""
        found = await self._kube.get(CONFIG_MAPS, self._namespace, self._name)
        return _content(found or {}) != self._content or self._mirror.changed.is_set()

    async def keep_current(self, on_change: Callable[[], None]) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mirror.keep_current())
            while True:
                await self._mirror.changed.wait()
                self._mirror.changed.clear()
                try:
                    self.config = self._parsed()
                except UsherError as error:
                    # Kueue cannot start with it, so the one that runs still has the last.
                    log.warning("keeping Kueue's last configuration", error=str(error))
                on_change()

    def _parsed(self) -> KueueConfig | None:
        text = self._content.text
        return None if text is None else parse(text, self.place)


class _Content(NamedTuple):
    text: str | None = None
    release: str = ""  # Kueue's, as its chart labels the ConfigMap. Nothing in its API tells.


def _content(config_map: Object) -> _Content:
    return _Content(dig(config_map, "data", KEY), release_of(config_map))


def release_of(config_map: Object | None) -> str:
    return str(dig(config_map, "metadata", "labels", "app.kubernetes.io/version") or "")
