"""The jobs for which a prebuilt Workload can have no meaning."""

import re

from worker.api import keys
from worker.api.workload import Metadata

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


def refusal(metadata: Metadata, *, by_pod: bool) -> str:
    """`by_pod` says that its pods have the Workloads, alone or in groups."""
    name, key = metadata.prebuilt, keys.PREBUILT_WORKLOAD
    labels, annotations = metadata.labels or {}, metadata.annotations or {}
    if not name:
        return ""
    if len(name) > 253 or not _NAME.fullmatch(name):
        return f"no Workload can have the name in {key}. Use at most 253 lower-case letters, digits, - and ."
    if by_pod:
        return (
            f"each of its pods or groups has a Workload of its own, so none is prebuilt for it. Remove {key}"
        )
    group = labels.get(keys.STAMP_GROUP) or annotations.get(keys.POD_GROUP) or labels.get(keys.POD_GROUP)
    if group and group != name:
        return f"a group's Workload has the group's name. Make {key} {group}"
    return ""
