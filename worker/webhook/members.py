"""Gating a new pod whose owner's kind is held at the pod."""

import re

from worker.api import keys
from worker.api.names import workload_name
from worker.api.pointer import assign, dig
from worker.api.workload import Metadata, OwnerReference
from worker.holds.own_gate import gating
from worker.kinds.expression import ExpressionError
from worker.kinds.finder import LONGEST_LABEL_VALUE
from worker.kinds.loader import member_kind
from worker.kube.catalog import Served
from worker.text import digest
from worker.unit.verdict import Verdict
from worker.webhook.review import Object

# What a Workload is made from, which a pod that has its own must therefore carry.
_LABELS = (keys.PRIORITY_CLASS, keys.MAX_EXEC_SECONDS)
_ANNOTATIONS = (keys.PROVISIONING_PREFIX, keys.ADMISSION_GATED_BY)


def gate_member(pod: Object, served: Served, owner: Metadata, copied: tuple[str, ...]) -> Verdict:
    """`copied` are the labels that Kueue's configuration wants on a Workload."""
    (kind, resource), own, theirs = served, dig(pod, "metadata", "labels") or {}, owner.labels or {}
    assert kind.finder
    labels = kind.finder.mark | (
        {keys.STAMP_OWNER: owner.name} if len(owner.name) <= LONGEST_LABEL_VALUE else {}
    )
    annotations = {}
    if kind.by_pod:
        labels |= {key: theirs[key] for key in (*_LABELS, *copied) if key in theirs and key not in own}
        labels[keys.GATED_QUEUE_NAME] = theirs.get(kind.queue_label, "")
        labels |= {} if theirs.get(kind.queue_label) else {keys.UNLABELLED: keys.HELD}
        annotations = {
            key: text for key, text in (owner.annotations or {}).items() if key.startswith(_ANNOTATIONS)
        }
    try:
        group = kind.finder.group(pod)
        prebuilt = _dispatched_group(pod, served, owner)
    except ExpressionError as error:
        return Verdict(
            refusals=[f"the declaration of {kind.resource} cannot tell this pod's group ({error})"]
        )
    if len(prebuilt) > LONGEST_LABEL_VALUE:
        return Verdict(
            refusals=[f"MultiKueue's Workload {prebuilt} has too long a name for a label. Shorten the job's"]
        )
    if prebuilt:
        labels[keys.STAMP_GROUP] = annotations[keys.PREBUILT_WORKLOAD] = prebuilt
    elif group is not None:
        readable = re.sub(r"[^a-z0-9]+", "-", f"{resource.kind}-{owner.name}-{group}".lower())
        labels[keys.STAMP_GROUP] = f"{readable[:46].rstrip('-')}-{digest([owner.uid, group])}"
    return (
        gating(member_kind(kind.unlabelled).read(pod))
        + Verdict(assign(pod, ["metadata", "labels"], labels))
        + Verdict(assign(pod, ["metadata", "annotations"], annotations))
    )


def _dispatched_group(pod: Object, served: Served, owner: Metadata) -> str:
    """The Workload that Kueue has made for its group on a MultiKueue manager, and has copied to here."""
    (kind, resource), uid = served, (owner.annotations or {}).get(keys.MULTIKUEUE_ORIGIN_UID)
    assert kind.finder
    if (
        not (uid and keys.MULTIKUEUE_ORIGIN in (owner.labels or {}))
        or (index := kind.finder.index(pod)) is None
    ):
        return ""
    return workload_name(OwnerReference(resource.api_version, resource.kind, f"{owner.name}-{index}", uid))
