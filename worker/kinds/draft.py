"""A pod set on its way from an owner to a Workload."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import placement_of, with_placement
from worker.api.podset import PodSet, pod_set_of
from worker.api.pointer import Steps
from worker.api.schema import storable
from worker.kinds.topology import topology_request
from worker.unit.site import Site


class Refusal(Exception):
    """The owner cannot be queued as it is. The text says why, and what to change."""


class PodSetDraft(Struct):
    name: str
    count: int
    template: dict[str, Any]  # As the pods will really be. It may share parts with the owner: copy to change.
    site: Site
    min_count: int | None = None
    needed: int | None = None  # For ready, if fewer than `count`.
    remaining: int | None = None  # How many have yet to end for good, where the status says.
    ranks: dict[str, Any] = {}
    starts_live: bool = False
    item: Steps = ()  # Where its item is, under `forEach`.
    refusal: str = ""  # Why it cannot be sized. Its site and scheduling fields hold all the same.
    added_inits: int = 0  # How many of its last init containers are those that its operator adds.

    def pod_set(self, entry: dict[str, Any]) -> PodSet:
        """`entry` is its own. Raises ValueError."""
        if not self.added_inits:
            return pod_set_of(entry)
        spec = entry["template"]["spec"]
        written = spec | {"initContainers": spec["initContainers"][: -self.added_inits]}
        return replace(pod_set_of(entry), kueues_size=pod_set_of({"template": {"spec": written}}).size)

    def entry(self) -> dict[str, Any]:
        """The entry of a Workload's `spec.podSets`. Raises ValueError or `Refusal`."""
        if self.refusal:
            raise Refusal(self.refusal)
        annotations = placement_of(self.template).annotations
        try:
            request = topology_request(annotations, self.ranks)
        except ValueError as error:
            raise Refusal(f"pod set {self.name}: {error}") from error
        return self.bare_entry() | ({"topologyRequest": request} if request else {})

    def bare_entry(self) -> dict[str, Any]:
        """As much of the entry as even a refused pod set has. Raises ValueError."""
        placement = placement_of(self.template)
        template = with_placement(self.template, placement)
        spec = template["spec"] = storable(template["spec"])
        spec.setdefault("containers", [])
        if keys.ADMISSION_GATE in placement.gates:
            spec["schedulingGates"] = [
                {"name": name} for name in placement.gates if name != keys.ADMISSION_GATE
            ]
        entry: dict[str, Any] = {"name": self.name, "count": self.count, "template": template}
        if self.min_count is not None:
            entry["minCount"] = self.min_count
        return entry
