"""The fields of a pod template that an admission may change."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from worker.api import keys
from worker.text import digest

_KUEUES_LABELS = (keys.POD_SET, keys.LOCAL_QUEUE, keys.CLUSTER_QUEUE, keys.MULTIKUEUE_WORKER_POD)
_KUEUES_ANNOTATIONS = (keys.WORKLOAD, keys.WORKLOAD_SLICE)


class Toleration(Struct, frozen=True, omit_defaults=True, rename="camel"):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None
    toleration_seconds: int | None = None

    def __post_init__(self) -> None:
        # Go drops empty strings on its way through, so the two spellings must compare equal.
        for field in ("key", "operator", "value", "effect"):
            if getattr(self, field) == "":
                msgspec.structs.force_setattr(self, field, None)

    @property
    def identity(self) -> tuple[str | None, ...]:
        """What Kueue tells tolerations apart by: not their seconds, and no operator means Equal."""
        return self.key, self.operator or "Equal", self.value, self.effect

    def __str__(self) -> str:
        subject = f"{self.key or '*'}" + ("" if self.operator == "Exists" else f"={self.value or ''}")
        effect = f":{self.effect}" if self.effect else ""
        return (
            subject + effect + ("" if self.toleration_seconds is None else f" for {self.toleration_seconds}s")
        )


class Placement(Struct, frozen=True, omit_defaults=True, rename="camel"):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    gates: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.labels or self.annotations or self.node_selector or self.tolerations or self.gates)

    def __sub__(self, other: "Placement") -> "Placement":
        """What `other` does not have. A key stays if its value there is another."""
        tolerated = {toleration.identity for toleration in other.tolerations}
        return Placement(
            _unshared(self.labels, other.labels),
            _unshared(self.annotations, other.annotations),
            _unshared(self.node_selector, other.node_selector),
            tuple(toleration for toleration in self.tolerations if toleration.identity not in tolerated),
            tuple(gate for gate in self.gates if gate not in other.gates),
        )

    def __and__(self, other: "Placement") -> "Placement":
        return self - (self - other)

    @property
    def workload(self) -> str:
        """The Workload whose admission is in it."""
        return self.annotations.get(keys.WORKLOAD, "")

    @property
    def chain(self) -> str:
        """An elastic job's first slice, by which its pods are known under every later one."""
        return self.annotations.get(keys.WORKLOAD_SLICE, "")

    def is_marked_for(self, workload: str) -> bool:
        """With its topology feature off, Kueue labels the pod set and does not name the Workload."""
        return self.workload == workload if self.workload else keys.POD_SET in self.labels

    @property
    def kueues(self) -> "Placement":
        """The keys that only an admission sets, whichever that was."""
        labels = {key: self.labels[key] for key in _KUEUES_LABELS if key in self.labels}
        annotations = {key: self.annotations[key] for key in _KUEUES_ANNOTATIONS if key in self.annotations}
        # Alone, the gate may be the user's.
        gated = (labels or annotations) and keys.TOPOLOGY_GATE in self.gates
        return Placement(labels, annotations, gates=(keys.TOPOLOGY_GATE,) if gated else ())

    def digested(self) -> "Placement":
        """An annotation can hold a secret, or be large. Its digest still tells whether two are equal."""
        if self.annotations.keys() <= {keys.WORKLOAD}:
            return self
        hidden = {
            key: text if key in _KUEUES_ANNOTATIONS else digest(text)
            for key, text in self.annotations.items()
        }
        return replace(self, annotations=hidden)

    def as_fields(self) -> dict[str, Any]:
        """Under Kubernetes' names and in its shapes, empty ones included."""
        return {
            "labels": self.labels,
            "annotations": self.annotations,
            "nodeSelector": self.node_selector,
            "tolerations": [msgspec.to_builtins(toleration) for toleration in self.tolerations],
            "schedulingGates": [{"name": name} for name in self.gates],
        }


def _unshared(values: dict[str, str], others: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if others.get(key) != value}


class _Metadata(Struct):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Gate(Struct):
    name: str


class _Spec(Struct, rename="camel"):
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] | None = None
    scheduling_gates: tuple[_Gate, ...] | None = None


class _Template(Struct):
    metadata: _Metadata | None = None
    spec: _Spec | None = None


def placement_of(template: object) -> Placement:
    """Read a pod or a pod template. Raises `msgspec.ValidationError`, which names the field."""
    typed = msgspec.convert(template, _Template)
    metadata, spec = typed.metadata or _Metadata(), typed.spec or _Spec()
    return Placement(
        labels=metadata.labels or {},
        annotations=metadata.annotations or {},
        node_selector=spec.node_selector or {},
        tolerations=spec.tolerations or (),
        gates=tuple(gate.name for gate in spec.scheduling_gates or ()),
    )


def with_placement(template: dict[str, Any], placement: Placement) -> dict[str, Any]:
    """A copy of a template that has just these scheduling fields, and no other metadata."""
    fields = placement.as_fields()
    metadata = {name: value for name in ("labels", "annotations") if (value := fields.pop(name))}
    spec = {name: value for name, value in (template.get("spec") or {}).items() if name not in fields}
    return {"metadata": metadata, "spec": spec | {name: value for name, value in fields.items() if value}}
