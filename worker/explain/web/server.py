"""The routes of `usher ui`. They use the viewer's credentials, so each wants this run's token."""

import asyncio
import ipaddress
import re
import secrets
import signal
from collections.abc import Mapping
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from worker.errors import UsherError
from worker.explain.gather import gather
from worker.explain.model import explanation_of
from worker.explain.sources import ClusterSource, forbidden
from worker.explain.target import NotFound, Target
from worker.explain.web.index import Index
from worker.explain.web.listing import Listing
from worker.explain.web.pages import page
from worker.health import health_routes, serving
from worker.kinds.kind import Kind
from worker.kube.client import Kube, connect
from worker.kube.discovery import require_kueue

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_NAME = "[a-z0-9][-.a-z0-9]*"


async def serve(
    listen: str, kubeconfig: str | None, context: str | None, kinds: Mapping[str, Kind], namespace: str
) -> None:
    """Until SIGINT or SIGTERM."""
    if not _is_loopback(listen):
        raise UsherError(
            f"--listen {listen} is not on loopback, and these pages use your credentials over plain HTTP. "
            "Listen on 127.0.0.1:PORT, and reach it through a tunnel."
        )
    async with connect(kubeconfig, context) as kube:
        await require_kueue(kube)
        index, token = Index(kube, namespace), secrets.token_urlsafe(32)
        async with (
            serving(_application(kube, kinds, index, token), listen) as port,
            asyncio.TaskGroup() as tasks,
        ):
            following = tasks.create_task(index.keep_current())
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, following.cancel)
            print(f"Open http://{listen.rpartition(':')[0]}:{port}/?token={token}", flush=True)


def _application(kube: Kube, kinds: Mapping[str, Kind], index: Index, token: str) -> web.Application:
    source = ClusterSource(kube)

    async def workloads(request: web.Request) -> web.Response:
        return page("list.html", index=index, listing=Listing(index.rows(), request.query))

    async def workload(request: web.Request) -> web.Response:
        namespace, name = request.match_info["namespace"], request.match_info["name"]
        try:
            facts = await gather(source, kinds, namespace, Target("workload", name))
        except UsherError as error:
            status = 404 if isinstance(error, NotFound) else 403 if forbidden(error) else 502
            return page("message.html", status, title=name, message=str(error))
        return page("workload.html", it=explanation_of(facts))

    def obstacles() -> list[str]:
        return [str(index.failure)] if index.failure else [] if index.loaded else ["listing Workloads"]

    app = web.Application(middlewares=[_only_from_loopback, _only_with(token)])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(health_routes(obstacles))
    app.router.add_get("/", workloads)
    app.router.add_get(f"/workloads/{{namespace:{_NAME}}}/{{name:{_NAME}}}", workload)
    app.router.add_static("/static", Path(__file__).with_name("static"))
    return app


@web.middleware
async def _only_from_loopback(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site could point a name of its own at 127.0.0.1, and read the pages as its own."""
    if not _is_loopback(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text="This Host is refused. Open the page as localhost or 127.0.0.1.\n")
    return await handler(request)


def _only_with(token: str) -> Middleware:
    """Every user of this host can reach loopback."""

    def is_it(given: str) -> bool:
        return given.isascii() and secrets.compare_digest(given, token)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A browser has one jar for all the ports of a host, and two runs must not sign each other out.
        cookie = "usher-token-" + "".join(re.findall(r":(\d+)$", request.host))
        if is_it(request.cookies.get(cookie, "")):
            return await handler(request)
        if not is_it(request.query.get("token", "")):
            raise web.HTTPUnauthorized(text="Open the whole URL that `usher ui` printed, with its token.\n")
        response = await handler(request)
        response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        return response

    return check


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _is_loopback(address: str) -> bool:
    """Any port will do, as a tunnel has its own."""
    host = re.sub(r":\d+$", "", address).strip("[]")
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
