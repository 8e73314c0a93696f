"""A starting watcher's peak memory beside 250 Jobs of 500 KB, and beside as many small ones."""

from bench.effort import Effort, Figures
from bench.etcd import for_each
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, peak_rss_mib
from bench.specimen import NAMESPACE, job_name
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.redis_server import redis_server
from worker.sandbox.usher import usher_process

PADDING = {"small": 0, "large": 500_000}


async def run(lab: Lab, effort: Effort) -> Figures:
    jobs = max(effort.of(250), 10)  # So that the large ones are more than a page may hold.
    peaks = {size: await _peak(lab, jobs, padding) for size, padding in PADDING.items()}
    ratio = peaks["large"]["peak_mib"] / peaks["small"]["peak_mib"]
    print(f"  peak memory beside large Jobs: {ratio:.2f} times that beside small ones")
    return {"jobs": jobs, **peaks, "large_over_small": ratio}


async def _peak(lab: Lab, jobs: int, padding: int) -> Figures:
    async def create(number: int) -> None:
        job = a_job(job_name(number))
        job["spec"]["template"]["spec"]["containers"][0]["args"] = ["x" * padding]
        await lab.kube.create(JOBS, NAMESPACE, job)

    await lab.reset(0)
    await for_each(range(jobs), create, 4)
    async with (
        redis_server() as redis,
        usher_process(
            "watch",
            "--kinds",
            JOBS.name,
            "--redis-url",
            redis.url,
            kubeconfig=lab.plane.kubeconfig,
            wait=False,
        ) as watcher,
    ):
        await watcher.until(watcher.ready, "be ready", PATIENCE_SECONDS)
        pages = await watcher.metric("usher_kube_requests_total", verb="list", resource=JOBS.name)
        return {"peak_mib": peak_rss_mib(watcher), "list_requests": pages}
