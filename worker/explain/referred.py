"""The pod sets of a job that takes them from another object, as far as this user may read that."""

from collections.abc import Sequence

from worker.api.workload import Workload
from worker.explain.facts import Facts
from worker.explain.sources import ObjectSource
from worker.kube.errors import ApiError
from worker.kube.resources import Resource
from worker.manifests import Object
from worker.sources.referred import referred_by
from worker.unit.owner import Owner


async def sized_owner(source: ObjectSource, facts: Facts, workloads: Sequence[Workload]) -> Owner | None:
    """None where a worker may see more, and so decide otherwise."""
    kind, found = facts.kind, facts.found
    if not (kind and (kind.references or kind.live_counts) and found and facts.owner):
        return facts.owner
    spellings = {each.resource.name: each.resource.kind for each in await source.types()}
    certain, last = source.complete, ""

    async def get(resource: Resource, namespace: str, name: str) -> Object | None:
        nonlocal certain, last
        last = f"{resource.name} {name}"
        try:
            return await source.get(resource._replace(kind=spellings.get(resource.name, "")), namespace, name)
        except ApiError as error:
            facts.note_unread(last, error)
            certain = False
            return None

    referred = await referred_by(get, kind, found.obj)
    owner = kind.read(found.obj, referred, workloads)
    if certain or owner.pod_sets or owner.outcome or not (last and referred and referred.fault):
        return owner
    facts.note(f"Its pods come from {last}, which is not in sight, so Usher's next step is not shown.")
    return None
