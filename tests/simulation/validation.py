"""What the API server and Kueue's webhook default, drop and refuse."""

from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import JOBS
from worker.sandbox.status import is_true

_OMITTED_IF_EMPTY = {"labels", "annotations", "finalizers", "nodeSelector", "tolerations", "schedulingGates"}
_SCHEDULING = ("nodeSelector", "tolerations", "schedulingGates")


def stored_form(resource, old, new):
    new = {key: value for key, value in new.items() if value is not None}
    if resource == JOBS and old is None:
        new["spec"]["template"].setdefault("metadata", {}).setdefault("labels", {}).update(_job_labels(new))
        new["status"] = {}
    if resource == WORKLOADS:
        new["spec"] = {"active": True} | new["spec"]
    # A custom resource keeps its empty maps, but for those in its own metadata.
    return _pruned(new) if resource in (JOBS, PODS) else new | {"metadata": _pruned(new["metadata"])}


def fault_in(resource, old, new, *, late_thaw):
    """`late_thaw` is Kubernetes from 1.36, where a Job's template is frozen while it has active pods."""
    if resource == WORKLOADS:
        return _workload_fault(old, new)
    if old and resource == JOBS:
        return _job_fault(old, new, late_thaw)
    return _pod_fault(old["spec"], new["spec"]) if old and resource == PODS else None


def _job_fault(old, new, late_thaw):
    before, after = old["spec"]["template"], new["spec"]["template"]
    started, suspended = "startTime" in old["status"], old["spec"]["suspend"]
    frozen = not suspended or started or (late_thaw and old["status"].get("active"))
    if (before != after and frozen) or _fixed_part(before["spec"]) != _fixed_part(after["spec"]):
        return "spec.template: field is immutable"
    if not _job_labels(new).items() <= (dig(after, "metadata", "labels") or {}).items():
        return "spec.template.metadata.labels: `selector` does not match template `labels`"
    if started and "startTime" not in new["status"] and not suspended:
        return "status.startTime: cannot be removed for an unsuspended job"
    return None


def _pod_fault(old, new):
    gates = old.get("schedulingGates", [])
    selector, wanted = old.get("nodeSelector", {}), new.get("nodeSelector", {})
    if any(gate not in gates for gate in new.get("schedulingGates", [])):
        return "spec.schedulingGates: only deletion is allowed"
    if selector != wanted and not (gates and selector.items() <= wanted.items()):
        return "spec.nodeSelector: only additions are allowed, and only while gated"
    if any(each not in new.get("tolerations", []) for each in old.get("tolerations", [])):
        return "spec.tolerations: existing toleration can not be modified"
    return None


def _workload_fault(old, new):
    if not new["spec"].get("podSets"):
        return "spec.podSets: should have at least 1 item"
    if is_true(new, "QuotaReserved") and not dig(new, "status", "admission"):
        return "status.admission: required while quota is reserved"
    if not (old and is_true(old, "QuotaReserved")):
        return None
    before, after = old["spec"]["podSets"], new["spec"]["podSets"]
    if dig(new, "metadata", "annotations", keys.ELASTIC_JOB) and len(before) == len(
        after
    ):  # A count may fall.
        after = [
            each | {"count": max(each["count"], was["count"])}
            for was, each in zip(before, after, strict=True)
        ]
    if before != after:
        return "spec.podSets: field is immutable"
    if not is_true(new, "QuotaReserved"):
        return None
    if old["spec"]["queueName"] != new["spec"]["queueName"]:
        return "spec.queueName: field is immutable"
    if any(reclaimable(new).get(name, 0) < count for name, count in reclaimable(old).items()):
        return "status.reclaimablePods: cannot decrease"
    return None


def reclaimable(workload):
    return {each["name"]: each["count"] for each in dig(workload, "status", "reclaimablePods") or ()}


def _job_labels(job):
    name, uid = job["metadata"]["name"], job["metadata"]["uid"]
    labels = {"job-name": name, "controller-uid": uid}
    return labels | {f"batch.kubernetes.io/{key}": value for key, value in labels.items()}


def _fixed_part(pod_spec):
    return {key: value for key, value in pod_spec.items() if key not in _SCHEDULING}


def _pruned(value):
    if not isinstance(value, dict):
        return value
    return {key: _pruned(item) for key, item in value.items() if item or key not in _OMITTED_IF_EMPTY}
