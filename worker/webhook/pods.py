"""The verdicts on pods."""

from worker.api import keys
from worker.api.edits import assign_if_maps
from worker.api.pointer import assign, dig
from worker.holds.own_gate import GATE_IS_USHERS
from worker.unit.verdict import Verdict
from worker.webhook.review import Object

SCHEDULER = "cozystack-scheduler"


def apply_class(pod: Object, name: str) -> Verdict:
    """The scheduler finds the class by the annotation; the label is for affinity terms to select on."""
    return (
        Verdict(assign(pod, ["metadata", "labels"], {keys.SCHEDULING_CLASS: name}))
        + Verdict(assign(pod, ["metadata", "annotations"], {keys.SCHEDULING_CLASS: name}))
        + Verdict(assign_if_maps(pod, ["spec"], {"schedulerName": SCHEDULER}))
    )


def guard_gate(new: Object, old: Object) -> Verdict:
    if _gated(new) or not _gated(old):
        return Verdict()
    return Verdict(refusals=[GATE_IS_USHERS])


def _gated(pod: Object) -> bool:
    gates = dig(pod, "spec", "schedulingGates")
    return isinstance(gates, list) and {"name": keys.ADMISSION_GATE} in gates
