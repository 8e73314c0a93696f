"""What would strand objects once Usher is gone, and what its removal means. This only reads."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from worker.admin.elastic import Regating, elastic_jobs
from worker.admin.installation import NAME, Installation
from worker.admin.kueue_config import kueue_config_if_any
from worker.admin.policies import configuration_of, policies_and_bindings
from worker.admin.registrations import Registration, covers, kueues_webhooks, registrations
from worker.admin.unlabelled import held_jobs, kueue_holds_them
from worker.api import keys
from worker.api.names import Key
from worker.api.placement import placement_of
from worker.api.pointer import Op, Steps, pointer, remove
from worker.api.workload import Metadata
from worker.kinds.declaration import GateForm
from worker.kube.catalog import Served
from worker.kube.client import Object
from worker.kube.discovery import discover
from worker.kube.kueue import KueueConfig
from worker.kube.managed_by import ManagedBy, letting_go
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.sources import units_of
from worker.sources.pods import Pods

What = Literal["webhook", "finalizer", "hold", "template-gate", "pod-gate"]

UNGATED = "Pods that lose their gate start at once, without quota."
RESUMED = "Jobs that were held for want of a queue label start at once, without quota."
FROZEN = "Create these again: their operator has copied the gate, and never reads their templates again."
COPIED = (
    "These have made pods, and may make more from a copy of their gated templates. "
    "Create them again, or run uninstall again when gated pods appear."
)
RESTARTED = "These elastic jobs are stopped and started again, as their gate cannot change while they run."
SUSPENDED = "These stay suspended. Hand their kind to Kueue's own integration, or unsuspend or delete them."
DISPATCHED = (
    "MultiKueue runs these in other clusters. Until Kueue's own integration has their kind, "
    "an eviction leaves them with their quota here, and they are not dispatched again."
)
COPIES = (
    "MultiKueue sends this cluster jobs of these kinds, which nothing would start. "
    "Hand them to Kueue's own integration, or take this cluster out of the MultiKueueConfig."
)
HOLDING = "The Workloads stay, and one that has quota keeps it until it or its owner is deleted."
SHARED = "These also call other webhooks, and stay. Take Usher's out of them by hand."
FOREIGN = "These serve none of the given kinds, or none of the given namespaces, and stay."
WIDER = "These also serve other kinds or namespaces, and stay. Narrow them, or name all that they serve."
UNSERVED = (
    "These kinds have no CRD, so only their Workloads that have usher/managed-by can be told from others'."
)
KUEUES = "Kueue's own integration manages these kinds now, so their Workloads keep their finalizers."
UNCONFIRMED = (
    "Kueue's configuration was not found, so these kinds' Workloads keep any finalizer that may be Kueue's. "
    "Name its ConfigMap with --kueue-configmap."
)


class Removal(NamedTuple):
    what: What
    resource: Resource
    namespace: str
    name: str
    uid: str
    version: str
    patch: list[Op] | Object | None = None  # With none, the object itself goes.
    regating: Regating | None = None  # In place of a patch, where it may take several.

    @classmethod
    def of(
        cls, what: What, resource: Resource, obj: Object, patch: list[Op] | Object | None = None
    ) -> "Removal":
        metadata = obj["metadata"]
        place = metadata.get("namespace", ""), metadata["name"]
        return cls(what, resource, *place, metadata["uid"], metadata["resourceVersion"], patch)


@dataclass
class Leftovers:
    removals: list[Removal] = field(default_factory=list)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # Each with what it is about.

    def warn(self, message: str, *items: object) -> None:
        self.warnings.setdefault(message, []).extend(map(str, items))


async def survey(installation: Installation) -> Leftovers:
    found, served = Leftovers(), await installation.served()
    for kind in installation.settings.kinds:
        if kind not in [each.kind for each in served]:
            found.warn(UNSERVED, kind.resource)
    registered = await registrations(installation.kube)
    for registration in registered:
        await _webhook(installation, registration, found)
    await _policies(installation, registered, found)
    config = await kueue_config_if_any(installation)
    # Kueue takes over no pod that it has not gated itself, whatever its configuration says.
    of_pods = [each for each in served if isinstance(units_of(each), Pods)]
    whole = [each for each in served if each not in of_pods]
    ushers = _not_kueues(config, whole, found) if config else whole
    by_record = {*found.warnings.get(UNSERVED, ()), *(each.kind.resource for each in of_pods)}
    await _finalizers(installation, ushers, by_record, found, confirmed=config is not None)
    for each in served:
        if each.kind.hold.writes_pods:
            await _gates(installation, each, found)
            continue
        await _elastic_gates(installation, Regating(each, for_kueue=each not in ushers), found)
        if each in ushers:
            await _suspended(installation, each, found)
        if not kueue_holds_them(config, each):
            await _unlabelled(installation, each, found)
    return found


def ungating(value: Any, steps: Steps = ()) -> Iterator[Op]:
    """Looks everywhere, so that it also frees an owner that its declaration can no longer read."""
    if isinstance(value, list):
        # Usher puts Kueue's topology gate beside its own, and takes it off where no topology is assigned.
        gated = steps[-1] == "schedulingGates" and {"name": keys.ADMISSION_GATE} in value
        for index, item in reversed(list(enumerate(value))):
            if gated and item in ({"name": keys.ADMISSION_GATE}, {"name": keys.TOPOLOGY_GATE}):
                yield remove(pointer([*steps, index]))
            else:
                yield from ungating(item, [*steps, index])
    elif isinstance(value, dict):
        for key, item in value.items():
            if steps or key not in ("metadata", "status"):
                yield from ungating(item, [*steps, key])


async def _webhook(installation: Installation, registration: Registration, found: Leftovers) -> None:
    if not registration.calls_only_usher:
        found.warn(SHARED, registration)
        return
    kube, settings, scope = installation.kube, installation.settings, await installation.scope()
    given, named = {kind.resource for kind in settings.kinds}, registration.named_kinds()
    wildcard = any("*" in name for name in named)
    namespaces = await registration.namespaces(kube) if settings.narrowed else set()
    if (named and not (wildcard or named & given)) or (
        settings.narrowed and not any(name in scope for name in namespaces)
    ):
        found.warn(FOREIGN, registration)
    elif (
        wildcard
        or not all(name in scope for name in namespaces)
        or any([await discover(kube, name) for name in named - given])
    ):
        found.warn(WIDER, registration)
    else:
        found.removals.append(Removal.of("webhook", registration.resource, registration.obj))


async def _policies(installation: Installation, registered: Sequence[Registration], found: Leftovers) -> None:
    """Without its webhook, a policy would refuse unlabelled jobs and queued jobs' pods for ever."""
    going = {each.uid for each in found.removals}
    metadata = (each.obj["metadata"] for each in registered)
    staying = {each["name"] for each in metadata if each["uid"] not in going}
    for resource, obj in await policies_and_bindings(installation.kube):
        if configuration_of(obj) not in staying:
            found.removals.append(Removal.of("webhook", resource, obj))


