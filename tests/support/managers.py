"""What Kueue's and JobSet's managers have in common, when run outside the cluster."""

import shutil
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from worker.sandbox.plane import HttpServer
from worker.sandbox.process import LOOPBACK, free_port


@asynccontextmanager
async def running_manager(plane, name, program, config):
    """Yields the process once it is ready, and the port of its webhooks."""
    with TemporaryDirectory(prefix=f"usher-{name}-") as path:
        folder, health, port = Path(path), f"{LOOPBACK}:{free_port()}", free_port()
        serving = plane.authority.issue(name, LOOPBACK)
        shutil.copy(serving.cert, folder / "tls.crt")
        shutil.copy(serving.key, folder / "tls.key")
        common = {
            "kind": "Configuration",
            "health": {"healthProbeBindAddress": health},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": LOOPBACK, "port": port, "certDir": path},
            "leaderElection": {"leaderElect": False},
            "internalCertManagement": {"enable": False},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(common | config))
        command = [program, "--kubeconfig", plane.kubeconfig, "--config", folder / "config.yaml"]
        manager = HttpServer(name, command, folder / f"{name}.log")
        manager.ready_url = f"http://{health}/readyz"
        async with manager:
            yield manager, port
