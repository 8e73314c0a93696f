"""Bytes to and from the API server. Nothing here retries, but for one new try with new credentials."""

import asyncio
import dataclasses
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, Protocol

import aiohttp
from yarl import URL

from worker.errors import UsherError
from worker.kube.credentials import Credentials, load_credentials
from worker.kube.errors import Unreachable

REQUEST_SECONDS = 30
PING_SECONDS = 5
KEEPALIVE_SECONDS = 60  # The API server closes an idle connection after 90.
TOKEN_SECONDS = 60  # How often client-go, too, reads its token file again.
RELOAD_PAUSE_SECONDS = 1  # An exec plugin is a process: a burst of 401s runs it once.
LONGEST_LINE = 2**24  # etcd's 1.5 MB, were every byte escaped to six.


class Request(NamedTuple):
    method: str
    path: str
    params: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes | None = None


class Reply(NamedTuple):
    code: int
    body: bytes
    retry_after: float = 0.0


class Transport(Protocol):
    """Both methods raise `Unreachable` when no answer comes."""

    async def send(self, request: Request) -> Reply: ...

    def stream(self, request: Request, silence: float, pace: float = 0) -> AsyncGenerator[Reply]:
        """Yield each line of a 200 as its own reply, or the one reply that refuses the request.

        Once it has yielded all that has arrived, it lets more gather for `pace` seconds.
        """


class _Pool(aiohttp.TCPConnector):
    def drop_idle(self) -> None:
        for connections in self._conns.values():
            for connection, _ in connections:
                connection.abort()


class HttpTransport:
    def __init__(self, credentials: Credentials, reload: Callable[[], Awaitable[Credentials]]) -> None:
        self.credentials = credentials
        self.in_flight = 0  # Watches aside.
        self._reload = reload
        self._loaded_at = time.monotonic()
        self._reloading = asyncio.Lock()
        # Callers bound their own concurrency; a limit here would queue starts behind watches.
        self._pool = _Pool(limit=0, keepalive_timeout=KEEPALIVE_SECONDS)
        self._session = aiohttp.ClientSession(
            connector=self._pool,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"usher/{version('kueue-usher')}"},
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: Request) -> Reply:
        self.in_flight += 1
        try:
            async with await self._open(request, aiohttp.ClientTimeout(total=REQUEST_SECONDS)) as response:
                return await _whole(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from error
        finally:
            self.in_flight -= 1

    async def ping(self) -> int:
        """The status of `OPTIONS *`, which Go's HTTP server answers before any Kubernetes code runs."""
        host = URL(self.credentials.host)
        url = URL.build(scheme=host.scheme, authority=host.raw_authority, path="*", encoded=True)
        try:
            async with self._session.options(
                url, allow_redirects=False, timeout=aiohttp.ClientTimeout(total=PING_SECONDS), **self._route()
            ) as response:
                return (await _whole(response)).code
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from error

    async def stream(self, request: Request, silence: float, pace: float = 0) -> AsyncGenerator[Reply]:
        deadlines = aiohttp.ClientTimeout(total=None, connect=REQUEST_SECONDS, sock_read=silence)
        try:
            async with await self._open(request, deadlines) as response:
                if response.status != 200:
                    yield await _whole(response)
                    return
                content, taken = response.content, 0
                while (line := await content.readline(max_line_length=LONGEST_LINE)).endswith(b"\n"):
                    yield Reply(200, line)
                    taken += len(line)
                    if pace and taken == content.total_bytes:
                        await asyncio.sleep(pace)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from error

    async def _open(self, request: Request, deadlines: aiohttp.ClientTimeout) -> aiohttp.ClientResponse:
        if time.monotonic() - self._loaded_at > TOKEN_SECONDS:
            await self.renew(keep_connections=True)
        used = self.credentials
        response = await self._request(request, deadlines)
        if response.status == 401:
            await self.renew(keep_connections=False)
            if self.credentials is not used:
                response.release()
                response = await self._request(request, deadlines)
        return response

    def _request(
        self, request: Request, deadlines: aiohttp.ClientTimeout
    ) -> Awaitable[aiohttp.ClientResponse]:
        credentials = self.credentials
        identity = {"Authorization": credentials.authorization} if credentials.authorization else {}
        return self._session.request(
            request.method,
            credentials.host + request.path,
            params=request.params,
            headers={**request.headers, **identity},
            data=request.body,
            timeout=deadlines,
            **self._route(),
        )

    def _route(self) -> dict[str, Any]:
        """Requests share connections only if they agree on these."""
        credentials = self.credentials
        return {
            "ssl": credentials.tls,
            "server_hostname": credentials.server_name,
            "proxy": credentials.proxy,
        }

    async def renew(self, *, keep_connections: bool) -> None:
        async with self._reloading:
            if time.monotonic() - self._loaded_at < RELOAD_PAUSE_SECONDS:
                return
            try:
                fresh = await self._reload()
            except UsherError:
                return  # A file caught mid-rotation: the old credentials may still work, or 401 will say so.
            finally:
                self._loaded_at = time.monotonic()
            # The pool is keyed by TLS context, so a new one means new connections.
            self.credentials = (
                dataclasses.replace(fresh, tls=self.credentials.tls) if keep_connections else fresh
            )

    def _unreachable(self, error: Exception) -> Unreachable:
        # What cut one connection has likely cut the rest, and a retry would wait out each in turn.
        self._pool.drop_idle()
        return Unreachable(
            f"cannot reach the API server at {self.credentials.host}: {str(error) or type(error).__name__}. "
            "Check that it is up, and that kubectl reaches it with the same kubeconfig."
        )


@asynccontextmanager
async def open_transport(
    kubeconfig: str | None = None, context: str | None = None
) -> AsyncIterator[HttpTransport]:
    load = partial(load_credentials, kubeconfig, context)
    transport = HttpTransport(await load(), load)
    try:
        yield transport
    finally:
        await transport.close()


async def _whole(response: aiohttp.ClientResponse) -> Reply:
    retry_after = response.headers.get("Retry-After", "")
    return Reply(
        response.status, await response.read(), float(retry_after) if retry_after.isdecimal() else 0.0
    )
