"""A declaration, compiled. It is the `Source` of units that are one object."""

import copy
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import placement_of
from worker.api.podset import PodSet
from worker.api.pointer import Op, dig
from worker.api.workload import Metadata, Workload, provisioning_of
from worker.kinds import elastic, extent, limits, prebuilt
from worker.kinds.adapters import ADAPTERS
from worker.kinds.adapters.base import Adapter
from worker.kinds.consistency import check_consistency, has_one_pod_set, hold_of
from worker.kinds.declaration import Declaration, Rule
from worker.kinds.draft import PodSetDraft, Refusal
from worker.kinds.expression import Expression, ExpressionError, Scope
from worker.kinds.finder import PodFinder
from worker.kinds.overlays import Overlays
from worker.kinds.podsets import PodSetReader
from worker.kinds.references import REFERRED, ReferenceReader, Referred, as_recorded
from worker.kinds.unlabelled import Unlabelled
from worker.kinds.wrapped import Wrappables, WrappedReader
from worker.podset.resolve import DNS_LABEL
from worker.unit.annotations import decode_applied, decode_fence, decode_seats
from worker.unit.owner import Details, Outcome, Owner
from worker.unit.pod import Pod, pod_of
from worker.unit.unit import Hold

Object = dict[str, Any]
T = TypeVar("T")

BUILT_IN = "built in"  # The `source` of such a kind.

# What code that walks a custom resource trips over when the object has another shape than declared.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError)
_DIGITS = re.compile(r"[0-9]{1,63}")  # The webhook sees a label before its length is checked.


