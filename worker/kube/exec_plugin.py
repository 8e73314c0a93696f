"""Run a kubeconfig's exec plugin, as client-go does, but with a deadline."""

import asyncio
import base64
import math
import os
import subprocess
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from worker.kube.kubeconfig import ClusterEntry, Exec

PLUGIN_SECONDS = 60
INTERACTIVE_SECONDS = 300  # A person may be logging in.

_GROUP = "client.authentication.k8s.io"


class Issued(Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None

    @property
    def expires(self) -> float:
        return self.expiration_timestamp.timestamp() if self.expiration_timestamp else math.inf


class _ExecCredential(Struct, rename="camel"):
    api_version: str
    status: Issued


async def run_plugin(plugin: Exec, cluster: ClusterEntry, authority: bytes | None) -> Issued:
    """Its standard error is ours, as it may ask the user for something. Raises ValueError."""
    name = f"the exec plugin {plugin.command}"
    if plugin.api_version not in (f"{_GROUP}/v1", f"{_GROUP}/v1beta1"):
        raise ValueError(
            f"{name} has apiVersion {plugin.api_version}, which is not supported. Use {_GROUP}/v1"
        )
    interactive = _is_interactive(plugin, name)
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    info = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec})
    env = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": info.decode()}
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            [plugin.command, *plugin.args],
            env=os.environ | env,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=INTERACTIVE_SECONDS if interactive else PLUGIN_SECONDS,
        )
    except OSError as error:
        hint = " ".join(plugin.install_hint.split()).rstrip(".") or "Install it"
        raise ValueError(f"{name} cannot be run: {error.strerror}. {hint}") from None
    except subprocess.TimeoutExpired as error:  # Its text has the arguments, which can hold a secret.
        raise ValueError(f"{name} gave no answer in {error.timeout:.0f} s") from None
    if done.returncode:
        raise ValueError(f"{name} exited with status {done.returncode}")
    return _issued(done.stdout, plugin, name)


def _is_interactive(plugin: Exec, name: str) -> bool:
    if plugin.interactive_mode not in ("Never", "IfAvailable", "Always", ""):
        raise ValueError(f"{name} has an interactiveMode other than Never, IfAvailable or Always")
    if plugin.interactive_mode == "Always" and not os.isatty(0):
        raise ValueError(f"{name} has interactiveMode Always, and standard input is not a terminal")
    return plugin.interactive_mode != "Never" and os.isatty(0)


def _cluster_info(cluster: ClusterEntry, authority: bytes | None) -> dict[str, Any]:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority or b"").decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((each.extension for each in cluster.extensions if each.name == f"{_GROUP}/exec"), None)
    return {key: value for key, value in info.items() if value} | {"config": config}


def _issued(output: bytes, plugin: Exec, name: str) -> Issued:
    try:
        answer = msgspec.json.decode(output, type=_ExecCredential)
    except msgspec.DecodeError:  # Its text can quote the token.
        raise ValueError(f"{name} printed no ExecCredential with a status") from None
    issued = answer.status
    if answer.api_version != plugin.api_version:
        raise ValueError(f"{name} answered in {answer.api_version}, not {plugin.api_version}")
    if bool(issued.client_certificate_data) != bool(issued.client_key_data):
        raise ValueError(f"{name} gave only one of a certificate and its key")
    if not (issued.token or issued.client_key_data):
        raise ValueError(f"{name} gave neither a token nor a certificate")
    return issued
