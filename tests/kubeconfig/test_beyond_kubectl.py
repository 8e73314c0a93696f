"""What a process that runs for weeks needs, and one call of kubectl cannot show."""

import asyncio
import os
import sys
import time
from datetime import UTC, datetime
from subprocess import PIPE

import psutil
import pytest

from tests.kubeconfig.files import WHO, certificate_of, config, credential, id_token, plugin, who
from worker.errors import UsherError
from worker.kube.client import connect
from worker.kube.credentials import Login
from worker.kube.errors import Unreachable
from worker.kube.kubeconfig import find_target
from worker.kube.proxy import proxy_for
from worker.kube.transport import open_transport

PRINTS_ANSWER = plugin("sh", "-c", "echo >> runs; cat answer")


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("worker.kube.transport.RELOAD_PAUSE_SECONDS", 0)


@pytest.fixture
def pod(world, write, home, monkeypatch):
    write("account/token", "first")
    write("account/namespace", "own")
    write("account/ca.crt", world.authority.cert.read_bytes())
    monkeypatch.setattr("worker.kube.kubeconfig.SERVICE_ACCOUNT", home / "account")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(world.b.port))


def in_seconds(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()


async def test_a_pod_follows_its_token_and_its_authority(pod, world, write):
    write("account/ca.crt", world.stranger.cert.read_bytes())
    async with open_transport() as transport:
        with pytest.raises(Unreachable, match="verify failed"):
            await who(transport)
        write("account/ca.crt", world.authority.cert.read_bytes())
        assert await who(transport) == {"server": "b", "authorization": "Bearer first"}
        for token, used in (("", "first"), ("second", "second")):
            write("account/token", token)
            await transport.renew()
            assert (await who(transport))["authorization"] == f"Bearer {used}"


def test_a_pods_account_serves_only_where_nothing_else_was_asked_for(pod, world, write, monkeypatch):
    blank = write(".kube/config", config(world, current=""))
    assert (find_target().server, find_target().namespace) == (world.b.url, "own")
    for options in ({"context": "gone"}, {"kubeconfig": str(blank)}, {"kubeconfig": "gone"}):
        with pytest.raises(UsherError, match="cannot find a cluster"):
            find_target(**options)
    assert find_target(context="c").server == world.a.url
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    assert find_target().server == f"https://[::1]:{world.b.port}"


@pytest.mark.parametrize("change", ["use-context", "set-cluster", "emptied"])
async def test_a_running_process_never_moves_to_another_cluster(world, write, change):
    write(".kube/config", config(world))
    other = config(world, world.b, {"token": "other"}, name="d", current="d")
    changed = {
        "use-context": other
        | {key: other[key] + config(world)[key] for key in ("clusters", "users", "contexts")},
        "set-cluster": config(world, world.b, {"token": "other"}),
        "emptied": "",
    }
    async with open_transport() as transport:
        write(".kube/config", changed[change])
        await transport.renew()
        assert await who(transport) == {"server": "a", "authorization": "Bearer t"}


async def test_a_replaced_certificate_is_shown_though_a_connection_is_open(world, write):
    def show(pair):
        write(
            ".kube/config",
            config(world, user={"client-certificate": str(pair.cert), "client-key": str(pair.key)}),
        )

    show(world.alice)
    async with open_transport() as transport:
        assert (await who(transport))["certificate"] == "alice"
        tls = transport.credentials.tls
        await transport.renew()
        assert transport.credentials.tls is tls
        show(world.bob)
        await transport.renew()
        assert (await who(transport))["certificate"] == "bob"


@pytest.mark.parametrize(("lasts", "runs"), [(None, 1), (3600, 1), (30, 2)])
async def test_a_plugin_runs_again_only_near_its_expiry(world, write, home, lasts, runs):
    write(".kube/config", config(world, user=PRINTS_ANSWER))
    write("answer", credential(token="t", expirationTimestamp=lasts and in_seconds(lasts)))
    async with open_transport() as transport:
        await who(transport)
        await transport.renew()
    assert (home / "runs").read_text() == "\n" * runs


async def test_what_has_expired_is_not_sent(world, write):
    write(".kube/config", config(world, user=PRINTS_ANSWER))
    write("answer", credential(**certificate_of(world.alice), expirationTimestamp=in_seconds(-1)))
    async with open_transport() as transport:
        write("answer", credential(**certificate_of(world.bob)))
        assert (await who(transport))["certificate"] == "bob"


async def test_a_burst_of_401s_runs_the_plugin_once_and_its_failure_is_told(world, write, home):
    write(".kube/config", config(world, user=PRINTS_ANSWER))
    write("answer", credential(token="revoked"))
    world.a.revoked.add("Bearer revoked")
    async with open_transport() as transport:
        write("answer", credential(token="next"))
        assert {
            each["authorization"] for each in await asyncio.gather(*(who(transport) for _ in range(8)))
        } == {"Bearer next"}
        assert (home / "runs").read_text() == "\n" * 2
        world.a.revoked.add("Bearer next")
        (home / "answer").unlink()
        with pytest.raises(Unreachable, match=r"401.*plugin sh exited with status 1"):
            await transport.send(WHO)


async def test_a_plugin_has_a_deadline_and_is_heard(world, write, home, monkeypatch, capfd):
    monkeypatch.setattr("worker.kube.exec_plugin.PLUGIN_SECONDS", 1)
    write(
        ".kube/config",
        config(world, user=plugin("sh", "-c", "echo Log in >&2; echo $$ > pid; exec sleep 600")),
    )
    with pytest.raises(UsherError, match="gave no answer in 1 s"):
        await Login().load()
    assert capfd.readouterr().err == "Log in\n"
    assert not psutil.pid_exists(int((home / "pid").read_text()))


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"cluster": {"proxy-url": "socks5://127.0.0.1:1"}}, "SOCKS"),
        ({"cluster": {"server": "https://me:hunter2@127.0.0.1:1"}}, "a login in its server's URL"),
        ({"user": {"auth-provider": {"name": "oidc", "config": {"id-token": id_token(1)}}}}, "refreshing"),
    ],
)
async def test_what_only_kubectl_can_do_is_refused_by_name(world, write, fields, named):
    write(".kube/config", config(world, **fields))
    with pytest.raises(UsherError, match=f"{named}.* not supported") as refusal:
        await Login().load()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("namespace", "used"), [("ml", "ml"), ("", "default"), (None, "default")])
