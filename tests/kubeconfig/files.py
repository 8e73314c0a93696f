"""Kubeconfigs and plugins, with only what a case is about spelled out."""

import base64
import json

from worker.kube.transport import HttpRequest

V1 = "client.authentication.k8s.io/v1"
WHO = HttpRequest("GET", "/who", {}, {})


def config(world, server=None, user=None, *, name="c", current="c", cluster=None, context=None):
    cluster = {"server": (server or world.a).url, "certificate-authority": str(world.authority.cert)} | (
        cluster or {}
    )
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": current,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": "t"} if user is None else user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name} | (context or {})}],
    }


def plugin(command, *args, **fields):
    return {"exec": {"apiVersion": V1, "command": command, "args": args, "interactiveMode": "Never"} | fields}


def credential(version=V1, **status):
    return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})


def certificate_of(pair):
    return {"clientCertificateData": pair.cert.read_text(), "clientKeyData": pair.key.read_text()}


def data(path):
    return base64.b64encode(path.read_bytes()).decode()


def id_token(expires):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expires}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2ln"


async def who(transport):
    return json.loads((await transport.send(WHO)).body)
