"""The one answer that the terminal, the JSON and the page all show."""

from datetime import UTC, datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from worker.api.workload import Check
from worker.explain.facts import Facts, Moment, spelled
from worker.explain.headline import State, of_labels, of_workload
from worker.explain.merge import merge_of
from worker.explain.next_step import NextStep, next_step_of
from worker.explain.queueing.shown import obstacles_of, particulars_of, standing_fields
from worker.explain.queueing.standing import Standing
from worker.explain.timeline import timeline_of
from worker.explain.values import PodSetValues, pod_set_values
from worker.explain.wording import Wording
from worker.lifecycle.table import decide
from worker.podset.problems import describe


class Explanation(Struct, frozen=True, rename="camel"):
    summary: str
    state: State
    next_step: NextStep | None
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
    standing: Standing | None = None  # `as_json` has what of it is promised.

    def as_json(self) -> dict[str, object]:
        fields: dict[str, object] = msgspec.to_builtins(replace(self, standing=None))
        del fields["standing"]
        return fields | standing_fields(self.standing)

    @property
    def particulars(self) -> dict[str, str]:
        named = {
            "Namespace": self.namespace,
            "Workload": self.workload,
            "Queue": self.queue,
            "ClusterQueue": self.cluster_queue or (self.standing and self.standing.cluster_queue),
            "Priority": self.priority,
            **(particulars_of(self.standing, datetime.now(UTC)) if self.standing else {}),
            "Next step": self.next_step.message if self.next_step else None,
        }
        return {name: str(value) for name, value in named.items() if value not in (None, "")}

    @property
    def further_problems(self) -> list[str]:
        """Those that the summary does not give in full."""
        return [problem for problem in self.problems if problem not in self.summary]


def explanation_of(facts: Facts) -> Explanation:
    workload, seen = facts.workload, facts.seen
    merge = merge_of(facts, workload) if workload else None
    # An owner that starts pod by pod shows nothing of how far it is, unless those pods can be read.
    blind = facts.owner and facts.owner.seats and not facts.saw_pods
    step, notes = (
        decide(seen, facts.binding) if seen and facts.binding and not (blind and workload) else None,
        [],
    )
    if seen and step:
        wording = Wording(facts, seen, step, merge)
        said, notes = wording.opening(), wording.notes()
    else:
        said = of_workload(facts, workload, merge) if workload and merge else of_labels(facts)
    state, predicate, advice = said
    standing = facts.standing or (Standing(facts.demand, never=facts.never) if facts.demand else None)
    return Explanation(
        summary=f"{facts.subject} {predicate}{advice}",
        state=state,
        next_step=next_step_of(step) if step else None,
        namespace=facts.namespace,
        owner=spelled(facts.reference) if facts.reference else None,
        workload=workload.name if workload else None,
        queue=workload.queue if workload else facts.owner.queue if facts.owner else None,
        cluster_queue=workload.admission.cluster_queue if workload and workload.admission else None,
        priority=facts.priority,
        problems=[describe(problem, whole=True) for problem in merge.problems] if merge else [],
        notes=_of_waiting(facts, standing) + facts.notes + (merge.notes if merge else []) + notes,
        admission_checks=list(workload.checks) if workload else [],
        pod_sets=pod_set_values(merge.resolution) if merge else [],
        timeline=timeline_of(facts),
        standing=standing,
    )


def _of_waiting(facts: Facts, standing: Standing | None) -> list[str]:
    if standing is None:
        return []
    notes = obstacles_of(standing)
    if facts.workload and facts.workload.name != standing.demand.name:
        notes.insert(0, f"Its requests, place and quota are those of Workload {standing.demand.name}.")
        if never := standing.never:
            notes.append(f"It will never grow as things stand: {never.cause}. {never.remedy}")
    return notes
