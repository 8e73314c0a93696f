"""Kubernetes' own controllers and scheduler on a control plane, so that jobs have pods."""

import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from worker.kube.client import connect
from worker.sandbox.kubelets import kubelets
from worker.sandbox.plane import ControlPlane, HttpServer
from worker.sandbox.process import LOOPBACK, START_SECONDS, free_port
from worker.sandbox.programs import find_program

# None that watches over nodes: the kubelets' stand-in sends no heartbeats.
CONTROLLERS = (
    "cronjob-controller",
    "deployment-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "replicaset-controller",
    "serviceaccount-controller",
    "statefulset-controller",
)


@asynccontextmanager
async def controllers(plane: ControlPlane) -> AsyncIterator[HttpServer]:
    """kube-controller-manager, which it gives, kube-scheduler and the kubelets' stand-in.

    `add_node` gives them nodes. The garbage collector looks for new CRDs only every 30 s, so install
    those first.
    """
    chosen = f"--controllers={','.join(CONTROLLERS)}"
    servers = [
        await _component(plane, "kube-controller-manager", chosen, "--use-service-account-credentials"),
        await _component(plane, "kube-scheduler"),
    ]
    async with AsyncExitStack() as stack:
        for server in servers:
            server.spawn()
            stack.callback(server.kill)
        kube = await stack.enter_async_context(connect(str(plane.kubeconfig)))
        await stack.enter_async_context(kubelets(kube))
        for server in servers:
            await server.until(server.ready, "be ready", START_SECONDS)
        yield servers[0]


async def _component(plane: ControlPlane, program: str, *flags: str) -> HttpServer:
    """It runs as the user that Kubernetes' built-in roles expect."""
    port = free_port()
    pair = plane.authority.issue(f"system:{program}", LOOPBACK)
    user = {"client-certificate": str(pair.cert), "client-key": str(pair.key)}
    defaults = [
        f"--kubeconfig={plane.write_kubeconfig(program, user)}",
        f"--bind-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--tls-cert-file={pair.cert}",
        f"--tls-private-key-file={pair.key}",
        "--leader-elect=false",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]
    command = [str(await find_program(program)), *defaults, *flags]
    server = HttpServer(program, command, plane.folder / f"{program}.log")
    server.ready_url = f"https://{LOOPBACK}:{port}/healthz"
    server.tls = ssl.create_default_context(cafile=plane.authority.cert)
    return server
