"""A validating webhook that holds every update of a Job, as a loaded cluster does."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from aiohttp import web

from bench import https
from bench.lab import Lab
from bench.specimen import NAMESPACE, job_name
from worker.kube.resources import Resource
from worker.kube.transport import HttpRequest
from worker.sandbox.objects import JOBS, an_object
from worker.sandbox.waiting import until

_WEBHOOKS = Resource(
    "admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"
)


@asynccontextmanager
async def held_updates(lab: Lab, milliseconds: int) -> AsyncIterator[None]:
    """The first Job must exist."""
    if not milliseconds:
        yield
        return
    called = asyncio.Event()

    async def review(request: web.BaseRequest) -> web.Response:
        called.set()
        body = msgspec.json.decode(await request.read())
        body["response"] = {"uid": body.pop("request")["uid"], "allowed": True}
        await asyncio.sleep(milliseconds / 1000)
        return web.json_response(body)

    async def in_force() -> bool:
        headers = {"Content-Type": "application/merge-patch+json"}
        await lab.api.send(
            HttpRequest("PATCH", JOBS.path(NAMESPACE, job_name(0)), {"dryRun": "All"}, headers, b"{}")
        )
        return called.is_set()

    async with https.serve(lab.plane.authority, review) as url:
        rule = {"apiGroups": [JOBS.group], "apiVersions": [JOBS.version], "resources": [JOBS.plural]}
        webhook = {
            "name": "delay.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [{**rule, "operations": ["UPDATE"]}],
            "clientConfig": {
                "url": url,
                "caBundle": b64encode(lab.plane.authority.cert.read_bytes()).decode(),
            },
        }
        await lab.kube.create(_WEBHOOKS, "", an_object(_WEBHOOKS, "delay", webhooks=[webhook]))
        try:
            await until(in_force, "the API server to call the webhook")
            yield
        finally:
            await lab.kube.delete(_WEBHOOKS, "", "delay")
