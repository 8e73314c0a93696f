"""The webhook's word, to the chart's admission policies, that it has seen a new owner or pod.

Those refuse what would otherwise escape while the webhook is down: an owner with no queue label where the
LocalQueue `default` exists, and an ungated pod of a queued job. They cannot tell the ones that the webhook
saw and let be: a queued ancestor's child, an ignored owner, or one of a kind that is Kueue's.
"""

from collections.abc import Awaitable, Callable

from worker.api import keys
from worker.api.pointer import assign
from worker.kube.resources import PODS
from worker.unit.verdict import Verdict
from worker.webhook.cluster import Cluster
from worker.webhook.pods import may_queue
from worker.webhook.review import Request, metadata_of

# The API server clears `selfLink` as it stores an object. So unlike an annotation, this leaves the owner as
# it was, and no copy of a stored owner brings it along.
REVIEWED = {"selfLink": "usher/reviewed"}


async def vouching(
    cluster: Cluster, mutate: Callable[[Request], Awaitable[Verdict]], request: Request
) -> Verdict:
    verdict = await mutate(request)
    if request.operation == "CREATE" and await _needs_the_mark(cluster, request, verdict):
        return verdict + Verdict(assign(request.new, ["metadata"], REVIEWED))
    return verdict


async def _needs_the_mark(cluster: Cluster, request: Request, verdict: Verdict) -> bool:
    given, new = cluster.catalog.given, request.new or {}
    if request.written == PODS.name:  # Gated or not: the mark also spares it a second review.
        return any(may_queue(kind, new) for kind in given.values())
    metadata = metadata_of(new)
    return request.written in given and not (
        {keys.QUEUE_NAME, keys.GATED_QUEUE_NAME} & (metadata.labels or {}).keys()
        or any(op["path"].endswith("~1queue-name") for op in verdict.patch)
        or await cluster.is_managed_kind(metadata.controller)  # The policy can tell that by itself.
        or not await cluster.manages(request.namespace)
        or not await cluster.has_default_queue(request.namespace)
    )
