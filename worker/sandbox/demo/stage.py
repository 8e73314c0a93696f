"""The servers behind the demo, and the few moves that its scenes make on them."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from prometheus_client.samples import Sample

from worker.kube.client import Kube, Object, connect
from worker.kube.resources import FLAVORS, WORKLOADS, Resource
from worker.sandbox.crds import SPARK_APPLICATIONS, install_crds, minimal_crd, minimal_kueue_crds
from worker.sandbox.demo.screen import Screen
from worker.sandbox.objects import JOBS, a_flavor
from worker.sandbox.plane import ApiServer, ControlPlane, Etcd, control_plane
from worker.sandbox.process import START_SECONDS
from worker.sandbox.programs import find_program
from worker.sandbox.redis_server import RedisServer, redis_server
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.usher import Usher, usher_process
from worker.sandbox.waiting import until

NAMESPACE = "default"
KINDS = ("--kinds", f"{JOBS.name},{SPARK_APPLICATIONS.name}")
CLAIM_AFTER_SECONDS = 2
POOL = "example.com/pool"
SPOT, ON_DEMAND = "spot", "on-demand"
SPOT_TOLERATION = {"key": "example.com/spot", "operator": "Exists", "effect": "NoSchedule"}


@dataclass
class Stage:
    screen: Screen
    plane: ControlPlane
    kube: Kube
    scheduler: Scheduler
    workers: list[Usher]
    # A process's metrics end with it.
    samples_of_the_dead: list[Sample] = field(default_factory=list)

    async def read(self, resource: Resource, name: str) -> Object:
        return await self.wait_for(resource, name, "to exist", bool)

    async def wait_for(
        self, resource: Resource, name: str, what: str, holds: Callable[[Object], object]
    ) -> Object:
        async def once_it_holds() -> Object | None:
            found = await self.kube.get(resource, NAMESPACE, name)
            return found if found and holds(found) else None

        result: Object = await until(once_it_holds, f"{resource.kind} {name} {what}")
        return result

    async def started(self, name: str, resource: Resource = JOBS) -> Object:
        return await self.wait_for(resource, name, "to start", lambda job: not job["spec"].get("suspend"))

    async def workload_once(self, owner: Object, what: str, holds: Callable[[Object], object]) -> Object:
        workload = await self.scheduler.workload_of(owner)
        return await self.wait_for(WORKLOADS, workload["metadata"]["name"], what, holds)

    async def submit(self, body: Object, resource: Resource = JOBS) -> Object:
        return await self.kube.create(resource, NAMESPACE, body)

    async def samples(self) -> list[Sample]:
        living = [worker for worker in self.workers if worker.returncode is None]
        return [*self.samples_of_the_dead, *[each for worker in living for each in await worker.samples()]]


@asynccontextmanager
async def set_stage(screen: Screen) -> AsyncIterator[Stage]:
    # First, so that the installer's progress bars do not fight a spinner.
    for program in ("etcd", "kube-apiserver", "redis-server"):
        await find_program(program)
    async with AsyncExitStack() as stack:
        with screen.busy("Starting etcd, kube-apiserver and Redis"):
            redis = await stack.enter_async_context(redis_server())
            plane = await stack.enter_async_context(control_plane())
            kube = await stack.enter_async_context(connect(str(plane.kubeconfig)))
            await _furnish(kube)
        with screen.busy("Starting a watcher and two workers"):
            shared = (*KINDS, "--redis-url", redis.url)
            work = ("work", *shared, "--claim-after", str(CLAIM_AFTER_SECONDS))
            ushers = [
                await stack.enter_async_context(usher_process(*args, kubeconfig=plane.kubeconfig, wait=False))
                for args in (("watch", *shared), work, work)
            ]
            for usher in ushers:
                await usher.until(usher.ready, "be ready", START_SECONDS)
        servers: tuple[Etcd | ApiServer | RedisServer | Usher, ...] = (
            plane.etcd,
            plane.api_server,
            redis,
            *ushers,
        )
        screen.table(("Server", "Process", "Address"), [(each.name, each.pid, each.url) for each in servers])
        yield Stage(screen, plane, kube, Scheduler(kube), ushers[1:])


async def _furnish(kube: Kube) -> None:
    await install_crds(kube, [*minimal_kueue_crds(), minimal_crd(SPARK_APPLICATIONS)])
    await kube.create(FLAVORS, "", a_flavor(SPOT, {POOL: SPOT}, [SPOT_TOLERATION]))
    await kube.create(FLAVORS, "", a_flavor(ON_DEMAND, {POOL: ON_DEMAND}))
