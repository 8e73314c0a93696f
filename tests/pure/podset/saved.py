"""Workloads and flavors as kubectl prints them."""

API = "kueue.x-k8s.io/v1beta2"
NOON = "2026-01-01T12:00:00Z"


def a_flavor(name, **spec):
    return {"apiVersion": API, "kind": "ResourceFlavor", "metadata": {"name": name}, "spec": spec}


def a_condition(name, reason="", message="", status="True", at=NOON):
    return {
        "type": name,
        "status": status,
        "reason": reason or name,
        "message": message,
        "lastTransitionTime": at,
    }


def a_check(name, state="Ready", message="", **update):
    updates = [{"name": "main", **update}] if update else []
    return {
        "name": name,
        "state": state,
        "message": message,
        "lastTransitionTime": NOON,
        "podSetUpdates": updates,
    }


def a_template(metadata=None, **spec):
    container = {"name": "c", "image": "example.com/i:1"}
    return {"metadata": metadata or {}, "spec": {"containers": [container], "restartPolicy": "Never", **spec}}


RESERVED = a_condition("QuotaReserved")
ADMITTED = [RESERVED, a_condition("Admitted")]


def a_workload(name="train", *, template=None, flavors=(), checks=(), conditions=ADMITTED, **spec):
    status = {"conditions": list(conditions), "admissionChecks": list(checks)}
    if RESERVED in conditions:
        by_resource = dict(zip(("cpu", "nvidia.com/gpu"), flavors, strict=False))
        assignment = {"name": "main", "flavors": by_resource, "count": 2}
        status["admission"] = {"clusterQueue": "shared", "podSetAssignments": [assignment]}
    pod_set = {"name": "main", "count": 2, "template": template or a_template()}
    return {
        "apiVersion": API,
        "kind": "Workload",
        "metadata": {"name": name, "namespace": "ml"},
        "spec": {"queueName": "team", "podSets": [pod_set], **spec},
        "status": status,
    }
