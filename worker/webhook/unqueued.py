"""The webhook's word, to the chart's admission policy, that a new owner rightly has no queue.

Where the LocalQueue `default` exists, that policy refuses an owner with no queue label, which would otherwise
escape while the webhook is down. It cannot tell the ones that the webhook saw and let be: a queued ancestor's
child, an ignored owner, or one of a kind that is Kueue's.
"""

from collections.abc import Awaitable, Callable

from worker.api import keys
from worker.api.pointer import assign
from worker.unit.verdict import Verdict
from worker.webhook.cluster import Cluster
from worker.webhook.review import Request, metadata_of

# The API server clears `selfLink` as it stores an object. So unlike an annotation, this leaves the owner as
# it was, and no copy of a stored owner brings it along.
REVIEWED = {"selfLink": "usher/reviewed"}


async def vouching(
    cluster: Cluster, mutate: Callable[[Request], Awaitable[Verdict]], request: Request
) -> Verdict:
    verdict = await mutate(request)
    if request.operation != "CREATE" or request.written not in cluster.catalog.given:
        return verdict
    metadata = metadata_of(request.new or {})
    if (
        {keys.QUEUE_NAME, keys.GATED_QUEUE_NAME} & (metadata.labels or {}).keys()
        or any(op["path"].endswith("~1queue-name") for op in verdict.patch)
        or await cluster.is_managed_kind(metadata.controller)  # The policy can tell that by itself.
        or not await cluster.manages(request.namespace)
        or not await cluster.has_default_queue(request.namespace)
    ):
        return verdict
    return verdict + Verdict(assign(request.new, ["metadata"], REVIEWED))
