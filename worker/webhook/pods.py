"""The verdicts on pods."""

from worker.api import keys
from worker.api.edits import assign_if_maps
from worker.api.pointer import assign, dig
from worker.holds.own_gate import GATE_IS_USHERS
from worker.kinds.kind import Kind
from worker.unit.verdict import Verdict
from worker.webhook.review import Object, metadata_of

SCHEDULER = "cozystack-scheduler"
_KUEUES_GATE = {"name": keys.KUEUES_GATE}


def apply_class(pod: Object, name: str) -> Verdict:
    """The scheduler finds the class by the annotation; the label is for affinity terms to select on."""
    return (
        Verdict(assign(pod, ["metadata", "labels"], {keys.SCHEDULING_CLASS: name}))
        + Verdict(assign(pod, ["metadata", "annotations"], {keys.SCHEDULING_CLASS: name}))
        + Verdict(assign_if_maps(pod, ["spec"], {"schedulerName": SCHEDULER}))
    )


def may_queue(kind: Kind, pod: Object) -> bool:
    """Whether, by its labels, a new pod may be one that the webhook has to gate for this kind."""
    if kind.finder and kind.declaration.hold.pod_gate:
        return kind.finder.may_own(metadata_of(pod).labels or {})
    return kind.declaration.hold.own_gate


def without_records(pod: Object) -> Verdict:
    """A new pod can have the workers' annotations only as a copy, of another pod's or of its owner's."""
    copied = dict.fromkeys(_ushers(metadata_of(pod).annotations))
    return Verdict(assign(pod, ["metadata", "annotations"], copied))


def without_kueues_hold(pod: Object) -> Verdict:
    """Kueue's pod webhook knows a queued job only by Kueue's label, and so may queue its pod again."""
    metadata = metadata_of(pod)
    if not (_gated(pod) and _KUEUES_GATE in pod["spec"]["schedulingGates"]):
        return Verdict()
    gates = [gate for gate in pod["spec"]["schedulingGates"] if gate != _KUEUES_GATE]
    finalizers = [name for name in metadata.finalizers or () if name != keys.KUEUES_POD]
    return Verdict(
        [
            *assign(pod, ["spec"], {"schedulingGates": gates}),
            *assign(pod, ["metadata"], {"finalizers": finalizers or None}),
            *assign(pod, ["metadata", "labels"], {keys.KUEUES_POD: None, keys.QUEUE_NAME: None}),
        ]
    )


def guard_stamp(new: Object, old: Object) -> Verdict:
    """A pod that lost its stamp would run on while its quota went back."""
    before, after = metadata_of(old), metadata_of(new)
    if keys.STAMP_KIND not in (before.labels or {}):
        return Verdict()
    edits = _ushers(before.labels).items() ^ _ushers(after.labels).items()
    if keys.GATED_QUEUE_NAME in (before.labels or {}):  # With a Workload of its own, it bears the records.
        edits |= _ushers(before.annotations).items() ^ _ushers(after.annotations).items()
    elif (before.annotations or {}).get(keys.SEAT) != (after.annotations or {}).get(keys.SEAT):
        edits.add((keys.SEAT, ""))
    names = ", ".join(sorted({key for key, _ in edits}))
    refusal = f"only Usher writes {names} on a job's pod. Change the job, and delete the pod"
    return Verdict(refusals=[refusal] if edits else [])


def guard_gate(new: Object, old: Object) -> Verdict:
    if _gated(new) or not _gated(old):
        return Verdict()
    return Verdict(refusals=[GATE_IS_USHERS])


def _gated(pod: Object) -> bool:
    gates = dig(pod, "spec", "schedulingGates")
    return isinstance(gates, list) and {"name": keys.ADMISSION_GATE} in gates


def _ushers(entries: dict[str, str] | None) -> dict[str, str]:
    return {key: value for key, value in (entries or {}).items() if key.startswith(keys.USHER)}
