"""What Usher knows of a pod, and whose it is."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from worker.api import keys
from worker.api.placement import Placement, placement_of
from worker.api.pointer import dig
from worker.api.requests import Resources
from worker.api.workload import Metadata, OwnerReference
from worker.unit.annotations import decode_seat

# A kubelet kills at the end of the grace period, which the API gives in whole seconds, and then reports it.
KUBELET_SECONDS = 3


class Pod(Struct, frozen=True, omit_defaults=True, tag="p"):
    name: str
    uid: str
    version: str
    pod_set: str | None = None  # None where its owner has only one.
    gated: bool = False  # By Usher's gate, or by Kueue's for elastic jobs.
    exited: bool = False
    ready: bool = False
    grace_ends: float | None = None  # Once it is being deleted.
    requests: dict[str, float] = {}
    workload: str = ""  # The one whose admission it was started with, or its job's first slice.
    elastic: bool = False
    controller: OwnerReference | None = None
    referred: tuple[str, ...] = ()  # The uids in its owner references.
    owner: str = ""  # Its owner's uid: from its kind's label for that, or once it has been worked out.
    made_from: str = ""  # The revision of its owner's template, where its kind has a label for that.
    seated_by: str = ""  # The uid of the owner whose seat it has taken along.

    copies: int = 1  # Snapshots only: how many pods it stands for, which differ from it only in name.

    # Live reads only.
    placement: Placement = Placement()
    revision: int = 0  # Its controller's, in a rollout.

    @property
    def deleting(self) -> bool:
        return self.grace_ends is not None

    def is_active(self, now: datetime) -> bool:
        """Past its grace period it is not, or a lost node would keep its quota for ever."""
        overdue = self.grace_ends is not None and now.timestamp() > self.grace_ends + KUBELET_SECONDS
        return not (self.exited or overdue)


def pod_of(obj: dict[str, Any], pod_set: str | None, uid_label: str | None = None) -> Pod:
    metadata, placement = msgspec.convert(obj["metadata"], Metadata), placement_of(obj)
    conditions = dig(obj, "status", "conditions") or ()
    deleted = metadata.deletion_timestamp
    return Pod(
        name=obj["metadata"]["name"],
        uid=obj["metadata"]["uid"],
        version=obj["metadata"]["resourceVersion"],
        pod_set=pod_set,
        gated=keys.ADMISSION_GATE in placement.gates
        or bool(placement.chain and keys.ELASTIC_GATE in placement.gates),
        exited=dig(obj, "status", "phase") in ("Succeeded", "Failed"),
        ready=any(each["type"] == "Ready" and each["status"] == "True" for each in conditions),
        grace_ends=datetime.fromisoformat(str(deleted)).timestamp() if deleted else None,
        requests=msgspec.convert(obj.get("spec") or {}, Resources).total(),
        workload=placement.chain or placement.workload,
        elastic=bool(placement.chain),
        controller=metadata.controller,
        referred=tuple(reference.uid for reference in metadata.owner_references or ()),
        owner=placement.labels.get(uid_label or "", ""),
        seated_by=decode_seat(placement.annotations.get(keys.SEAT, ""), metadata.uid),
        placement=placement,
    )


class Claimants(Struct, frozen=True):
    """The owners that a pod with their label may belong to: the present one, and earlier ones of its name."""

    present: str  # Its uid, or empty if there is none.
    by_workload: Mapping[str, str]  # Their uids, by the names of their Workloads.
    seats: frozenset[str] = frozenset()

    @property
    def uids(self) -> set[str]:
        return {self.present, *self.by_workload.values()} - {""}

    def of(self, pod: Pod) -> str | None:
        """Its owner's uid, empty if it is none of theirs, or None if only its controller can tell."""
        if pod.uid in self.seats or (pod.seated_by and pod.seated_by == self.present):
            return self.present
        if named := self.uids.intersection(pod.referred):
            return min(named)
        if pod.owner:
            return pod.owner if pod.owner in self.uids else ""
        marked = self.by_workload.get(pod.workload)
        # Where the owner seats its pods, the mark on one that has no seat may have been copied.
        if marked and not (self.seats and marked == self.present and pod.controller):
            return marked
        if pod.controller:
            return None
        # An orphan that another job has started is that job's.
        return "" if pod.workload and not pod.gated else self.present
