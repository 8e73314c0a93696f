"""Usher's own servers, as real processes."""

import json
import os
import re
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from worker.sandbox.plane import HttpServer
from worker.sandbox.process import LOOPBACK


class Usher(HttpServer):
    """`python -m worker ROLE ARGS`, on a free port unless `args` has a `--listen`."""

    def __init__(
        self, role: str, *args: str | Path, kubeconfig: Path, log_file: Path, env: Mapping[str, str] = {}
    ) -> None:
        # The user's own settings could point it at a real cluster's Redis.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("USHER_")}
        command = [sys.executable, "-m", "worker", role, "--listen", f"{LOOPBACK}:0", *args]
        super().__init__(
            f"usher {role}", command, log_file, {**inherited, "KUBECONFIG": str(kubeconfig), **env}
        )

    def logs(self, event: str | None = None, **fields: object) -> list[dict[str, Any]]:
        """The structured lines so far; with arguments, those that match."""
        whole_lines = self.output.split("\n")[:-1]
        wanted = {"event": event, **fields} if event else fields
        lines = (json.loads(line) for line in whole_lines if line.startswith("{"))
        return [line for line in lines if wanted.items() <= line.items()]

    def spawn(self) -> None:
        self._port = 0
        super().spawn()

    @property
    def port(self) -> int:
        """0 until it listens."""
        self._port = self._port or next((line["port"] for line in self.logs("listening")), 0)
        return self._port

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def link(self, path: str = "/") -> str:
        """With the token, once `usher ui` has printed one."""
        tokens = re.findall(r"^Open \S+\?(token=\S+)\n", self.output, re.MULTILINE)
        return self.url + path + "".join(("&" if "?" in path else "?") + token for token in tokens[-1:])

    async def ready(self) -> bool:
        self.ready_url = self.link("/readyz")
        return bool(self._port) and await super().ready()

    async def get(self, path: str) -> tuple[int, str]:
        await self.until(lambda: self.port, "listen")
        async with aiohttp.ClientSession() as session, session.get(self.link(path)) as response:
            return response.status, await response.text()

    async def samples(self) -> list[Sample]:
        _, text = await self.get("/metrics")
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    async def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have this name and these labels."""
        return sum(
            sample.value
            for sample in await self.samples()
            if sample.name == name and labels.items() <= sample.labels.items()
        )


@asynccontextmanager
async def usher_process(
    role: str, *args: str | Path, kubeconfig: Path, env: Mapping[str, str] = {}, wait: bool = True
) -> AsyncIterator[Usher]:
    """Yields once `/readyz` answers 200, or at once if not to `wait`. It is killed at the end."""
    with TemporaryDirectory(prefix="usher-process-") as folder:
        usher = Usher(role, *args, kubeconfig=kubeconfig, log_file=Path(folder) / "usher.log", env=env)
        if wait:
            await usher.start()
        else:
            usher.spawn()
        try:
            yield usher
        finally:
            usher.kill()
