"""Users who may do just what the chart lets Usher do."""

from tests.deploy.helm import Helm, of_kind
from tests.support import unique
from tests.webhook.harness import kubeconfig_of
from worker.kube.resources import Resource
from worker.sandbox.objects import an_object
from worker.sandbox.programs import find_program

RBAC = "rbac.authorization.k8s.io"
CLUSTER_ROLES = Resource(RBAC, "v1", "clusterroles", "ClusterRole")
CLUSTER_ROLE_BINDINGS = Resource(RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding")


async def rendered_chart(**values):
    return await Helm(await find_program("helm", "kubernetes-helm")).render(**values)


async def user_like(plane, kube, chart, *components):
    """The name and kubeconfig of a new user who has the rules of these components' accounts."""
    accounts = {f"usher-{component}" for component in components}
    rules = [
        rule
        for binding in of_kind(chart, "RoleBinding")
        if accounts & {subject["name"] for subject in binding["subjects"]}
        for rule in chart[binding["roleRef"]["kind"], binding["roleRef"]["name"]]["rules"]
    ]
    name = unique("usher")
    await kube.create(CLUSTER_ROLES, "", an_object(CLUSTER_ROLES, name, rules=rules))
    role = {"apiGroup": RBAC, "kind": CLUSTER_ROLES.kind, "name": name}
    binding = an_object(CLUSTER_ROLE_BINDINGS, name, roleRef=role, subjects=[{"kind": "User", "name": name}])
    await kube.create(CLUSTER_ROLE_BINDINGS, "", binding)
    return name, kubeconfig_of(plane, name)
