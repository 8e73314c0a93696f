"""Servers inside the benchmark's own process, trusted by the sandbox's authority."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from worker.sandbox.pki import Authority
from worker.sandbox.process import LOOPBACK, free_port

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


@asynccontextmanager
async def serve(authority: Authority, handler: Handler) -> AsyncIterator[str]:
    """Yields the URL."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*authority.issue("bench", LOOPBACK))
    server = web.Server(handler, access_log=None, handler_cancellation=True)
    runner, port = web.ServerRunner(server, shutdown_timeout=0.1), free_port()
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls, backlog=1024).start()
        yield f"https://{LOOPBACK}:{port}"
    finally:
        await runner.cleanup()
