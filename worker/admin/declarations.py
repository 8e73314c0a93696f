"""Each kind's declaration, against the schema that the cluster serves and the pods that its jobs have."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

import msgspec

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.api import keys
from worker.api.workload import Metadata, workload_of
from worker.kinds.kind import BUILT_IN, Kind
from worker.kinds.schemas.definitions import in_document
from worker.kinds.schemas.field import Field
from worker.kinds.schemas.mismatches import in_expressions, in_paths
from worker.kube.ancestry import owners_above
from worker.kube.catalog import Served
from worker.kube.client import Object
from worker.kube.resources import NOT_EXITED, PODS
from worker.lifecycle.unfound import PATIENCE_SECONDS, wants_pods
from worker.unit.owner import Owner

SCHEMAS, FOUND_PODS = "declarations", "pods"


async def check_schemas(installation: Installation) -> list[Finding]:
    """Anyone may read the OpenAPI documents, and they have Kubernetes' own kinds too."""
    findings, documents = [], dict[str, Object]()
    for kind, resource in await installation.served():
        path = "/openapi/v3" + resource._replace(plural="").path()
        if path not in documents:
            documents[path] = await installation.kube.get_path(path) or {}
        if root := in_document(documents[path], resource.group, resource.version, resource.kind):
            findings.append(judge(kind, root))
        else:
            message = f"the API server publishes no schema of {kind.resource}"
            findings.append(Finding(SCHEMAS, "unknown", message, "If its CRD is new, run doctor again."))
    return findings


def judge(kind: Kind, root: Field) -> Finding:
    paths, expressions = in_paths(kind, root), in_expressions(kind, root)
    if kind.source == BUILT_IN:  # It also reads options that an older operator, and so its jobs, cannot have.
        expressions = [each for each in expressions if not each.path.startswith("spec.")]
    if not (found := paths + expressions):
        return Finding(SCHEMAS, "ok", f"the declaration of {kind.resource} matches its schema")
    return Finding(
        SCHEMAS,
        "failed" if paths else "warning",
        f"the declaration of {kind.resource} does not match its schema",
        "Upgrade its operator and CRD, or give a declaration of your own with --kind-file."
        if kind.source == BUILT_IN
        else f"Mend {kind.source}, and try it with `usher kinds check --crd`.",
        [f"{each.field}: {each.message}. {each.remedy}" for each in found],
    )


async def check_found_pods(installation: Installation) -> list[Finding]:
    items = [
        item
        for served in await installation.served()
        if served.kind.finder
        async for item in _unfound(installation, served)
    ]
    if not items:
        return [Finding(FOUND_PODS, "ok", "no running job has pods that its declaration misses")]
    message = f"no pod is found of {len(items)} of the running jobs"
    remedy = "Mend `pods` in the kind's declaration. If a job has no pods, see why its operator makes none."
    return [Finding(FOUND_PODS, "warning", message, remedy, sorted(items))]


async def _unfound(installation: Installation, served: Served) -> AsyncIterator[str]:
    kind = served.kind
    assert kind.finder
    admitted = {} if kind.by_pod else await _admitted_at(installation, served)
    suspects = await _without_pods(installation, served, set(admitted))
    missed = await _missed_pods(installation, served, suspects)
    overdue = datetime.now(UTC) - timedelta(seconds=PATIENCE_SECONDS)
    for uid, owner in suspects.items():
        job = f"{kind.resource}/{owner.namespace}/{owner.name}"
        labels = kind.finder.selector(owner.name) or kind.finder.selector()
        if pod := missed.get(uid):
            naming = sorted(key for key, value in (pod.labels or {}).items() if value == owner.name)
            hint = f". It has the job's name in {', '.join(naming)}" if naming else ""
            yield f"{job}: its pod {pod.name} lacks the labels {labels}{hint}"
        elif uid in admitted and admitted[uid] < overdue:
            yield f"{job}: admitted over {PATIENCE_SECONDS // 60} minutes ago, and no pod has {labels}"


async def _admitted_at(installation: Installation, served: Served) -> dict[str, datetime]:
    """By the owner's uid."""
    admitted = {}
    async for obj in installation.workloads([served]):
        workload = workload_of(obj)
        if workload.may_run and workload.owner and (condition := workload.holding("Admitted")):
            since = condition.last_transition_time
            admitted[workload.owner.uid] = datetime.fromisoformat(since) if since else datetime.now(UTC)
    return admitted


async def _without_pods(installation: Installation, served: Served, admitted: set[str]) -> dict[str, Owner]:
    """By uid, those that may run. Where each pod has a Workload, that is any in a queue."""
    kind, resource = served
    assert kind.finder
    owners = {}
    async for obj in installation.objects(resource, kind.queue_label):
        if kind.by_pod or obj["metadata"]["uid"] in admitted:
            owner = kind.read({"apiVersion": resource.api_version, "kind": resource.kind} | obj)
            resting = owner.outcome or owner.deleting or owner.ignored or owner.suspended
            # Such as a Job with a manual selector, or one that runs in another cluster.
            vouched = (owner.active and not kind.follows_every_pod) or owner.dispatched
            if (kind.by_pod or wants_pods(owner)) and not (resting or vouched):
                owners[owner.namespace, owner.name] = msgspec.structs.replace(owner, details=None)
    if owners:
        async for obj in installation.objects(PODS, kind.finder.selector() or ""):
            pod = msgspec.convert(obj["metadata"], Metadata)
            owners.pop(
                (pod.namespace or "", kind.finder.owner_name(pod, resource.group, resource.kind)), None
            )
    return {owner.uid: owner for owner in owners.values()}


async def _missed_pods(
    installation: Installation, served: Served, suspects: dict[str, Owner]
) -> dict[str, Metadata]:
    """For each that has one, a pod that its owner references give away."""
    kind, resource = served
    assert kind.finder
    missed, traced = dict[str, Metadata](), set[frozenset[str]]()
    for namespace in sorted({owner.namespace for owner in suspects.values()}):
        async for page in installation.kube.pages(PODS, namespace, fields=NOT_EXITED):
            for pod in (msgspec.convert(obj["metadata"], Metadata) for obj in page["items"]):
                owners = frozenset(each.uid for each in pod.owner_references or ())
                if owners in traced or (kind.by_pod and _is_queued(pod)):
                    continue
                traced.add(owners)
                line, _ = await owners_above(installation.kube, namespace, pod)
                named = kind.finder.finds(pod.labels or {}) and kind.finder.owner_name(
                    pod, resource.group, resource.kind
                )
                for uid in suspects.keys() & {*owners, *(each.metadata.uid for each in line)}:
                    if named != suspects[uid].name:  # Else it was made a moment ago.
                        missed.setdefault(uid, pod)
    return missed


def _is_queued(pod: Metadata) -> bool:
    """If not as this job's, then as that of a queued job above it."""
    return keys.STAMP_KIND in (pod.labels or {}) or keys.WORKLOAD in (pod.annotations or {})