def _not_kueues(config: KueueConfig, served: Sequence[Served], found: Leftovers) -> list[Served]:
    for each in served:
        if config.claim_on(each.kind.resource):
            found.warn(KUEUES, each.kind.resource)
    return [each for each in served if not config.claim_on(each.kind.resource)]


async def _finalizers(
    installation: Installation,
    served: Sequence[Served],
    by_record: Set[str],
    found: Leftovers,
    *,
    confirmed: bool,
) -> None:
    """`confirmed` is that Kueue's configuration leaves the `served` kinds to Usher.

    Of the kinds `by_record`, only its annotation shows a Workload to be theirs.
    """
    if not await discover(installation.kube, WORKLOADS.name):
        return
    kueues = [] if confirmed else await kueues_webhooks(installation.kube)
    resources = {(each.resource.group, each.resource.kind): each.resource for each in served}
    in_doubt, copied = set(), set()
    async for workload in installation.objects(WORKLOADS):
        metadata, recorded = msgspec.convert(workload["metadata"], Metadata), ManagedBy.of(workload)
        if keys.FINALIZER not in (metadata.finalizers or ()):
            continue
        if (owner := metadata.controller) and (resource := resources.get((owner.group, owner.kind))):
            kueue_can_run = any(covers(webhook, resource, "CREATE") for webhook in kueues)
            if not confirmed and (kueue_can_run or not _written_by_usher(workload)):
                in_doubt.add(resource.name)
                continue
        elif not (recorded and recorded.kind in by_record):
            continue
        found.removals.append(Removal.of("finalizer", WORKLOADS, workload, letting_go(workload)))
        found.warn(HOLDING)
        if recorded and keys.MULTIKUEUE_ORIGIN in (metadata.labels or {}):
            copied.add(recorded.kind)
    if copied:
        found.warn(COPIES, *sorted(copied))
    if in_doubt:
        found.warn(UNCONFIRMED, *sorted(in_doubt))


