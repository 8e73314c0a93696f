"""The form of a `usher/v1` JobKind. Users store these: fields may be added, and never removed or changed."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Cel = str | int | bool  # YAML reads a bare `1` or `false` as what it is.

_PATH = r"^(?!self\.)[\w/-]+(\.[\w/-]+)*\Z"
_LABEL = r"^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?\Z"
_RESOURCE = r"^(pods|[a-z][a-z0-9-]*(\.[a-z0-9][a-z0-9-]*)+)\Z"
_REFERRED = r"^(configmaps|[a-z][a-z0-9-]*(\.[a-z0-9][a-z0-9-]*)+)\Z"
_PLACE = r"^(?!self\.)[\w/-]+(\.[\w/-]+|\.\$name|(?<!\])\[(\$index|\w+=(\$name|[\w./-]+))\])*\Z"
PATTERNS_IN_WORDS = {
    _REFERRED: "configmaps, or plural.group in lower case",
    _PLACE: "a path such as spec.overrides.$name, spec.overrides[role=$name] or spec.overrides[$index]",
    _PATH: "field names with dots between them, such as spec.template (no `self.`, no index)",
    _LABEL: "a label's key, such as example.com/job-name",
    _RESOURCE: "plural.group in lower case, such as trainings.example.com",
}

Path = Annotated[str, Meta(pattern=_PATH)]
Label = Annotated[str, Meta(pattern=_LABEL)]
ResourceName = Annotated[str, Meta(pattern=_RESOURCE)]
Text = Annotated[str, Meta(min_length=1)]


class _Form(Struct, forbid_unknown_fields=True, rename="camel", omit_defaults=True):
    pass


class ExtraContainer(_Form):
    """A container that the operator adds, and that so needs quota though no template shows it."""

    name: Text
    resources: Cel
    when: Cel = True
    init: bool = False


class Ranks(_Form):
    """The pod labels by which topology-aware scheduling keeps neighbours together."""

    pod_index_label: Label | None = None
    sub_group_index_label: Label | None = None
    sub_group_count: Cel | None = None


class Wrapped(_Form):
    listed: Cel | None = None  # The templates that the job itself points out, as a list of path and count.
    inferred: tuple[ResourceName, ...] | None = None  # The kinds whose templates its operator finds unlisted.


class PodSetRule(_Form):
    template: Path  # Within the item, under `forEach`.
    name: str | None = None
    name_from: Cel | None = None
    for_each: Path | None = None
    when: Cel = True
    count: Cel = 1  # A list is added up, as CEL has no sum.
    reclaimable: Cel | None = None  # How many of those have ended for good.
    default_template: Cel | None = None
    overriding_labels: Cel | None = None  # Labels that reach the pods by another route, and win.
    extra_containers: tuple[ExtraContainer, ...] = ()
    ranks: Ranks = field(default_factory=Ranks)
    wrapped: Wrapped | bool = False  # `template` is a whole object, which its own kind sizes.


class Reference(_Form):
    resource: Annotated[str, Meta(pattern=_REFERRED)]
    name: Cel
    version: Annotated[str, Meta(pattern=r"^v[a-z0-9]+\Z")] = "v1"
    cluster_wide: bool = False
    when: Cel = True
    owned: bool = False  # It counts only if the job is its controller.
    key: Text | None = None  # It is a ConfigMap, which has the object as YAML under this key.


class RefersTo(_Form):
    first_of: Annotated[tuple[Reference, ...], Meta(min_length=1)]
    frozen: bool = False  # No edit of either object reaches pods that were started.


class LiveCounts(_Form):
    """The object that the operator makes from a part of the job, and that is then scaled in its place."""

    resource: ResourceName
    name: Cel  # Or "" while there is none.
    copy_of: Path  # The part of the job that becomes its `spec`.
    version: Annotated[str, Meta(pattern=r"^v[a-z0-9]+\Z")] = "v1"


class WriteAt(_Form):
    path: Annotated[str, Meta(pattern=_PLACE)]
    flat: bool = False
    replaces_tolerations: bool = False
    only_when_idle: bool = False  # The operator refuses a change there while the job is active.


class GateForm(_Form):
    frozen: bool = False  # The operator reads the templates once, so later edits never reach pods.


class PodGateForm(_Form):
    """The webhook gates each pod as it is created."""

    workload: Literal["whole", "each", "group"] = "whole"  # One for the job, for each pod or for each group.
    group_from: Cel | None = None  # Over a new pod: the name of its group, within the job.
    index_from: Cel | None = None  # Over a new pod: its group's number, as in the names of Kueue's Workloads.
    groups: Cel | None = None  # How many groups there are. `podSets` are those of one.


class ValueForm(_Form):
    held: str
    released: str | None = None  # With none, a start removes the field.
    path: Path | None = None
    annotation: Label | None = None


class HoldForm(_Form):
    suspend: Path | None = None
    value: ValueForm | None = None
    gate: GateForm | bool = False
    pod_gate: PodGateForm | None = None
    own_gate: bool = False  # The object is itself a pod.


class PodsForm(_Form):
    """With neither `ownerLabel` nor `stamp`, a pod's owner reference says whose it is."""

    owner_label: Label | None = None
    pod_set_label: Label | None = None
    owner_uid_label: Label | None = None
    labels: dict[Label, str | None] = {}  # That all its pods have. None is any value.
    stamp: bool | tuple[Path, ...] = False  # The webhook labels every template, or these maps of labels.
    pod_set_from: Cel | None = None  # Over the pod, where no label holds its pod set's name.
    through: tuple[ResourceName, ...] = ()  # The kinds between a pod and its owner, which Usher must read.
    revision_label: Label | None = None
    revision: Cel | None = None  # What that label would be on a pod made now, or "" where that is not known.


class ChildJobs(_Form):
    """Batch Jobs that the operator makes from the templates, and keeps through a stop."""

    owner_label: Label


class Rule(_Form):
    when: Cel
    because: Text


class Declaration(_Form):
    api_version: Literal["usher/v1"]
    kind: Literal["JobKind"]
    resource: ResourceName
    hold: HoldForm
    pod_sets: tuple[PodSetRule, ...] = ()
    refers_to: RefersTo | None = None
    write_at: WriteAt | None = None
    adapter: str | None = None
    queue_label: Literal["kueue.x-k8s.io/queue-name", "usher/queue-name"] | None = None
    pods: PodsForm | None = None
    child_jobs: ChildJobs | None = None
    # Its operator's own name in `spec.managedBy`. With another there, the operator leaves the job alone.
    managed_by: Text | None = None
    priority_class: Cel | None = None
    active: Cel | None = None
    ready: Cel | None = None
    succeeded: Cel = False
    failed: Cel = False
    message: Cel | None = None
    ignore: Cel = False
    on_hold: Cel | None = None
    refuse: tuple[Rule, ...] = ()
    warn: tuple[Rule, ...] = ()
    live_counts: LiveCounts | None = None  # For elastic jobs.
    fixed_while_running: tuple[Path, ...] = ()
    scales_down: bool = True  # The operator ends the surplus pods when a running job's count is lowered.

    @property
    def references(self) -> tuple[Reference, ...]:
        return self.refers_to.first_of if self.refers_to else ()
