"""One pass over one key: observe, then decide and act until the owner is started or must wait.

Another worker may be in a pass over the same key. A pass never raises: a fault delays its key alone.
"""

import asyncio

import structlog
from msgspec.structs import replace

from worker import metrics
from worker.api.names import Key
from worker.api.workload import OwnerReference
from worker.errors import UsherError
from worker.kube.catalog import Served
from worker.kube.errors import ApiError, KubeError
from worker.lifecycle import unfound
from worker.lifecycle.table import decide
from worker.sources import units_of
from worker.stream.passes import Backoff, PassResult, View
from worker.unit.steps import (
    Notice,
    Part,
    ReadLive,
    ReadReferences,
    ReadSchedulingClass,
    Reason,
    Seat,
    Start,
    Step,
    Stop,
    Stuck,
    Ungate,
    Wait,
    Write,
)
from worker.unit.unit import Observed
from worker.work import backoffs
from worker.work.acting import Actor
from worker.work.context import Context
from worker.work.rejections import START_REJECTED, after_rejection
from worker.work.rollout import GIVING_WAY

log = structlog.get_logger()

MOST_STEPS = 40  # The longest path takes about 12; the rest is room for 409s.
_STALE = (404, 409)
# A JSON Patch is applied before its version is compared, so a stale one can also be a 422.
_MAYBE_STALE = (*_STALE, 422)
_OUTDATED = "outdated"
_ECHO_ATTEMPTS = 3  # About 3 s.
_QUIET_ATTEMPTS = 3  # A fault that passes is not worth a Warning Event until it has lasted.


async def run_pass(context: Context, key: Key, view: View) -> PassResult:
    try:
        if key.resource not in context.catalog.kinds:
            behind = await context.catalog.may_gain(key.resource)
            return PassResult(backoffs.recheck(view, "kind") if behind else None)
        if key.namespace not in context.scope:
            # While snapshots are there, a watcher thinks otherwise, and either of us may be behind.
            return PassResult(backoffs.recheck(view, "namespace") if view.owner or view.workloads else None)
        served = context.catalog.served.get(key.resource) or await context.catalog.rediscover(key.resource)
    except KubeError as error:
        return PassResult(backoffs.stuck(view, "request", error.retry_after))
    return await _Pass(context, served, key, view).run() if served else PassResult()