def _written_by_usher(workload: Object) -> bool:
    """Earlier releases left only their name as a field manager."""
    managers = (each.get("manager") for each in workload["metadata"].get("managedFields") or ())
    return ManagedBy.of(workload) is not None or NAME in managers


async def _suspended(installation: Installation, served: Served, found: Leftovers) -> None:
    kind, resource = served
    async for obj in installation.objects(resource, kind.queue_label):
        owner = kind.read(obj)
        if (owner.suspended or owner.dispatched) and not (owner.outcome or owner.deleting or owner.ignored):
            found.warn(
                DISPATCHED if owner.dispatched else SUSPENDED, Key(kind.resource, owner.namespace, owner.name)
            )


async def _elastic_gates(installation: Installation, regating: Regating, found: Leftovers) -> None:
    (kind, resource), chains = regating.served, set()
    async for obj, owner in elastic_jobs(installation, regating.served):
        if regating.ops(owner):
            found.removals.append(Removal.of("template-gate", resource, obj)._replace(regating=regating))
        if regating.ops(owner) and regating.restarts(owner):  # Its pods go in the stop.
            found.warn(RESTARTED, Key(kind.resource, owner.namespace, owner.name))
        else:
            chains |= {
                (owner.namespace, each.placement.chain) for each in owner.pod_sets if each.placement.chain
            }
    if not chains:
        return
    async for pod in installation.objects(PODS, keys.POD_SET):
        placement, metadata = placement_of(pod), pod["metadata"]
        if (metadata["namespace"], placement.chain) not in chains or "deletionTimestamp" in metadata:
            continue
        held = [index for index, gate in enumerate(placement.gates) if gate in keys.HOLDING_GATES]
        if held and not regating.for_kueue:
            ops = [remove(f"/spec/schedulingGates/{index}") for index in reversed(held)]
            found.removals.append(Removal.of("pod-gate", PODS, pod, ops))
            found.warn(UNGATED)
        elif keys.ADMISSION_GATE in placement.gates:  # It cannot gain Kueue's gate, and the next one has it.
            found.removals.append(Removal.of("pod-gate", PODS, pod))


async def _unlabelled(installation: Installation, served: Served, found: Leftovers) -> None:
    kind, resource = served
    async for obj in held_jobs(installation, served):
        ops = [*kind.hold.resuming(kind.read(obj)), remove(pointer(["metadata", "labels", keys.UNLABELLED]))]
        found.removals.append(Removal.of("hold", resource, obj, ops))
        found.warn(RESUMED)


async def _gates(installation: Installation, served: Served, found: Leftovers) -> None:
    kind, resource = served
    gate, with_pods = kind.declaration.hold.gate, set()
    selectors = [kind.finder.selector() or ""] if kind.finder else Pods(served).selectors
    async for pod in (each for labels in selectors async for each in installation.objects(PODS, labels)):
        metadata = pod["metadata"]
        if kind.finder:
            name = kind.finder.owner_name(msgspec.convert(metadata, Metadata), resource.group, resource.kind)
            with_pods.add(Key(kind.resource, metadata["namespace"], name))
        if (ops := list(ungating(pod))) and "deletionTimestamp" not in metadata:
            found.removals.append(Removal.of("pod-gate", PODS, pod, ops))
            found.warn(UNGATED)
    if kind.declaration.hold.gate is False:  # No template has a gate.
        return
    async for obj in installation.objects(resource):
        owner, ops = kind.read(obj), list(ungating(obj))
        # A finished owner's spec is left alone: to some operators, any edit means "run again".
        if owner.outcome or owner.deleting or not (ops or owner.queue or owner.mark):
            continue
        if ops:
            found.removals.append(Removal.of("template-gate", resource, obj, ops))
            found.warn(UNGATED)
        key = Key(kind.resource, owner.namespace, owner.name)
        if isinstance(gate, GateForm) and gate.frozen:
            found.warn(FROZEN, key)
        elif key in with_pods:
            found.warn(COPIED, key)
