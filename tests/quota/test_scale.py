"""The `scale` subresource is one more way to a count."""

from functools import partial

import pytest

from tests.kinds.operators import PyTorchJob
from tests.kinds.played import Played
from tests.pure.kinds.objects import a_template
from tests.support.driver import K
from worker.kube.errors import ApiError
from worker.sandbox.objects import QUEUE, an_object

pytestmark = pytest.mark.pods

PYTORCH = PyTorchJob()


@pytest.fixture(scope="module", autouse=True)
async def usher(install_shared_crds, charted_usher):
    await install_shared_crds("kubeflow-trainer")
    async with charted_usher(kinds=[PYTORCH.resource.name], webhook=True) as usher:
        yield usher


async def test_a_job_is_scaled_up_while_it_waits_and_only_down_while_it_runs(submit):
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": 1, "template": a_template()}}}
    manifest = an_object(PYTORCH.resource, "train", {K + "queue-name": QUEUE}, spec=spec)
    job = await submit(manifest, driver=partial(Played, operator=PYTORCH))
    await job.workload()
    await job.edit({"spec": {"replicas": 2}}, "scale")
    await job.workload(lambda workload: workload["spec"]["podSets"][0]["count"] == 2)
    await job.start()

    with pytest.raises(ApiError) as refused:
        await job.edit({"spec": {"replicas": 3}}, "scale")
    assert "3 replicas would run beyond its quota" in refused.value.message
    await job.edit({"spec": {"replicas": 1}}, "scale")
    assert (await job.owner())["spec"]["runPolicy"]["suspend"] is False
