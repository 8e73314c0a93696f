"""A validating webhook that holds updates of Jobs, as a loaded cluster does, or denies them."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial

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


Verdict = Callable[[], Awaitable[bool]]


def held_updates(lab: Lab, milliseconds: int) -> AbstractAsyncContextManager[None]:
    """The first Job must exist."""
    if not milliseconds:
        return nullcontext()
    return reviewed_updates(lab, partial(asyncio.sleep, milliseconds / 1000, True), NAMESPACE, job_name(0))


@asynccontextmanager
async def reviewed_updates(
    lab: Lab, allows: Verdict, namespace: str, name: str, **fields: object
) -> AsyncIterator[None]:
    """`fields` add to the webhook's own. The named Job must exist, and be among those that it is shown."""
    called = asyncio.Event()

    async def review(request: web.BaseRequest) -> web.Response:
        called.set()
        body = msgspec.json.decode(await request.read())
        asked = body.pop("request")
        body["response"] = {"uid": asked["uid"], "allowed": asked["dryRun"] or await allows()}
        return web.json_response(body)

    async def in_force() -> bool:
        headers = {"Content-Type": "application/merge-patch+json"}
        await lab.api.send(
            HttpRequest("PATCH", JOBS.path(namespace, name), {"dryRun": "All"}, headers, b"{}")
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
            **fields,
        }
        await lab.kube.create(_WEBHOOKS, "", an_object(_WEBHOOKS, "delay", webhooks=[webhook]))
        try:
            await until(in_force, "the API server to call the webhook")
            yield
        finally:
            await lab.kube.delete(_WEBHOOKS, "", "delay")
