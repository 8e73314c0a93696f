"""What Kueue's message on a waiting Workload proves. One of an unknown sort proves nothing."""

import re

from msgspec.structs import replace

from worker.explain.queueing.demand import Demand
from worker.explain.queueing.queues import Queues

NO_LOCAL_QUEUE = "LocalQueue .* doesn't exist"
CLOSED = r"\w+Queue \S* (doesn't exist|is (inactive|stopped|terminating or missing))"
UNWELCOME = "workload namespace doesn't match ClusterQueue selector"
INVALID = "resources (validation failed|didn't satisfy LimitRange).*"

_LASTING = (
    r"insufficient quota for \S+ in flavor \S+, previously considered podsets requests \(0\) "
    r"\+ current podset request \(\S+\) > maximum capacity \(\S+\)"
    r"|resource \S+ unavailable in ClusterQueue"
    r"|flavor \S+ doesn't match node affinity"
    r"|untolerated taint \{[^{}]*\} in flavor [^\s,]+"
)
_NO_FLAVOR = rf"couldn't assign flavors to pod set \S+: ({_LASTING})(, ({_LASTING}))*"


def says(demand: Demand, pattern: str) -> bool:
    return bool(demand.verdict and re.fullmatch(pattern, demand.verdict.message))


def up_to_date(demand: Demand, queues: Queues) -> Demand:
    """That its queue is closed stays on a Workload until its turn comes, however long the queue is open."""
    local = queues.local.get((demand.namespace, demand.queue))
    return replace(demand, verdict=None) if local and local.active and says(demand, CLOSED) else demand


def finds_uncovered(demand: Demand, resource: str) -> bool:
    return says(demand, f".*resource {re.escape(resource)} unavailable in ClusterQueue.*")


def rules_out_every_flavor(demand: Demand, queues: Queues) -> bool:
    """Where one part of a job has a flavor and another must wait, Kueue next tries only the later flavors.

    Its message then leaves out the one that fits.
    """
    if not (demand.verdict and says(demand, _NO_FLAVOR)):
        return False
    message = demand.verdict.message
    if "maximum" in message and any(ask.least < ask.count for ask in demand.asks):
        return False  # Kueue speaks only of the full size.
    if not (named := set(re.findall(r"flavor ([^\s,]+)", message))):
        return True
    if (pools := queues.pools_of(demand.namespace, demand.queue)) is None:
        return len(demand.asks) == 1
    resources = {resource for flavor, resource in pools if flavor in named}
    return named == {flavor for flavor, resource in pools if resource in resources}
