"""What a webhook or a policy says when it refuses a write reaches the job's Event, and nothing else."""

import base64
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from bench import https
from tests.support import unique
from tests.support.cluster import eventually
from worker.kube.errors import ApiError
from worker.kube.resources import WORKLOADS, Resource
from worker.kube.transport import HttpRequest
from worker.sandbox.objects import JOBS, an_object
from worker.sandbox.redis_server import redis_server

GROUP = "admissionregistration.k8s.io"
WEBHOOKS = Resource(GROUP, "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration")
POLICIES = Resource(GROUP, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
BINDINGS = Resource(GROUP, "v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding")
JOB_UPDATES = {"operations": ["UPDATE"], "apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}
NEW_EVENTS = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["events"]}

SECRET = unique("hunter")
POD = {"containers": [{"name": "main", "image": "busybox", "env": [{"name": "TOKEN", "value": SECRET}]}]}
WORDS = f"{SECRET} is too weak"
# By the job's name, with how the logs must name the one that refused it.
REFUSERS = {
    "denied": 'admission webhook "check.example.com" denied the request',
    "invalid": 'admission webhook "check.example.com" denied the request',
    "crashed": 'failed calling webhook "check.example.com"',
    "policed": "ValidatingAdmissionPolicy",
}


async def review(request):
    asked = (await request.json())["request"]
    name = asked["object"].get("involvedObject", {}).get("name") or asked["name"]
    status = {"code": 403, "message": WORDS}
    if asked["resource"]["resource"] == "events":
        allowed = name != "unheard"
    elif name == "crashed":
        return web.Response(status=500, text=WORDS)
    else:
        allowed = False
        if name == "invalid":
            causes = [{"field": "spec", "message": WORDS}]
            status |= {"code": 422, "reason": "Invalid", "details": {"causes": causes}}
    response = {"uid": asked["uid"], "allowed": allowed, "status": status, "warnings": [WORDS]}
    return web.json_response(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    )


@asynccontextmanager
async def refusers(plane, kube, namespace):
    here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    quoting = "object.spec.template.spec.containers[0].env[0].value + ' is too weak'"
    policy = {
        "matchConstraints": {"namespaceSelector": here, "resourceRules": [JOB_UPDATES]},
        "validations": [{"expression": "object.metadata.name != 'policed'", "messageExpression": quoting}],
    }
    authority = base64.b64encode(plane.authority.cert.read_bytes()).decode()
    async with https.serve(plane.authority, review) as url:
        webhook = {
            "name": "check.example.com",
            "clientConfig": {"url": url, "caBundle": authority},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": here,
            "rules": [JOB_UPDATES, NEW_EVENTS],
        }
        objects = {
            WEBHOOKS: {"webhooks": [webhook]},
            POLICIES: {"spec": policy},
            BINDINGS: {"spec": {"policyName": namespace, "validationActions": ["Deny"]}},
        }
        for resource, fields in objects.items():
            await kube.create(resource, "", an_object(resource, namespace, **fields))
        try:
            yield
        finally:
            for resource in objects:
                await kube.delete(resource, "", namespace)


@pytest.fixture
def is_refused(kube, namespace):
    async def is_refused(name):
        headers = {"Content-Type": "application/merge-patch+json"}
        request = HttpRequest("PATCH", JOBS.path(namespace, name), {"dryRun": "All"}, headers, b"{}")
        try:
            await kube.call("patch", "jobs", request)
        except ApiError as error:
            return REFUSERS[name] in error.message and WORDS in error.message
        return False

    return is_refused


async def test_logs_name_who_refused_and_only_the_event_has_its_words(
    plane, kube, namespace, start_usher, queued, is_refused
):
    async with (
        redis_server("--appendonly", "yes", "--appendfsync", "always") as redis,
        start_usher("run", "--redis-url", redis.url) as usher,
    ):
        stories = {name: await queued(name, pod=POD) for name in (*REFUSERS, "unheard")}
        async with refusers(plane, kube, namespace):
            for name in REFUSERS:
                await eventually(lambda name=name: is_refused(name))
            for story in stories.values():
                await story.admit()
            events = {name: await stories[name].events("RequestFailed") for name in REFUSERS}
            await eventually(lambda: usher.logs("event not stored"))
            served = [await usher.get(route) for route in ("/metrics", "/readyz")]
        jobs, workloads = [await kube.items(each, namespace) for each in (JOBS, WORKLOADS)]
        written = b"".join(file.read_bytes() for file in redis.folder.glob("appendonlydir/*"))
        errors = {line["key"].rpartition("/")[2]: line["error"] for line in usher.logs("stuck")}
        logged = usher.output

    for name, refuser in REFUSERS.items():
        assert refuser in errors[name]
        assert WORDS in json.dumps(events[name])
    assert f"{namespace}/denied".encode() in written
    assert SECRET.encode() not in written
    assert SECRET not in logged + str(served)
    assert len(jobs) == len(workloads) == len(stories)
    assert WORDS not in json.dumps([jobs, workloads])


async def test_a_denial_that_others_pass_on_stays_out_of_redis(namespace, start_usher, queued):
    """Kueue puts the denial of a ProvisioningRequest's PodTemplate in the pending check's message."""
    said = f'Error creating PodTemplate "a": {REFUSERS["denied"]}: {WORDS}'

    def pass_on(workload):
        return {
            "admissionChecks": [each | {"message": said} for each in workload["status"]["admissionChecks"]]
        }

    async with (
        redis_server("--appendonly", "yes", "--appendfsync", "always") as redis,
        start_usher("run", "--redis-url", redis.url) as usher,
    ):
        job = await queued("checked")
        await job.reserve(checks={"nodes": []})
        await job.scheduler.write(await job.workload(), pass_on)
        (event,) = await job.events("UpdatedAdmissionCheck")
        await job.edit({"metadata": {"annotations": {"usher/scheduling-failure": said}}})
        await job.start(checks={"nodes": []})
        await eventually(lambda: usher.logs("step", key=f"jobs.batch/{namespace}/checked", step="start"))
        written = b"".join(file.read_bytes() for file in redis.folder.glob("appendonlydir/*"))
        logged = usher.output

    assert event["message"] == f"nodes: {said}"
    assert f"{namespace}/checked".encode() in written
    assert SECRET.encode() not in written
    assert SECRET not in logged
