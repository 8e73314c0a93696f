from functools import partial

import pytest

from tests.support import driver, unique
from tests.webhook.harness import kubeconfig_of
from worker.kube.client import connect
from worker.kube.resources import Resource
from worker.sandbox.objects import an_object


@pytest.fixture(scope="module")
def users_kubeconfig(plane):
    """Someone whom RBAC allows everything, and whom the webhook does not trust."""
    return kubeconfig_of(plane, "alice", "system:masters")


@pytest.fixture(scope="module")
async def user(users_kubeconfig):
    async with connect(str(users_kubeconfig)) as kube:
        yield kube


@pytest.fixture
def kubectl(users_kubeconfig, namespace):
    """Send a manifest as the user. Gives the stored object, or None, and what kubectl said besides."""
    return partial(driver.kubectl, users_kubeconfig, namespace)


@pytest.fixture(scope="module")
def grant(kube):
    """Let a user read some resources, everywhere."""

    async def allow(name, *resources, verbs=("get",)):
        group = "rbac.authorization.k8s.io"
        roles = Resource(group, "v1", "clusterroles", "ClusterRole")
        bindings = Resource(group, "v1", "clusterrolebindings", "ClusterRoleBinding")
        rules = [
            {"apiGroups": [each.group], "resources": [each.plural], "verbs": verbs} for each in resources
        ]
        role = unique("reader")
        await kube.create(roles, "", an_object(roles, role, rules=rules))
        reference = {"apiGroup": group, "kind": roles.kind, "name": role}
        subjects = [{"kind": "User", "name": name}]
        await kube.create(bindings, "", an_object(bindings, role, roleRef=reference, subjects=subjects))

    return allow
