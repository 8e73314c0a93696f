"""A plain pod, which is its own template. `groups.py` in the package above joins several."""

from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.names import OBJECT_NAME
from worker.api.pointer import assign, dig
from worker.kinds.adapters.base import Adapter
from worker.kinds.draft import PodSetDraft
from worker.unit.owner import Owner
from worker.unit.pod import pod_of
from worker.unit.site import Site
from worker.unit.verdict import Verdict

Object = dict[str, Any]

_INDEX = keys.KUEUE + "pod-group-pod-index"
_INDEX_LABEL = _INDEX + "-label"
_KUEUES_GATE = {"name": keys.KUEUES_GATE}


class PodAdapter(Adapter):
    def drafts(self, obj: Object, declared: list[PodSetDraft]) -> list[PodSetDraft]:
        """Of its metadata only a topology request counts: the rest changes, and needs no quota."""
        annotations = _metadata(obj, "annotations")
        asked = {key: text for key, text in annotations.items() if key.startswith(keys.KUEUE + "podset-")}
        index = annotations.get(_INDEX_LABEL) or (_INDEX if _INDEX in _metadata(obj, "labels") else "")
        ranks = {"podIndexLabel": index} if asked and index else {}
        spec = {
            key: value for key, value in obj["spec"].items() if key not in ("nodeName", "ephemeralContainers")
        }
        return [
            PodSetDraft("main", 1, {"metadata": {"annotations": asked}, "spec": spec}, Site(""), ranks=ranks)
        ]

    def refine(self, obj: Object, owner: Owner) -> Owner:
        # A pod that is being created has no uid, version or name yet.
        known = {"name": owner.name, "uid": owner.uid, "resourceVersion": owner.version}
        pod = pod_of(obj | {"metadata": obj["metadata"] | known}, None)
        owner = replace(owner, pods=(replace(pod, owner=owner.uid),))
        if group_of(obj) and keys.POD_GROUP not in _metadata(obj, "labels") and not owner.refusal:
            return replace(
                owner, refusal=f"its group is found by the label {keys.POD_GROUP}. Add it", unprepared=True
            )
        return owner

    def as_copied(self, obj: Object) -> Object:
        """Kueue's own integration has gated it on the manager, and does not run here to let it go."""
        if not isinstance(gates := dig(obj, "spec", "schedulingGates"), list):
            return obj
        labels = {key: text for key, text in _metadata(obj, "labels").items() if key != keys.KUEUES_POD}
        spec = obj["spec"] | {"schedulingGates": [gate for gate in gates if gate != _KUEUES_GATE]}
        return obj | {"metadata": obj["metadata"] | {"labels": labels}, "spec": spec}

    def when_queued(self, obj: Object) -> Verdict:
        named = group_of(obj) and not _misnamed(obj)
        return Verdict(assign(obj, ["metadata", "labels"], {keys.POD_GROUP: group_of(obj)}) if named else [])

    def flaws(self, obj: Object) -> list[str]:
        grouped, counted = bool(group_of(obj)), keys.POD_GROUP_TOTAL in _metadata(obj, "annotations")
        if grouped and _misnamed(obj):
            return [f"{keys.POD_GROUP} must be one name of at most 63 lower-case letters, digits, - and ."]
        if grouped and total_of(obj) is None:
            return [f"a pod of a group needs the annotation {keys.POD_GROUP_TOTAL}, a whole number from 1"]
        return [f"{keys.POD_GROUP_TOTAL} needs the label {keys.POD_GROUP}"] if counted and not grouped else []


def group_of(pod: Object) -> str:
    return _metadata(pod, "annotations").get(keys.POD_GROUP) or _metadata(pod, "labels").get(
        keys.POD_GROUP, ""
    )


def total_of(pod: Object) -> int | None:
    text = _metadata(pod, "annotations").get(keys.POD_GROUP_TOTAL, "")
    return int(text) if text.isdecimal() and len(text) < 10 and int(text) else None


def _misnamed(pod: Object) -> bool:
    name = group_of(pod)
    fits = len(name) <= 63 and OBJECT_NAME.fullmatch(name) and name[-1].isalnum()
    return not fits or _metadata(pod, "labels").get(keys.POD_GROUP, name) != name


def _metadata(pod: Object, field: str) -> dict[str, str]:
    return dig(pod, "metadata", field) or {}
