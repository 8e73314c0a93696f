"""The running jobs that the workers would stop, by the workers' own decision."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.api import keys
from worker.api.names import Key
from worker.api.pointer import dig
from worker.api.workload import Metadata, Workload, flavor_of, workload_of
from worker.kube.ancestry import has_queued_ancestor, with_own_pods
from worker.kube.catalog import ByGroupKind, Served
from worker.kube.kueue import POD_FRAMEWORKS, framework_of
from worker.kube.resources import FLAVORS, PODS
from worker.lifecycle.table import decide
from worker.sources import units_of
from worker.sources.owners import OwnerReader
from worker.sources.pods import Pods
from worker.sources.referred import referred_by
from worker.unit.pod import Pod
from worker.unit.steps import DeletePods, PrepareStop, Stop
from worker.unit.unit import Binding, Observed, References

CHECK = "handover"

_KUEUES_PODS = f"{keys.KUEUE}managed=true"
_PARENT = f"{keys.KUEUE}pod-suspending-parent"


def why_stopped(seen: Observed, binding: Binding) -> str | None:
    """An eviction stops a job whoever manages it, and so does not count."""
    if any(workload.evicted and workload.holds_quota for workload in seen.workloads):
        return None
    # What an adapter wants written comes before any other step, and would hide the stop behind it.
    step = decide(replace(seen, owner=seen.owner and replace(seen.owner, due=())), binding)
    if isinstance(step, PrepareStop):
        return "Its Workload does not let it run" if seen.workloads else "No Workload holds quota for it"
    return step.notices[0].message if isinstance(step, Stop | DeletePods) and step.notices else None


async def check_handover(installation: Installation) -> list[Finding]:
    return [*await _check_stops(installation), *await _check_kueues_pods(installation)]


async def _check_kueues_pods(installation: Installation) -> list[Finding]:
    frameworks = {framework_of(kind.resource) for kind in installation.settings.kinds} & {*POD_FRAMEWORKS}
    if not frameworks:
        return []
    names = [
        f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
        async for pod in installation.objects(PODS, _KUEUES_PODS)
        if (dig(pod, "metadata", "annotations", _PARENT) or framework_of(PODS.name)) in frameworks
    ]
    message = "Kueue's own integration has gated these pods, and Usher cannot take them over"
    remedy = "Let them end before you turn it off, or create their jobs again afterwards."
    return [Finding(CHECK, "warning", message, remedy, names)] if names else []


async def _check_stops(installation: Installation) -> list[Finding]:
    stopped = await _stopped(installation)
    if stopped:  # The listings are moments apart, so a job that started between them looks unadmitted, once.
        stopped = {key: why for key, why in (await _stopped(installation)).items() if key in stopped}
    if not stopped:
        return [Finding(CHECK, "ok", "Usher would stop no running job")]
    return [
        Finding(
            CHECK,
            "warning",
            f"Usher would stop {len(stopped)} of the running jobs",
            "Let them finish before the workers start, or accept that they are queued again.",
            [f"{key}: {why}" for key, why in sorted(stopped.items())],
        )
    ]


async def _stopped(installation: Installation) -> dict[Key, str]:
    served = await installation.served()
    by_group_kind = {(each.resource.group, each.resource.kind): each for each in served}
    workloads = defaultdict(list)
    async for obj in installation.workloads(served):
        workload = workload_of(obj)
        assert workload.owner
        workloads[workload.owner.uid].append(workload)
    flavors = {each["metadata"]["name"]: flavor_of(each) for each in await installation.kube.items(FLAVORS)}
    references = References(flavors, confirmed=True)
    stopped: dict[Key, str] = {}
    for each in served:
        if isinstance(units := units_of(each), Pods):
            stopped |= await _stopped_pods(installation, each, units, by_group_kind, references)
            continue
        async for seen in _observed(installation, each, workloads):
            owner = seen.owner
            if not (
                owner and (why := why_stopped(replace(seen, references=references), OwnerReader.binding))
            ):
                continue
            if seen.workloads or not await has_queued_ancestor(
                installation.kube, by_group_kind, owner.namespace, owner.controller, each.kind.resource
            ):
                stopped[Key(each.kind.resource, owner.namespace, owner.name)] = why
    return stopped


async def _stopped_pods(
    installation: Installation, served: Served, units: Pods, kinds: ByGroupKind, references: References
) -> dict[Key, str]:
    """Each pod or group that runs is read as a worker reads it."""
    running = {
        Key(served.kind.resource, pod["metadata"]["namespace"], units.unit_of(pod))
        for selector in units.selectors
        async for pod in installation.objects(PODS, selector)
        if not ((alone := units.lone.read(pod)).held or alone.outcome or alone.deleting)
    }
    stopped = {}
    for key in running:
        reader = units.reader(installation.kube, kinds, key)
        unread = Observed(reader.source, PODS.api_version, PODS.kind, datetime.now(UTC), True, None)
        seen = await reader.observe(replace(unread, references=references))
        if why := why_stopped(seen, reader.binding):
            stopped[key] = why
    return stopped


async def _observed(
    installation: Installation, served: Served, workloads: Mapping[str, Sequence[Workload]]
) -> AsyncIterator[Observed]:
    kind, resource = served
    pods: dict[tuple[str, str], list[Pod]] = defaultdict(list)
    if kind.hold.writes_pods and kind.finder:
        async for pod in installation.objects(PODS, kind.finder.selector() or ""):
            name = kind.finder.owner_name(
                msgspec.convert(pod["metadata"], Metadata), resource.group, resource.kind
            )
            pods[pod["metadata"]["namespace"], name].append(kind.read_pod(pod))
    async for obj in installation.objects(resource):
        metadata = obj["metadata"]
        if metadata["uid"] in workloads or kind.queue_of(msgspec.convert(metadata, Metadata)) is not None:
            own = tuple(workloads.get(metadata["uid"], ()))
            obj = {"apiVersion": resource.api_version, "kind": resource.kind} | obj
            seen = Observed(
                source=kind,
                api_version=resource.api_version,
                kind_name=resource.kind,
                now=datetime.now(UTC),
                live=True,
                owner=kind.read(obj, await referred_by(installation.kube.get, kind, obj), own),
                workloads=own,
            )
            labelled = pods.get((metadata["namespace"], metadata["name"]), [])
            yield await with_own_pods(installation.kube, metadata["namespace"], seen, labelled)
