"""JobSet's and KubeRay's real operators, outside the cluster, against a plane that has their CRDs.

async with plane_with_pods(crds=["jobset"]) as plane, jobset_operator(plane):
    ...
"""

import base64
import os
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support.managers import running_manager
from worker.kube.client import connect
from worker.kube.resources import Resource
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import QUEUE, QUEUE_LABEL, a_job, an_object
from worker.sandbox.plane import HttpServer
from worker.sandbox.process import LOOPBACK, free_port

JOBSET_BIN = os.environ.get("JOBSET_BIN")
KUBERAY_BIN = os.environ.get("KUBERAY_BIN")

JOBSETS = Resource("jobset.x-k8s.io", "v1alpha2", "jobsets", "JobSet")
RAY_CLUSTERS = Resource("ray.io", "v1", "rayclusters", "RayCluster")
RAY_JOBS = Resource("ray.io", "v1", "rayjobs", "RayJob")
RAY_SERVICES = Resource("ray.io", "v1", "rayservices", "RayService")


def a_jobset(replicas, *, parallelism=1, **job):
    """Queued and suspended. `replicas` gives each replicated Job's name and count."""
    spec = {"parallelism": parallelism, "completions": parallelism, "backoffLimit": 0}
    template = {"spec": spec | {"template": a_job(**job)["spec"]["template"]}}
    jobs = [{"name": name, "replicas": count, "template": template} for name, count in replicas.items()]
    return an_object(JOBSETS, "set", {QUEUE_LABEL: QUEUE}, spec={"suspend": True, "replicatedJobs": jobs})


def a_ray_cluster(workers=2, **job):
    """Queued and suspended, with a head and the group `workers`."""
    spec = {"suspend": True, **_cluster_spec(workers, job)}
    return an_object(RAY_CLUSTERS, "ray", {QUEUE_LABEL: QUEUE}, spec=spec)


def a_ray_job(workers=1, **job):
    spec = {"suspend": True, "entrypoint": "python main.py", "shutdownAfterJobFinishes": True}
    spec["rayClusterSpec"] = _cluster_spec(workers, job)
    return an_object(RAY_JOBS, "ray", {QUEUE_LABEL: QUEUE}, spec=spec)


def a_ray_service(workers=1, **job):
    """Queued, and left for the webhook to suspend."""
    spec = {"serveConfigV2": "applications: []", "rayClusterConfig": _cluster_spec(workers, job)}
    return an_object(RAY_SERVICES, "ray", {QUEUE_LABEL: QUEUE}, spec=spec)


def _cluster_spec(workers, job):
    def template():
        return {"spec": a_job(**job)["spec"]["template"]["spec"]}

    group = {"groupName": "workers", "replicas": workers, "minReplicas": 0, "maxReplicas": 10}
    return {
        "headGroupSpec": {"template": template()},
        "workerGroupSpecs": [group | {"template": template()}],
    }


@asynccontextmanager
async def jobset_operator(plane):
    """With its webhooks for JobSets, which set defaults that it needs and refuse most edits."""
    config = {"apiVersion": "config.jobset.x-k8s.io/v1alpha1", "featureGates": {"ElasticJobSet": True}}
    async with (
        running_manager(plane, "jobset", JOBSET_BIN, config) as (operator, port),
        connect(str(plane.kubeconfig)) as kube,
    ):
        await _register_jobset_webhooks(plane, kube, port)
        yield operator


async def _register_jobset_webhooks(plane, kube, port):
    rule = {"apiGroups": [JOBSETS.group], "apiVersions": [JOBSETS.version], "resources": [JOBSETS.plural]}
    for kind, verb, operations in (
        ("MutatingWebhookConfiguration", "mutate", ["CREATE"]),
        ("ValidatingWebhookConfiguration", "validate", ["CREATE", "UPDATE"]),
    ):
        resource = Resource("admissionregistration.k8s.io", "v1", f"{kind.lower()}s", kind)
        webhook = {
            "name": f"{verb}.{JOBSETS.name}",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [rule | {"operations": operations}],
            "clientConfig": {
                "url": f"https://{LOOPBACK}:{port}/{verb}-jobset-x-k8s-io-{JOBSETS.version}-jobset",
                "caBundle": base64.b64encode(plane.authority.cert.read_bytes()).decode(),
            },
        }
        await kube.create(resource, "", an_object(resource, "jobset", webhooks=[webhook]))


@asynccontextmanager
async def kuberay_operator(plane):
    """No Ray runs, so a stand-in answers for every dashboard. It yields the statuses that this reports.

    They are by the RayJob's `status.jobId`, and RUNNING unless set.
    """
    async with connect(str(plane.kubeconfig)) as kube:
        await install_crds(kube, [minimal_crd(RAY_SERVICES)])  # It does not start without.
    statuses, health = {}, f"{LOOPBACK}:{free_port()}"
    command = [KUBERAY_BIN, "--kubeconfig", plane.kubeconfig, "--enable-leader-election=false"]
    command += ["--metrics-addr=0", f"--health-probe-bind-address={health}"]
    async with _dashboards(statuses) as proxy:
        operator = HttpServer("kuberay", command, plane.folder / "kuberay.log", {"HTTP_PROXY": proxy})
        operator.ready_url = f"http://{health}/readyz"
        async with operator:
            yield statuses


@asynccontextmanager
async def _dashboards(statuses):
    """The URL of an HTTP proxy that forwards nothing."""

    async def status(request):
        return web.json_response({"status": statuses.get(request.match_info["id"], "RUNNING")})

    async def stop(request):
        return web.json_response({"stopped": True})

    app, port = web.Application(), free_port()
    app.add_routes([web.get("/api/jobs/{id}", status), web.post("/api/jobs/{id}/stop", stop)])
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
        yield f"http://{LOOPBACK}:{port}"
    finally:
        await runner.cleanup()
