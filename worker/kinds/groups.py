"""A group of pods as one unit. It has no owner to carry seats and a fence, so its Workload does.

A seating and a release are then conditional writes to the same object, and cannot both land on one version.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from worker.api import keys
from worker.api.podset import pod_set_of
from worker.api.pointer import Op, assign, dig, put
from worker.api.workload import Metadata, OwnerReference, Workload, workload_of
from worker.holds.pod_gate import PodGate
from worker.kinds import limits
from worker.kinds.adapters.pod import total_of
from worker.kinds.kind import Kind
from worker.podset.resolve import DNS_LABEL
from worker.text import digest
from worker.unit.annotations import (
    ANNOTATIONS,
    Successes,
    decode_applied,
    decode_fence,
    decode_seats,
    decode_successes,
    encode_successes,
)
from worker.unit.owner import Details, Owner
from worker.unit.pod import Pod
from worker.unit.site import Site
from worker.unit.unit import Hold, Offer

Object = dict[str, Any]


class Member(NamedTuple):
    obj: Object
    alone: Owner  # As if it were in no group.
    pod: Pod

    @property
    def succeeded(self) -> bool:
        """A pod that is being deleted can exit with 0 for that alone."""
        return self.alone.outcome == "Succeeded" and not self.pod.deleting

    @property
    def counts(self) -> bool:
        """Whether it fills one of the group's places."""
        return self.succeeded or not (self.pod.exited or self.pod.deleting)

    def says(self, annotation: str) -> str | None:
        text: str | None = dig(self.obj, "metadata", "annotations", annotation)
        return text


class GroupSizing(NamedTuple):
    entries: list[Object] = []  # noqa: RUF012  The Workload's pod sets, once they are known.
    lacking: str = ""  # Why they are not yet.
    refusal: str = ""


class Group(NamedTuple):
    owner: Owner | None
    workloads: tuple[Workload, ...]
    pods: tuple[Pod, ...]
    lacking: str = ""
    short: bool = False  # Some of its pods need replacing.
    offer: Offer | None = None
    misfit: str = ""  # Why its prebuilt Workload will not do for its pods.


