"""An API server that answers at once: copies of the specimen for Jobs and Workloads, and no checks.

It serves one watcher. Whatever Usher reads only as it starts is passed on to the real server.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from aiohttp import web

from bench.lab import Lab
from bench.specimen import Stage, number_of
from worker.api import keys
from worker.kube.transport import HttpRequest

_LISTED_AT = 1
_VERSION = b"VERSION"
_JSON = "application/json"
# In the annotation usher/applied. It is a digest of the Workload's uid, so no copy can share the specimen's.
_ADMISSION = re.compile(rb'(?<=admission\\":\\")\w+')


class Stub:
    def __init__(self, lab: Lab, owners: int) -> None:
        self.requests: Counter[str] = Counter()
        self._api, self._copy, self._owners = lab.api, lab.specimen.copy, owners
        self._listed = {"jobs": _text(lab.specimen.queued), "workloads": _text(lab.specimen.reserved)}
        self._admitted, self._started = _text(lab.specimen.admitted), _text(lab.specimen.started)
        self._unsent: dict[str, asyncio.Queue[bytes]] = {plural: asyncio.Queue() for plural in self._listed}
        self._version = _LISTED_AT

    def admit(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._change("workloads", number, self._admitted)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "OPTIONS":  # A ping, which a real server does not count either.
            return web.Response()
        last = request.path.rpartition("/")[2]
        if keys.UNLABELLED in request.query.get("labelSelector", ""):  # It has no such job.
            last = ""
        if "watch" in request.query:
            return await self._watch(request, self._unsent.get(last, asyncio.Queue()))
        self.requests["LIST" if "limit" in request.query else request.method] += 1
        body = await request.read()
        if request.method == "PATCH":
            (admission,) = _ADMISSION.findall(body)
            self._change("jobs", number_of(last), _ADMISSION.sub(admission, self._started))
            body = b'{"metadata":{"resourceVersion":"%d"}}' % self._version
        elif not last:
            body = msgspec.json.encode({"metadata": {"resourceVersion": str(_LISTED_AT)}, "items": []})
        elif last in self._listed:
            body = self._page(last, int(request.query.get("continue", 0)), int(request.query["limit"]))
        elif request.method == "GET":
            reply = await self._api.send(HttpRequest("GET", request.path, request.query, {}))
            return web.Response(status=reply.code, body=reply.body, content_type=_JSON)
        return web.Response(body=body, content_type=_JSON)

    def _change(self, plural: str, number: int, text: bytes) -> None:
        self._version += 1
        obj = self._object(text, number, self._version)
        self._unsent[plural].put_nowait(b'{"type":"MODIFIED","object":%s}\n' % obj)

    def _object(self, text: bytes, number: int, version: int) -> bytes:
        return self._copy(text, number).replace(_VERSION, b"%d" % version)

    def _page(self, plural: str, first: int, limit: int) -> bytes:
        end = min(first + limit, self._owners)
        metadata = {"resourceVersion": str(_LISTED_AT), "continue": str(end) if end < self._owners else ""}
        items = [msgspec.Raw(self._object(self._listed[plural], n, _LISTED_AT)) for n in range(first, end)]
        return msgspec.json.encode({"metadata": metadata, "items": items})

    async def _watch(self, request: web.BaseRequest, unsent: asyncio.Queue[bytes]) -> web.StreamResponse:
        response = web.StreamResponse()
        await response.prepare(request)
        deadline = asyncio.get_running_loop().time() + int(request.query["timeoutSeconds"])
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout_at(deadline):
                    event = await unsent.get()
                await response.write(event)
        return response


def _text(stage: Stage) -> bytes:
    metadata = stage.served["metadata"] | {"resourceVersion": _VERSION.decode()}
    return msgspec.json.encode(stage.served | {"metadata": metadata})