class Kind:
    """Construction raises ValueError, whose text begins with the faulty field."""

    def __init__(self, declaration: Declaration, source: str, wrappables: Wrappables = dict) -> None:
        self.hold = hold_of(declaration)
        check_consistency(declaration, self.hold)
        self.declaration = declaration
        self.source = source
        self.resource = declaration.resource
        self.adapter = ADAPTERS[declaration.adapter] if declaration.adapter else Adapter()
        self.queue_label = declaration.queue_label or self.hold.queue_label
        self.unlabelled = Unlabelled()
        self.finder = PodFinder(declaration, declaration.pods) if declaration.pods else None
        pod_gate = declaration.hold.pod_gate
        # Its units are its pods, alone or in groups, and the object itself gets no Workload.
        self.by_pod = pod_gate is not None and pod_gate.workload != "whole"

        def optional(field: str, source: str | int | None, gives: type, *variables: str) -> Expression | None:
            return None if source is None else Expression(field, source, (gives,), *variables)

        self.references = ReferenceReader(declaration.refers_to) if declaration.refers_to else None
        self.can_be_elastic = not elastic.inelastic(declaration)
        self.elastic_hold = elastic.elastic_hold(declaration, self.hold)
        self.live_counts = elastic.LiveCounter(declaration.live_counts) if declaration.live_counts else None
        self._overlays = Overlays(declaration.write_at) if declaration.write_at else None
        self._pod_sets = [
            WrappedReader(f"podSets[{i}]", rule, wrappables)
            if rule.wrapped
            else PodSetReader(f"podSets[{i}]", rule)
            for i, rule in enumerate(declaration.pod_sets)
        ]
        self._ignore = optional("ignore", declaration.ignore, bool)
        self._on_hold = optional("onHold", declaration.on_hold, bool)
        self._active = optional("active", declaration.active, bool)
        self._ready = optional("ready", declaration.ready, bool, "needed")
        self._succeeded = optional("succeeded", declaration.succeeded, bool)
        self._failed = optional("failed", declaration.failed, bool)
        self._message = optional("message", declaration.message, str)
        self._priority_class = optional("priorityClass", declaration.priority_class, str)
        self._groups = optional("hold.podGate.groups", pod_gate.groups if pod_gate else None, int)
        told_by_status = self._active is not None and self._ready is not None and not self.hold.writes_pods
        # A user's own `pods` may be mistaken, and only their snapshots show that with no read.
        self.follows_every_pod = not (told_by_status and source == BUILT_IN)
        self._revision = optional(
            "pods.revision", declaration.pods.revision if declaration.pods else None, str
        )
        self._refuse = _rules("refuse", declaration.refuse)
        self._warn = _rules("warn", declaration.warn)

    def under(self, unlabelled: Unlabelled) -> "Kind":
        kind = copy.copy(self)
        kind.unlabelled = unlabelled
        return kind

    def queue_of(self, metadata: Metadata) -> str | None:
        """Empty if it is held with no queue label, unless it is ignored or a child."""
        labels = metadata.labels or {}
        if queue := labels.get(self.queue_label):
            return queue
        held = self.unlabelled.holds(metadata.namespace, labels, stoppable=not self.hold.writes_pods)
        return "" if held else None

    @property
    def selectors(self) -> list[str]:
        """Between them they select, once, each object that is Usher's to hold or to let run."""
        if self.unlabelled.managed and not self.hold.writes_pods:
            return [""]
        marked = [] if self.unlabelled.managed is None else [f"{keys.UNLABELLED},!{self.queue_label}"]
        return [self.queue_label, *marked]

    def read(
        self, obj: Object, referred: Referred | None = None, workloads: Sequence[Workload] = ()
    ) -> Owner:
        """What cannot be read or queued comes back as `fault` or `refusal`; only bad metadata raises.

        A kind with `references` needs the other arguments. Without them, its owner has no sizes and no fault.
        """
        metadata, scope = msgspec.convert(obj.get("metadata") or {}, Metadata), {"self": obj}
        faults: list[Exception] = []

        def attempt(reading: Callable[[], T], otherwise: T) -> T:
            try:
                return reading()
            except MALFORMED as error:
                faults.append(error)
                return otherwise

        # An ignored owner is read too: it may have come to be so while its Workload holds quota.
        ignored = attempt(lambda: _holds(self._ignore, scope), False)
        outcome = attempt(lambda: self._outcome(scope), None)
        oversize = self.oversize(obj)
        owner = replace(
            self._identity(obj, metadata),
            ignored=ignored,
            outcome=outcome,
            on_hold=attempt(lambda: _holds(self._on_hold, scope), False),
            refusal="" if ignored else oversize or attempt(lambda: self._refusal(metadata, scope), ""),
            # If the status cannot say, the pods must. Where they cannot either, the quota stays.
            active=attempt(lambda: _holds(self._active, scope), self.declaration.pods is None),
            details=Details(obj, [], self._outcome_message(scope) if outcome else ""),
        )
        try:
            if oversize:
                raise Refusal(oversize)
            if self.references:
                owner = self._sized_by_reference(obj, self.hold.read(owner), referred, workloads)
            else:
                owner = self._sized(obj, owner, made=referred.obj if referred else None)
            owner = self.adapter.refine(obj, owner)
            owner = self._judged(obj, owner) if owner.pod_sets or not self.references else owner
        except Refusal as error:
            owner = replace(owner, refusal=owner.refusal or str(error))
        except MALFORMED as error:
            faults += [] if owner.refusal or ignored else [error]
        if self.live_counts and owner.elastic and not self.hold.read(owner).suspended:
            owner = replace(owner, counted_live=True, fault=referred.fault if referred else "")
        owner = self.hold_for(owner).read(replace(owner, fault=self._fault(faults[0])) if faults else owner)
        if self.declaration.managed_by and dig(obj, "spec", "managedBy") == keys.MULTIKUEUE:
            # No edit reaches its copy, and the next dispatch runs all its pods again.
            active = owner.active if self._active else bool(owner.ready)
            owner = replace(owner, dispatched=True, active=active, scales_down=False, remaining={})
        if self.finder and not (owner.refusal or self.by_pod):
            owner = self.finder.checked(owner)
        return replace(owner, refusal="") if ignored else owner

    def hold_for(self, owner: Owner) -> Hold:
        return self.elastic_hold if owner.elastic else self.hold

    def drafts(self, obj: Object, referred: Object | None = None) -> list[PodSetDraft]:
        """Raises `Refusal` or ValueError. A draft may also carry a refusal, which its `entry` raises."""
        self._check_extent(obj)
        return self._drafts(obj, referred)

    def oversize(self, obj: Object) -> str:
        """Why it is too large to be sized, if it is. Only its metadata, hold and status are then read."""
        try:
            self._check_extent(obj)
        except Refusal as error:
            return str(error)
        return ""

    def _check_extent(self, obj: Object) -> None:
        for reader in self._pod_sets:
            reader.check_extent(obj)
        if self._pod_sets or self.declaration.adapter:
            extent.check_object(obj)

    def _drafts(self, obj: Object, referred: Object | None) -> list[PodSetDraft]:
        if referred is not None:
            extent.check_object(referred)
            obj = obj | {REFERRED: self.adapter.referred(obj, referred)}
        declared = extent.few(draft for reader in self._pod_sets for draft in reader.drafts(obj))
        drafts = self.adapter.drafts(obj, declared)
        return self._overlays.over_drafts(obj, drafts) if self._overlays else drafts

    def warnings(self, obj: Object) -> list[str]:
        """Raises `ExpressionError`."""
        scope = {"self": obj}
        return [because for when, because in self._warn if when(scope)]

    def groups(self, obj: Object) -> int:
        """How many times over it has its pod sets. Raises `ExpressionError`."""
        return int(self._groups({"self": obj})) if self._groups else 1

    def pod_selector(self, name: str, pod_sets: Sequence[str]) -> str | None:
        """Selects at least the pods of the owner of that name, or is None if it can have none."""
        if self.finder:
            return self.finder.selector(name)
        names = [] if self.hold.writes_pods else sorted(filter(DNS_LABEL.fullmatch, set(pod_sets)))
        return f"{keys.POD_SET} in ({','.join(names)})" if names else None

    def read_pod(self, obj: Object) -> Pod:
        pod, label = self._pod(obj), self.declaration.pods and self.declaration.pods.revision_label
        return replace(pod, made_from=pod.placement.labels.get(label, "")) if label else pod

    def _pod(self, obj: Object) -> Pod:
        if self.finder and (pod_set := self.finder.pod_set(obj)) is not None:
            return pod_of(obj, pod_set, self.finder.uid_label)
        started_as = dig(obj, "metadata", "labels", keys.POD_SET) or ""
        pod_set = None if has_one_pod_set(self.declaration) else started_as
        return pod_of(obj, pod_set, self.finder.uid_label if self.finder else None)

    def follows(self, pod: Pod) -> bool:
        """Whether its changes can call for a step. Where the status tells the rest, only its end can."""
        return self.follows_every_pod or pod.elastic or (pod.deleting and not pod.exited)

    def before_deleting(self, owner: Owner, pods: Sequence[Pod]) -> list[Op]:
        return self.adapter.before_deleting(owner.obj, {pod.pod_set or "" for pod in pods})

    def _identity(self, obj: Object, metadata: Metadata) -> Owner:
        labels, annotations = metadata.labels or {}, metadata.annotations or {}
        seconds = labels.get(keys.MAX_EXEC_SECONDS, "")
        staged = self.declaration.write_at is not None and self.declaration.write_at.only_when_idle
        return Owner(
            namespace=metadata.namespace or "",
            name=metadata.name,
            uid=metadata.uid,
            version=metadata.resource_version,
            edited=metadata.generation > 1,
            annotated=bool(annotations),
            queue=self.queue_of(metadata),
            mark=labels.get(keys.UNLABELLED, ""),
            controller=metadata.controller,
            deleting=metadata.deletion_timestamp is not None,
            elastic=self.can_be_elastic and elastic.is_elastic(obj),
            prebuilt=metadata.prebuilt,
            stops_in_stages=staged,
            stopping=staged and annotations.get(keys.STOPPING) == "true",
            restores_when_idle=staged,
            priority_class=labels.get(keys.PRIORITY_CLASS, ""),
            max_seconds=int(seconds) if _DIGITS.fullmatch(seconds) and 0 < int(seconds) < 2**31 else None,
            gated_by=annotations.get(keys.ADMISSION_GATED_BY, ""),
            provisioning=provisioning_of(annotations),
            fence=decode_fence(annotations.get(keys.FENCE)),
            failure=annotations.get(keys.SCHEDULING_FAILURE),
            seats=decode_seats(annotations.get(keys.SEATS)),
            applied=decode_applied(annotations.get(keys.APPLIED)),
        )

    def _refusal(self, metadata: Metadata, scope: Scope) -> str:
        if not self.can_be_elastic and elastic.is_elastic(scope["self"]):
            return elastic.cannot(elastic.inelastic(self.declaration))
        meaningless = prebuilt.refusal(metadata, by_pod=self.by_pod)
        return meaningless or next((because for when, because in self._refuse if when(scope)), "")

    def _outcome(self, scope: Scope) -> Outcome | None:
        if _holds(self._succeeded, scope):
            return "Succeeded"
        return "Failed" if _holds(self._failed, scope) else None

    def _outcome_message(self, scope: Scope) -> str:
        try:
            return str(self._message(scope)) if self._message else ""
        except ExpressionError as error:
            return f"({error})"  # Mere wording must not keep a finished job's quota.

    def _sized_by_reference(
        self, obj: Object, owner: Owner, referred: Referred | None, workloads: Sequence[Workload]
    ) -> Owner:
        assert self.references
        if referred is None:
            return self._as_started(obj, owner, as_recorded(owner))
        if (workload := self.references.as_admitted(owner, workloads)) is None:
            if referred.obj is None:
                return replace(owner, fault=referred.fault)
            return self._sized(obj, owner, referred.obj)
        # What it refers to now still tells how many pods have ended, if it gives the same pod sets.
        now, held = self.read(obj, referred), workload.priority_ref
        same = [each.count for each in now.pod_sets] == [each.count for each in workload.pod_sets]
        return replace(
            self._as_started(obj, owner, workload.pod_sets),
            remaining=now.remaining if same else {},
            pod_priority_class=held.name if held and held.kind == "PriorityClass" else "",
        )

    def _as_started(self, obj: Object, owner: Owner, pod_sets: Sequence[PodSet]) -> Owner:
        assert self._overlays
        laid = self._overlays.over_started(obj, pod_sets)
        return replace(
            owner,
            pod_sets=tuple(pod_set for pod_set, _ in laid),
            sites=tuple(site for _, site in laid),
            needed={pod_set.name: pod_set.count for pod_set in pod_sets},
            starts_live=True,
        )

    def _sized(
        self, obj: Object, owner: Owner, referred: Object | None = None, made: Object | None = None
    ) -> Owner:
        drafts = self._drafts(obj, referred)
        # Not while it is stopped: the next start makes that object afresh from the job.
        if made and self.live_counts and not self.hold.read(owner).suspended:
            drafts = elastic.recounted(drafts, self.drafts(self.live_counts.as_scaled(obj, made)))
        try:
            limits.check_pod_sets(drafts, least=0 if self.by_pod else 1)
            entries = [draft.entry() for draft in drafts]
            refusal = elastic.refusal(self.declaration, owner, drafts) if owner.elastic else ""
        except Refusal as error:
            # No entries, so no Workload. But it may be running, and a restore goes by its pod sets.
            entries, refusal = [], str(error)
        classes = (dig(draft.template, "spec", "priorityClassName") for draft in drafts)
        pod_sets = tuple(map(PodSetDraft.pod_set, drafts, entries or [each.bare_entry() for each in drafts]))
        gates = {each.name: placement_of(each.template).gates for each in drafts}
        gated = tuple(name for name in gates if keys.ADMISSION_GATE in gates[name])
        if (
            gated and self.can_be_elastic and not self.hold.writes_pods
        ):  # Then the gate is part of an admission.
            pod_sets = tuple(
                replace(each, placement=replace(each.placement, gates=gates[each.name])) for each in pod_sets
            )
        return replace(
            owner,
            refusal=owner.refusal or refusal,
            pod_sets=pod_sets,
            sites=tuple(draft.site for draft in drafts),
            gated_sets=gated,
            needed={draft.name: draft.count if draft.needed is None else draft.needed for draft in drafts},
            remaining={draft.name: draft.remaining for draft in drafts if draft.remaining is not None},
            scales_down=self.declaration.scales_down or owner.elastic,
            starts_live=any(draft.starts_live for draft in drafts),
            pod_priority_class=str(next(filter(None, classes), "")),
            details=Details(obj, entries, owner.details.message if owner.details else ""),
        )

    def _judged(self, obj: Object, owner: Owner) -> Owner:
        declared = self._priority_class({"self": obj}) if self._priority_class else ""
        return replace(
            owner,
            pod_priority_class=declared or owner.pod_priority_class,
            pod_revision=self._revision({"self": obj}) if self._revision else "",
            ready=self._ready({"self": obj, "needed": owner.needed}) if self._ready else None,
        )

    def _fault(self, error: Exception) -> str:
        cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        return f"it does not fit the declaration of {self.resource} ({cause}). Mend one or the other"


def _rules(field: str, rules: tuple[Rule, ...]) -> list[tuple[Expression, str]]:
    return [
        (Expression(f"{field}[{i}].when", rule.when, (bool,)), rule.because) for i, rule in enumerate(rules)
    ]


def _holds(test: Expression | None, scope: Scope) -> bool:
    return test is not None and bool(test(scope))
