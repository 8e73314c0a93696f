"""A declaration, compiled: it turns an object of its kind into an `Owner`."""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import placement_of
from worker.api.podset import pod_set_of
from worker.api.pointer import dig
from worker.api.workload import Metadata
from worker.kinds import limits
from worker.kinds.adapters import ADAPTERS
from worker.kinds.adapters.base import Adapter
from worker.kinds.consistency import check_consistency
from worker.kinds.declaration import Declaration, Rule
from worker.kinds.draft import Draft, Refusal
from worker.kinds.expression import Expression, ExpressionError, Scope
from worker.kinds.podsets import PodSetReader
from worker.unit.annotations import decode_fence, decode_seats
from worker.unit.owner import Details, Outcome, Owner, Pod

Object = dict[str, Any]

# What code that walks a custom resource trips over when the object has another shape than declared.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError)
_DIGITS = re.compile(r"[0-9]{1,63}")  # The webhook sees a label before its length is checked.


class Kind:
    """Construction raises ValueError, whose text begins with the faulty field."""

    def __init__(self, declaration: Declaration, source: str) -> None:
        check_consistency(declaration)
        self.declaration = declaration
        self.source = source
        self.resource = declaration.resource
        self.adapter = ADAPTERS[declaration.adapter] if declaration.adapter else Adapter()
        self.gated = declaration.hold.suspend is None
        self.suspend_path = (declaration.hold.suspend or "").split(".")
        self.queue_label = keys.GATED_QUEUE_NAME if self.gated else keys.QUEUE_NAME

        def test(field: str, source: str | int | None, *variables: str) -> Expression | None:
            return None if source is None else Expression(field, source, (bool,), *variables)

        self._pod_sets = [PodSetReader(f"podSets[{i}]", rule) for i, rule in enumerate(declaration.pod_sets)]
        self._ignore = test("ignore", declaration.ignore)
        self._active = test("active", declaration.active)
        self._ready = test("ready", declaration.ready, "needed")
        self._succeeded = test("succeeded", declaration.succeeded)
        self._failed = test("failed", declaration.failed)
        self._message = (
            None if declaration.message is None else Expression("message", declaration.message, (str,))
        )
        self._refuse = _rules("refuse", declaration.refuse)
        self._warn = _rules("warn", declaration.warn)

    def read(self, obj: Object) -> Owner:
        """What cannot be read or queued comes back as `fault` or `refusal`; only bad metadata raises."""
        metadata = msgspec.convert(obj.get("metadata") or {}, Metadata)
        owner = self._identity(obj, metadata)
        scope = {"self": obj}
        try:
            # An ignored owner is read too: it may have come to be so while its Workload holds quota.
            owner = replace(owner, ignored=_holds(self._ignore, scope))
            outcome = self._outcome(scope)
            message = self._outcome_message(scope) if outcome else ""
            owner = replace(owner, outcome=outcome, details=Details(obj, [], message))
            refusal = "" if owner.ignored else self._refusal(metadata, scope)
            owner = replace(owner, refusal=refusal, active=_holds(self._active, scope))
        except ExpressionError as error:
            return replace(owner, fault=self._fault(error))
        try:
            owner = self.adapter.refine(obj, self._sized(obj, owner))
        except Refusal as error:
            owner = replace(owner, refusal=owner.refusal or str(error))
        except _MALFORMED as error:
            if not (owner.refusal or owner.ignored):
                return replace(owner, fault=self._fault(error))
        return replace(owner, refusal="") if owner.ignored else owner

    def drafts(self, obj: Object) -> list[Draft]:
        """Raises `Refusal` or ValueError. A draft may also carry a refusal, which its `entry` raises."""
        return self.adapter.drafts(obj, [draft for reader in self._pod_sets for draft in reader.drafts(obj)])

    def warnings(self, obj: Object) -> list[str]:
        """Raises `ExpressionError`."""
        scope = {"self": obj}
        return [because for when, because in self._warn if when(scope)]

    def read_pod(self, obj: Object) -> Pod:
        metadata, placement = obj["metadata"], placement_of(obj)
        label = self.declaration.pods.pod_set_label if self.declaration.pods else None
        conditions = dig(obj, "status", "conditions") or ()
        return Pod(
            name=metadata["name"],
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            pod_set=placement.labels.get(label, "").lower() if label else "",
            gated=keys.ADMISSION_GATE in placement.gates,
            exited=dig(obj, "status", "phase") in ("Succeeded", "Failed"),
            deleting="deletionTimestamp" in metadata,
            ready=any(
                condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions
            ),
            placement=placement,
        )

    def _identity(self, obj: Object, metadata: Metadata) -> Owner:
        labels, annotations = metadata.labels or {}, metadata.annotations or {}
        seconds = labels.get(keys.MAX_EXEC_SECONDS, "")
        return Owner(
            namespace=metadata.namespace or "",
            name=metadata.name,
            uid=metadata.uid,
            version=metadata.resource_version,
            queue=labels.get(self.queue_label) or None,
            controller=metadata.controller,
            deleting=metadata.deletion_timestamp is not None,
            suspended=not self.gated and dig(obj, *self.suspend_path) is True,
            priority_class=labels.get(keys.PRIORITY_CLASS, ""),
            max_seconds=int(seconds) if _DIGITS.fullmatch(seconds) and 0 < int(seconds) < 2**31 else None,
            gated_by=annotations.get(keys.ADMISSION_GATED_BY, ""),
            fence=decode_fence(annotations.get(keys.FENCE)),
            failure=annotations.get(keys.SCHEDULING_FAILURE),
            seats=decode_seats(annotations.get(keys.SEATS)),
            details=Details(obj, []),
        )

    def _refusal(self, metadata: Metadata, scope: Scope) -> str:
        unsupported = limits.unsupported_feature(metadata.labels or {}, metadata.annotations or {})
        return unsupported or next((because for when, because in self._refuse if when(scope)), "")

    def _outcome(self, scope: Scope) -> Outcome | None:
        if _holds(self._succeeded, scope):
            return "Succeeded"
        return "Failed" if _holds(self._failed, scope) else None

    def _outcome_message(self, scope: Scope) -> str:
        try:
            return str(self._message(scope)) if self._message else ""
        except ExpressionError as error:
            return f"({error})"  # Mere wording must not keep a finished job's quota.

    def _sized(self, obj: Object, owner: Owner) -> Owner:
        drafts = self.drafts(obj)
        needed = {draft.name: draft.count if draft.needed is None else draft.needed for draft in drafts}
        owner = replace(owner, sites=tuple(draft.site for draft in drafts), needed=needed)
        try:
            limits.check_pod_sets(drafts, seated=self.gated)
            entries = [draft.entry() for draft in drafts]
        except Refusal as error:
            # No entries, so no Workload. But it may be running, and a restore goes by its pod sets.
            pod_sets = tuple(pod_set_of(draft.bare_entry()) for draft in drafts)
            return replace(owner, refusal=owner.refusal or str(error), pod_sets=pod_sets)
        return replace(
            owner,
            refusal=owner.refusal or (limits.missing_gate(drafts) if self.gated else ""),
            pod_sets=tuple(pod_set_of(entry) for entry in entries),
            starts_live=any(draft.starts_live for draft in drafts),
            ready=self._ready({"self": obj, "needed": needed}) if self._ready else None,
            details=Details(obj, entries, owner.details.message if owner.details else ""),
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
