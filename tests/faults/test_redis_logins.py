"""TLS, passwords, ACL users and Sentinel, as far as the first answer. No error repeats a login."""

from urllib.parse import quote

import pytest

from tests.faults.sentinel import SERVICE, sentinel_group
from worker.sandbox.pki import Authority
from worker.sandbox.process import LOOPBACK, Process, free_port
from worker.sandbox.redis_server import redis_server
from worker.stream.connection import StreamError, connect
from worker.stream.keyspace import Keyspace

USER, PASSWORD = "alice", "open/sesame@#1"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"


async def refusal_of(url):
    with pytest.raises(StreamError) as raised:
        async with connect(url) as client:
            await Keyspace(client, "usher:{test}", []).run("relist", [""])
    message = str(raised.value)
    assert not [word for word in (USER, "open", "sesame") if word in message]
    return message


@pytest.mark.parametrize(
    ("login", "settings", "cause"),
    [
        (LOGIN, ["--user", USER, "on", ">another", "+@all"], "invalid username-password"),
        (LOGIN, ["--user", USER, "on", f">{PASSWORD}"], "no permissions"),
        (LOGIN, ["--user", USER, "on", f">{PASSWORD}", "+ping", "~*"], "no permissions"),
        (LOGIN, ["--rename-command", "HELLO", "", "--rename-command", "AUTH", ""], "unknown command"),
        (f"{USER}:{PASSWORD}", [], "percent-encoded"),
        (f"{USER}:1/sesame", [], "percent-encoded"),
        ("", ["--requirepass", PASSWORD], "uthenticat"),
    ],
    ids=["wrong password", "no rights", "too few rights", "no login command", "bare", "like a port", "none"],
)
async def test_a_refused_login_gives_the_cause_and_not_the_login(login, settings, cause):
    async with redis_server(*settings) as server:
        assert cause in await refusal_of(f"redis://{login}@{LOOPBACK}:{server.port}")


@pytest.mark.parametrize(("host", "signer"), [(LOOPBACK, "stranger"), ("elsewhere.example", "trusted")])
async def test_a_certificate_must_be_the_authoritys_and_for_the_host(tls_redis, tmp_path, host, signer):
    authorities = {}
    for name in ("trusted", "stranger"):
        (tmp_path / name).mkdir()
        authorities[name] = Authority(tmp_path / name)
    async with tls_redis(authorities[signer].issue("redis", host)) as server:
        url = f"rediss://{LOGIN}@{server.tls_address}?ssl_ca_certs={authorities['trusted'].cert}"
        assert "certificate verify failed" in await refusal_of(url)


async def test_sentinel_and_its_primary_each_have_their_password():
    async with sentinel_group("sesame", "open") as group:
        url = f"redis+sentinel://:sesame@{LOOPBACK}:{group.sentinel.port}/{SERVICE}/2"
        async with connect(f"{url}?sentinel_password=open") as client:
            assert (await client.client_info())["db"] == 2
        assert "No master found" in await refusal_of(f"{url}?sentinel_password=opens")


async def test_sentinel_with_tls_client_certificates_and_users(tls_redis, tmp_path):
    authority, port = Authority(tmp_path), free_port()
    pair, mine = authority.issue("redis", LOOPBACK), authority.issue("usher")
    mutual = ["--tls-ca-cert-file", str(authority.cert), "--tls-auth-clients", "yes"]
    async with tls_redis(pair, *mutual, "--user", USER, "on", f">{PASSWORD}", "+@all") as primary:
        config = tmp_path / "sentinel.conf"
        config.write_text(f"""
            bind {LOOPBACK}
            port 0
            tls-port {port}
            tls-cert-file {pair.cert}
            tls-key-file {pair.key}
            tls-ca-cert-file {authority.cert}
            tls-replication yes
            user default off
            user bob on >word +@all
            sentinel monitor {SERVICE} {primary.tls_address.replace(":", " ")} 1
        """)
        async with Process(
            "sentinel", [primary.command[0], config, "--sentinel"], tmp_path / "log"
        ) as sentinel:
            await sentinel.until(lambda: "+monitor" in sentinel.output, "monitor")
            tls = f"ssl_ca_certs={authority.cert}&ssl_certfile={mine.cert}&ssl_keyfile={mine.key}"
            hosts = f"{LOOPBACK}:{primary.port},{LOOPBACK}:{port}"  # The first is no Sentinel.
            url = f"rediss+sentinel://{LOGIN}@{hosts}/{SERVICE}?{tls}&sentinel_username=bob&sentinel_password=word"
            async with connect(url) as client:
                assert await client.acl_whoami() == USER


async def test_a_unix_socket():
    async with (
        redis_server("--unixsocket", "redis.sock") as server,
        connect(f"unix://{server.folder}/redis.sock") as client,
    ):
        assert "U" in (await client.client_info())["flags"]
