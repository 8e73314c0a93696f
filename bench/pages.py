"""How long `usher ui` takes to answer with 10,000 jobs, over how long it takes with 100."""

import statistics
import time
from collections import defaultdict
from contextlib import AsyncExitStack

import aiohttp
import msgspec
import psutil

from bench.effort import Effort, Figures
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, settle
from bench.specimen import FLAVOR, NAMESPACE, Stage
from tests.support.queues import a_cluster_queue, a_local_queue
from worker.errors import UsherError
from worker.kube.resources import CLUSTER_QUEUES, LOCAL_QUEUES, NAMESPACES
from worker.sandbox.objects import QUEUE, a_namespace
from worker.sandbox.usher import Usher, usher_process

FEW = "small"  # A namespace, as long as the specimen's, so that its copies can be moved there.
REQUESTS = 30
PATHS = {
    "list": "/",
    "last_page": "/?page=999999",
    "by_state": "/?state=waiting-for-quota",
    "by_name": "/?name=job",
    "queues": "/queues",
}


async def run(lab: Lab, effort: Effort) -> Figures:
    """One `ui` for each size, asked in turn. Half of the jobs wait, so both sizes fill a page."""
    counts = {FEW: effort.of(100), NAMESPACE: effort.of(10_000)}
    await lab.reset(0)
    await lab.kube.create(NAMESPACES, "", a_namespace(FEW))
    for namespace, count in counts.items():
        await _fill(lab, namespace, count)
    async with AsyncExitStack() as stack:
        servers, sizes = {}, {}
        for namespace, count in counts.items():
            began = time.monotonic()
            process = usher_process("ui", "-n", namespace, kubeconfig=lab.plane.kubeconfig, wait=False)
            ui = servers[namespace] = await stack.enter_async_context(process)
            await ui.until(ui.ready, "load", PATIENCE_SECONDS)
            if f"Waiting for quota <b>{count // 2:,}</b>" not in (await ui.get("/"))[1]:
                raise UsherError(f"usher ui does not list the {count // 2} waiting jobs of {namespace}")
            memory = psutil.Process(ui.pid).memory_info().rss / 2**20
            sizes[namespace] = {"jobs": count, "load_seconds": time.monotonic() - began, "rss_mib": memory}
        await settle(servers.values())
        took = await _timed(servers, effort.of(REQUESTS) * effort.repeats)
    ratios = {name: took[NAMESPACE][name] / took[FEW][name] for name in PATHS}
    for name, ratio in ratios.items():
        print(f"  {name}: {took[NAMESPACE][name]:.1f} ms, {ratio:.2f} times as long as with {counts[FEW]}")
    return {
        "few": sizes[FEW] | {"median_ms": took[FEW]},
        "many": sizes[NAMESPACE] | {"median_ms": took[NAMESPACE]},
        "many_over_few": ratios,
    }


async def _fill(lab: Lab, namespace: str, count: int) -> None:
    def moved(stage: Stage) -> Stage:
        key, stored = (each.replace(NAMESPACE.encode(), namespace.encode()) for each in stage[:2])
        return stage._replace(key=key, stored=stored)

    await lab.kube.create(CLUSTER_QUEUES, "", a_cluster_queue(namespace, {FLAVOR: {"cpu": count // 2}}))
    await lab.kube.create(LOCAL_QUEUES, namespace, a_local_queue(QUEUE, namespace))
    reserved = moved(lab.specimen.reserved)
    waiting = reserved._replace(
        stored=msgspec.json.encode(msgspec.json.decode(reserved.stored) | {"status": {}})
    )
    await lab.put(moved(lab.specimen.queued), range(count))
    await lab.put(reserved, range(0, count, 2))
    await lab.put(waiting, range(1, count, 2))


async def _timed(servers: dict[str, Usher], rounds: int) -> dict[str, Figures]:
    """The median of each page, in milliseconds."""
    took = defaultdict(list)
    links = {(home, name): ui.link(path) for name, path in PATHS.items() for home, ui in servers.items()}
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for _ in range(rounds):
            for case, link in links.items():
                began = time.perf_counter()
                async with session.get(link) as response:
                    await response.read()
                took[case].append(1000 * (time.perf_counter() - began))
    return {home: {name: statistics.median(took[home, name]) for name in PATHS} for home in servers}
