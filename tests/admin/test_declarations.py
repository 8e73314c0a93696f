"""Doctor's checks of declarations, against an API server's own schemas and pods."""

import pytest

from tests.admin.helpers import account_kubeconfig, controlled_by, file_workload
from tests.pure.kinds.objects import KINDS, a_template, declare
from tests.pure.kinds.schemas import FLAG, KEPT, a_crd, struct, template_schema
from tests.support.cluster import eventually
from tests.webhook.samples import a_pod
from worker.admin.declarations import check_found_pods, check_schemas
from worker.admin.installation import Installation, InstallationOptions
from worker.api import keys
from worker.kube import client
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.sandbox import status
from worker.sandbox.crds import install_crds
from worker.sandbox.objects import QUEUE, an_object

STILLS = Resource("studio.test", "v1", "stills", "Still")
FOUND_BY = {"resource": STILLS.name, "pods": {"ownerLabel": "still"}}


@pytest.fixture(scope="module", autouse=True)
async def crd(kube):
    spec = struct(held=FLAG, template=template_schema(tolerations=None))
    crd = a_crd(spec, KEPT, kind=STILLS.kind)
    crd["spec"]["versions"][0]["storage"] = True
    await install_crds(kube, [crd])


def installation(kube, namespace, *kinds):
    return Installation(kube, InstallationOptions(kinds, f"{namespace}/kueue", namespaces=[namespace]))


async def test_schemas_are_compared_with_no_right_at_all(plane, kube, namespace):
    own = [KINDS[name] for name in ("jobs.batch", "pods", "deployments.apps", "statefulsets.apps")]
    misspelt = declare(resource="jobs.batch", hold={"suspend": "spec.suspended"}, active="true", ready="true")
    kubeconfig = await account_kubeconfig(plane, kube, namespace, "nobody")
    async with client.connect(str(kubeconfig), None) as nobody:

        async def published():
            found = await check_schemas(installation(nobody, namespace, *own, misspelt, declare(**FOUND_BY)))
            return found[-1].status != "unknown" and found

        *sound, job, still = await eventually(published, every=0.5)
    assert [each.status for each in (*sound, job, still)] == ["ok"] * 4 + ["failed"] * 2
    assert [item.rpartition(". ")[2] for item in job.items] == ["Did you mean spec.suspend?"]
    (pruned,) = still.items
    assert "would prune spec.template.spec.tolerations" in pruned


async def a_still(kube, namespace, name, admitted_at=None, label=keys.QUEUE_NAME):
    still = await kube.create(
        STILLS, namespace, an_object(STILLS, name, {label: QUEUE}, spec={"template": a_template()})
    )
    if admitted_at:
        workload = await file_workload(kube, still)
        admitted = status.admitted(workload, "a")
        for condition in admitted["conditions"]:
            condition["lastTransitionTime"] = admitted_at
        await kube.patch(
            WORKLOADS, namespace, workload["metadata"]["name"], {"status": admitted}, subresource="status"
        )
    return still


async def make_pod(kube, owner, labels):
    pod = a_pod(labels)
    pod["metadata"] |= {"name": f"{owner['metadata']['name']}-0", "ownerReferences": [controlled_by(owner)]}
    return await kube.create(PODS, owner["metadata"]["namespace"], pod)


async def test_a_running_job_whose_pods_are_missed_is_named(kube, namespace):
    long_ago = "2020-01-01T00:00:00Z"
    await a_still(kube, namespace, "waiting")
    await a_still(kube, namespace, "new", status.now())
    await a_still(kube, namespace, "empty", long_ago)
    await make_pod(kube, await a_still(kube, namespace, "found", long_ago), {"still": "found"})
    await make_pod(kube, await a_still(kube, namespace, "missed", status.now()), {"job": "missed"})
    (finding,) = await check_found_pods(installation(kube, namespace, declare(**FOUND_BY)))
    assert finding.status == "warning"
    assert [item.removeprefix(f"{STILLS.name}/{namespace}/") for item in finding.items] == [
        "empty: admitted over 5 minutes ago, and no pod has still=empty",
        "missed: its pod missed-0 lacks the labels still=missed. It has the job's name in job",
    ]


async def test_so_is_one_whose_pods_the_webhook_never_gated(kube, namespace):
    kind = declare(**FOUND_BY, hold={"podGate": {"workload": "each"}})
    await a_still(kube, namespace, "idle", label=kind.queue_label)
    (finding,) = await check_found_pods(installation(kube, namespace, kind))
    assert finding.status == "ok"
    between = await make_pod(kube, await a_still(kube, namespace, "free", label=kind.queue_label), {})
    await make_pod(kube, between, {})
    (finding,) = await check_found_pods(installation(kube, namespace, kind))
    (item,) = finding.items
    assert "/free: its pod free-0 lacks the labels usher/kind=" in item
