"""Bytes to and from the API server. Nothing here retries, but for one new try with new credentials."""

import asyncio
import os
import sys
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, NamedTuple, Protocol

import aiohttp
from yarl import URL

from worker.errors import UsherError
from worker.kube.credentials import Credentials, Login
from worker.kube.errors import Unreachable
from worker.text import printable

# The API server gives up on a write after 34 s. Were Usher the first to, a slow webhook would pass for a dead
# connection, and cost every other job its open one.
REQUEST_SECONDS = 40
PING_SECONDS = 5
KEEPALIVE_SECONDS = 60  # The API server closes an idle connection after 90.
TOKEN_SECONDS = 60  # How often client-go, too, reads its token file again.
RELOAD_PAUSE_SECONDS = 1  # An exec plugin is a process: a burst of 401s runs it once.
LONGEST_LINE = 2**24  # etcd's 1.5 MB, were every byte escaped to six.

_USER_AGENT = f"usher/{version('kueue-usher')}"


class HttpRequest(NamedTuple):
    method: str
    path: str
    params: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes | None = None
    most_bytes: int = 0  # Of the reply, if there is a limit. A longer one is cut off, with `TooLong`.


class TooLong(Exception):
    pass


class Reply(NamedTuple):
    code: int
    body: bytes
    retry_after: float = 0.0


class Transport(Protocol):
    """Both methods raise `Unreachable` when no answer comes."""

    async def send(self, request: HttpRequest) -> Reply: ...

    def stream(self, request: HttpRequest, silence: float) -> AsyncGenerator[Reply]:
        """Yield each line of a 200 as its own reply, or the one reply that refuses the request."""


def _session(*, keep_alive: bool) -> aiohttp.ClientSession:
    # Callers bound their own concurrency.
    connector = (
        aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEPALIVE_SECONDS)
        if keep_alive
        else aiohttp.TCPConnector(limit=0, force_close=True)
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": _USER_AGENT},
    )


class _Pool:
    """Open connections that can be given up all at once, while the requests in flight finish."""

    def __init__(self) -> None:
        self._current = _session(keep_alive=True)
        self._users: Counter[aiohttp.ClientSession] = Counter()

    @asynccontextmanager
    async def session(self) -> AsyncIterator[aiohttp.ClientSession]:
        session = self._current
        self._users[session] += 1
        try:
            yield session
        finally:
            self._users[session] -= 1
            if session is not self._current and not self._users[session]:
                del self._users[session]
                await session.close()

    async def start_over(self) -> None:
        if not self._current.closed:
            async with self.session():
                self._current = _session(keep_alive=True)

    async def close(self) -> None:
        for session in {self._current, *self._users}:
            await session.close()