class _Pass:
    def __init__(self, context: Context, served: Served, key: Key, view: View) -> None:
        self._context, self._kind, self._key, self._view = context, served.kind, key, view
        self._reader = reader = units_of(served).reader(context.kube, context.catalog.by_group_kind, key)
        self._clock = asyncio.get_running_loop().time
        self._began = self._clock()
        self._seen = Observed(
            source=reader.source,
            api_version=reader.resource.api_version,
            kind_name=reader.resource.kind,
            now=context.settings.now(),
            live=False,
            owner=view.owner,
            workloads=tuple(view.workloads),
            references=context.references.mirrored(key.namespace),
            copied_labels=(*context.catalog.copied_labels, *context.settings.copied_labels),
            retention=context.settings.retention,
        )
        if view.pods:
            self._seen = self._seen.with_pods(view.pods)

    async def run(self) -> PassResult:
        try:
            return await self._converge()
        except UsherError as error:
            return self._failed(error)
        except Exception as error:
            log.exception("pass failed", key=str(self._key))
            return self._stuck(
                "InternalError", f"Usher failed with {type(error).__name__}; its log has more."
            )

    async def _converge(self) -> PassResult:
        behind = self._context.echoes.outstanding(self._key, self._seen)
        if (
            self._is_due(behind=behind)
            or self._view.incomplete
            or not self._reader.has_snapshots
            or self._has_doubtful_pods()
        ):
            self._context.echoes.forget(self._key)  # What was written and then deleted never comes back.
            behind = False
            await self._read_live()
        elif self._view.outdated:
            return PassResult(backoffs.recheck(self._view, _OUTDATED))
        elif await self._parent_has_snapshot():
            self._seen = replace(self._seen, is_child=True)
        for _ in range(MOST_STEPS):
            step = decide(self._seen, self._reader.binding)
            if behind and not isinstance(step, Wait):
                return PassResult(backoffs.recheck(self._view, _OUTDATED))
            if result := await self._take(step):
                return result
        return self._stuck("Contended", "Something else keeps changing the job or its Workload.")

    async def _take(self, step: Step) -> PassResult | None:
        if self._context.rollout and await self._context.rollout.gives_way(self._key, step, self._seen):
            return PassResult(backoffs.recheck(self._view, GIVING_WAY))
        source, references = self._context.references, self._seen.references
        match step:
            case Write():
                return await self._write(step)
            case Wait():
                return self._wait(step)
            case Stuck():
                return self._stuck(step.reason, step.message)
            case ReadLive(only=part):
                # Two parts, read at two moments, are no more than snapshots.
                await self._read_live(None if self._seen.live_part else part)
            case ReadReferences():
                self._seen = replace(self._seen, references=await source.confirmed(references, step))
            case ReadSchedulingClass():
                self._seen = replace(self._seen, references=await source.with_class(references, step.name))
        return None

    async def _write(self, step: Write) -> PassResult | None:
        before, began = self._seen, self._clock()
        if self._context.settings.dry_run:
            self._record(step, "dry_run", began)
            return PassResult()
        try:
            actor = Actor(self._context.kube, self._reader, self._key, self._context.scope.selector)
            after = await actor.act(step, before)
        except UsherError as error:
            code = error.code if isinstance(error, ApiError) else None
            self._record(step, "stale" if code in _STALE else "error", began)
            if code in _MAYBE_STALE:
                # The controller of a growing owner keeps writing its status.
                overtaken = code == 409 and isinstance(step, Seat) and not before.live
                await self._read_live(before.live_part if overtaken else None)
                if not before.live or _versions(before) != _versions(self._seen):
                    return None
            return self._rejected(step, error)
        self._record(step, "ok", began)
        for notice in step.notices:
            self._say(notice, occasion=str(_versions(before)))
        if after is None:
            await self._read_live()
            return None
        self._context.echoes.expect(self._key, before, after)
        if isinstance(step, Stop):  # Its operator made pods until a moment ago.
            # Whatever was a snapshot until now, the reply and this listing replace.
            after = await self._reader.observe_dependents(replace(after, live=True))
        self._seen = replace(after, references=replace(after.references, confirmed=False))
        return self._started(step) if isinstance(step, Start | Ungate) else None

    def _rejected(self, step: Write, error: UsherError) -> PassResult | None:
        """The write was current, so the server meant its answer. None if the next decision can use that."""
        match after_rejection(step, error, self._seen, lasting=backoffs.rejected_for_long(self._view)):
            case Observed() as seen:
                self._seen = seen
                return None
            case Wait() as wait:
                return self._wait(wait)
            case Stuck(reason=reason, message=message):
                return self._stuck(reason, message, backoffs.REJECTED if reason == START_REJECTED else "")
            case None:
                raise error

    def _started(self, step: Start | Ungate) -> PassResult:
        owner, name = self._seen.owner, self._running_workload()
        elapsed = self._clock() - self._began
        if since := self._view.admitted_at.get(name):
            metrics.ADMISSION_TO_START.labels(self._key.resource).observe(
                self._view.now - since / 1000 + elapsed
            )
        elif not any(workload.may_run for workload in self._view.workloads):  # No watcher had seen it yet.
            metrics.ADMISSION_TO_START.labels(self._key.resource).observe(elapsed)
        return PassResult(
            started_version=owner.version if owner and isinstance(step, Start) else "", timed=name
        )

    def _wait(self, step: Wait) -> PassResult:
        for notice in step.notices:
            self._say(notice)
        if step.recheck:
            return PassResult(backoffs.recheck(self._view, step.reason))
        if step.within:
            return PassResult(backoffs.within(self._view, step.reason, step.within))
        timed = self._running_workload() if step.reason is Reason.RUNNING else ""
        return PassResult(self._await_pods(step), timed=timed)

    def _await_pods(self, step: Wait) -> Backoff | None:
        """The snapshot of its first pod ends the wait, so only a job that gets none costs a read."""
        if not (notice := unfound.warning(self._kind, self._seen, step, self._view.pods)):
            return None
        backoff = backoffs.until_it_has_lasted(self._view, notice.reason, unfound.PATIENCE_SECONDS)
        if backoff.delay or not self._seen.live:
            return backoff
        self._say(notice)
        return None

    def _failed(self, error: UsherError) -> PassResult:
        if isinstance(error, ApiError) and error.code == 404:
            self._context.catalog.doubt(self._key.resource)
        passing = isinstance(error, KubeError) and error.transient
        backoff = backoffs.stuck(
            self._view, "request", error.retry_after if isinstance(error, KubeError) else 0
        )
        if not passing or backoff.attempts > _QUIET_ATTEMPTS:
            said = error.for_event if isinstance(error, ApiError) else error
            self._say(Notice("RequestFailed", f"Usher keeps trying: {said}", warning=True))
        return self._delayed(backoff, "RequestFailed", str(error))

    def _stuck(self, reason: str, message: str, backoff_reason: str = "") -> PassResult:
        self._say(Notice(reason, message, warning=True))
        return self._delayed(backoffs.stuck(self._view, backoff_reason or reason), reason, message)

    def _delayed(self, backoff: Backoff, reason: str, message: str) -> PassResult:
        log.warning("stuck", key=str(self._key), reason=reason, error=message, attempts=backoff.attempts)
        metrics.RETRIES.labels("pass").inc()
        return PassResult(backoff)

    async def _read_live(self, only: Part | None = None) -> None:
        context, reader = self._context, self._reader
        seen = await (reader.observe_only(only, self._seen) if only else reader.observe(self._seen))
        self._seen = replace(
            seen, now=context.settings.now(), references=replace(seen.references, confirmed=False)
        )

    def _is_due(self, *, behind: bool) -> bool:
        """For a live read. A wait for other workers needs none, nor one for snapshots that have come."""
        view, backoff = self._view, self._view.backoff
        if not (view.due and backoff) or backoff.reason == GIVING_WAY:
            return False
        if backoff.reason != _OUTDATED or view.outdated:
            return True
        # Watches lag when the API server is busy, which is the worst time to ask it more.
        return behind and backoff.attempts >= _ECHO_ATTEMPTS

    def _has_doubtful_pods(self) -> bool:
        """Whether a pod runs of which only its controllers can tell whose it is."""
        pods = [pod for pod in self._view.pods if not (pod.gated or pod.exited)]
        claimants = self._seen.claimants if pods else None
        return claimants is not None and any(claimants.of(pod) is None for pod in pods)

    async def _parent_has_snapshot(self) -> bool:
        """So that a queued JobSet's many Jobs cost no reads."""
        parent = self._view.owner.controller if self._view.owner else None
        served = self._context.catalog.by_group_kind.get((parent.group, parent.kind)) if parent else None
        if parent is None or served is None:
            return False
        key = Key(served.kind.resource, self._key.namespace, parent.name)
        return await self._context.queue.owner_uid(key) == parent.uid

    def _running_workload(self) -> str:
        return next((workload.name for workload in self._seen.workloads if workload.may_run), "")

    def _say(self, notice: Notice, occasion: str = "") -> None:
        seen = self._seen
        if seen.owner and not self._context.settings.dry_run:
            about = OwnerReference(seen.api_version, seen.kind_name, seen.owner.name, seen.owner.uid)
            self._context.events.add(self._key.namespace, about, notice, seen.now, occasion)

    def _record(self, step: Write, result: str, began: float) -> None:
        seconds, labels = self._clock() - began, (self._key.resource, step.name, result)
        metrics.STEPS.labels(*labels).inc()
        metrics.STEP_SECONDS.labels(*labels).observe(seconds)
        log.info("step", key=str(self._key), step=step.name, result=result, seconds=round(seconds, 4))


def _versions(seen: Observed) -> list[str]:
    offered = seen.offer.workload if seen.offer else None
    return sorted(
        f"{each.uid}@{each.version}"
        for each in (seen.owner, offered, *seen.workloads, *seen.pods, *seen.children)
        if each
    )
