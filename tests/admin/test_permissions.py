from dataclasses import replace
from pathlib import Path

import pytest

from tests.admin.helpers import (
    CLUSTER_BINDINGS,
    CLUSTER_ROLES,
    account_kubeconfig,
    findings,
    grant,
    rule_for,
    statuses,
)
from tests.support.cluster import eventually_passes
from worker.admin.permissions import ROLES, needs
from worker.api import keys
from worker.api.keys import MULTIKUEUE
from worker.cli.options import KUEUE_CONFIGMAP
from worker.kube.resources import ADMISSION_CHECKS
from worker.manifests import read_objects
from worker.sandbox.objects import a_job
from worker.sandbox.status import now

MANIFEST = Path(__file__).parents[2] / "deploy" / "usher.yaml"


@pytest.fixture
def lacks(plane, namespace):
    """Waits, as a grant takes a moment, until doctor misses just these."""

    async def wait(settings, role, missing, *, as_itself=None):
        async def agrees():
            named = role if as_itself else f"{role}={namespace}/{role}"
            finding = (await findings(as_itself or plane.kubeconfig, settings, "permissions", [named]))[0]
            assert (finding.status, list(finding.items)) == ("failed" if missing else "ok", missing)

        await eventually_passes(agrees)

    return wait


async def test_each_missing_permission_is_listed(plane, kube, namespace, settings, lacks):
    kubeconfig = await account_kubeconfig(plane, kube, namespace, "worker")
    withheld = ["patch workloads.kueue.x-k8s.io/status", "create events", "update jobs.batch/finalizers"]
    rules = [rule_for(need) for need in needs("worker", settings()) if str(need) not in withheld]
    await grant(kube, namespace, "worker", rules)
    await lacks(settings(), "worker", withheld)
    await lacks(settings(), "worker", withheld, as_itself=kubeconfig)
    await lacks(settings(dry_run=True), "worker", [])

    (finding,) = await findings(kubeconfig, settings(), "permissions", [f"watcher={namespace}/watcher"])
    assert finding.status == "unknown", "it may not ask about another account"


async def test_a_grant_in_each_managed_namespace_will_do(kube, namespace, make_namespace, settings, lacks):
    wanted = needs("webhook", settings())
    await grant(kube, namespace, "webhook", [rule_for(need) for need in wanted], only_here=True)
    wanted = [need for need in wanted if need.namespace != namespace]  # Kueue's configuration is here too.
    await lacks(settings(), "webhook", ["get workloadpriorityclasses.kueue.x-k8s.io default"])
    other = await make_namespace()
    missing = [f"{need} in {other}" if need.per_namespace else str(need) for need in wanted]
    await lacks(settings(namespaces=[namespace, other]), "webhook", missing)
    await lacks(settings(namespaces=[]), "webhook", [str(need) for need in wanted])


async def test_a_multikueue_manager_needs_more(plane, namespace, settings, create_for_now):
    await create_for_now(ADMISSION_CHECKS, spec={"controllerName": MULTIKUEUE})
    *_, finding = await findings(plane.kubeconfig, settings(), "permissions", [f"webhook={namespace}/none"])
    assert (finding.status, "MultiKueue" in finding.message) == ("failed", True)
    assert "get clusterqueues.kueue.x-k8s.io" in finding.items


async def test_what_doctor_asks_for_is_enough_to_run_a_job(
    plane, kube, namespace, submit, make_flavor, settings, lacks, start_usher
):
    kubeconfig = await account_kubeconfig(plane, kube, namespace, "worker")
    wanted = [*needs("watcher", settings()), *needs("worker", settings())]
    await grant(kube, namespace, "worker", [rule_for(need) for need in wanted])
    await lacks(settings(), "worker", [])
    async with start_usher(
        "run",
        "--namespaces",
        namespace,
        "--kueue-configmap",
        settings().kueue_config,
        confined=False,
        kubeconfig=kubeconfig,
    ) as usher:
        job = await submit(a_job(completions=2))
        await job.start(await make_flavor({"zone": "a"}))
        await job.edit({"status": {"startTime": now()}}, "status")
        await job.evict()
        await job.released()
        await job.edit({"spec": {"parallelism": 2}})
        await job.events("UpdatedWorkload")
        await job.edit({"metadata": {"labels": {keys.QUEUE_NAME: None}}})
        await job.events("DeletedWorkload")
        refused = {
            (each.labels["verb"], each.labels["resource"])
            for each in await usher.samples()
            if each.name == "usher_kube_requests_total" and each.labels["code"] == "403"
        }
    assert refused == {("list", "namespaces")}, "only the scheduling classes, which are optional"


async def test_the_plain_manifest_grants_what_doctor_asks_for(plane, kube, namespace, settings):
    objects = read_objects(MANIFEST)
    rules = {
        each["metadata"]["name"]: each["rules"] for each in objects if each["kind"] == CLUSTER_ROLES.kind
    }
    for binding in (each for each in objects if each["kind"] == CLUSTER_BINDINGS.kind):
        await grant(kube, namespace, binding["subjects"][0]["name"], rules[binding["roleRef"]["name"]])

    async def granted():
        roles = [f"{role}={namespace}/usher-{role}" for role in ROLES]
        found = await findings(
            plane.kubeconfig,
            replace(settings(namespaces=[]), kueue_config=KUEUE_CONFIGMAP),
            "permissions",
            roles,
        )
        assert statuses(found).count("ok") == len(ROLES), found

    await eventually_passes(granted)


async def test_scheduling_classes_are_a_warning(plane, namespace, settings, install_shared_crds):
    await install_shared_crds("cozystack-scheduler")
    _, finding = await findings(plane.kubeconfig, settings(), "permissions", [f"webhook={namespace}/nobody"])
    assert (finding.status, finding.items) == (
        "warning",
        ["get namespaces", "get schedulingclasses.cozystack.io"],
    )