class GroupSource:
    """`lone` reads each pod. `parent` is the kind that sizes the groups, where their pods do not."""

    hold = PodGate({})

    def __init__(self, lone: Kind, parent: Kind | None = None) -> None:
        self._lone, self._parent = lone, parent

    def hold_for(self, owner: Owner) -> Hold:
        return self.hold

    def before_deleting(self, owner: Owner, pods: Sequence[Pod]) -> list[Op]:
        return []

    def compose(
        self, pods: Sequence[Object], workload_obj: Object | None, parent: Object | None = None
    ) -> Group:
        members = sorted(map(self._member, pods), key=_oldest_first)
        prebuilt = any(each.alone.prebuilt for each in members)
        if workload_obj and _is_no_groups(workload_obj) and (prebuilt or not members):
            unbound = self._group(members, None, None, parent, "") if members else Group(None, (), ())
            return unbound._replace(offer=Offer.of(workload_obj))
        workload, refusal = _group_workload(workload_obj)
        if prebuilt and workload and workload_obj and _is_theirs(workload, workload_obj, members):
            members = members if self._parent else [_cast(each, workload) for each in members]
            group = self._group(members, workload, workload_obj, parent, "")
            return group._replace(misfit="" if self._parent else _misfit(members, workload))
        if not members:
            return Group(None, (workload,) if workload else (), ())
        if not (workload and workload_obj):
            return self._group(members, None, None, parent, refusal)
        own = [each for each in members if self._parent or _may_use(each, workload)]
        if _is_theirs(workload, workload_obj, own):
            return self._group(own, workload, workload_obj, parent, refusal)
        # Its pods are gone, and those that have the group's name are another group.
        if workload.owner and workload.owner.uid in {each.pod.uid for each in members}:
            workload = replace(workload, owner=replace(workload.owner, uid=workload.uid))
        return self._group(members, None, None, parent, refusal)._replace(workloads=(workload,))

    def _member(self, obj: Object) -> Member:
        alone = self._lone.read(obj)
        if self._parent:
            return Member(obj, alone, self._parent.read_pod(obj))
        # A start changes the fields that the role is made of, so from then on its label says.
        named = (
            dig(obj, "metadata", "labels", keys.POD_SET),
            dig(obj, "metadata", "annotations", keys.ROLE_HASH),
        )
        role = next((name for name in named if name and DNS_LABEL.fullmatch(name)), None)
        return Member(obj, alone, replace(alone.pods[0], pod_set=role or _role(alone)))

    def _group(
        self,
        members: list[Member],
        workload: Workload | None,
        obj: Object | None,
        parent: Object | None,
        refusal: str,
    ) -> Group:
        """Its owner is made up: the oldest pod that counts, with the sizes and state of them all."""
        first = next((each for each in members if each.counts), members[0])
        sizing = GroupSizing()
        prebuilt = next((each.alone.prebuilt for each in members if each.alone.prebuilt), "")
        if not (workload and (workload.holds_quota or (prebuilt and not self._parent))):
            sizing = self._sized_by_parent(parent) if self._parent else _sized_by_pods(members)
        entries = sizing.entries or (obj["spec"]["podSets"] if obj else [])
        pod_sets = tuple(map(pod_set_of, entries))
        unheld = next((each.alone.refusal for each in members if each.counts and each.alone.refusal), "")
        owner = replace(
            first.alone,
            deleting=False,
            prebuilt=prebuilt,
            outcome=None,
            ready=None,
            refusal="" if workload else refusal or sizing.refusal or unheld,
            pod_sets=pod_sets,
            sites=tuple(Site("") for _ in pod_sets),
            pods=(),
            details=Details(first.obj, entries),
        )
        owner = self._progress(_anchored(owner, workload, obj, members), members, workload, obj)
        pods = tuple(replace(each.pod, owner=owner.uid) for each in members)
        reference = OwnerReference("v1", "Pod", owner.name, owner.uid)
        short = not self._parent and _is_short(owner, members)
        workloads = (replace(workload, owner=reference),) if workload else ()
        return Group(self.hold.read(owner), workloads, pods, sizing.lacking, short)

    def _sized_by_parent(self, parent: Object | None) -> GroupSizing:
        assert self._parent
        if parent is None:
            return GroupSizing(lacking=f"its {self._parent.resource} is gone")
        owner = self._parent.read(parent)
        return GroupSizing(
            owner.details.entries if owner.details else [], refusal=owner.refusal or owner.fault
        )

    def _progress(
        self, owner: Owner, members: list[Member], workload: Workload | None, obj: Object | None
    ) -> Owner:
        counts = {pod_set.name: pod_set.count for pod_set in owner.pod_sets}
        if self._parent or any(each.says(keys.POD_GROUP_SERVING) == "true" for each in members):
            return replace(owner, needed=counts)
        # The Workload remembers the successes of pods that have been deleted since. A group that waits with
        # all its pods has had those replaced.
        recorded = decode_successes(dig(obj, "metadata", "annotations", keys.SUCCEEDED))
        whole = sum(each.counts for each in members) >= sum(counts.values())
        remembers = workload if workload and (workload.holds_quota or not whole) else None
        successes = _with_successes(recorded if remembers else {}, members)
        done = Counter({name: len(pods) for name, pods in successes.items()})
        done |= Counter(remembers.reclaimable if remembers else {})
        if workload and obj and successes != recorded and not (workload.finished or workload.deleting):
            record = assign(obj, ANNOTATIONS, {keys.SUCCEEDED: encode_successes(successes)})
            owner = replace(owner, due=(*owner.due, *record))
        remaining = {name: max(count - done[name], 0) for name, count in counts.items()}
        given_up = all(each.pod.exited for each in members) and any(
            each.says(keys.RETRIABLE_IN_GROUP) == "false" for each in members
        )
        finished = workload.holding("Finished") if workload else None
        all_succeeded = bool(counts) and not any(remaining.values())
        ended = given_up or all_succeeded or (finished is not None and finished.reason == "Succeeded")
        return replace(owner, needed=remaining, remaining=remaining, outcome="Succeeded" if ended else None)


def _group_workload(obj: Object | None) -> tuple[Workload | None, str]:
    if obj is None:
        return None, ""
    if dig(obj, "metadata", "annotations", keys.IS_GROUP_WORKLOAD) != "true" or _is_no_groups(obj):
        return None, "another Workload has its group's name. Rename the group"
    metadata = msgspec.convert(obj["metadata"], Metadata)
    nobody = OwnerReference("v1", "Pod", metadata.name, metadata.uid)
    return replace(workload_of(obj), owner=next(iter(metadata.owner_references or ()), nobody)), ""


def _is_no_groups(workload: Object) -> bool:
    """Whether no group has had it yet. One whose pods have orphaned it still has Usher's record."""
    metadata = msgspec.convert(workload["metadata"], Metadata)
    of_a_group = {keys.MANAGED_BY, keys.IS_GROUP_WORKLOAD} <= (metadata.annotations or {}).keys()
    return metadata.controller is not None or (metadata.unclaimed and not of_a_group)


def _cast(member: Member, workload: Workload) -> Member:
    """A pod that names no role of a prebuilt Workload takes the one that is most like it."""
    if member.says(keys.ROLE_HASH) or not member.pod.gated or not member.alone.pod_sets:
        return member
    (own,) = member.alone.pod_sets
    alike = max(
        workload.pod_sets,
        key=lambda each: (
            each.size == own.size,
            (each.placement.node_selector, each.affinity) == (own.placement.node_selector, own.affinity),
        ),
    )
    return member._replace(pod=replace(member.pod, pod_set=alike.name))


def _misfit(members: list[Member], workload: Workload) -> str:
    sizes = {each.name: each.size for each in workload.pod_sets}
    total = sum(each.count for each in workload.pod_sets)
    for member in (each for each in members if each.counts and each.pod.gated):
        name, role = member.pod.name, member.pod.pod_set or ""
        if total_of(member.obj) != total:
            return f"The {keys.POD_GROUP_TOTAL} of pod {name} is not {total}, as in its Workload"
        if role not in sizes:
            return f"Pod {name} has the role {role}, and its Workload has no such pod set"
        if any(each.size != sizes[role] for each in member.alone.pod_sets):
            return f"Pod {name} has other resources than pod set {role} of its Workload"
    return ""