async def test_the_contexts_namespace_and_the_servers_path(world, write, namespace, used):
    cluster = {"server": f"{world.a.url}/clusters/one/"}
    write(".kube/config", config(world, cluster=cluster, context={"namespace": namespace}))
    async with connect() as kube:
        assert kube.default_namespace == used
        assert (await kube.get_path("/who"))["path"] == "/clusters/one/who"


@pytest.mark.parametrize(
    ("rule", "exempt", "proxied"),
    [
        ("Corp.example", ["corp.example", "api.corp.example"], ["megacorp.example"]),
        (".corp.example", ["api.corp.example"], ["corp.example"]),
        ("*.corp.example", ["api.corp.example"], ["corp.example"]),
        ("corp.example:443", ["api.corp.example"], ["corp.example:6443"]),
        ("fd00::/8,[fe00::1]:443", ["[fd00::1]", "[fe00::1]"], ["[fe00::2]", "10.0.0.1"]),
        ("", ["localhost", "[::1]"], ["corp.example"]),
    ],
)
def test_no_proxy_by_name(home, monkeypatch, rule, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example")
    monkeypatch.setenv("NO_PROXY", rule)
    assert [host for host in exempt + proxied if proxy_for(f"https://{host}", "")] == proxied


@pytest.mark.parametrize("command", [["doctor"], ["uninstall", "--yes"]])
async def test_the_cluster_is_named_before_anything_is_asked(world, write, request, command):
    write(".kube/config", config(world, user=plugin("sh", "-c", "echo Log in >&2; false")))
    env = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "worker", *command, "-o", "json", env=env, stdout=PIPE, stderr=PIPE
    )
    output, errors = await process.communicate()
    assert errors.decode().splitlines()[:2] == [f'Cluster: context "c", server {world.a.url}', "Log in"]
    assert b"Cluster:" not in output
