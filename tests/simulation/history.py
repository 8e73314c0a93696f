"""A write, in one line that a person can read."""

from tests.simulation.kueue import assignments
from tests.simulation.shapes import is_suspended
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import EVENTS, WORKLOADS
from worker.unit.annotations import decode_fence


def describe(change):
    metadata = change.obj["metadata"]
    subject = f"{change.author.name} #{change.revision} {change.resource.kind} {metadata['name']}"
    if change.resource == EVENTS:
        return f"{subject}: {change.new['reason']}"
    if not change.new:
        return f"{subject}: gone"
    facts = (_of_workload if change.resource == WORKLOADS else _of_owner_or_pod)(change.new)
    facts |= {"deleting": "deletionTimestamp" in metadata, "finalizer": bool(metadata.get("finalizers"))}
    words = (name if value is True else f"{name}={value}" for name, value in facts.items() if value)
    return f"{subject} ({metadata['uid']}): {' '.join(words)}"


def _of_workload(workload):
    spec, conditions = workload["spec"], dig(workload, "status", "conditions") or ()
    main = assignments(workload).get("main")
    return {
        "queue": spec["queueName"],
        "count": spec["podSets"][-1]["count"],
        "selector": dig(spec["podSets"][-1], "template", "spec", "nodeSelector"),
        "inactive": not spec["active"],
        "given": main and f"{main['count']}x{main['flavors']['cpu']}",
        "reclaimable": dig(workload, "status", "reclaimablePods"),
        **{each["type"]: each["status"] == "True" for each in conditions},
    }


def _of_owner_or_pod(obj):
    spec, status, annotations = obj["spec"], obj.get("status", {}), obj["metadata"].get("annotations", {})
    fence, labels = decode_fence(annotations.get(keys.FENCE)), obj["metadata"].get("labels", {})
    return {
        "queue": labels.get(keys.QUEUE_NAME) or labels.get(keys.GATED_QUEUE_NAME),
        "suspended": is_suspended(obj),
        "gated": bool(spec.get("schedulingGates")),
        "count": spec.get("parallelism") or spec.get("replicas"),
        "spares": spec.get("spares"),
        "selector": dig(spec, "template", "spec", "nodeSelector") or spec.get("nodeSelector"),
        "stopping": keys.STOPPING in annotations,
        "failure": keys.SCHEDULING_FAILURE in annotations,
        "fence": fence and f"{fence.action}@{fence.resource_version}{'' if fence.active else ',inactive'}",
        "seats": annotations.get(keys.SEATS),
        "startTime": "startTime" in status,
        **{field: status.get(field) for field in ("active", "succeeded", "phase")},
        **{each["type"]: True for each in status.get("conditions", ())},
    }