class HttpTransport:
    def __init__(self, login: Login, credentials: Credentials) -> None:
        self.login = login
        self.credentials = credentials
        self.in_flight = 0  # Watches aside.
        self._loaded_at = time.monotonic()
        self._doubted = False
        self._reload_failure: UsherError | None = None
        self._reloading = asyncio.Lock()
        self._pool = _Pool()
        self._watches = _session(keep_alive=False)  # Apart, so that none keeps a pool that was given up.

    async def close(self) -> None:
        await self._pool.close()
        await self._watches.close()

    async def send(self, request: HttpRequest) -> Reply:
        self.in_flight += 1
        try:
            deadlines = aiohttp.ClientTimeout(total=REQUEST_SECONDS)
            async with (
                self._pool.session() as session,
                await self._open(session, request, deadlines) as response,
            ):
                return await _whole(response, request.most_bytes)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise await self._unreachable(error) from error
        finally:
            self.in_flight -= 1

    async def ping(self) -> int:
        """The status of `OPTIONS *`, which Go's HTTP server answers before any Kubernetes code runs."""
        host = URL(self.credentials.host)
        url = URL.build(scheme=host.scheme, authority=host.raw_authority, path="*", encoded=True)
        try:
            async with (
                self._pool.session() as session,
                session.options(
                    url,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(total=PING_SECONDS),
                    **self._route(),
                ) as response,
            ):
                return (await _whole(response)).code
        except (aiohttp.ClientError, TimeoutError) as error:
            raise await self._unreachable(error) from error

    async def stream(self, request: HttpRequest, silence: float) -> AsyncGenerator[Reply]:
        deadlines = aiohttp.ClientTimeout(total=None, connect=REQUEST_SECONDS, sock_read=silence)
        try:
            async with await self._open(self._watches, request, deadlines) as response:
                if response.status != 200:
                    yield await _whole(response)
                    return
                while (line := await response.content.readline(max_line_length=LONGEST_LINE)).endswith(b"\n"):
                    yield Reply(200, line)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise await self._unreachable(error) from error

    async def _open(
        self, session: aiohttp.ClientSession, request: HttpRequest, deadlines: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        old = time.monotonic() - self._loaded_at > TOKEN_SECONDS
        if old or self._doubted or self.credentials.expires <= time.time():
            await self.renew()
        used = self.credentials
        response = await self._request(session, request, deadlines)
        if response.status != 401:
            return response
        await response.read()  # Which frees its connection.
        await self.renew(refused=used)
        if self.credentials != used:
            return await self._request(session, request, deadlines)
        if self._reload_failure:
            raise Unreachable(f"the API server answered 401, and Usher {self._reload_failure}")
        return response

    def _request(
        self, session: aiohttp.ClientSession, request: HttpRequest, deadlines: aiohttp.ClientTimeout
    ) -> Awaitable[aiohttp.ClientResponse]:
        credentials = self.credentials
        headers = [*request.headers.items(), *credentials.impersonation]
        if credentials.authorization:
            headers.append(("Authorization", credentials.authorization))
        return session.request(
            request.method,
            credentials.host + request.path,
            params=request.params,
            headers=headers,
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

    async def renew(self, *, refused: Credentials | None = None) -> None:
        async with self._reloading:
            if refused and refused != self.credentials:
                return
            if time.monotonic() - self._loaded_at < RELOAD_PAUSE_SECONDS:
                return
            try:
                self.credentials = await self.login.reload(refused=bool(refused))
                self._reload_failure = None
            except UsherError as error:
                # A file caught mid-rotation: the old credentials may still work, or a 401 will bring this up.
                self._reload_failure = error
            self._loaded_at, self._doubted = time.monotonic(), False

    async def _unreachable(self, error: Exception) -> Unreachable:
        # What cut one connection has likely cut the rest, and a retry would wait out each in turn.
        await self._pool.start_over()
        self._doubted = True  # It may be that an authority or a client certificate was replaced.
        route = f" through the proxy {URL(proxy).origin()}" if (proxy := self.credentials.proxy) else ""
        return Unreachable(
            f"cannot reach the API server at {self.credentials.host}{route}: {_cause(error)}. "
            "Check that it is up, and that kubectl reaches it with the same kubeconfig."
        )


@asynccontextmanager
async def open_transport(
    kubeconfig: str | None = None, context: str | None = None, *, announce: bool = False
) -> AsyncIterator[HttpTransport]:
    """To `announce` is to name the cluster on standard error, before any plugin runs or request goes out."""
    login = Login(kubeconfig, context)
    if announce:
        print(f"Cluster: {printable(str(login.target))}", file=sys.stderr)
    transport = HttpTransport(login, await login.load())
    try:
        yield transport
    finally:
        await transport.close()


def _cause(error: BaseException) -> str:
    """aiohttp's own texts have a proxy's URL with its password, or the repr of a TLS context."""
    match error:
        case aiohttp.ClientResponseError():
            return f"{error.status} {error.message}"
        case aiohttp.ClientConnectorCertificateError():
            return _cause(error.certificate_error)
        case aiohttp.ClientConnectorError():
            return _cause(error.os_error)
        case ConnectionError(errno=int(number)):
            return os.strerror(number)
        case TimeoutError():
            return "it did not answer in time"
    return str(error) or type(error).__name__


async def _whole(response: aiohttp.ClientResponse, most_bytes: int = 0) -> Reply:
    retry_after = response.headers.get("Retry-After", "")
    body = await (_at_most(response.content, most_bytes) if most_bytes else response.read())
    return Reply(response.status, body, float(retry_after) if retry_after.isdecimal() else 0.0)


async def _at_most(content: aiohttp.StreamReader, most_bytes: int) -> bytes:
    chunks, length = [], 0
    async for chunk in content.iter_any():
        if (length := length + len(chunk)) > most_bytes:
            raise TooLong
        chunks.append(chunk)
    return b"".join(chunks)
