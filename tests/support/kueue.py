"""A real Kueue manager, outside the cluster, against a sandbox control plane."""

import base64
import json
import os
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from tests.support.cluster import install_shared_crds, private_plane
from tests.support.managers import running_manager
from worker.errors import UsherError
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.resources import (
    ADMISSION_CHECKS,
    CLUSTER_QUEUES,
    KUEUE_GROUP,
    KUEUE_VERSION,
    LOCAL_QUEUES,
    WORKLOADS,
    Resource,
)
from worker.kube.transport import HttpRequest
from worker.sandbox.controllers import controllers
from worker.sandbox.kubelets import add_node
from worker.sandbox.objects import QUEUE, a_job, an_object
from worker.sandbox.process import LOOPBACK
from worker.sandbox.status import is_true, now
from worker.sandbox.waiting import until

KUEUE_BIN = os.environ.get("KUEUE_BIN")

# An empty list of frameworks would mean batch/job, so it names one that is not installed.
JOBS_LEFT_TO_USHER = {"frameworks": ["kubeflow.org/paddlejob"], "externalFrameworks": ["Job.v1.batch"]}
JOBS_RUN_BY_KUEUE = {"frameworks": ["batch/job"]}
SHIPPED_CONCURRENCY = {
    "Job.batch": 5,
    f"Workload.{KUEUE_GROUP}": 10,
    f"LocalQueue.{KUEUE_GROUP}": 5,
    f"ClusterQueue.{KUEUE_GROUP}": 5,
}
METRICS_CERTIFICATES = Path("/etc/kueue/metrics/certs")


@asynccontextmanager
async def kueue_manager(
    plane,
    kube,
    integrations=JOBS_LEFT_TO_USHER,
    *,
    concurrency=None,
    qps=300,
    gates=None,
    webhooks=True,
    pods=False,
    **more,
):
    """The process, once it is ready. The defaults are those that Kueue ships with.

    `concurrency` is by Kind.group, `gates` by name, and `more` is further keys of its Configuration.
    With `webhooks`, Kueue's own validation judges every write to a Workload. With `pods`, it gates new pods.
    """
    require_certificate(METRICS_CERTIFICATES)
    config = {
        "apiVersion": f"config.{WORKLOADS.api_version}",
        "namespace": "kueue-system",
        "controller": {"groupKindConcurrency": SHIPPED_CONCURRENCY | (concurrency or {})},
        "clientConnection": {"qps": qps, "burst": qps * 5 // 3},
        "integrations": integrations,
        "featureGates": {"VisibilityOnDemand": False, **(gates or {})},
        **more,
    }
    async with (
        running_manager(plane, "kueue", KUEUE_BIN, config) as (manager, webhook_port),
        AsyncExitStack() as stack,
    ):
        if webhooks:
            await _register_webhooks(stack, plane, kube, webhook_port, pods)
            await manager.until(lambda: _refuses_a_bad_workload(kube), "validate Workloads")
        yield manager


@asynccontextmanager
async def plane_with_pods(*api_server_flags, crds=(), kueue=bool(KUEUE_BIN)):
    """With Kubernetes' controllers, a node, and a real Kueue if there is one. `crds` are shared projects."""
    async with (
        private_plane(*api_server_flags) as plane,
        connect(str(plane.kubeconfig)) as kube,
        AsyncExitStack() as stack,
    ):
        await install_shared_crds(kube, *crds)
        await stack.enter_async_context(controllers(plane))
        await add_node(kube, "node-1")
        if kueue:
            await stack.enter_async_context(kueue_manager(plane, kube))
        yield plane


def require_certificate(folder):
    if not all((folder / name).exists() for name in ("tls.crt", "tls.key")):
        raise UsherError(
            f"Kueue does not start without a certificate in {folder}. "
            "Make that folder, and in it run: "
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kueue -keyout tls.key -out tls.crt"
        )


async def _register_webhooks(stack, plane, kube, port, pods):
    for kind, verb, operations, resources in (
        ("Mutating", "mutate", ["CREATE"], ["workloads"]),
        ("Validating", "validate", ["CREATE", "UPDATE"], ["workloads", "workloads/status"]),
    ):
        kind += "WebhookConfiguration"
        resource = Resource("admissionregistration.k8s.io", "v1", f"{kind.lower()}s", kind)
        rule = {"apiGroups": [KUEUE_GROUP], "apiVersions": [KUEUE_VERSION]}
        webhook = {
            "name": f"{verb}.{WORKLOADS.name}",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [{**rule, "operations": operations, "resources": resources}],
            "clientConfig": {
                "url": f"https://{LOOPBACK}:{port}/{verb}-kueue-x-k8s-io-{KUEUE_VERSION}-workload",
                "caBundle": base64.b64encode(plane.authority.cert.read_bytes()).decode(),
            },
        }
        entries = [webhook]
        if pods and verb == "mutate":
            rules = [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ]
            client = webhook["clientConfig"] | {"url": f"https://{LOOPBACK}:{port}/mutate--v1-pod"}
            entries.append(webhook | {"name": "mpod.kb.io", "rules": rules, "clientConfig": client})
        await kube.create(resource, "", an_object(resource, "kueue", webhooks=entries))
        stack.push_async_callback(kube.delete, resource, "", "kueue")


async def _refuses_a_bad_workload(kube):
    template = a_job(requests={"pods": "1"})["spec"]["template"]
    body = json.dumps(an_object(WORKLOADS, "probe", spec={"podSets": [{"template": template}]})).encode()
    headers = {"Content-Type": "application/json"}
    try:
        await kube.call(
            "create",
            "probe",
            HttpRequest("POST", WORKLOADS.path("default"), {"dryRun": "All"}, headers, body),
        )
    except ApiError as error:
        return "denied the request" in error.message
    return False


async def make_check(kube, name):
    """An active AdmissionCheck, whose controller the test plays."""
    if not await kube.get(ADMISSION_CHECKS, "", name):
        spec = {"controllerName": "example.com/check"}
        await kube.create(ADMISSION_CHECKS, "", an_object(ADMISSION_CHECKS, name, spec=spec))
        active = {"type": "Active", "status": "True", "reason": "Active", "message": ""}
        status = {"conditions": [active | {"lastTransitionTime": now()}]}
        await kube.patch(ADMISSION_CHECKS, "", name, {"status": status}, subresource="status")


async def make_queue(kube, namespace, cpus, checks=()):
    """A ClusterQueue named like the namespace, and its LocalQueue. `cpus` is the quota by flavor."""
    for name in checks:
        await make_check(kube, name)
    quotas = [{"name": name, "resources": [{"name": "cpu", "nominalQuota": n}]} for name, n in cpus.items()]
    spec = {
        "namespaceSelector": {},
        "preemption": {"withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": quotas}],
    }
    if checks:
        spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": name} for name in checks]}
    await kube.create(CLUSTER_QUEUES, "", an_object(CLUSTER_QUEUES, namespace, spec=spec))
    await kube.create(
        LOCAL_QUEUES, namespace, an_object(LOCAL_QUEUES, QUEUE, spec={"clusterQueue": namespace})
    )

    async def active():
        return is_true(await kube.get(LOCAL_QUEUES, namespace, QUEUE), "Active")

    await until(active, "Kueue to activate the queue")
