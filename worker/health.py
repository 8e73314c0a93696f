"""`/metrics`, `/healthz` and `/readyz`, and the HTTP server that carries them."""

import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from aiohttp import web

from worker import metrics
from worker.errors import UsherError

log = structlog.get_logger()

Obstacles = Callable[[], list[str]]


def health_routes(obstacles: Obstacles) -> list[web.RouteDef]:
    """`obstacles` says why the process cannot do its work now; none means ready.

    Liveness needs no such test: every task runs in one task group, so a task that dies ends the process,
    and a loop that hangs answers nothing.
    """

    async def serve_metrics(_: web.Request) -> web.Response:
        body, content_type = metrics.exposition()
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        reasons = obstacles()
        return web.Response(status=503 if reasons else 200, text="\n".join(reasons or ["ok"]) + "\n")

    return [web.get("/metrics", serve_metrics), web.get("/healthz", healthz), web.get("/readyz", readyz)]


@asynccontextmanager
async def serving(app: web.Application, listen: str, tls: ssl.SSLContext | None = None) -> AsyncIterator[int]:
    """Serve on `HOST:PORT`, and yield the port. With no host, serve on every interface."""
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise UsherError(f"--listen {listen!r} is not HOST:PORT. Write it like 127.0.0.1:8080.")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host.strip("[]") or None, int(port), ssl_context=tls).start()
        except OSError as error:
            raise UsherError(
                f"cannot listen on {listen}: {error.strerror}. Choose another --listen."
            ) from error
        bound: int = runner.addresses[0][1]
        log.info("listening", host=host, port=bound)
        yield bound
    finally:
        await runner.cleanup()
