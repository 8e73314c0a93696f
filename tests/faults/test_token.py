"""Credentials that change under a running process."""

import json

from tests.faults.proxy import proxy_to, refusal
from tests.support import unique
from tests.support.cluster import SERVICE_ACCOUNTS, eventually, service_account_token
from worker.kube.resources import Resource
from worker.sandbox.objects import an_object

BINDINGS = Resource("rbac.authorization.k8s.io", "v1", "clusterrolebindings", "ClusterRoleBinding")


async def test_a_replaced_token_file_is_used_with_no_restart(
    plane, kube, namespace, queued, start_usher, tmp_path
):
    token_file = tmp_path / "token"
    old, new = [await an_administrators_token(kube, namespace) for _ in range(2)]
    token_file.write_text(old)

    async def revoke(call):
        return refusal(401, "Unauthorized") if old in call.headers.get("Authorization", "") else None

    async with (
        proxy_to(plane, {"tokenFile": str(token_file)}) as proxy,
        start_usher("run", kubeconfig=proxy.kubeconfig) as usher,
    ):
        requests = [call for call in proxy.calls if call.method != "OPTIONS"]  # Pings carry no token.
        assert {call.headers["Authorization"] for call in requests} == {f"Bearer {old}"}
        (tmp_path / "next").write_text(new + "\n")
        (tmp_path / "next").replace(token_file)
        with proxy.ruled_by(revoke):
            proxy.cut_watches()
            await (await queued()).start()
            await eventually(usher.ready)
            assert {call.headers["Authorization"] for call in proxy.watches} == {f"Bearer {new}"}


async def test_an_exec_plugins_token_is_used(plane, kube, namespace, queued, start_usher):
    version, token = "client.authentication.k8s.io/v1", await an_administrators_token(kube, namespace)
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
    plugin = {"apiVersion": version, "command": "echo", "args": [json.dumps(credential)]}
    async with start_usher("run", kubeconfig=plane.write_kubeconfig(unique("exec"), {"exec": plugin})):
        assert (await (await queued()).start())["spec"]["suspend"] is False


async def an_administrators_token(kube, namespace):
    name = unique("account")
    await kube.create(SERVICE_ACCOUNTS, namespace, an_object(SERVICE_ACCOUNTS, name))
    role = {"apiGroup": BINDINGS.group, "kind": "ClusterRole", "name": "cluster-admin"}
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    await kube.create(BINDINGS, "", an_object(BINDINGS, name, roleRef=role, subjects=[subject]))
    return await service_account_token(kube, namespace, name)
