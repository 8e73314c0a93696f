"""The servers behind the demo, and the few moves that its scenes make on them."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from prometheus_client.samples import Sample

from worker.kube.client import Kube, Object, connect
from worker.kube.resources import FLAVORS, PODS, WORKLOADS, Resource
from worker.sandbox.controllers import controllers
from worker.sandbox.crds import SPARK_APPLICATIONS, install_crds, minimal_crd, minimal_kueue_crds
from worker.sandbox.demo.screen import Screen
from worker.sandbox.kubelets import add_node
from worker.sandbox.objects import JOBS, NODES, a_flavor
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
SPOT_TAINT = {"key": "example.com/spot", "effect": "NoSchedule"}
SPOT_TOLERATION = {**SPOT_TAINT, "operator": "Exists"}
JOB_NAME = "batch.kubernetes.io/job-name"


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

    async def add_node(self, name: str, flavor: str, labels: Mapping[str, str] = {}) -> None:
        await add_node(self.kube, name, {POOL: flavor, **labels}, [SPOT_TAINT] if flavor == SPOT else [])

    async def running(self, job: str, count: int) -> list[Object]:
        async def once_they_run() -> list[Object] | None:
            pods = await self.kube.items(
                PODS, NAMESPACE, labels=f"{JOB_NAME}={job}", fields="status.phase=Running"
            )
            return pods if len(pods) == count else None

        result: list[Object] = await until(once_they_run, f"the pods of {job} to run")
        return result

    async def flavor_under(self, pod: Object) -> str:
        node = await self.kube.get(NODES, "", pod["spec"]["nodeName"])
        assert node
        return str(node["metadata"]["labels"][POOL])

    async def show_pods(self, pods: Iterable[Object]) -> None:
        rows = [
            (pod["metadata"]["name"], pod["spec"]["nodeName"], await self.flavor_under(pod)) for pod in pods
        ]
        self.screen.table(("Pod", "Node", "The node's pool"), rows)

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
        with screen.busy("Starting kube-controller-manager and kube-scheduler"):
            await stack.enter_async_context(controllers(plane))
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
        stage = Stage(screen, plane, kube, Scheduler(kube), ushers[1:])
        for flavor in (SPOT, ON_DEMAND):
            await stage.add_node(f"{flavor}-1", flavor)
        yield stage


async def _furnish(kube: Kube) -> None:
    await install_crds(kube, [*minimal_kueue_crds(), minimal_crd(SPARK_APPLICATIONS)])
    await kube.create(FLAVORS, "", a_flavor(SPOT, {POOL: SPOT}, [SPOT_TOLERATION]))
    await kube.create(FLAVORS, "", a_flavor(ON_DEMAND, {POOL: ON_DEMAND}))
