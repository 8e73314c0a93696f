import pytest

from tests.pure.podset.saved import a_workload
from tests.support import unique
from tests.support.browser import browser, page, ui  # noqa: F401
from tests.support.cluster import SERVICE_ACCOUNTS, eventually, service_account_token
from worker.api import keys
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.resources import WORKLOADS, Resource
from worker.sandbox.objects import an_object

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def make_workload(kube, namespace):
    """As some other integration would write it."""

    async def make(name="train", owner=None, **parts):
        workload = a_workload(name, **parts)
        workload["metadata"] = {"name": name}
        if owner:
            reference = {field: owner["metadata"][field] for field in ("name", "uid")}
            reference |= {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
            workload["metadata"] |= {
                "ownerReferences": [reference],
                "labels": {keys.JOB_UID: reference["uid"]},
            }
        await kube.create(WORKLOADS, namespace, workload)
        return await kube.patch(
            WORKLOADS, namespace, name, {"status": workload["status"]}, subresource="status"
        )

    return make


@pytest.fixture
async def viewer(plane, kube, namespace):
    """The kubeconfig of someone who may read this namespace's Workloads, and nothing else."""
    role, binding = (Resource(RBAC, "v1", f"{kind.lower()}s", kind) for kind in ("Role", "RoleBinding"))
    rule = {"apiGroups": [WORKLOADS.group], "resources": ["workloads"], "verbs": ["get", "list", "watch"]}
    grant = {
        "subjects": [{"kind": "ServiceAccount", "name": "viewer"}],
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "viewer"},
    }
    for resource, fields in ((SERVICE_ACCOUNTS, {}), (role, {"rules": [rule]}), (binding, grant)):
        await kube.create(resource, namespace, an_object(resource, "viewer", **fields))
    token = await service_account_token(kube, namespace, "viewer")
    path = plane.write_kubeconfig(unique("viewer"), {"token": token})
    path.write_text(path.read_text().replace("- context:\n", f"- context:\n    namespace: {namespace}\n"))

    async def granted():
        try:
            return await own.items(WORKLOADS, namespace) is not None
        except ApiError:
            return False

    async with connect(str(path)) as own:
        await eventually(granted)
    return path
