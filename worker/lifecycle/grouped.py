"""The binding of a group of pods: its Workload has the group's name, and every pod for an owner."""

from typing import Any

from worker.api import keys
from worker.api.workload import Workload
from worker.kinds.groups import Group, references_to
from worker.lifecycle import status
from worker.lifecycle.derived import DerivedName
from worker.unit.steps import Notice, Reason, Step, Wait
from worker.unit.unit import Unit


class GroupName(DerivedName):
    def __init__(self, name: str, group: Group) -> None:
        self._name, self._group = name, group

    def create(self, unit: Unit) -> Step:
        if lacking := self._group.lacking:
            return Wait(
                Reason.NO_PODS_YET, notices=(Notice("ErrWorkloadCompose", f"Not queued yet: {lacking}"),)
            )
        return super().create(unit)

    def identity(self, unit: Unit) -> dict[str, Any]:
        annotations = {keys.IS_GROUP_WORKLOAD: "true"}
        return {
            "name": self._name,
            "annotations": annotations,
            "ownerReferences": references_to(unit.seen.pods),
        }

    def follow(self, unit: Unit, workload: Workload) -> Step | None:
        # With fast admission a group is short of pods from the first, which must not keep it out.
        waiting = self._group.short and (unit.owner.applied is not None or bool(self._group.lacking))
        return super().follow(unit, workload) or status.awaiting_replacements(
            workload, unit.seen.now, waiting=waiting
        )
