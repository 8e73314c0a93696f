"""Users' own kinds, whose operators give their pods no label that names the job."""

import pytest

from tests.pods.operators import Operator
from tests.support.driver import is_gated, uids
from tests.support.judge import BEYOND_QUOTA
from worker.api import keys
from worker.kube.resources import PODS, Resource
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import QUEUE, a_job, an_object

pytestmark = pytest.mark.pods

STAMPED = Resource("example.com", "v1", "duets", "Duet")
LABELLED = Resource("example.com", "v1", "solos", "Solo")
TEMPLATE = a_job()["spec"]["template"]
QUEUED = {keys.GATED_QUEUE_NAME: QUEUE}
SOLO = {"app": "solo"}


def declaration(resource, pod_sets, pods):
    return {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": resource.name,
        "podSets": [{"name": name, "template": f"spec.{name}"} for name in pod_sets],
        "hold": {"gate": True},
        "pods": pods,
    }


@pytest.fixture(scope="module", autouse=True)
async def usher(kube, charted_usher, redis_url):
    await install_crds(kube, [minimal_crd(STAMPED), minimal_crd(LABELLED)])
    declarations = [
        declaration(STAMPED, ["high", "low"], {"stamp": True}),
        declaration(LABELLED, ["main"], {"labels": SOLO}),
    ]
    async with charted_usher("--redis-url", redis_url, declarations=declarations, webhook=True) as usher:
        yield usher


@pytest.fixture
def operate(kube):
    """Makes a pod of each template, as it is now."""
    operators = {}

    async def make_pods(job, labels={}):  # noqa: B006
        owner = await job.owner()
        operator = operators.setdefault(job.name, Operator(kube, owner))
        return [
            await operator.pod(
                owner, template.get("metadata", {}).get("labels", {}) | labels, template["spec"]
            )
            for template in owner["spec"].values()
        ]

    return make_pods


async def test_a_stamp_finds_the_pods_of_a_job_with_a_generated_name(submit, operate, make_flavor):
    manifest = an_object(STAMPED, "", spec={"high": TEMPLATE, "low": TEMPLATE})
    duet = await submit(manifest | {"metadata": {"generateName": "duet-", "labels": QUEUED}})
    for zone in "ab":
        assert all(map(is_gated, await operate(duet)))
        pods = await duet.run(await make_flavor({"zone": zone}))
        placed = {pod["metadata"]["labels"][keys.POD_SET]: pod["spec"]["nodeSelector"] for pod in pods}
        assert placed == {"high": {"zone": zone}, "low": {"zone": zone}}
        await duet.workload_with("PodsReady")
        await duet.evict()
        await duet.released()
        assert await duet.pods() == []


async def test_owner_references_tell_apart_pods_with_the_same_labels(
    kube, namespace, submit, operate, make_flavor, history
):
    history.excuse(BEYOND_QUOTA, lambda pod: pod["metadata"]["name"] == "stranger")
    stranger = await kube.create(PODS, namespace, an_object(PODS, "stranger", SOLO, spec=TEMPLATE["spec"]))
    first, second = [
        await submit(an_object(LABELLED, name, QUEUED, spec={"main": TEMPLATE})) for name in "ab"
    ]
    await first.admit(await make_flavor({"zone": "a"}))
    (waiting,) = await operate(second, SOLO)
    await operate(first, SOLO)
    (pod,) = await first.running(1)
    assert pod["spec"]["nodeSelector"] == {"zone": "a"}
    assert all(map(is_gated, await second.pods()))

    await second.run()
    await first.evict()
    await first.released()
    assert uids(await kube.items(PODS, namespace)) == uids([stranger, waiting])
