"""Keep credentials fresh and connections open, so that a start waits for no exec plugin and no handshake.

HTTP/1.1 takes a connection for each request in flight, and opening one costs several starts' worth of CPU.
"""

import asyncio
from contextlib import suppress
from typing import NoReturn

import structlog

from worker.kube.errors import Unreachable
from worker.kube.transport import KEEPALIVE_SECONDS, TOKEN_SECONDS, HttpTransport

log = structlog.get_logger()

ROUND_SECONDS = min(KEEPALIVE_SECONDS, TOKEN_SECONDS) - 10
MOST_CONNECTIONS = 64


class Standby:
    def __init__(self, transport: HttpTransport, connections: int) -> None:
        self._transport = transport
        has_handshakes = transport.credentials.host.startswith("https:")
        self._connections = min(connections, MOST_CONNECTIONS) if has_handshakes else 0

    async def open_connections(self) -> None:
        """Pings that are sent together each take an idle connection, or open one."""
        if not self._connections:
            return
        with suppress(Unreachable):  # The watches report it.
            if (code := await self._transport.ping()) != 200:
                log.info("connections are opened on demand: a proxy refuses OPTIONS *", code=code)
                self._connections = 0
            pings = [self._transport.ping() for _ in range(self._connections - self._transport.in_flight)]
            await asyncio.gather(*pings, return_exceptions=True)

    async def keep_current(self) -> NoReturn:
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            await self._transport.renew()
            await self.open_connections()
