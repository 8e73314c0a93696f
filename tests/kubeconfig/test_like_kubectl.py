"""With the same files and environment, Usher and kubectl reach the same server as the same user."""

import asyncio
import json
import os
from subprocess import DEVNULL, PIPE

import pytest
import yaml

from tests.kubeconfig.files import V1, certificate_of, config, credential, data, id_token, plugin, who
from worker.errors import UsherError
from worker.kube.transport import open_transport
from worker.sandbox.programs import find_program

A = {"server": "a", "authorization": "Bearer t"}
B = A | {"server": "b"}
ALICE = {"server": "a", "certificate": "alice"}
NO_FILE = {"certificate-authority": None}


@pytest.fixture(scope="module")
async def program():
    return await find_program("kubectl")


@pytest.fixture
def kubectl(program, home):
    async def kubectl(**options):
        """None if it fails, or only guesses at a server."""
        flags = [f"--{name}={value}" for name, value in options.items()]
        process = await asyncio.create_subprocess_exec(
            program, "get", "--raw=/who", *flags, stdin=DEVNULL, stdout=PIPE
        )
        output, _ = await process.communicate()
        seen = None if process.returncode else json.loads(output)
        return None if seen == {"server": "guessed"} else seen

    return kubectl


async def usher(**options):
    async with open_transport(**options) as transport:
        return await who(transport)


@pytest.fixture
def agree(kubectl, write, monkeypatch):
    async def agree(expected, *files, **options):
        """`expected` is what the server saw, or a part of Usher's refusal. A file of None is missing."""
        if files:
            names = [f"{number}/config" for number in range(len(files))]
            for name, content in zip(names, files, strict=True):
                if content is not None:
                    write(name, content)
            monkeypatch.setenv("KUBECONFIG", os.pathsep.join(names))
        if isinstance(expected, dict):
            assert (await kubectl(**options), await usher(**options)) == (expected, expected)
            return
        assert await kubectl(**options) is None
        with pytest.raises(UsherError) as refusal:
            await usher(**options)
        assert expected in str(refusal.value)
        assert "hunter2" not in str(refusal.value)

    return agree


def with_user(fields):
    return lambda w: [config(w, user=fields(w) if callable(fields) else fields)]


def with_cluster(fields):
    return lambda w: [config(w, cluster=fields(w))]


def echoing(output, **fields):
    return with_user(lambda w: plugin("echo", output(w) if callable(output) else output, **fields))


def as_yaml(w):
    return yaml.safe_dump(config(w))


def alice(w):
    return {"client-certificate-data": data(w.alice.cert), "client-key-data": data(w.alice.key)}


