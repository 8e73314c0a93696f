"""A watch that passes no bytes and stays open. That takes up to 35 s to notice."""

from tests.support.cluster import eventually
from worker.kube.resources import WORKLOADS
from worker.sandbox.job_controller import report_pods


async def test_a_silent_watch_is_reopened_and_its_stale_admission_starts_nothing(
    start_usher, proxy, redis_url, kube, queued
):
    async with start_usher("run", "--redis-url", redis_url, kubeconfig=proxy.kubeconfig) as usher:
        waiting, evicted = await queued("waiting"), await queued("evicted")
        job = await evicted.start()
        await proxy.silence(WORKLOADS)
        await waiting.scheduler.admit(waiting.created)
        await evicted.scheduler.evict(evicted.created)
        # The PodsReady write gets a 409, so the Job is stopped while its snapshot still admits it.
        await report_pods(kube, job, 1)

        await waiting.job(lambda job: not job["spec"]["suspend"])
        assert usher.logs("watch failed", resource=WORKLOADS.name)
        await evicted.restored()
        await evicted.pods_gone()
        await evicted.released()
        await eventually(usher.ready)
        assert (
            len(usher.logs("step", key=f"jobs.batch/{evicted.namespace}/evicted", step="start", result="ok"))
            == 1
        )
