"""What declarations are, and what they make of objects, for `usher kinds`. The JSON form is promised."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from worker.api.placement import placement_of
from worker.api.pointer import dig
from worker.api.requests import requests_of
from worker.kinds.expression import ExpressionError
from worker.kinds.kind import Kind
from worker.kinds.references import Referred
from worker.kinds.schemas.mismatches import Mismatch
from worker.kinds.spelling import spelt_like, without_nulls
from worker.unit.owner import Outcome, Owner

Object = dict[str, Any]


class KindReport(Struct, rename="camel"):
    resource: str
    hold: str
    suspend_field: str | None
    queue_label: str
    adapter: str | None
    source: str

    @classmethod
    def of(cls, kind: Kind) -> "KindReport":
        hold, adapter = kind.declaration.hold, kind.declaration.adapter
        field = hold.value.path or hold.value.annotation if hold.value else hold.suspend
        return cls(kind.resource, kind.hold.name, field, kind.queue_label, adapter, kind.source)


class ContainerReport(Struct):
    name: str
    init: bool
    requests: dict[str, str]


class PodSetReport(Struct, rename="camel"):
    name: str
    count: int
    needed: int
    containers: list[ContainerReport]
    node_selector: dict[str, str]


class Tests(Struct):
    """None is a test that the pods decide, or that the kind does not have."""

    suspended: bool | None
    active: bool | None
    ready: bool | None
    outcome: Outcome | None
    message: str


class ObjectReport(Struct, rename="camel"):
    resource: str
    kind: str
    namespace: str
    name: str
    verdict: Literal["accepted", "ignored", "refused", "unreadable"] = "accepted"
    reason: str = ""
    queue: str | None = None
    pod_sets: list[PodSetReport] = []
    tests: Tests | None = None
    warnings: list[str] = []
    mismatches: list[Mismatch] | UnsetType = UNSET  # Its declaration's, where a CRD was given.


def check(kinds: Sequence[Kind], others: Sequence[Kind], objects: Sequence[Object]) -> Iterator[ObjectReport]:
    """Apply each of `kinds` to its objects. With no API server to name a resource's Kind, spelling must."""
    objects = [without_nulls(obj) for obj in objects]
    claimed = [kind.resource for kind in (*kinds, *others)]
    claimed += [each.resource for kind in kinds for each in kind.declaration.references]
    for kind in kinds:
        group = kind.resource.partition(".")[2]
        near = [obj for obj in objects if str(obj.get("apiVersion")).rpartition("/")[0] == group]
        own = [obj for obj in near if spelt_like(kind.resource, obj)] or [
            obj for obj in near if group and not any(spelt_like(name, obj) for name in claimed)
        ]
        for obj in own:
            yield _report(kind, obj, kind.references.among(obj, objects) if kind.references else None)


def _report(kind: Kind, obj: Object, referred: Referred | None) -> ObjectReport:
    name = dig(obj, "metadata", "name") or dig(obj, "metadata", "generateName") or ""
    report = ObjectReport(
        kind.resource, str(obj.get("kind", "")), str(dig(obj, "metadata", "namespace") or ""), str(name)
    )
    try:
        owner = kind.read(obj, referred)
    except ValueError as error:
        report.verdict, report.reason = "unreadable", f"its metadata is malformed ({error})"
        return report
    report.queue = owner.queue
    if owner.ignored:
        report.verdict = "ignored"
    elif owner.fault:
        report.verdict, report.reason = "unreadable", owner.fault
    else:
        _describe(report, kind, obj, owner)
    return report


def _describe(report: ObjectReport, kind: Kind, obj: Object, owner: Owner) -> None:
    assert owner.details
    report.tests = Tests(
        suspended=None if kind.hold.writes_pods else owner.suspended,
        active=None if kind.declaration.active is None else owner.active,
        ready=owner.ready,
        outcome=owner.outcome,
        message=owner.details.message,
    )
    # A file has not been through the webhook, which adds gates and stamps.
    if owner.refusal and not owner.unprepared:
        report.verdict, report.reason = "refused", owner.refusal
    try:
        times = kind.groups(obj)
        report.pod_sets = [
            _pod_set(each, owner.needed[each["name"]], times) for each in owner.details.entries
        ]
        report.warnings = [*kind.warnings(obj), *kind.adapter.when_queued(obj).warnings]
    except ExpressionError as error:
        report.verdict, report.reason = "unreadable", str(error)


def _pod_set(entry: Object, needed: int, times: int) -> PodSetReport:
    containers = [
        ContainerReport(
            str(container.get("name", "")),
            field == "initContainers",
            {name: str(amount) for name, amount in sorted(requests_of(container).items())},
        )
        for field in ("initContainers", "containers")
        for container in entry["template"]["spec"].get(field) or ()
    ]
    selector = placement_of(entry["template"]).node_selector
    return PodSetReport(entry["name"], entry["count"] * times, needed * times, containers, selector)
