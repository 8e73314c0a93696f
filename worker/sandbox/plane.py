"""etcd and kube-apiserver on loopback. Without `controllers`, nothing makes pods or collects garbage."""

import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import yaml

from worker.sandbox.pki import Authority
from worker.sandbox.process import LOOPBACK, Process, free_port
from worker.sandbox.programs import find_program


class HttpServer(Process):
    """A process that is ready when a URL answers 200."""

    ready_url: str
    tls: ssl.SSLContext | bool = True

    async def ready(self) -> bool:
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session,
                session.get(self.ready_url, ssl=self.tls) as response,
            ):
                return response.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False


class Etcd(HttpServer):
    def __init__(self, executable: Path, folder: Path, flags: Sequence[str]) -> None:
        self.url = f"http://{LOOPBACK}:{free_port()}"
        self.ready_url = f"{self.url}/health"
        self.data_folder = folder / "etcd"
        peer = f"http://{LOOPBACK}:{free_port()}"
        defaults = [
            f"--data-dir={self.data_folder}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        ]
        super().__init__("etcd", [executable, *defaults, *flags], folder / "etcd.log")


class ApiServer(HttpServer):
    def __init__(
        self, executable: Path, folder: Path, authority: Authority, etcd: Etcd, flags: Sequence[str]
    ) -> None:
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.ready_url = f"{self.url}/readyz"
        self.tls = ssl.create_default_context(cafile=authority.cert)
        serving = authority.issue("kube-apiserver", LOOPBACK, "localhost")
        signing = authority.issue("service-accounts")
        defaults = [
            f"--etcd-servers={etcd.url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={serving.cert}",
            f"--tls-private-key-file={serving.key}",
            f"--client-ca-file={authority.cert}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={signing.key}",
            f"--service-account-signing-key-file={signing.key}",
            "--service-cluster-ip-range=10.0.0.0/24",
            # Endpoints may not be on loopback.
            "--endpoint-reconciler-type=none",
            # This plugin refuses pods until a controller has made the default service account.
            "--disable-admission-plugins=ServiceAccount",
            # etcd 3.4 is too old for streaming lists.
            "--feature-gates=WatchList=false",
        ]
        super().__init__("kube-apiserver", [executable, *defaults, *flags], folder / "kube-apiserver.log")


class ControlPlane:
    """`etcd` and `api_server` have a `url` and a `pid`, and `restart()` keeps their ports and data."""

    def __init__(self, folder: Path, authority: Authority, etcd: Etcd, api_server: ApiServer) -> None:
        self.folder = folder
        self.authority = authority
        self.etcd = etcd
        self.api_server = api_server
        admin = authority.issue("admin", group="system:masters")
        self.kubeconfig = self.write_kubeconfig(
            "admin", {"client-certificate": str(admin.cert), "client-key": str(admin.key)}
        )

    def write_kubeconfig(self, name: str, user: Mapping[str, object], server: str | None = None) -> Path:
        """For another `user`, such as `{"token": ...}`, or through another `server`, such as a proxy."""
        cluster = {"server": server or self.api_server.url, "certificate-authority": str(self.authority.cert)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": name, "user": dict(user)}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": name}}],
            "current-context": "sandbox",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path


@asynccontextmanager
async def control_plane(
    *api_server_flags: str, etcd_flags: Sequence[str] = ()
) -> AsyncIterator[ControlPlane]:
    etcd_program, api_server_program = await find_program("etcd"), await find_program("kube-apiserver")
    with TemporaryDirectory(prefix="usher-plane-") as name:
        folder = Path(name)
        authority = Authority(folder)
        async with (
            Etcd(etcd_program, folder, etcd_flags) as etcd,
            ApiServer(api_server_program, folder, authority, etcd, api_server_flags) as api_server,
        ):
            yield ControlPlane(folder, authority, etcd, api_server)