CASES = {
    "the first current-context": (A, lambda w: [config(w), config(w, w.b, name="d", current="d")]),
    "the first that is not blank": (
        B,
        lambda w: [config(w, current=""), config(w, w.b, name="d", current="d")],
    ),
    "the first entry of a name": (A, lambda w: [config(w), config(w, w.b, {"token": "other"})]),
    "entries are not blended": (A, lambda w: [config(w), config(w, user={"as": "root"})]),
    "parts from several files": (
        B,
        lambda w: [
            {key: value} for key, value in config(w, w.b).items() if key not in ("kind", "apiVersion")
        ],
    ),
    "missing and empty files": (A, lambda w: [None, "", "# nothing\n", "{}", config(w)]),
    "nulls": (
        A,
        lambda w: ["clusters: null\nusers:\ncurrent-context:", config(w, context={"namespace": None})],
    ),
    "a broken file among good ones": ("1/config: line", lambda w: [config(w), "token: hunter2\na: [b"]),
    "a broken entry that is not used": (A, lambda w: [config(w), config(w, user={"as-uid": "1"}, name="d")]),
    "no file": ("no such file", lambda w: [None]),
    "a blank current-context": ("no current-context", lambda w: [config(w, current="")]),
    "an unknown context": ('no context "gone"', lambda w: [config(w, current="gone")]),
    "a blank context": (
        "names no cluster",
        lambda w: [config(w) | {"contexts": [{"name": "c", "context": None}]}],
    ),
    "an unknown cluster": ('no cluster "gone"', lambda w: [config(w, context={"cluster": "gone"})]),
    "an unknown user": ('no user "gone"', lambda w: [config(w, context={"user": "gone"})]),
    "a name twice": ("more than one user", lambda w: [config(w) | {"users": config(w)["users"] * 2}]),
    "another kind": ("holds a Pod", lambda w: [config(w) | {"kind": "Pod"}]),
    "a wrong type": ("$.token", with_user({"token": ["hunter2"]})),
    "UTF-16 and CRLF": (A, lambda w: [as_yaml(w).replace("\n", "\r\n").encode("utf-16")]),
    "a BOM": (A, lambda w: [as_yaml(w).encode("utf-8-sig")]),
    "a second document": (A, lambda w: [yaml.safe_dump_all([config(w), config(w, w.b)])]),
    "a slash after the server": (A, with_cluster(lambda w: {"server": w.a.url + "/"})),
    "no credentials without TLS": (
        {"server": "plain", "impersonate-user": "eve"},
        lambda w: [config(w, w.plain, {"token": "t", "as": "eve"})],
    ),
    "no scheme, and no user": (
        {"server": "plain"},
        lambda w: [
            config(w, cluster={"server": w.plain.url.removeprefix("http://")}, context={"user": "gone"})
        ],
    ),
    "an authority's data": (
        A,
        with_cluster(lambda w: NO_FILE | {"certificate-authority-data": data(w.authority.cert)}),
    ),
    "two authorities": (
        "both certificate-",
        with_cluster(lambda w: {"certificate-authority-data": data(w.authority.cert)}),
    ),
    "another authority": (
        "verify failed",
        with_cluster(lambda w: {"certificate-authority": str(w.stranger.cert)}),
    ),
    "no authority": ("verify failed", with_cluster(lambda w: NO_FILE)),
    "a missing authority": ("gone.crt", with_cluster(lambda w: {"certificate-authority": "gone.crt"})),
    "insecure": (A, with_cluster(lambda w: NO_FILE | {"insecure-skip-tls-verify": True})),
    "insecure with an authority": (
        "insecure-skip",
        with_cluster(lambda w: {"insecure-skip-tls-verify": True}),
    ),
    "tls-server-name": (
        A | {"server": "named"},
        lambda w: [config(w, w.named, cluster={"tls-server-name": "api.example"})],
    ),
    "another server's name": ("mismatch", lambda w: [config(w, w.named)]),
    "a certificate": (ALICE, with_user(alice)),
    "a certificate and a token": (A | ALICE, with_user(lambda w: alice(w) | {"token": "t"})),
    "a certificate with no key": ("no client-key", with_user(lambda w: alice(w) | {"client-key-data": ""})),
    "another's key": ("PEM pair", with_user(lambda w: alice(w) | {"client-key-data": data(w.bob.key)})),
    "a missing tokenFile": ("gone", with_user({"tokenFile": "gone"})),
    "a token for a missing tokenFile": (A, with_user({"tokenFile": "gone", "token": "t"})),
    "a token of two lines": ("line break", with_user({"token": "hunter2\nx"})),
    "a password": (A | {"authorization": "Basic bWU6cHc="}, with_user({"username": "me", "password": "pw"})),
    "a password and a token": ("both a token", with_user({"username": "me", "token": "hunter2"})),
    "an id-token": (
        A | {"authorization": f"Bearer {id_token(2**32)}"},
        with_user(
            {
                "auth-provider": {
                    "name": "oidc",
                    "config": {"id-token": id_token(2**32), "client-id": "c", "idp-issuer-url": "none"},
                }
            }
        ),
    ),
    "a provider that is gone": (
        "auth-provider azure is not supported",
        with_user({"auth-provider": {"name": "azure"}}),
    ),
    "impersonation": (
        A
        | {
            "impersonate-user": "zoë",
            "impersonate-uid": "7",
            "impersonate-group": "x,y",
            "impersonate-extra-acme.io%2fteam": "p,q",
        },
        with_user(
            {
                "token": "t",
                "as": "zoë",
                "as-uid": "7",
                "as-groups": ["x", "y"],
                "as-user-extra": {"acme.io/team": ["p", "q"]},
            }
        ),
    ),
    "groups with no user": ("no `as`", with_user({"token": "t", "as-groups": ["x"]})),
    "a plugin's token": (A, echoing(credential(token="t"))),
    "a plugin's certificate": (ALICE, echoing(lambda w: credential(**certificate_of(w.alice)))),
    "a plugin of v1beta1": (
        A,
        echoing(credential(f"{V1}beta1", token="t"), apiVersion=f"{V1}beta1", interactiveMode=None, env=None),
    ),
    "a plugin of v1alpha1": ("v1alpha1, which is not supported", echoing("", apiVersion=f"{V1}alpha1")),
    "a plugin that answers in another version": ("answered in", echoing(credential(f"{V1}beta1", token="t"))),
    "a plugin that prints something else": ("no ExecCredential", echoing("hunter2: [")),
    "a plugin that gives nothing": ("neither", echoing(credential())),
    "a plugin that gives half a pair": ("only one", echoing(credential(clientKeyData="hunter2"))),
    "a plugin that needs a terminal": (
        "not a terminal",
        echoing(credential(token="t"), interactiveMode="Always"),
    ),
    "a plugin that fails": ("status 1", with_user(plugin("false", "hunter2"))),
    "a missing plugin": ("Get it here", with_user(plugin("./gone", installHint="Get it\nhere."))),
    "a token outranks a plugin": (A, with_user(plugin("false") | {"token": "t"})),
    "a certificate outranks a plugin": (ALICE, with_user(lambda w: plugin("false") | alice(w))),
}


