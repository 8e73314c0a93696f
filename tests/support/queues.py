"""Kueue's queues as manifests, and people with limited rights."""

from tests.support import unique
from tests.support.cluster import eventually
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.resources import CLUSTER_QUEUES, COHORTS, LOCAL_QUEUES, Resource
from worker.sandbox.objects import an_object

RBAC = "rbac.authorization.k8s.io"


def resource_groups(quotas):
    """By flavor and resource: an amount, or (nominal, borrowing limit, lending limit)."""

    def entry(name, quota):
        limits = quota if isinstance(quota, tuple) else (quota,)
        named = zip(("nominalQuota", "borrowingLimit", "lendingLimit"), limits, strict=False)
        return {"name": name} | {key: value for key, value in named if value is not None}

    groups = {}
    for flavor, resources in quotas.items():
        entries = [entry(*each) for each in resources.items()]
        groups.setdefault(tuple(resources), []).append({"name": flavor, "resources": entries})
    return [{"coveredResources": list(covered), "flavors": flavors} for covered, flavors in groups.items()]


def a_cluster_queue(name, quotas, **spec):
    spec = {"namespaceSelector": {}, "resourceGroups": resource_groups(quotas), **spec}
    return an_object(
        CLUSTER_QUEUES, name, spec={key: value for key, value in spec.items() if value is not None}
    )


def a_cohort(name, quotas={}, **spec):  # noqa: B006
    return an_object(COHORTS, name, spec={"resourceGroups": resource_groups(quotas), **spec})


def a_local_queue(name, cluster_queue, **spec):
    return an_object(LOCAL_QUEUES, name, spec={"clusterQueue": cluster_queue, **spec})


async def user_with(plane, kube, namespace, rights, *, everywhere=False):
    """The kubeconfig of someone with these verbs on these resources, in this namespace or everywhere."""
    name, scope = unique("user"), "Cluster" * everywhere
    role, binding = (
        Resource(RBAC, "v1", f"{each.lower()}s", each) for each in (f"{scope}Role", f"{scope}RoleBinding")
    )
    rules = [
        {"apiGroups": [each.group], "resources": [each.plural], "verbs": verbs}
        for each, verbs in rights.items()
    ]
    grant = {
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": name}],
        "roleRef": {"apiGroup": RBAC, "kind": role.kind, "name": name},
    }
    for resource, fields in ((role, {"rules": rules}), (binding, grant)):
        await kube.create(resource, "" if everywhere else namespace, an_object(resource, name, **fields))
    pair = plane.authority.issue(name)
    path = plane.write_kubeconfig(name, {"client-certificate": str(pair.cert), "client-key": str(pair.key)})
    path.write_text(path.read_text().replace("- context:\n", f"- context:\n    namespace: {namespace}\n"))

    async def granted():
        try:
            return await own.items(next(iter(rights)), namespace) is not None
        except ApiError:
            return False

    async with connect(str(path)) as own:
        await eventually(granted)
    return path
