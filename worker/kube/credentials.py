"""Find the cluster as kubectl does, or from inside it."""

import os
import ssl
import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path

from worker.errors import UsherError


@dataclass(frozen=True)
class Credentials:
    host: str
    authorization: str | None
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    namespace: str


def leave_out_api_models() -> None:
    """For a process that wants only credentials of kubernetes-asyncio, before it loads any.

    Two of its package files import every generated API and model, which is a third of a server's memory.
    """
    for name in ("kubernetes_asyncio", "kubernetes_asyncio.client"):
        spec = find_spec(name)
        assert spec
        package = sys.modules[name] = module_from_spec(spec)
    configuration = import_module("kubernetes_asyncio.client.configuration")
    vars(package).update(Configuration=configuration.Configuration, ApiClient=object)


async def load_credentials(kubeconfig: str | None = None, context: str | None = None) -> Credentials:
    """Read everything afresh: token files, exec plugins and client certificates."""
    # Imported here, as it loads every API model: 0.9 s that offline commands need not pay.
    from kubernetes_asyncio import client, config

    files = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    settings = client.Configuration()
    namespace = "default"
    try:
        if _any_exists(files):
            loader = await config.load_kube_config(files, context, settings, persist_config=False)
            namespace = (loader.current_context or {})["context"].get("namespace", namespace)
        elif not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(client_configuration=settings)
        else:
            raise FileNotFoundError("no such file, and this is not a pod")
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
    except Exception as error:  # The library raises whatever a malformed file makes it trip over.
        raise UsherError(
            f"cannot find a cluster in the kubeconfig {files}: {error}. "
            "Point KUBECONFIG or --kubeconfig at a file that kubectl can use."
        ) from error
    # Many cluster CAs lack the key identifiers that Python 3.13 asks for, and kubectl does not.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not settings.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    authorization = await settings.get_api_key_with_prefix("BearerToken")
    return Credentials(
        host=str(settings.host),
        authorization=authorization.strip() if authorization else None,
        tls=tls,
        server_name=settings.tls_server_name,
        proxy=settings.proxy,
        namespace=namespace,
    )


def _any_exists(files: str) -> bool:
    return any(Path(file).expanduser().exists() for file in files.split(os.pathsep) if file)
