"""A declaration's `pods`: how its pods are found, and the stamp for those that nothing else marks."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.edits import assign_if_maps
from worker.api.pointer import Steps, dig, steps_of
from worker.api.workload import Metadata
from worker.kinds.consistency import has_one_pod_set
from worker.kinds.declaration import Declaration, PodsForm
from worker.kinds.expression import Expression, ExpressionError
from worker.text import digest
from worker.unit.owner import Owner
from worker.unit.verdict import Verdict

LONGEST_LABEL_VALUE = 63


def mark_of(resource: str) -> dict[str, str]:
    fits = len(resource) <= LONGEST_LABEL_VALUE
    return {keys.STAMP_KIND: resource if fits else f"{resource[:46]}x{digest(resource)}"}


class PodFinder:
    def __init__(self, declaration: Declaration, pods: PodsForm) -> None:
        pod_gate = declaration.hold.pod_gate
        self.mark = mark_of(declaration.resource)
        self.uid_label = pods.owner_uid_label
        # A template's stamp needs no name where the pod gets one from the webhook.
        self.stamps_the_name = bool(pods.stamp) and pod_gate is None
        self._pods, self._gated_at_the_pod = pods, pod_gate is not None

        # What its operator gives a pod, and then what Usher knows it by.
        own = pods.labels | ({pods.owner_label: None} if pods.owner_label else {})
        self.born_with: Mapping[str, str | None] = self.mark if pods.stamp else own
        stamped = pods.stamp or pod_gate
        self._labels: Mapping[str, str | None] = self.mark if stamped else own
        self._owner_label = keys.STAMP_OWNER if stamped else pods.owner_label
        self.names_the_owner = self._owner_label is not None
        self._pod_set = (
            None if pods.pod_set_from is None else Expression("pods.podSetFrom", pods.pod_set_from, (str,))
        )
        group_from = pod_gate.group_from if pod_gate else None
        self._group = None if group_from is None else Expression("hold.podGate.groupFrom", group_from, (str,))
        index_from = pod_gate.index_from if pod_gate else None
        self._index = None if index_from is None else Expression("hold.podGate.indexFrom", index_from, (str,))
        self._stamps_pod_sets = pods.stamp is True and not (
            self._pod_set or pods.pod_set_label or has_one_pod_set(declaration)
        )

    def group(self, pod: dict[str, Any]) -> str | None:
        """Of a new pod, if its kind has groups. Raises `ExpressionError`."""
        return str(self._group({"self": pod})) if self._group else None

    def index(self, pod: dict[str, Any]) -> str | None:
        """Its group's number, if its kind has those. Raises `ExpressionError`."""
        return str(self._index({"self": pod})) if self._index else None

    def selector(self, name: str | None = None) -> str | None:
        """Of all its pods, or at least those of one owner. None if no pod can carry that name."""
        labels = dict(self._labels)
        if name is not None and self._owner_label:
            if len(name) > LONGEST_LABEL_VALUE:
                return None
            labels[self._owner_label] = name
        return ",".join(key if value is None else f"{key}={value}" for key, value in labels.items())

    def owner_name(self, pod: Metadata, group: str, kind: str) -> str:
        if self._owner_label:
            return (pod.labels or {}).get(self._owner_label, "")
        references = pod.owner_references or ()
        return next((each.name for each in references if (each.group, each.kind) == (group, kind)), "")

    def named_at_birth(self, labels: Mapping[str, str]) -> str:
        return labels.get(self._pods.owner_label or keys.STAMP_OWNER, "")

    def may_own(self, labels: Mapping[str, str]) -> bool:
        """Of a new pod."""
        return _has_all(labels, self.born_with)

    def finds(self, labels: Mapping[str, str]) -> bool:
        """Whether `selector` takes a pod with these."""
        return _has_all(labels, self._labels)

    def pod_set(self, pod: dict[str, Any]) -> str | None:
        """None where the declaration does not say."""
        if self._pod_set:
            try:
                return str(self._pod_set({"self": pod})).lower()
            except ExpressionError:
                return ""
        label = self._pods.pod_set_label or (keys.STAMP_POD_SET if self._stamps_pod_sets else None)
        return str(dig(pod, "metadata", "labels", label) or "").lower() if label else None

    def stamping(self, owner: Owner, name: str) -> Verdict:
        verdict = Verdict()
        for steps, labels in self._stamps(owner, name):
            verdict += Verdict(assign_if_maps(owner.obj, steps, labels))
        return verdict

    def checked(self, owner: Owner) -> Owner:
        """With a refusal, if its pods could not be found."""
        if (self._pods.stamp or self._gated_at_the_pod) and len(owner.name) > LONGEST_LABEL_VALUE:
            return replace(
                owner,
                refusal=f"its pods are labelled with its name. Use at most {LONGEST_LABEL_VALUE} characters",
            )
        if not self.stamping(owner, owner.name):
            return owner
        refusal = (
            f"its templates lack the label {keys.STAMP_KIND}, by which its pods are found. "
            "Apply the job again while Usher's webhook is running"
        )
        return replace(owner, refusal=refusal, unprepared=True)

    def _stamps(self, owner: Owner, name: str) -> Iterator[tuple[Steps, dict[str, str]]]:
        stamp, labels = (
            self._pods.stamp,
            self.mark | ({keys.STAMP_OWNER: name} if self.stamps_the_name else {}),
        )
        if isinstance(stamp, tuple):
            yield from ((path.split("."), labels) for path in stamp)
        elif stamp:
            for pod_set, site in zip(owner.pod_sets, owner.sites, strict=True):
                own = {keys.STAMP_POD_SET: pod_set.name} if self._stamps_pod_sets else {}
                yield [*steps_of(site.root), "metadata", "labels"], labels | own


def _has_all(labels: Mapping[str, str], wanted: Mapping[str, str | None]) -> bool:
    return all(key in labels and value in (None, labels[key]) for key, value in wanted.items())
