"""The step that a worker would take next, under the name that its log and metrics give it."""

from typing import assert_never

from msgspec import Struct

from worker.api import keys
from worker.api.pointer import dig
from worker.explain.merge import some
from worker.unit import steps
from worker.unit.steps import Step, Stuck, Wait

_UPDATED = {
    "podSets": "pod sets",
    "queueName": "queue",
    "priority": "priority",
    "annotations": "annotations",
}


class NextStep(Struct, frozen=True):
    name: str
    reason: str = ""  # Why it waits, or is stuck.
    message: str = ""  # What a write does.


def next_step_of(step: Step) -> NextStep:  # noqa: C901  It is a table, which mypy keeps complete.
    match step:
        case Wait():
            return NextStep("wait", step.reason.value)
        case Stuck():
            return NextStep("stuck", step.reason)
        case steps.ReadLive() | steps.ReadReferences() | steps.ReadSchedulingClass():
            raise AssertionError(f"all was read, and yet the step is {step}")
        case steps.Start():
            does = "put the admission in its templates, and unsuspend it"
        case steps.Seat():
            does = "note on the job which pods may run"
        case steps.Ungate():
            does = f"give the admission to pod {some([pod for pod, _ in step.patches])}, and lift the gate"
        case steps.Record():
            does = f"note in {keys.APPLIED} what the job runs with"
        case steps.Reapply():
            does = "put back the admission, which an edit took out of its templates"
        case steps.RestoreChildren():
            does = "take the last admission out of its Jobs"
        case steps.PrepareStop():
            does = "tell its operator that the coming stop is no failure"
        case steps.Stop():
            does = "suspend it"
        case steps.StopChildren():
            does = "suspend its Jobs"
        case steps.DeletePods():
            does = f"delete pod {some(step.pods)}"
        case steps.ClearStartTime():
            does = "remove status.startTime, so that its template can change"
        case steps.Restore():
            does = "take the admission out of its templates"
        case steps.WriteFence():
            does = f"note in {keys.FENCE} that its Workload may no longer start it"
        case steps.Tidy():
            does = "bring up to date what Usher has noted on the job"
        case steps.TidyPods():
            does = f"bring the queue or the gate of pod {some([pod for pod, _ in step.patches])} up to date"
        case steps.DeleteOwner():
            does = "delete it"
        case steps.Requeue():
            does = "tell Kueue that it is no longer on hold"
        case steps.Create():
            does = "create its Workload"
        case steps.Adopt():
            does = f"adopt Workload {step.workload.name}"
        case steps.Update(patch=list()):
            does = "lower its Workload's counts"
        case steps.Update():
            changed = [*(dig(step.patch, "spec") or ()), *(dig(step.patch, "metadata") or ())]
            does = (
                f"update its Workload's {' and '.join(_UPDATED[key] for key in _UPDATED if key in changed)}"
            )
        case steps.Delete():
            does = f"delete Workload {step.workload.name}"
        case steps.RemoveFinalizer():
            does = f"take the finalizer off Workload {step.workload.name}"
        case steps.AwaitPods():
            does = "tell Kueue whether some of its pods need replacing"
        case steps.CarryTime():
            does = "tell Kueue how long it ran under its last slice"
        case steps.Release():
            does = "give its quota back"
        case steps.Finish():
            does = f"mark Workload {step.workload.name} as finished"
        case steps.Fail():
            does = "mark its Workload as failed to start"
        case steps.Reclaim():
            does = "tell Kueue how many of its pods need no quota"
        case steps.PodsReady():
            does = "tell Kueue whether its pods are ready"
        case steps.Report():
            does = "report the failure in an Event"
        case _:
            assert_never(step)
    return NextStep(step.name, message=does)
