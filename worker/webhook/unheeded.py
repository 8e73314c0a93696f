"""Kueue's labels and annotations, where they would do nothing. None is passed over in silence.

One that asks for other scheduling than the job would get is refused. One that is merely out of place earns
a warning, since Kueue's own integrations accept it too.
"""

from collections.abc import Iterator, Set

from worker.api import keys
from worker.api.placement import placement_of
from worker.kinds.adapters.job import COMPLETIONS_FOLLOW, MIN_PARALLELISM
from worker.webhook.change import Version

K = keys.KUEUE

_BY_KUEUE = K + "pod-suspending-parent"  # On a template to which Kueue's own webhook has added its keys.
_OF_A_BATCH_JOB = {MIN_PARALLELISM, COMPLETIONS_FOLLOW}
_OF_A_GROUP = {
    keys.POD_GROUP,
    keys.POD_GROUP_TOTAL,
    keys.POD_GROUP_FAST_ADMISSION,
    keys.POD_GROUP_SERVING,
    keys.RETRIABLE_IN_GROUP,
}
_OF_A_WORKLOAD = {K + "priority-boost", K + "workload-allowed-resource-flavors"}
_OF_A_TEMPLATE = {
    keys.REQUIRED_TOPOLOGY,
    keys.PREFERRED_TOPOLOGY,
    keys.UNCONSTRAINED_TOPOLOGY,
    keys.SLICE_TOPOLOGY,
    keys.SLICE_SIZE,
    keys.SLICE_CONSTRAINTS,
    keys.POD_SET_GROUP,
    K + "pod-index-offset",
    K + "safe-to-forcefully-delete",
}
_LABELS = {keys.QUEUE_NAME, keys.PRIORITY_CLASS, keys.MAX_EXEC_SECONDS}
_ANNOTATIONS = {
    *(keys.ADMISSION_GATED_BY, keys.ELASTIC_JOB),
    *(_OF_A_BATCH_JOB | _OF_A_TEMPLATE | _OF_A_GROUP - {keys.POD_GROUP}),
}
_OTHERS = {
    *(keys.PREBUILT_WORKLOAD, keys.POD_GROUP, keys.ROLE_HASH),
    *(K + "pod-group-pod-index", K + "pod-group-pod-index-label"),
    # The records of Kueue, which a copy of a job or of a pod brings along.
    *(keys.STOPPING, keys.JOB_UID, keys.MULTIKUEUE_ORIGIN, keys.MULTIKUEUE_WORKER_POD, keys.WORKLOAD),
    *(keys.WORKLOAD_SLICE, keys.POD_SET, keys.LOCAL_QUEUE, keys.CLUSTER_QUEUE),
    *(keys.KUEUES_POD, _BY_KUEUE, keys.MULTIKUEUE_ORIGIN_UID),
    *(K + "raycluster-podset-replica-sizes", K + "raycluster-generation"),
}


def refusals(version: Version) -> Iterator[str]:
    kind, own = version.kind, version.labels.keys() | version.annotations.keys()
    templates = [placement_of(draft.template) for draft in version.drafts]
    if kind.declaration.adapter != "job":
        yield from _each(own & _OF_A_BATCH_JOB, "is for a batch Job, the only kind with partial admission")
    if not kind.declaration.hold.own_gate:
        # Kueue would group such pods, as they have Workloads of their own.
        grouped = [each for each in templates if kind.by_pod and _BY_KUEUE not in each.annotations]
        of_pods = (key for each in grouped for key in (*each.labels, *each.annotations))
        yield from _each(
            {*own, *of_pods} & _OF_A_GROUP, f"groups plain pods, and not those of {kind.resource}"
        )
    yield from _each(own & _OF_A_WORKLOAD, "counts only on a Workload, and is not copied there")
    if any(keys.KUEUES_GATE in each.gates for each in templates):
        yield f"only Kueue's own pod integration lifts the scheduling gate {keys.KUEUES_GATE}. Remove it"


def warnings(version: Version) -> Iterator[str]:
    labels, annotations, kind = version.labels.keys(), version.annotations.keys(), version.kind
    for key in sorted((annotations & _LABELS) - labels):
        yield f"the annotation {key} does nothing. Make it a label"
    for key in sorted((labels & _ANNOTATIONS) - annotations):
        yield f"the label {key} does nothing. Make it an annotation"
    if version.annotations.get(keys.ELASTIC_JOB) not in (None, "true", "false"):
        yield f'the annotation {keys.ELASTIC_JOB} does nothing unless it is "true"'
    if kind.declaration.pod_sets:  # With no template to read, its operator may copy them to its pods.
        for key in sorted(annotations & _OF_A_TEMPLATE):
            yield f"the annotation {key} counts only on a pod template. Move it there"
    for key in sorted((labels | annotations) - _LABELS - _ANNOTATIONS - _OTHERS):
        if key.startswith(K):
            yield f"Usher does not know {key}, so it does nothing. Check its spelling"


def _each(found: Set[str], why: str) -> Iterator[str]:
    return (f"{key} {why}. Remove it" for key in sorted(found))
