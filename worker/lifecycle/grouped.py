"""The binding of a group of pods: its Workload has the group's name, and every pod for an owner."""

from typing import Any

from worker.api import keys
from worker.api.workload import Workload
from worker.kinds.groups import Group, references_to
from worker.lifecycle import status
from worker.lifecycle.derived import DerivedName
from worker.lifecycle.prebuilt import Prebuilt
from worker.unit.steps import Notice, Reason, Step, Wait
from worker.unit.unit import Unit


class GroupName(DerivedName):
    def __init__(self, name: str, group: Group) -> None:
        self._name, self._group = name, group

    def prebuilt(self) -> "PrebuiltGroup":
        return PrebuiltGroup(self._group)

    def create(self, unit: Unit) -> Step:
        if lacking := self._group.lacking:
            return Wait(
                Reason.NO_PODS_YET, notices=(Notice("ErrWorkloadCompose", f"Not queued yet: {lacking}"),)
            )
        return super().create(unit)

    def identity(self, unit: Unit) -> dict[str, Any]:
        return {"name": self._name} | _of_the_pods(unit)

    def follow(self, unit: Unit, workload: Workload) -> Step | None:
        return super().follow(unit, workload) or _awaiting(self._group, unit, workload)


class PrebuiltGroup(Prebuilt):
    def __init__(self, group: Group) -> None:
        self._group = group

    def identity(self, unit: Unit) -> dict[str, Any]:
        return _of_the_pods(unit)

    def mismatch(self, unit: Unit, workload: Workload) -> str:
        # Once it has started, a pod that does not fit stays gated, and the others run on.
        judged = not (workload.finished or unit.in_force(workload))
        return (self._group.misfit if judged else "") or super().mismatch(unit, workload)

    def follow(self, unit: Unit, workload: Workload) -> Step | None:
        return super().follow(unit, workload) or _awaiting(self._group, unit, workload)


def _of_the_pods(unit: Unit) -> dict[str, Any]:
    return {"annotations": {keys.IS_GROUP_WORKLOAD: "true"}, "ownerReferences": references_to(unit.seen.pods)}


def _awaiting(group: Group, unit: Unit, workload: Workload) -> Step | None:
    # With fast admission a group is short of pods from the first, which must not keep it out.
    waiting = group.short and (unit.owner.applied is not None or bool(group.lacking))
    return status.awaiting_replacements(workload, unit.seen.now, waiting=waiting)
