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
from worker.explain.queue_reader import USUAL_CONFIG_MAP
from worker.explain.web.board import Board
from worker.explain.web.contact import Contact
from worker.explain.web.index import Index
from worker.explain.web.pages import page
from worker.explain.web.views import Views
from worker.health import Obstacles, health_routes, serving
from worker.kinds.kind import Kind
from worker.kube.client import connect
from worker.kube.discovery import require_kueue
from worker.kube.resources import namespaced_name

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_NAME = "[a-z0-9][-.a-z0-9]*"


async def serve(
    listen: str,
    kubeconfig: str | None,
    context: str | None,
    kinds: Mapping[str, Kind],
    namespace: str,
    config_map: str = USUAL_CONFIG_MAP,
) -> None:
    """Until SIGINT or SIGTERM."""
    if not _is_loopback(listen):
        raise UsherError(
            f"--listen {listen} is not on loopback, and these pages use your credentials over plain HTTP. "
            "Listen on 127.0.0.1:PORT, and reach it through a tunnel."
        )
    namespaced_name(config_map, "--kueue-configmap")
    async with connect(kubeconfig, context) as kube:
        await require_kueue(kube)
        token, stop = secrets.token_urlsafe(32), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        index = Index(kube, kinds, namespace, config_map)
        board, contact = Board(kube, index), Contact(kube, lambda: index.failure)

        def obstacles() -> list[str]:
            return [contact.trouble] if contact.trouble else [] if board.overview else ["listing Workloads"]

        app = _application(Views(kube, index, board, contact), obstacles, token)
        async with serving(app, listen) as port, asyncio.TaskGroup() as tasks:
            loops = (
                index.keep_current(),
                board.keep_current(),
                board.keep_asking_kueue(),
                contact.keep_checking(),
            )
            following = [tasks.create_task(each) for each in loops]
            print(f"Open http://{listen.rpartition(':')[0]}:{port}/?token={token}", flush=True)
            await stop.wait()
            for task in following:
                task.cancel()


def _application(views: Views, obstacles: Obstacles, token: str) -> web.Application:
    unslashed = web.normalize_path_middleware(append_slash=False, remove_slash=True)
    app = web.Application(middlewares=[_only_from_loopback, _only_with(token), unslashed, _not_found])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(health_routes(obstacles))
    app.router.add_get("/", views.workloads)
    app.router.add_get("/queues", views.queues)
    app.router.add_get(f"/queues/{{name:{_NAME}}}", views.queue)
    app.router.add_get(f"/workloads/{{namespace:{_NAME}}}/{{name:{_NAME}}}", views.job)
    app.router.add_get(f"/jobs/{{namespace:{_NAME}}}/{{resource:{_NAME}}}/{{name:{_NAME}}}", views.job)
    app.router.add_static("/static", Path(__file__).with_name("static"))
    return app


@web.middleware
async def _only_from_loopback(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site could point a name of its own at 127.0.0.1, and read the pages as its own."""
    if not _is_loopback(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text="This Host is refused. Open the page as localhost or 127.0.0.1.\n")
    return await handler(request)


@web.middleware
async def _not_found(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return page("message.html", 404, title="No such page", message=f"There is no page at {request.path}.")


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
