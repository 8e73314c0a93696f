"""Install CRDs, and minimal stand-ins for Kueue's and the Spark operator's."""

from collections.abc import Iterable
from functools import partial

from worker.kube.client import Kube, Object
from worker.kube.discovery import discover
from worker.kube.errors import ApiError
from worker.kube.resources import FLAVORS, LOCAL_QUEUES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS, Resource
from worker.sandbox.waiting import until

CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition")
SPARK_APPLICATIONS = Resource("sparkoperator.k8s.io", "v1beta2", "sparkapplications", "SparkApplication")

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def minimal_crd(
    resource: Resource, scope: str = "Namespaced", spec: Object | None = None, **columns: str
) -> Object:
    """It keeps every field. `spec` describes some of them, and `columns` are JSON paths for kubectl."""
    properties = {"spec": {**_ANYTHING, "properties": spec or {}}, "status": _ANYTHING}
    version = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {**_ANYTHING, "properties": properties}},
        "additionalPrinterColumns": [
            {"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()
        ],
    }
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {
            "name": resource.name,
            # Groups under k8s.io must say whether Kubernetes has approved them.
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for a sandbox"},
        },
        "spec": {
            "group": resource.group,
            "scope": scope,
            "names": {"plural": resource.plural, "kind": resource.kind},
            "versions": [version],
        },
    }


def minimal_kueue_crds() -> list[Object]:
    conditions = {
        name: f".status.conditions[?(@.type=='{name}')].status"
        for name in ("Admitted", "Evicted", "Finished")
    }
    active = {"active": {"type": "boolean", "default": True}}
    return [
        minimal_crd(WORKLOADS, spec=active, Queue=".spec.queueName", **conditions),
        minimal_crd(LOCAL_QUEUES),
        minimal_crd(FLAVORS, "Cluster"),
        minimal_crd(WORKLOAD_PRIORITY_CLASSES, "Cluster"),
    ]


async def install_crds(kube: Kube, crds: Iterable[Object]) -> None:
    """Returns when they are served. One that is already there stays as it is."""
    names = []
    for crd in crds:
        names.append(crd["metadata"]["name"])
        try:
            await kube.create(CRDS, "", crd)
        except ApiError as error:
            if error.code != 409:
                raise
    for name in names:
        await until(partial(discover, kube, name), f"the API server to serve {name}")
