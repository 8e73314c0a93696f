"""Connections and credentials are made ready before a start needs them."""

import asyncio
from contextlib import asynccontextmanager

import psutil
import pytest
from aiohttp import web

from bench import https
from tests.faults.proxy import proxy_to
from tests.support import unique
from tests.support.cluster import eventually
from worker.kube.errors import Unreachable
from worker.kube.standby import Standby
from worker.kube.transport import HttpRequest, open_transport

VERSION = HttpRequest("GET", "/version", {}, {})


def ports_open_to(plane, pid=None):
    return {
        each.laddr.port
        for each in psutil.Process(pid).net_connections()
        if each.status == "ESTABLISHED" and each.raddr.port == plane.api_server.port
    }


@asynccontextmanager
async def transport_to(plane, answer, user=None):
    async with https.serve(plane.authority, answer) as url:
        kubeconfig = plane.write_kubeconfig(unique("standby"), user or {"token": "any"}, url)
        async with open_transport(str(kubeconfig)) as transport:
            yield transport


async def test_a_burst_opens_no_connection(plane):
    others = ports_open_to(plane)
    async with open_transport(str(plane.kubeconfig)) as transport:
        standby = Standby(transport, 8)
        await standby.open_connections()
        ready = ports_open_to(plane) - others
        assert len(ready) == 8
        await standby.open_connections()
        await asyncio.gather(*(transport.send(VERSION) for _ in range(8)))
        assert ports_open_to(plane) - others == ready


async def test_a_worker_is_ready_with_its_connections_open(plane, start_usher):
    async with start_usher("run", "--concurrency", "30") as usher:
        assert len(ports_open_to(plane, usher.pid)) >= 30


async def test_busy_connections_are_not_doubled(plane):
    peers, held, release = set(), [], asyncio.Event()

    async def answer(request):
        peers.add(request.transport.get_extra_info("peername"))
        if request.method == "GET":
            held.append(request)
            await release.wait()
        return web.Response()

    async with transport_to(plane, answer) as transport:
        busy = asyncio.gather(*(transport.send(VERSION) for _ in range(5)))
        await eventually(lambda: len(held) == 5)
        await Standby(transport, 8).open_connections()
        release.set()
        await busy
    assert len(peers) == 8


async def test_a_proxy_that_refuses_pings_is_asked_once(plane):
    asked = []

    async def refuse(request):
        asked.append((request.method, request.raw_path))
        return web.Response(status=405)

    async with transport_to(plane, refuse) as transport:
        standby = Standby(transport, 8)
        for _ in range(2):
            await standby.open_connections()
    assert asked == [("OPTIONS", "*")]


async def test_without_tls_nothing_is_sent(plane):
    async with proxy_to(plane) as proxy, open_transport(str(proxy.kubeconfig)) as transport:
        await Standby(transport, 8).open_connections()
        await transport.send(VERSION)
    assert [call.path for call in proxy.calls] == [VERSION.path]


@pytest.mark.parametrize("first", ["request", "watch", "ping"])
async def test_one_dead_connection_condemns_the_idle_ones(plane, monkeypatch, first):
    peers, dead = set(), set()

    async def answer(request):
        peers.add(peer := request.transport.get_extra_info("peername"))
        if peer in dead or "watch" in request.query:  # A watch has a connection of its own.
            await asyncio.Event().wait()  # Until the client hangs up.
        return web.Response()

    async with transport_to(plane, answer) as transport:
        await Standby(transport, 8).open_connections()
        dead |= peers
        attempts = {
            "request": lambda: transport.send(VERSION),
            "watch": lambda: anext(transport.stream(VERSION._replace(params={"watch": "true"}), silence=0.1)),
            "ping": transport.ping,
        }
        with monkeypatch.context() as hurried:
            hurried.setattr("worker.kube.transport.REQUEST_SECONDS", 0.1)
            hurried.setattr("worker.kube.transport.PING_SECONDS", 0.1)
            with pytest.raises(Unreachable):
                await attempts[first]()
        replies = await asyncio.gather(*(transport.send(VERSION) for _ in range(8)))
    assert [reply.code for reply in replies] == [200] * 8


async def test_each_round_reads_the_token_again_though_pings_fail(plane, tmp_path, monkeypatch):
    monkeypatch.setattr("worker.kube.standby.ROUND_SECONDS", 0.05)
    token = tmp_path / "token"
    token.write_text("old")

    async def hang_up(request):
        request.transport.abort()
        return web.Response()

    async with (
        transport_to(plane, hang_up, {"tokenFile": str(token)}) as transport,
        asyncio.TaskGroup() as tasks,
    ):
        rounds = tasks.create_task(Standby(transport, 8).keep_current())
        token.write_text("new")
        await eventually(lambda: transport.credentials.authorization == "Bearer new")
        rounds.cancel()