@pytest.mark.parametrize(("expected", "files"), CASES.values(), ids=list(CASES))
async def test_files(agree, world, expected, files):
    await agree(expected, *files(world))


async def test_options_outrank_the_variable_which_outranks_the_home(agree, world, write):
    write(".kube/config", config(world))
    await agree(A)
    await agree(B, config(world, world.b), config(world, name="d"))
    await agree(A, context="d")
    await agree(B, context="")
    await agree('no context "gone"', context="gone")
    await agree(A, kubeconfig=".kube/config")
    await agree("no such file", kubeconfig="gone")


async def test_each_path_is_relative_to_the_file_that_has_it(agree, world, write):
    write("1/ca.crt", world.authority.cert.read_bytes())
    write("2/keys/alice.crt", world.alice.cert.read_bytes())
    write("2/keys/alice.key", world.alice.key.read_bytes())
    write("token", "t\n")
    user = {"client-certificate": "keys/alice.crt", "client-key": "./keys/alice.key", "tokenFile": "../token"}
    whole = config(world, user=user | {"token": "outranked"}, cluster={"certificate-authority": "ca.crt"})
    await agree(A | ALICE, whole | {"clusters": [], "users": []}, whole | {"users": []}, whole)


@pytest.mark.parametrize("provide", [False, True])
async def test_what_a_plugin_is_told(agree, kubectl, world, write, home, monkeypatch, provide):
    monkeypatch.setenv("INHERITED", "i")
    monkeypatch.setenv("OWN", "outranked")
    script = 'printf "%s" "$KUBERNETES_EXEC_INFO" > info\necho "$INHERITED $OWN $1" > rest\necho "$2"'
    write("0/bin/login", f"#!/bin/sh\n{script}")
    env = [{"name": "OWN", "value": "o"}]
    user = plugin("bin/login", "a $b", credential(token="t"), env=env, provideClusterInfo=provide)
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}]
    cluster = {"server": world.named.url, "tls-server-name": "api.example", "extensions": extensions}
    await agree(A | {"server": "named"}, config(world, user=user, cluster=cluster))
    told = []
    for client in (kubectl, usher):
        await client()
        told.append((json.loads((home / "info").read_text()), (home / "rest").read_text()))
    assert told[0] == told[1]
    assert ("cluster" in told[1][0]["spec"]) == provide
    assert told[1][1] == "i o a $b\n"


# 0.0.0.0 leads to this machine's servers, yet Go does not count it as loopback, which is never proxied.
PROXIES = {
    "HTTPS_PROXY": (True, "0.0.0.0", {"HTTPS_PROXY": "http://{proxy}"}),
    "in lower case, with no scheme": (True, "0.0.0.0", {"https_proxy": "{proxy}"}),
    "upper case first": (True, "0.0.0.0", {"HTTPS_PROXY": "{proxy}", "https_proxy": "{guarded}"}),
    "HTTP_PROXY": (False, "0.0.0.0", {"HTTP_PROXY": "{proxy}", "ALL_PROXY": "{proxy}"}),
    "loopback": (False, "127.0.0.1", {"HTTPS_PROXY": "{proxy}"}),
    "an exempt address": (False, "0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": ".svc, 0.0.0.0"}),
    "an exempt range": (False, "0.0.0.0", {"HTTPS_PROXY": "{proxy}", "no_proxy": "0.1.0.0/8"}),
    "an exempt port": (False, "0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "0.0.0.0:{port}"}),
    "all exempt": (False, "0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "x,*"}),
    "others exempt": (True, "0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "10.0.0.0/8,0.0.0.0:1,.0,"}),
    "proxy-url": (
        True,
        "127.0.0.1",
        {"proxy-url": "http://{proxy}", "HTTPS_PROXY": "{guarded}", "NO_PROXY": "*"},
    ),
}


@pytest.mark.parametrize(("proxied", "host", "settings"), PROXIES.values(), ids=list(PROXIES))
async def test_proxies(kubectl, world, write, monkeypatch, proxied, host, settings):
    values = {"proxy": world.proxy.address, "guarded": world.guarded.address, "port": world.a.port}
    settings = {name: value.format(**values) for name, value in settings.items()}
    cluster = {"server": f"https://{host}:{world.a.port}", "proxy-url": settings.pop("proxy-url", None)}
    write(".kube/config", config(world, cluster=cluster))
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    for client in (kubectl, usher):
        world.proxy.asked.clear()
        assert await client() == A
        assert bool(world.proxy.asked) == proxied, client
        assert "Bearer" not in str(world.proxy.asked)


async def test_a_proxys_password_is_used_and_never_shown(agree, world):
    await agree(A, config(world, cluster={"proxy-url": f"http://me:hunter2@{world.guarded.address}"}))
    await agree("407", config(world, cluster={"proxy-url": f"http://you:hunter2@{world.guarded.address}"}))
    await agree("proxy-url is not a URL", config(world, cluster={"proxy-url": "http://me:hunter2@[::1"}))