def _may_use(member: Member, workload: Workload) -> bool:
    """Quota is for one total and its shapes. A pod with others waits for the group's name to be free."""
    if not (workload.holds_quota and member.pod.gated):
        return True
    counts = {pod_set.name: pod_set.count for pod_set in workload.pod_sets}
    return member.pod.pod_set in counts and total_of(member.obj) == sum(counts.values())


def _is_theirs(workload: Workload, obj: Object, members: list[Member]) -> bool:
    """As the garbage collector will find, however far behind it is."""
    finished = workload.holding("Finished")
    given_up = finished is not None and finished.reason == "OwnerNotFound"
    return not given_up and not _owner_uids(obj).isdisjoint(each.pod.uid for each in members)


def _with_successes(recorded: Successes, members: list[Member]) -> Successes:
    successes = {name: set(pods) for name, pods in recorded.items()}
    for each in members:
        if each.succeeded:
            successes.setdefault(each.pod.pod_set or "", set()).add(digest(each.pod.uid)[:8])
    return {name: frozenset(pods) for name, pods in successes.items()}


def _anchored(owner: Owner, workload: Workload | None, obj: Object | None, members: list[Member]) -> Owner:
    """With the Workload's version and records in place of the pod's."""
    annotations = dig(obj, "metadata", "annotations") or {}
    owner = replace(
        owner,
        fence=decode_fence(annotations.get(keys.FENCE)),
        failure=annotations.get(keys.SCHEDULING_FAILURE),
        seats=decode_seats(annotations.get(keys.SEATS)),
        applied=decode_applied(annotations.get(keys.APPLIED)),
    )
    if not (workload and obj and owner.details):
        return owner
    return replace(
        owner,
        version=workload.version,
        annotated=True,
        provisioning=workload.provisioning,
        due=_joining(workload, obj, members),
        details=replace(owner.details, obj=obj),
    )


def _joining(workload: Workload, obj: Object, members: list[Member]) -> tuple[Op, ...]:
    """The collector deletes a Workload whose owners are all gone, so a pod must be one before it runs."""
    counted = {each.pod.uid for each in members if each.counts}
    if workload.finished or workload.deleting or counted <= _owner_uids(obj):
        return ()
    others = [each for each in dig(obj, "metadata", "ownerReferences") or () if each["kind"] != "Pod"]
    return (put("/metadata/ownerReferences", [*others, *references_to([each.pod for each in members])]),)


def _owner_uids(workload: Object | None) -> set[str]:
    return {each["uid"] for each in dig(workload, "metadata", "ownerReferences") or ()}


def _is_short(owner: Owner, members: list[Member]) -> bool:
    filled, done = Counter(each.pod.pod_set for each in members if each.counts), _done(members)
    return any(
        filled[each.name] < owner.remaining.get(each.name, each.count) + done[each.name]
        for each in owner.pod_sets
    )


def references_to(pods: Sequence[Pod]) -> list[Object]:
    return [{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid} for pod in pods]


def _sized_by_pods(members: list[Member]) -> GroupSizing:
    counted = [each for each in members if each.counts]
    totals, queues = {total_of(each.obj) for each in counted}, {each.alone.queue for each in counted}
    if not counted:
        return GroupSizing(lacking="none of its pods can run")
    if len(queues) > 1 or len(totals) > 1 or (total := totals.pop()) is None:
        return GroupSizing(
            refusal=f"the pods of its group must agree on one queue and one {keys.POD_GROUP_TOTAL}"
        )
    if counted[0].says(keys.POD_GROUP_FAST_ADMISSION) == "true":
        counted = counted[:1] * total
    if len(counted) < total:
        return GroupSizing(lacking=f"its group has {len(counted)} of {total} pods")
    # The templates come from pods that have no admission in them, where there are any.
    samples = {each.pod.pod_set: each for each in sorted(counted[:total], key=lambda each: each.pod.gated)}
    counts = Counter(each.pod.pod_set for each in counted[:total])
    if len(counts) > limits.MOST_POD_SETS:
        return GroupSizing(
            refusal=f"its group has pods of {len(counts)} shapes, and a Workload takes {limits.MOST_POD_SETS}"
        )
    entries = [
        entry | {"name": role, "count": counts[role]}
        for role in sorted(samples, key=str)
        if (details := samples[role].alone.details)
        for entry in details.entries
    ]
    return GroupSizing(entries)


def _role(alone: Owner) -> str:
    shapes = [(each.size, each.affinity, each.topology, each.placement) for each in alone.pod_sets]
    return digest([shapes, alone.pod_priority_class])[:8]


def _done(members: list[Member]) -> Counter[str]:
    return Counter(each.pod.pod_set or "" for each in members if each.succeeded)


def _oldest_first(member: Member) -> tuple[str, int, str]:
    return member.obj["metadata"].get("creationTimestamp", ""), len(member.pod.name), member.pod.name
