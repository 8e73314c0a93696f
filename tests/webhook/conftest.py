import asyncio
import json

import pytest

from tests.support import unique
from tests.webhook.harness import kubeconfig_of
from worker.kube.client import connect
from worker.kube.resources import Resource
from worker.sandbox.objects import an_object
from worker.sandbox.programs import find_program


@pytest.fixture(scope="module")
def users_kubeconfig(plane):
    """Someone whom RBAC allows everything, and whom the webhook does not trust."""
    return kubeconfig_of(plane, "alice", "system:masters")


@pytest.fixture(scope="module")
async def user(users_kubeconfig):
    async with connect(str(users_kubeconfig)) as kube:
        yield kube


@pytest.fixture
def kubectl(plane, users_kubeconfig, namespace):
    """Send a manifest as the user. Gives the stored object, or None, and what kubectl said besides."""

    async def run(command, manifest):
        process = await asyncio.create_subprocess_exec(
            await find_program("kubectl"),
            *(f"--kubeconfig={users_kubeconfig}", f"--cache-dir={plane.folder / 'kubectl'}"),
            *(f"--namespace={namespace}", *command.split(), "--filename=-", "--output=json"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, said = await process.communicate(json.dumps(manifest).encode())
        return (json.loads(out) if process.returncode == 0 else None), said.decode()

    return run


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
