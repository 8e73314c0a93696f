"""The Workload that a worker would make or adopt for a new job."""

from contextlib import suppress

from worker.api.names import workload_name
from worker.api.pointer import dig
from worker.explain.facts import Facts
from worker.explain.sources import ObjectSource
from worker.kinds.kind import Kind
from worker.kube.errors import ApiError
from worker.kube.resources import PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS
from worker.lifecycle.bindings import binding_of
from worker.lifecycle.prebuilt import Prebuilt
from worker.manifests import Object
from worker.unit.owner import Owner
from worker.unit.steps import Create
from worker.unit.unit import Unit


async def workload_for(source: ObjectSource, facts: Facts) -> Object | None:
    """None where it would make none. The usual answer then says why."""
    unit, owner, kind = facts.unit, facts.owner, facts.kind
    if not (owner and owner.queue) or owner.ignored or owner.refusal or owner.fault:
        return None
    if unit and owner.prebuilt:
        return await _adopted(source, unit)
    if unit and facts.binding:
        step = binding_of(unit.seen, facts.binding).create(unit)
        body = step.body if isinstance(step, Create) else None
    else:
        body = await _of_one_part(source, facts, kind, owner) if kind and kind.by_pod else None
    if body and not dig(body, "spec", "priorityClassRef"):
        with suppress(ApiError):
            classes = await source.select(PRIORITY_CLASSES, "", "", "")
            defaults = (each["value"] for each in classes if each.get("globalDefault"))
            body["spec"]["priority"] = body["spec"].get("priority") or min(defaults, default=0)
    return body


async def _adopted(source: ObjectSource, unit: Unit) -> Object | None:
    """That an earlier job of this name has it does not count."""
    offer, owner = unit.seen.offer, unit.owner
    if offer is None or (offer.workload.owner and offer.workload.owner.name != owner.name):
        return None
    if (obj := await source.get(WORKLOADS, owner.namespace, owner.prebuilt)) is None:
        return None
    spec = obj["spec"] | ({} if offer.workload.holds_quota else {"queueName": owner.queue})
    return obj | {"metadata": obj["metadata"] | Prebuilt().identity(unit), "spec": spec}


async def _of_one_part(source: ObjectSource, facts: Facts, kind: Kind, owner: Owner) -> Object:
    """Of a kind that has a Workload for each pod or group."""
    assert facts.reference
    gate = kind.declaration.hold.pod_gate
    entries = [draft.entry() for draft in kind.drafts(owner.obj)]
    if gate and gate.workload == "each":
        entries = [entry | {"count": 1} for entry in entries[:1]]
    sized = "This is the answer for one." if entries else "Their size is known only as it runs."
    facts.note(f"Its pods are queued alone or in groups. {sized}")
    priority = None
    with suppress(ApiError):
        if owner.priority_class:
            priority = dig(await source.get(WORKLOAD_PRIORITY_CLASSES, "", owner.priority_class), "value")
    return {
        "apiVersion": WORKLOADS.api_version,
        "kind": WORKLOADS.kind,
        "metadata": {"name": workload_name(facts.reference), "namespace": facts.namespace},
        "spec": {"queueName": owner.queue, "podSets": entries, "priority": priority or 0},
    }
