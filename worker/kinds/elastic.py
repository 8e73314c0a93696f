"""Which jobs can be elastic, and the counts of one whose operator scales another object."""

from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from worker.api import keys
from worker.api.names import OBJECT_NAME
from worker.api.pointer import dig
from worker.holds.elastic import Elastic, ElasticValue
from worker.kinds.adapters import ADAPTERS
from worker.kinds.declaration import Declaration, GateForm, LiveCounts, Reference
from worker.kinds.draft import PodSetDraft
from worker.kinds.expression import Expression
from worker.kinds.finder import LONGEST_LABEL_VALUE, mark_of
from worker.kinds.references import Candidate
from worker.unit.owner import Owner
from worker.unit.unit import Hold

Object = dict[str, Any]

# The fields of a `topologyRequest`, and the annotations that they come from.
_CONSTRAINTS = {
    "required": keys.REQUIRED_TOPOLOGY,
    "preferred": keys.PREFERRED_TOPOLOGY,
    "podSetSliceRequiredTopology": keys.SLICE_TOPOLOGY,
    "podsetSliceRequiredTopologyConstraints": keys.SLICE_CONSTRAINTS,
}


def is_elastic(obj: Object) -> bool:
    return bool(dig(obj, "metadata", "annotations", keys.ELASTIC_JOB) == "true")


def elastic_hold(declaration: Declaration, usual: Hold) -> Hold:
    """Under a gate, pods wait for their seats as it is."""
    form = declaration.hold
    if form.value:
        hold: Elastic = ElasticValue(to_builtins(form.value))
    elif form.suspend:
        hold = Elastic(form.suspend)
    else:
        return usual
    hold.mark = None if declaration.pods else mark_of(declaration.resource)
    return hold


def inelastic(declaration: Declaration) -> str:
    """Why no job of the kind can be elastic."""
    form = declaration.hold
    if form.own_gate or (form.pod_gate and form.pod_gate.workload != "whole"):
        return "each of its pods or groups has a Workload of its own, so more of them need no slice"
    if declaration.write_at:
        return "its pods come from templates that no edit reaches while it runs"
    frozen = isinstance(form.gate, GateForm) and form.gate.frozen
    if frozen or not (declaration.scales_down or declaration.live_counts):
        return "its operator reads its counts only once"
    if declaration.adapter and (why := ADAPTERS[declaration.adapter].inelastic):
        return why
    rules = declaration.pod_sets
    if rules and all(isinstance(rule.count, int) and not rule.for_each for rule in rules):
        return "it has no count to change"
    return ""


def refusal(declaration: Declaration, owner: Owner, drafts: Sequence[PodSetDraft]) -> str:
    """Of an elastic job of a kind that can have them."""
    obj, metadata = owner.obj, owner.obj.get("metadata") or {}
    requests = [draft.entry().get("topologyRequest", {}) for draft in drafts]
    if any(keys.PREBUILT_WORKLOAD in (metadata.get(field) or {}) for field in ("labels", "annotations")):
        return cannot("a prebuilt Workload has one size", keys.PREBUILT_WORKLOAD)
    if dig(obj, "spec", "managedBy") == keys.MULTIKUEUE:
        return cannot("MultiKueue passes no edit on to the cluster that runs it", "the job from that queue")
    if any(draft.site.count_pointers for draft in drafts):
        return cannot("partial admission leaves its count to Kueue", "its request for partial admission")
    if asked := [key for field, key in _CONSTRAINTS.items() if any(field in each for each in requests)]:
        return cannot("Kueue cannot add pods to a required or preferred topology", " and ".join(asked))
    if declaration.pods is None and len(owner.name) > LONGEST_LABEL_VALUE:
        return (
            f"an elastic job's pods are labelled with its name. Use at most {LONGEST_LABEL_VALUE} characters"
        )
    return ""


def cannot(why: str, other: str = "") -> str:
    return (
        f"it cannot be elastic, as {why}. Remove the annotation {keys.ELASTIC_JOB}{other and f', or {other}'}"
    )


class LiveCounter:
    """A declaration's `liveCounts`."""

    def __init__(self, form: LiveCounts) -> None:
        self._reference = Reference(form.resource, form.name, form.version, owned=True)
        self._name = Expression("liveCounts.name", form.name, (str,))
        self._at = form.copy_of.split(".")

    def candidates(self, job: Object) -> list[Candidate]:
        """Raises `ExpressionError`."""
        name = self._name({"self": job}) if is_elastic(job) else ""
        namespace = str(dig(job, "metadata", "namespace") or "")
        return [Candidate(self._reference, namespace, name)] if OBJECT_NAME.fullmatch(name) else []

    def as_scaled(self, job: Object, made: Object) -> Object:
        """The job, with the spec of the object that was made from it."""
        return _replaced(job, self._at, made.get("spec"))


def recounted(drafts: Sequence[PodSetDraft], live: Sequence[PodSetDraft]) -> list[PodSetDraft]:
    counts = {draft.name: draft.count for draft in live}
    return [replace(draft, count=counts.get(draft.name, 0)) for draft in drafts]


def _replaced(obj: Object, path: Sequence[str], value: Any) -> Object:
    first, *rest = path
    return obj | {first: _replaced(obj.get(first) or {}, rest, value) if rest else value}
