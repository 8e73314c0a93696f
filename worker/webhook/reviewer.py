"""Each route's verdict: the pure rules, and the facts about the cluster that they turn out to need.

Most reviews change nothing whatever those facts are, and so cost no request. A start is one of them.
"""

from collections.abc import Iterable
from dataclasses import replace

from worker.kube.ancestry import next_up
from worker.kube.resources import PODS
from worker.unit.verdict import Verdict
from worker.webhook import unlabelled
from worker.webhook.change import Change, Version
from worker.webhook.cluster import Cluster, Untraceable
from worker.webhook.hold import DEFAULT_QUEUE, default_priority, hold, takes_default_queue
from worker.webhook.members import gate_member
from worker.webhook.multikueue import dispatch, received, undispatched
from worker.webhook.pods import (
    apply_class,
    guard_gate,
    guard_stamp,
    may_queue,
    without_kueues_hold,
    without_records,
)
from worker.webhook.review import Request, metadata_of
from worker.webhook.scale import guard_growth, replicas_of
from worker.webhook.validate import validate


class Reviewer:
    """Its methods raise `KubeError`."""

    def __init__(
        self,
        cluster: Cluster,
        trusted_users: Iterable[str],
        *,
        applies_classes: bool,
        defaults_priority: bool | None = None,
    ) -> None:
        """`defaults_priority` is None to do as Kueue does."""
        self._defaults_priority = defaults_priority
        self._cluster = cluster
        self._applies_classes = applies_classes
        self._trusted_users = frozenset(trusted_users)

    async def mutate_owner(self, request: Request) -> Verdict:
        if member := await self._gate_member(request):
            return member
        if (change := await self._change(request)) is None:
            return Verdict()
        verdict = Verdict()
        if change.old is None:
            own, verdict = received(change.kind, change.new.obj)
            change = replace(change, new=Version(change.kind, own)) if verdict else change
        verdict += change.kind.adapter.normalize(change.new.obj, request.old)
        default_queue = await self._gets_default_queue(request, change)
        marks = not default_queue and await self._gets_the_mark(request, change)
        held = hold(change, default_queue=default_queue, unlabelled=marks)
        held += await self._dispatch(request, change, default_queue)
        if held and await self._is_child(request, change):
            held, marks = Verdict(), False
        elif (default_queue or marks or change.new.queued) and await self._gets_default_priority(
            request, change
        ):
            held += default_priority(change)
        return verdict + held + (Verdict() if marks else unlabelled.without_copied_mark(change))

    async def validate_owner(self, request: Request) -> Verdict:
        if request.sub_resource == "scale":
            return await self._validate_scale(request)
        if request.written == PODS.name and (refused := await self._validate_pod(request)):
            return refused
        if (change := await self._change(request)) is None:
            return Verdict()
        old, new = change.queued_before, change.new
        becomes_child = (
            old is not None
            and new.metadata.controller != old.metadata.controller
            and await self._cluster.has_queued_ancestor(
                request.namespace, new.metadata.controller, change.kind.resource
            )
        )
        leaves = old is not None and (becomes_child or not new.queued)
        default_queue = leaves and await self._cluster.has_default_queue(request.namespace)
        verdict = validate(change, becomes_child=becomes_child, default_queue=default_queue)
        return Verdict() if verdict and await self._is_child(request, change) else verdict

    async def mutate_pod(self, request: Request) -> Verdict:
        pod, namespace = request.new or {}, request.namespace
        # `schedulerName` cannot change on a pod that exists.
        if request.written != PODS.name or request.operation != "CREATE" or pod.get("kind", "Pod") != "Pod":
            return Verdict()
        verdict = await self.mutate_owner(request)
        if not await self._cluster.manages(namespace):
            return verdict
        if any(may_queue(kind, pod) for kind in self._cluster.catalog.kinds.values()):
            verdict += without_records(pod)
        name = self._applies_classes and await self._cluster.scheduling_class(namespace)
        return verdict + (apply_class(pod, name) if name else Verdict())

    async def reclaim_pod(self, request: Request) -> Verdict:
        if request.written != PODS.name or request.operation != "CREATE":
            return Verdict()
        verdict = without_kueues_hold(request.new or {})
        return Verdict() if verdict and await self._is_exempt(request) else verdict

    async def _dispatch(self, request: Request, change: Change, default_queue: bool) -> Verdict:
        """As it enters a queue."""
        old, new = change.old, change.new
        if not (default_queue or new.queued) or (old and (old.queue == new.queue or old.owner.outcome)):
            return Verdict()
        queue = DEFAULT_QUEUE if default_queue else new.queue
        dispatching = await self._cluster.dispatching_queues.has(request.namespace, queue)
        return dispatch(new, exists=old is not None) if dispatching else undispatched(new)

    async def _gate_member(self, request: Request) -> Verdict:
        if request.written != PODS.name or request.operation != "CREATE" or await self._is_exempt(request):
            return Verdict()
        pod = request.new or {}
        try:
            found = await self._cluster.gating_owner(request.namespace, metadata_of(pod))
        except Untraceable as error:  # As when a ReplicaSet outlives its Deployment by a moment.
            return Verdict(
                refusals=[f"it would run with no quota: an object between it and its queued job {error}"]
            )
        return gate_member(pod, *found, self._cluster.catalog.copied_labels) if found else Verdict()

    async def _validate_pod(self, request: Request) -> Verdict:
        if self._trusts(request) or await self._is_exempt(request):
            return Verdict()
        new, old = request.new or {}, request.old or {}
        return guard_gate(new, old) or guard_stamp(new, old)

    async def _validate_scale(self, request: Request) -> Verdict:
        kind, replicas = self._cluster.catalog.kinds.get(request.resource.name), replicas_of(request.new)
        if kind is None or replicas <= replicas_of(request.old) or await self._is_exempt(request):
            return Verdict()
        if (obj := await self._cluster.owner(kind.resource, request.namespace, request.name)) is None:
            return Verdict()
        owner = Version(kind, obj)
        if not (verdict := guard_growth(owner, replicas)):
            return verdict
        is_child = await self._cluster.has_queued_ancestor(
            request.namespace, owner.metadata.controller, kind.resource
        )
        return Verdict() if is_child else verdict

    async def _change(self, request: Request) -> Change | None:
        kind = self._cluster.catalog.kinds.get(request.written or "")
        if kind is None or await self._is_exempt(request):
            return None
        return Change.of(kind, request.new or {}, request.old, trusted=self._trusts(request))

    def _trusts(self, request: Request) -> bool:
        return request.user_info.username in self._trusted_users

    async def _gets_default_queue(self, request: Request, change: Change) -> bool:
        """As in Kueue, the child of a managed kind gets none, whether or not its parent is queued."""
        return (
            takes_default_queue(change)
            and not await self._cluster.is_managed_kind(next_up(change.new.metadata))  # This costs no read.
            and await self._cluster.has_default_queue(request.namespace)
            and not await self._descends(request, change)
        )

    async def _gets_default_priority(self, request: Request, change: Change) -> bool:
        """As it joins a queue. As in Kueue, the child of a managed kind gets none."""
        cluster, wanted = self._cluster, self._defaults_priority
        return (
            (cluster.catalog.defaults_the_priority_class if wanted is None else wanted)
            and not (change.queued_before or change.new.owner.priority_class)
            and not await cluster.is_managed_kind(next_up(change.new.metadata))
            and await cluster.has_default_priority_class()
        )

    async def _gets_the_mark(self, request: Request, change: Change) -> bool:
        if not unlabelled.takes_the_mark(change):
            return False
        # The workers hold whatever they can stop, but for a queued job's child. It must not start meanwhile.
        stoppable = not change.kind.hold.writes_pods
        return stoppable or change.old is not None or not await self._descends(request, change)

    async def _descends(self, request: Request, change: Change) -> bool:
        """From a job of a managed kind, queued or not."""
        cluster, metadata = self._cluster, change.new.metadata
        return await cluster.is_managed_kind(next_up(metadata)) or await cluster.leads_up_to_a_managed_kind(
            request.namespace, change.kind.resource, metadata
        )

    async def _is_child(self, request: Request, change: Change) -> bool:
        """By the stored object, so that one write cannot both claim a parent and profit from it."""
        controller = (change.old or change.new).metadata.controller
        return await self._cluster.has_queued_ancestor(request.namespace, controller, change.kind.resource)

    async def _is_exempt(self, request: Request) -> bool:
        deleting = metadata_of(request.old or {}).deletion_timestamp is not None
        return deleting or not await self._cluster.manages(request.namespace)
