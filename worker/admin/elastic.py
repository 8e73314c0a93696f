"""The gates of elastic jobs that are held by a field, once Usher is no longer there to lift them."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

from msgspec.structs import replace

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.admin.kueue_config import CHECK
from worker.api import keys
from worker.api.names import Key
from worker.api.pointer import Op, dig, remove
from worker.holds.elastic import Elastic
from worker.kinds.elastic import is_elastic
from worker.kinds.kind import Kind
from worker.kinds.loader import builtin_kinds
from worker.kube.catalog import Served
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.kueue import KueueConfig, release_of
from worker.kube.resources import CONFIG_MAPS, JOBS, Resource
from worker.sources.owners import listed
from worker.unit.owner import Owner

PATIENCE_SECONDS = 120

_FEATURE = "ElasticJobsViaWorkloadSlices"
_ON_SINCE = (0, 18)


class Regating(NamedTuple):
    served: Served
    for_kueue: bool  # Its own integration manages the kind now, and lifts only its own gate.

    def ops(self, owner: Owner) -> list[Op]:
        """Nothing, once the templates have the gate that they should, or none."""
        placements = []
        for pod_set in owner.pod_sets:
            dropped = (keys.ADMISSION_GATE,) if self.for_kueue else keys.HOLDING_GATES
            gates = [gate for gate in pod_set.placement.gates if gate not in dropped]
            gates += [keys.ELASTIC_GATE] if self.for_kueue and keys.ELASTIC_GATE not in gates else []
            placements.append(replace(pod_set.placement, gates=tuple(gates)))
        return owner.placing(placements)

    def restarts(self, owner: Owner) -> bool:
        """Its templates are frozen while it runs, or its operator has made copies of them."""
        kind = self.served.kind
        return not owner.suspended and bool(
            owner.stops_in_stages or kind.live_counts or kind.declaration.child_jobs
        )

    async def carry_out(self, kube: Kube, namespace: str, name: str) -> None:
        """Raises `KubeError`, or `TimeoutError` with the job left suspended."""
        (kind, resource), stopped = self.served, False
        async with asyncio.timeout(PATIENCE_SECONDS):
            while (obj := await kube.get(resource, namespace, name)) and (
                ops := self.ops(owner := kind.read(obj))
            ):
                hold = kind.hold_for(owner)
                assert isinstance(hold, Elastic)
                if self.restarts(owner):
                    stopped |= await _patched(kube, resource, owner, hold.suspending(owner, True))
                elif not owner.suspended or await self._is_thawed(kube, kind, resource, owner):
                    await _patched(
                        kube, resource, owner, ops + (hold.suspending(owner, False) if stopped else [])
                    )
                await asyncio.sleep(0.1)

    async def _is_thawed(self, kube: Kube, kind: Kind, resource: Resource, owner: Owner) -> bool:
        """Takes a step towards that, if not."""
        if owner.active or dig(owner.obj, "status", "terminating"):
            return False
        if owner.start_time_set:
            await _patched(kube, resource, owner, [remove("/status/startTime")], "status")
            return False
        if not (found_by := kind.declaration.child_jobs):
            return True
        jobs, thawed = builtin_kinds()[JOBS.name], True
        for child in map(
            jobs.read, await listed(kube, JOBS, owner.namespace, f"{found_by.owner_label}={owner.name}")
        ):
            if (
                child.controller
                and child.controller.uid == owner.uid
                and not child.outcome
                and (ops := self.ops(child))
            ):
                thawed = False
                if child.suspended and await self._is_thawed(kube, jobs, JOBS, child):
                    await _patched(kube, JOBS, child, ops)
        return thawed


async def elastic_jobs(installation: Installation, served: Served) -> AsyncIterator[tuple[Object, Owner]]:
    kind, resource = served
    parents = {(each.resource.group, each.resource.kind) for each in await installation.served()}
    if kind.can_be_elastic:
        async for obj in installation.objects(resource):
            if is_elastic(obj) and (owner := kind.read(obj)).queue is not None:
                # A RayJob's cluster has its labels and annotations, and goes with it.
                part = owner.controller and (owner.controller.group, owner.controller.kind) in parents
                if not (part or owner.outcome or owner.deleting):
                    yield obj, owner


async def check_elastic(installation: Installation, config: KueueConfig) -> list[Finding]:
    names, stranded = [], []
    for served in await installation.served():
        async for _, owner in elastic_jobs(installation, served):
            names.append(key := str(Key(served.kind.resource, owner.namespace, owner.name)))
            if (
                config.claim_on(served.kind.resource)
                and not served.kind.hold.writes_pods
                and Regating(served, for_kueue=True).ops(owner)
            ):
                stranded.append(key)
    findings = []
    if names and not has_slices(config, await _release(installation)):
        message = (
            f"Kueue's feature gate {_FEATURE} is off, so it charges growth twice and refuses to shrink these"
        )
        findings.append(Finding(CHECK, "failed", message, "Turn it on, and restart Kueue.", names))
    if stranded:
        message = "these elastic jobs are left to Kueue, which cannot hold or release their new pods"
        remedy = "Run `usher uninstall` for their kinds, which gives them Kueue's gate."
        findings.append(Finding(CHECK, "warning", message, remedy, stranded))
    return findings


def has_slices(config: KueueConfig, release: str) -> bool:
    """Of a release that is not known, only its configuration can say no."""
    return config.has_feature(_FEATURE, release, on_since=_ON_SINCE, if_unknown=True)


async def _release(installation: Installation) -> str:
    """As Kueue's chart labels its ConfigMap."""
    found = await installation.kube.get(CONFIG_MAPS, *installation.settings.kueue_config.split("/"))
    return release_of(found)


async def _patched(
    kube: Kube, resource: Resource, owner: Owner, ops: list[Op], subresource: str = ""
) -> bool:
    condition = {"op": "replace", "path": "/metadata/resourceVersion", "value": owner.version}
    try:
        await kube.patch(resource, owner.namespace, owner.name, [condition, *ops], subresource=subresource)
    except ApiError as error:
        if error.code != 409:
            raise
        return False
    return True
