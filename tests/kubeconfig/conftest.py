"""Servers that answer with who they are and who asked, a proxy, and a home in which to write kubeconfigs."""

import asyncio
import json
import os
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import SimpleNamespace

import pytest
from aiohttp import web

from worker.sandbox.pki import Authority
from worker.sandbox.process import LOOPBACK


class Mirror:
    """Refuses the tokens in `revoked`."""

    def __init__(self, name, authority, hosts):
        self.name, self.revoked, self.tls = name, set(), None
        if hosts:
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.cert)
            self.tls.verify_mode = ssl.CERT_OPTIONAL
            self.tls.load_cert_chain(*authority.issue(name, *hosts))

    async def answer(self, request):
        if not request.path.endswith("/who"):
            return web.Response(status=404)
        if request.headers.get("Authorization") in self.revoked:
            return web.json_response({"message": "Unauthorized"}, status=401)
        seen = {"server": self.name}
        for name in request.headers:
            if name.lower().startswith(("authorization", "impersonate-")):
                seen[name.lower()] = ",".join(request.headers.getall(name))
        if peer := request.transport.get_extra_info("peercert"):
            seen["certificate"] = dict(each[0] for each in peer["subject"])["commonName"]
        if request.path != "/who":
            seen["path"] = request.path
        return web.json_response(seen)


@asynccontextmanager
async def mirror(name, authority, *hosts):
    served = Mirror(name, authority, hosts)
    runner = web.ServerRunner(web.Server(served.answer, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, 0, ssl_context=served.tls).start()
        served.port = runner.addresses[0][1]
        served.url = f"{'https' if hosts else 'http'}://{LOOPBACK}:{served.port}"
        yield served
    finally:
        await runner.cleanup()


@asynccontextmanager
async def tunnel_to(port, login=None):
    """A proxy that leads to that port on loopback, whatever it is asked for. It notes each CONNECT."""
    asked = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        asked.append(head)
        if login and f"Basic {login}" not in head:
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        answers, questions = await asyncio.open_connection(LOOPBACK, port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, questions), copy(answers, writer))

    async with await asyncio.start_server(connect, LOOPBACK, 0) as server:
        yield SimpleNamespace(address=f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}", asked=asked)


@pytest.fixture(scope="module")
async def world(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("authority"))
    hosts = {
        "a": (LOOPBACK, "0.0.0.0"),
        "b": (LOOPBACK,),
        "named": ("api.example",),
        "plain": (),
        "guessed": (),
    }
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        servers = {name: await enter(mirror(name, authority, *hosts[name])) for name in hosts}
        yield SimpleNamespace(
            authority=authority,
            stranger=Authority(tmp_path_factory.mktemp("stranger")),
            alice=authority.issue("alice"),
            bob=authority.issue("bob"),
            proxy=await enter(tunnel_to(servers["a"].port)),
            guarded=await enter(tunnel_to(servers["a"].port, login="bWU6aHVudGVyMg==")),  # me:hunter2
            **servers,
        )


@pytest.fixture
def home(tmp_path, world, monkeypatch):
    """The working directory too. Nothing of the machine's own settings is left in the environment."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBE", "USHER_", "POD_NAMESPACE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_MASTER", world.guessed.url)  # In place of kubectl's localhost:8080.
    monkeypatch.chdir(tmp_path)
    world.proxy.asked.clear()
    world.guarded.asked.clear()
    return tmp_path


@pytest.fixture
def write(home):
    def write(name, content):
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)
        return path

    return write
