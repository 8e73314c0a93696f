"""An elastic Job's whole life, with Kubernetes' own controller."""

import pytest

from tests.support.driver import uids
from tests.support.elastic import ElasticJob, elastic
from tests.support.judge import BEYOND_QUOTA
from worker.admin.installation import Installation, InstallationOptions
from worker.admin.uninstall import uninstall
from worker.kinds.loader import builtin_kinds
from worker.sandbox.objects import JOBS, a_job

pytestmark = pytest.mark.pods


async def test_it_grows_and_shrinks_and_uninstall_leaves_no_pod_gated(
    kube, namespace, charted_usher, submit, scheduler, make_flavor, history
):
    flavor = await make_flavor({"zone": "a"})
    async with charted_usher():
        job = await submit(elastic(a_job(completions=50)), driver=ElasticJob)
        first = await job.run(flavor)
        await job.edit({"spec": {"parallelism": 3}})
        await job.gated(2)
        await scheduler.admit(await job.asks_for(3), flavor)
        assert uids(first) < uids(await job.running(3))
        await job.shrinks(job.edit({"spec": {"parallelism": 2}}), to=2)
        await job.runs_on(2)
        await job.edit({"spec": {"parallelism": 4}})
        await job.gated(2)
        assert await history.violations() == []

    await job.may_lose_pods()
    history.excuse(BEYOND_QUOTA)  # As uninstall warns.
    settings = InstallationOptions([builtin_kinds()[JOBS.name]], f"{namespace}/kueue", namespaces=[namespace])
    report = await uninstall(Installation(kube, settings), for_real=True)
    assert not report.failed
    assert [f"{JOBS.name}/{namespace}/job"] in [warning.items for warning in report.warnings]
    await job.running(4)
