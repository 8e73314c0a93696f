"""A control plane to measure on, and the ways to fill it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from bench.etcd import Etcd, for_each
from bench.meters import settle
from bench.specimen import FLAVOR, FLAVOR_LABELS, NAMESPACE, Specimen, Stage
from tests.support.cluster import private_plane
from worker.errors import UsherError
from worker.kube.client import Kube
from worker.kube.credentials import Login
from worker.kube.resources import EVENTS, FLAVORS, NAMESPACES, PODS, WORKLOADS
from worker.kube.transport import HttpRequest, HttpTransport
from worker.sandbox.objects import JOBS, a_flavor, a_namespace
from worker.sandbox.plane import ControlPlane
from worker.sandbox.process import Process
from worker.sandbox.usher import usher_process

_PUTS_AT_ONCE = 16


@dataclass
class Lab:
    plane: ControlPlane
    api: HttpTransport
    kube: Kube
    etcd: Etcd
    specimen: Specimen

    @property
    def processes(self) -> dict[str, Process]:
        return {"api_server": self.plane.api_server, "etcd": self.plane.etcd}

    async def put(self, stage: Stage, numbers: Sequence[int]) -> None:
        copy, stored = self.specimen.copy, stage.stored_now()
        await for_each(numbers, lambda n: self.etcd.put(copy(stage.key, n), copy(stored, n)), _PUTS_AT_ONCE)

    async def reset(self, waiting: int) -> None:
        """Leave just this many suspended Jobs, each with a Workload that waits for its check."""
        await asyncio.gather(*map(self.etcd.clear, (JOBS, PODS, WORKLOADS, EVENTS)))
        await self.put(self.specimen.queued, range(waiting))
        await self.put(self.specimen.reserved, range(waiting))
        await settle(self.processes.values())

    async def collect_garbage(self) -> None:
        """The API server keeps earlier runs' events, and a cycle over them takes as long as a race."""
        reply = await self.api.send(HttpRequest("GET", "/debug/pprof/heap", {"gc": "1"}, {}))
        if reply.code != 200:
            raise UsherError(f"the API server answered {reply.code} when asked to collect its garbage")


@asynccontextmanager
async def open_lab() -> AsyncIterator[Lab]:
    async with private_plane() as plane, aiohttp.ClientSession(plane.etcd.url) as session:
        login = Login(str(plane.kubeconfig))
        api = HttpTransport(login, await login.load())
        try:
            lab = Lab(plane, api, Kube(api), Etcd(session), Specimen())
            await lab.kube.create(NAMESPACES, "", a_namespace(NAMESPACE))
            tolerations = [{"key": FLAVOR, "operator": "Exists", "effect": "NoSchedule"}]
            await lab.kube.create(FLAVORS, "", a_flavor(FLAVOR, FLAVOR_LABELS, tolerations))
            async with usher_process("run", "--kinds", JOBS.name, kubeconfig=plane.kubeconfig):
                await lab.specimen.record(lab.kube, lab.etcd)
            yield lab
        finally:
            await api.close()
