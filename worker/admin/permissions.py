"""What each role needs from the API server, and whether an identity has it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from worker.admin.findings import Finding
from worker.admin.installation import Installation, InstallationOptions
from worker.errors import UsherError
from worker.kinds.kind import Kind
from worker.kube import resources
from worker.kube.client import Kube, Object
from worker.kube.discovery import discover
from worker.kube.errors import ApiError
from worker.kube.multikueue import is_manager
from worker.kube.resources import Resource, namespaced_name

CHECK = "permissions"
ROLES = ("watcher", "worker", "webhook")
READS = ("get", "list", "watch")

_REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview")
_SELF_REVIEWS = Resource("authorization.k8s.io", "v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview")

# What commonly stands between a pod and its owner, or above an owner: core kinds, and those that Kueue runs.
CONTROLLERS = (
    *("pods", "replicationcontrollers", "cronjobs.batch", "jobs.batch"),
    *("daemonsets.apps", "deployments.apps", "replicasets.apps", "statefulsets.apps"),
    *("jobsets.jobset.x-k8s.io", "leaderworkersets.leaderworkerset.x-k8s.io"),
    *(f"{name}jobs.kubeflow.org" for name in ("jax", "mpi", "paddle", "pytorch", "tf", "xgboost")),
    *("rayclusters.ray.io", "rayjobs.ray.io", "rayservices.ray.io", "sparkapplications.sparkoperator.k8s.io"),
    *("trainjobs.trainer.kubeflow.org", "appwrappers.workload.codeflare.dev"),
)

Account = tuple[str, str]  # Namespace and name.


class Need(NamedTuple):
    verb: str
    resource: str  # As kubectl spells it, then any subresource after a slash.
    name: str = ""
    per_namespace: bool = False  # A grant in each managed namespace will do.
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource} {self.name}".strip()

    @property
    def attributes(self) -> dict[str, str]:
        resource, _, subresource = self.resource.partition("/")
        plural, _, group = resource.partition(".")
        return {
            "verb": self.verb,
            "group": group,
            "resource": plural,
            "subresource": subresource,
            "name": self.name,
            "namespace": self.namespace,
        }


Row = tuple[Sequence[str], Need]  # The roles, and a need whose verb may be several.

# Without these, Cozystack's scheduling classes are passed over.
_FOR_CLASSES: list[Row] = [
    (["worker"], Need("list watch", resources.NAMESPACES.name)),
    (["webhook"], Need("get", resources.NAMESPACES.name)),
    (["worker", "webhook"], Need("get", resources.SCHEDULING_CLASSES.name)),
]
# Without these, no job is handed to MultiKueue.
_FOR_MULTIKUEUE: list[Row] = [
    (["webhook"], Need("list watch", resources.ADMISSION_CHECKS.name)),
    (["webhook"], Need("get", resources.CLUSTER_QUEUES.name)),
    (["webhook"], Need("get", resources.LOCAL_QUEUES.name, per_namespace=True)),
]


def needs(role: str, settings: InstallationOptions) -> list[Need]:
    table = [*_table(settings), *(row for kind in settings.kinds for row in _kind_table(kind))]
    if settings.retention is not None:
        owners = (kind.resource for kind in settings.kinds if not kind.by_pod)
        table += [(["worker"], Need("delete", name, per_namespace=True)) for name in owners]
    return [need for need in _needs_in(table, role) if need.verb in READS or not settings.dry_run]


def _needs_in(table: Sequence[Row], role: str) -> list[Need]:
    found = (need._replace(verb=verb) for roles, need in table if role in roles for verb in need.verb.split())
    return list(dict.fromkeys(found))


def _table(settings: InstallationOptions) -> list[Row]:
    namespaces, workloads = resources.NAMESPACES.name, resources.WORKLOADS.name
    kueues, config = namespaced_name(settings.kueue_config, "--kueue-configmap")
    return [
        (["watcher", "worker"], Need("get", namespaces, "kube-system")),
        (ROLES, Need("get list watch", resources.CONFIG_MAPS.name, config, namespace=kueues)),
        (ROLES if settings.namespace_selector else [], Need("list watch", namespaces)),
        (["watcher"], Need("list watch", workloads)),
        (["worker"], Need("get create patch delete", workloads, per_namespace=True)),
        (["worker"], Need("patch", f"{workloads}/status", per_namespace=True)),
        (["worker"], Need("create", resources.EVENTS.name, per_namespace=True)),
        (["worker"], Need("get list watch", resources.FLAVORS.name)),
        (["worker"], Need("get list watch", resources.WORKLOAD_PRIORITY_CLASSES.name)),
        (["worker"], Need("get list watch", resources.PRIORITY_CLASSES.name)),
        (["webhook"], Need("get", workloads, per_namespace=True)),
        (["webhook"], Need("get", resources.LOCAL_QUEUES.name, "default", per_namespace=True)),
        (["webhook"], Need("get", resources.WORKLOAD_PRIORITY_CLASSES.name, "default")),
        (["watcher"], Need("list watch", resources.PODS.name)),
        (["worker"], Need("list delete", resources.PODS.name, per_namespace=True)),
        *((["worker", "webhook"], Need("get", name, per_namespace=True)) for name in CONTROLLERS),
    ]


def _kind_table(kind: Kind) -> Iterator[Row]:
    owner = resources.PODS.name if kind.by_pod else kind.resource  # Of its Workloads.
    yield ["watcher"], Need("list watch", owner)
    yield ["worker"], Need("get patch", owner, per_namespace=True)
    for name in (kind.resource, *(kind.declaration.pods.through if kind.declaration.pods else ())):
        yield ["worker", "webhook"], Need("get", name, per_namespace=True)
    # For blockOwnerDeletion, under the admission plugin OwnerReferencesPermissionEnforcement.
    yield ["worker"], Need("update", f"{owner}/finalizers", per_namespace=True)
    if kind.adapter.staged_stop:
        yield ["worker"], Need("patch", f"{kind.resource}/status", per_namespace=True)
    if kind.hold.writes_pods or kind.can_be_elastic:
        yield ["worker"], Need("patch", resources.PODS.name, per_namespace=True)
    for each in kind.declaration.references:
        yield ["worker"], Need("get", each.resource, per_namespace=not each.cluster_wide)
    if live := kind.declaration.live_counts:
        yield ["worker"], Need("get", live.resource, per_namespace=True)
    if kind.declaration.child_jobs:
        yield ["worker"], Need("list patch", resources.JOBS.name, per_namespace=True)
        yield ["worker"], Need("patch", f"{resources.JOBS.name}/status", per_namespace=True)


def identities(roles: Sequence[str]) -> dict[str, Account | None]:
    """From `ROLE` or `ROLE=NAMESPACE/NAME`. None stands for the current identity."""
    chosen = {}
    for text in roles or ROLES:
        role, named, account = text.partition("=")
        if role not in ROLES:
            raise UsherError(f"--role: {role!r} is no role. Choose from {', '.join(ROLES)}.")
        chosen[role] = namespaced_name(account, "--role") if named else None
    return chosen


async def check_permissions(installation: Installation, roles: Mapping[str, Account | None]) -> list[Finding]:
    has_classes = await discover(installation.kube, resources.SCHEDULING_CLASSES.name)
    findings, dispatches = [], False
    with suppress(ApiError):  # The check multikueue reports that.
        dispatches = await is_manager(installation.kube)
    for role, account in roles.items():
        who = f"{role}: " + (
            f"the service account {'/'.join(account)}" if account else "the current identity"
        )
        wanted = needs(role, installation.settings)
        if missing := await _all_missing(installation, account, wanted):
            remedy = "Grant these, or name the account that the role uses with --role ROLE=NAMESPACE/NAME."
            findings.append(Finding(CHECK, "failed", f"{who} lacks permissions", remedy, missing))
        else:
            findings.append(Finding(CHECK, "ok", f"{who} has all {len(wanted)} that the role needs"))
        if has_classes and (
            missing := await _all_missing(installation, account, _needs_in(_FOR_CLASSES, role))
        ):
            remedy = "Grant these if namespaces name a SchedulingClass."
            findings.append(
                Finding(CHECK, "warning", f"{who} cannot read scheduling classes", remedy, missing)
            )
        if dispatches and (
            missing := await _all_missing(installation, account, _needs_in(_FOR_MULTIKUEUE, role))
        ):
            findings.append(
                Finding(CHECK, "failed", f"{who} cannot hand jobs to MultiKueue", "Grant these.", missing)
            )
    return findings


async def _all_missing(
    installation: Installation, account: Account | None, wanted: Sequence[Need]
) -> list[str]:
    return [each for need in wanted for each in await _missing(installation, account, need)]


async def _missing(installation: Installation, account: Account | None, need: Need) -> list[str]:
    kube, settings = installation.kube, installation.settings
    if await _allowed(kube, account, need.attributes):
        return []
    if not (need.per_namespace and settings.narrowed):
        return [str(need)]
    names = await installation.managed_namespaces()
    lacking = [
        name for name in names if not await _allowed(kube, account, need.attributes | {"namespace": name})
    ]
    return [str(need)] if lacking == names else [f"{need} in {name}" for name in lacking]


async def _allowed(kube: Kube, account: Account | None, attributes: dict[str, str]) -> bool:
    spec: Object = {"resourceAttributes": attributes}
    if account:
        spec["user"] = f"system:serviceaccount:{':'.join(account)}"
        spec["groups"] = [
            "system:authenticated",
            "system:serviceaccounts",
            f"system:serviceaccounts:{account[0]}",
        ]
    review = await kube.create(_REVIEWS if account else _SELF_REVIEWS, "", {"spec": spec})
    return bool(review["status"]["allowed"])
