"""A pass over a Workload's own key: adopt the Workload, or take off a finalizer that nobody serves.

It writes only that Workload, on condition of the version read. It stops no job, and frees
only an orphan's quota.
"""

import structlog

from worker import metrics
from worker.api.names import Key
from worker.api.workload import workload_of
from worker.kube.client import Kube, Object
from worker.kube.discovery import discover
from worker.kube.errors import ApiError, KubeError
from worker.kube.managed_by import ManagedBy, adoption, left_behind, letting_go, orphaned
from worker.kube.resources import NAMESPACES, WORKLOADS
from worker.lifecycle.ending import owner_not_found
from worker.stream.passes import Backoff, PassResult, View
from worker.work import backoffs
from worker.work.acting import conditional
from worker.work.context import Context

log = structlog.get_logger()

GRACE_SECONDS = 10  # For another installation to adopt it, or for a label or a CRD to come back.
_LEFT = "left behind"


async def run_finalizer_pass(context: Context, key: Key, view: View) -> PassResult:
    try:
        return PassResult(None if context.settings.dry_run else await _settle(context, key, view))
    except KubeError as error:
        if isinstance(error, ApiError) and error.code == 409:
            return PassResult(backoffs.recheck(view, "stale"))
        log.warning("stuck", key=str(key), reason="RequestFailed", error=str(error))
        return PassResult(backoffs.stuck(view, "request", error.retry_after))


async def _settle(context: Context, key: Key, view: View) -> Backoff | None:
    kube = context.kube
    if not (workload := await kube.get(WORKLOADS, key.namespace, key.name)):
        return None
    if patch := adoption(workload, context.catalog, context.scope):
        await _write(kube, key, workload, patch, "adopt")
    elif orphaned(workload, context.scope):  # Kueue does the same from 0.18 on.
        if not ((read := workload_of(workload)).finished or read.deleting):
            finish = conditional(owner_not_found(read, context.settings.now()).patch, read.version)
            workload = await kube.patch(WORKLOADS, key.namespace, key.name, finish, subresource="status")
        await _write(kube, key, workload, letting_go(workload), "remove_finalizer")
    elif recorded := left_behind(workload, context.catalog, context.scope):
        since = view.backoff.since if view.backoff and view.backoff.reason == _LEFT else view.now
        if (delay := since + GRACE_SECONDS - view.now) > 0:
            return Backoff(_LEFT, 1, since, delay, stuck=False)
        if not await _still_served(kube, key.namespace, recorded):
            await _write(kube, key, workload, letting_go(workload), "remove_finalizer")
    elif any(each.version == workload["metadata"]["resourceVersion"] for each in view.workloads):
        # A watcher thinks otherwise, and either of us may be behind.
        if recorded := ManagedBy.of(workload):
            context.catalog.doubt(recorded.kind)
        return backoffs.recheck(view, "namespace")
    return None


async def _still_served(kube: Kube, namespace: str, recorded: ManagedBy) -> bool:
    """By any installation that has managed it, this one included. Read live, as mirrors can lag."""
    if not await discover(kube, recorded.kind):
        return False
    for selector in recorded.selectors:
        if not selector or await kube.items(NAMESPACES, labels=selector, fields=f"metadata.name={namespace}"):
            return True
    return False


async def _write(kube: Kube, key: Key, workload: Object, patch: Object, step: str) -> None:
    patch["metadata"]["resourceVersion"] = workload["metadata"]["resourceVersion"]
    recorded = ManagedBy.of(patch)
    assert recorded
    await kube.patch(WORKLOADS, key.namespace, key.name, patch, metadata_only=True)
    metrics.STEPS.labels(recorded.kind, step, "ok").inc()
    log.info("step", key=str(key), step=step, result="ok")
