"""The one answer that the terminal, the JSON and the page all show. Its fields are `-o json`."""

from msgspec import Struct

from worker.api.workload import Check
from worker.explain import verdict
from worker.explain.facts import Facts, Moment, spelled
from worker.explain.merge import merge_of
from worker.explain.timeline import timeline_of
from worker.explain.values import PodSetValues, pod_set_values
from worker.explain.verdict import State
from worker.podset.problems import describe


class Explanation(Struct, frozen=True, rename="camel"):
    summary: str
    state: State
    namespace: str
    owner: str | None
    workload: str | None
    queue: str | None
    cluster_queue: str | None
    priority: int | None
    problems: list[str]
    notes: list[str]
    admission_checks: list[Check]
    pod_sets: list[PodSetValues]
    timeline: list[Moment]

    @property
    def particulars(self) -> dict[str, str]:
        named = {
            "Namespace": self.namespace,
            "Workload": self.workload,
            "Queue": self.queue,
            "ClusterQueue": self.cluster_queue,
            "Priority": self.priority,
        }
        return {name: str(value) for name, value in named.items() if value not in (None, "")}

    @property
    def further_problems(self) -> list[str]:
        """Those that the summary does not give in full."""
        return [problem for problem in self.problems if problem not in self.summary]


def explanation_of(facts: Facts) -> Explanation:
    workload = facts.workload
    if workload:
        merge = merge_of(facts, workload)
        state, predicate, advice = verdict.with_workload(facts, workload, merge)
    else:
        merge = None
        state, predicate, advice = verdict.without_workload(facts)
    return Explanation(
        summary=f"{facts.subject} {predicate}{advice}",
        state=state,
        namespace=facts.namespace,
        owner=spelled(facts.reference) if facts.reference else None,
        workload=workload.name if workload else None,
        queue=workload.queue if workload else facts.owner.queue if facts.owner else None,
        cluster_queue=workload.admission.cluster_queue if workload and workload.admission else None,
        priority=facts.priority,
        problems=[describe(problem, whole=True) for problem in merge.problems] if merge else [],
        notes=facts.notes + (merge.notes if merge else []),
        admission_checks=list(workload.checks) if workload else [],
        pod_sets=pod_set_values(merge.resolution) if merge else [],
        timeline=timeline_of(facts),
    )
