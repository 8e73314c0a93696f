"""A proxy in front of the API server, which a test can make misbehave."""

import asyncio
import ssl
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from tests.support import unique
from worker.sandbox.process import LOOPBACK
from worker.sandbox.waiting import until

_FORWARDED = ("Accept", "Authorization", "Content-Type")


@dataclass(eq=False)
class Call:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    at: float = field(default_factory=time.monotonic)
    silent: bool = False
    cut: bool = False

    @property
    def verb(self):
        if self.method != "GET":
            return self.method.lower()
        return "watch" if "watch" in self.query else "list" if "limit" in self.query else "get"

    def about(self, resource):
        return resource.plural in self.path.split("/")


def refusal(code, message="the proxy refuses", retry_after=None):
    status = {"kind": "Status", "status": "Failure", "code": code, "message": message}
    headers = {"Retry-After": str(retry_after)} if retry_after else {}
    return web.json_response(status, status=code, headers=headers)


class Proxy:
    def __init__(self, upstream, session):
        self.calls = []
        self.watches = {}  # The open ones: each call's reply from the API server.
        self._upstream, self._session = upstream, session
        self._rules = []

    @contextmanager
    def ruled_by(self, rule):
        """`await rule(call)` comes first. It may answer for the server, or change or delay the call."""
        self._rules.append(rule)
        try:
            yield
        finally:
            self._rules.remove(rule)

    def seen(self, verb, resource, since=0):
        return [
            call for call in self.calls if call.verb == verb and call.about(resource) and call.at >= since
        ]

    async def silence(self, resource):
        """The open watches of a resource pass no more bytes, and do not end. Later ones work."""
        for call in await until(
            lambda: [each for each in self.watches if each.about(resource)], "a watch", 300
        ):
            call.silent = True

    def cut_watches(self):
        for call, reply in self.watches.items():
            call.cut = True
            reply.close()

    async def forward(self, call):
        async with self._send(call) as reply:
            headers = {
                name: reply.headers[name] for name in ("Content-Type", "Retry-After") if name in reply.headers
            }
            return web.Response(status=reply.status, body=await reply.read(), headers=headers)

    async def handle(self, request):
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        call = Call(request.method, request.path, dict(request.query), headers, await request.read())
        self.calls.append(call)
        try:
            for rule in list(self._rules):
                if (answer := await rule(call)) is not None:
                    return answer
            return await (self._stream(call, request) if call.verb == "watch" else self.forward(call))
        except aiohttp.ClientError:
            return web.Response(status=502, text="Bad Gateway")

    def _send(self, call):
        url = self._upstream + call.path
        return self._session.request(
            call.method, url, params=call.query, headers=call.headers, data=call.body or None
        )

    async def _stream(self, call, request):
        async with self._send(call) as reply:
            response = web.StreamResponse(status=reply.status)
            self.watches[call] = reply
            try:
                with suppress(aiohttp.ClientError, ConnectionError):
                    await response.prepare(request)
                    async for chunk in reply.content.iter_any():
                        if not call.silent:
                            await response.write(chunk)
            finally:
                del self.watches[call]
        if call.silent and not call.cut:
            await asyncio.Event().wait()  # Until the client hangs up.
        return response


@asynccontextmanager
async def proxy_to(plane, user=None):
    """Its `kubeconfig` leads through it: as the administrator, or else as `user`."""
    tls = ssl.create_default_context(cafile=plane.authority.cert)
    if user is None:
        tls.load_cert_chain(plane.folder / "admin.crt", plane.folder / "admin.key")
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls, limit=0),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=["Accept-Encoding"],
    ) as session:
        proxy = Proxy(plane.api_server.url, session)
        server = web.Server(proxy.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        try:
            own = None
            if user:  # Credentials go only over TLS.
                own = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                own.load_cert_chain(*plane.authority.issue(unique("proxy"), LOOPBACK))
            await web.TCPSite(runner, LOOPBACK, 0, ssl_context=own).start()
            url = f"{'https' if own else 'http'}://{LOOPBACK}:{runner.addresses[0][1]}"
            proxy.kubeconfig = plane.write_kubeconfig(unique("proxy"), user or {}, url)
            yield proxy
        finally:
            await runner.cleanup()
