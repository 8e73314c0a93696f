import copy
from functools import partial

import pytest

from tests.kinds.operators import OPERATORS
from tests.kinds.played import Played
from tests.support import unique
from worker.api import keys
from worker.kube.discovery import discover
from worker.sandbox.objects import QUEUE


@pytest.fixture(scope="module")
async def usher(kube, install_shared_crds, charted_usher, redis_url):
    """Workers and the webhook, for every built-in kind."""
    kinds = [operator.resource.name for operator in OPERATORS]
    if not all([await discover(kube, kind) for kind in kinds]):  # They are megabytes, and slow to send again.
        await install_shared_crds("jobset", "kuberay", "kubeflow-trainer", "kubeflow-spark", "apache-spark")
    async with charted_usher("--redis-url", redis_url, kinds=kinds, webhook=True) as usher:
        yield usher


@pytest.fixture
def submit(submit, usher):
    async def as_a_user(operator, manifest, name=None):
        """With a queue label, and with no hold."""
        manifest = copy.deepcopy(manifest)
        metadata = manifest["metadata"]
        metadata["name"] = name or unique(metadata.get("name", "it")[:30].rstrip("-"))
        metadata.pop("namespace", None)
        queue = keys.QUEUE_NAME if operator.suspend else keys.GATED_QUEUE_NAME
        metadata["labels"] = metadata.get("labels", {}) | {queue: QUEUE}
        manifest["spec"].pop("suspend", None)
        job = await submit(manifest, driver=partial(Played, operator=operator))
        if job.resource != operator.resource:  # The defaults of the version that Usher uses may differ.
            job.resource = operator.resource
            job.created = await job.owner()
        return job

    return as_a_user
