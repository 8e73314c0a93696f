"""Small Kubernetes objects to fill a sandbox with."""

from collections.abc import Mapping, Sequence
from typing import Any

from worker.kube.client import Object
from worker.kube.resources import FLAVORS, NAMESPACES, Resource

JOBS = Resource("batch", "v1", "jobs", "Job")
DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
NODES = Resource("", "v1", "nodes", "Node")
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
QUEUE = "main"


def an_object(resource: Resource, name: str, labels: Mapping[str, str] = {}, **fields: Any) -> Object:
    metadata = {"name": name, "labels": dict(labels)}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **fields}


def a_namespace(name: str, labels: Mapping[str, str] = {}) -> Object:
    return an_object(NAMESPACES, name, labels)


def a_flavor(name: str, node_labels: Mapping[str, str] = {}, tolerations: Sequence[Object] = ()) -> Object:
    return an_object(FLAVORS, name, spec={"nodeLabels": dict(node_labels), "tolerations": list(tolerations)})


def a_job(
    name: str = "job",
    *,
    queue: str | None = QUEUE,
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    requests: Mapping[str, str] = {"cpu": "1"},
    pod: Mapping[str, Any] = {},
    pod_metadata: Mapping[str, Any] = {},
    grace: int = 0,
    **spec: Any,
) -> Object:
    """Queued and suspended. `pod` adds to the pod's spec, and other keywords to the Job's."""
    container = {"name": "main", "image": "busybox", "resources": {"requests": dict(requests)}}
    template = {
        "metadata": dict(pod_metadata),
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": grace,
            "containers": [container],
            **pod,
        },
    }
    queued = {QUEUE_LABEL: queue} if queue else {}
    job = an_object(JOBS, name, {**queued, **labels}, spec={"suspend": True, "template": template, **spec})
    job["metadata"]["annotations"] = dict(annotations)
    return job
