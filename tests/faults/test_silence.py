"""A watch that passes no bytes and stays open. That takes up to 35 s to notice."""

import pytest

from tests.support.cluster import eventually
from worker.kube.resources import WORKLOADS
from worker.sandbox.kubelets import READY

pytestmark = pytest.mark.pods


async def test_a_silent_watch_is_reopened_and_its_stale_admission_starts_nothing(
    start_usher, proxy, redis_url, queued
):
    async with start_usher("run", "--redis-url", redis_url, kubeconfig=proxy.kubeconfig) as usher:
        waiting = await queued("waiting")
        evicted = await queued("evicted", pod_metadata={"annotations": {READY: "false"}})
        await evicted.run()
        await proxy.silence(WORKLOADS)
        await waiting.admit()
        await evicted.evict()
        # The PodsReady write gets a 409, so the Job is stopped while its snapshot still admits it.
        await evicted.annotate_pods({READY: "true"})

        await waiting.suspended(False)
        assert usher.logs("watch failed", resource=WORKLOADS.name)
        await evicted.restored()
        await evicted.released()
        await eventually(usher.ready)
        assert (
            len(usher.logs("step", key=f"jobs.batch/{evicted.namespace}/evicted", step="start", result="ok"))
            == 1
        )
