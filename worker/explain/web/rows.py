"""A row of the list. It has the state and the words of `explain`, as it comes from the same code."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

import structlog

from worker.api.pointer import dig
from worker.errors import UsherError
from worker.explain.facts import Facts, has_queue_label
from worker.explain.gather import gather
from worker.explain.headline import State
from worker.explain.model import explanation_of
from worker.explain.queue_reader import QueueReader
from worker.explain.queueing.demand import Demand
from worker.explain.sources import ObjectSource
from worker.explain.target import Target
from worker.kinds.kind import Kind
from worker.kube.client import Object
from worker.kube.resources import WORKLOADS, Resource

log = structlog.get_logger()


class Subject(NamedTuple):
    """A Workload, or a job that may have none."""

    resource: Resource
    namespace: str
    name: str

    @property
    def target(self) -> Target:
        return Target(self.resource.name, self.name)

    @property
    def path(self) -> str:
        if self.resource == WORKLOADS:
            return f"/workloads/{self.namespace}/{quote(self.name)}"
        return f"/jobs/{self.namespace}/{self.resource.name}/{quote(self.name)}"


class Row(NamedTuple):
    subject: Subject
    created: str
    queue: str
    title: str
    state: State
    predicate: str
    demand: Demand | None = None

    @property
    def may_change_with_time(self) -> bool:
        """As when a grace period ends, or the pause before another start."""
        return bool(self.demand and self.demand.holds_in) and self.state not in (
            "running",
            "waiting-for-checks",
        )


async def row_of(
    subject: Subject, source: ObjectSource, kinds: Mapping[str, Kind], queues: QueueReader
) -> Row | None:
    """None if it is gone, or is a job that another row stands for."""
    obj = await source.get(*subject)
    is_job = subject.resource != WORKLOADS
    if obj is None or (is_job and (not has_queue_label(obj) or await _owns_a_workload(source, obj))):
        return None
    created = obj["metadata"]["creationTimestamp"]
    try:
        facts = await gather(source, kinds, subject.namespace, subject.target, queues=queues)
        it = explanation_of(facts)
    except Exception as error:  # One odd object must not take the list with it.
        if not isinstance(error, UsherError):
            log.exception("cannot explain", subject=subject.path)
        title = f"{subject.resource.kind.lower()}/{subject.name}"
        return Row(subject, created, dig(obj, "spec", "queueName") or "", title, "stuck", str(error))
    if is_job and (facts.workload or it.state == "not-queued" or not _stands_for_itself(subject, facts)):
        return None
    predicate = it.summary.removeprefix(f"{facts.subject} ")
    return Row(subject, created, it.queue or "", facts.subject, it.state, predicate, facts.demand)


async def _owns_a_workload(source: ObjectSource, job: Object) -> bool:
    """Most do, and this is far quicker than to explain them."""
    workloads = await source.workloads(job["metadata"]["namespace"])
    owners = (owner["uid"] for each in workloads for owner in each["metadata"]["ownerReferences"])
    return job["metadata"]["uid"] in owners


def _stands_for_itself(subject: Subject, facts: Facts) -> bool:
    """Not so a part of a job, a group's later pods, or an owner whose pods are queued in its place."""
    if not facts.found or (facts.found.resource.name, facts.found.reference.name) != subject.target:
        return False
    members = facts.seen.pods if facts.seen and facts.group else ()
    return all(subject.name <= pod.name for pod in members)
