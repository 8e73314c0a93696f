"""`usher webhook` as a real process, registered with the API server as docs/webhook.md says.

    async with registered_webhook(plane, kube, namespace_selector, "jobs.batch", "rayjobs.ray.io") as webhook:
        ...

Only the namespaces that `namespace_selector` picks reach it. The plane's admin is trusted.
"""

import base64
import re
import ssl
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import msgspec
import yaml

from tests.support import unique
from tests.support.cluster import eventually
from worker.kube.errors import ApiError
from worker.kube.resources import NAMESPACES, Resource
from worker.kube.transport import HttpRequest
from worker.sandbox.objects import a_namespace
from worker.sandbox.process import LOOPBACK
from worker.sandbox.usher import Usher

MANUAL = Path(__file__).parents[2] / "docs" / "webhook.md"


class Webhook(Usher):
    def __init__(self, plane, *args, pair=None, kubeconfig=None):
        name = unique("webhook")
        self.pair = pair or plane.authority.issue(name, LOOPBACK)
        self.tls = ssl.create_default_context(cafile=plane.authority.cert)
        super().__init__(
            "webhook",
            *("--tls-cert", self.pair.cert, "--tls-key", self.pair.key, *args),
            kubeconfig=kubeconfig or plane.kubeconfig,
            log_file=plane.folder / f"{name}.log",
        )

    @property
    def url(self):
        return f"https://{LOOPBACK}:{self.port}"

    async def get(self, path):
        return await self.request("GET", path)

    async def request(self, method, path, **options):
        await self.until(lambda: self.port, "listen")
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, self.url + path, ssl=self.tls, **options) as response,
        ):
            return response.status, await response.text()


@asynccontextmanager
async def registered_webhook(
    plane, kube, namespace_selector, *kinds, args=(), trusted="admin", configurations=None, **options
):
    """`kinds` are `plural.group`; `args` adds to the command line, such as `--kind-file F`."""
    async with (
        Webhook(plane, "--kinds", ",".join(kinds), "--trusted-user", trusted, *args, **options) as webhook,
        registration(plane, kube, webhook, namespace_selector, kinds, configurations),
    ):
        yield webhook


@asynccontextmanager
async def registration(plane, kube, webhook, namespace_selector, kinds, configurations=None):
    """Yields once the API server calls the webhook, and ends once it no longer does.

    `configurations` are a chart's, in place of the manual's.
    """
    made = []
    try:
        for configuration in configurations or _documented_for(namespace_selector, kinds):
            name, entries = unique("00-usher"), configuration["webhooks"]
            configuration["metadata"] = {"name": name}
            configuration["webhooks"] = [_served(entry, plane, webhook) for entry in (*entries, _probe(name))]
            kind = configuration["kind"]
            resource = Resource("admissionregistration.k8s.io", "v1", f"{kind.lower()}s", kind)
            await kube.create(resource, "", configuration)
            made.append((resource, name))
        await eventually(lambda: _probes_end(kube, made, "the server could not find the requested resource"))
        yield
    finally:
        for resource, name in made:
            await kube.delete(resource, "", name)
        await eventually(lambda: _probes_end(kube, made, "unheard"))


def kubeconfig_of(plane, user, group=None):
    pair = plane.authority.issue(user, "user.test", group=group)
    files = {"client-certificate": str(pair.cert), "client-key": str(pair.key)}
    return plane.write_kubeconfig(unique("user"), files)


def documented_configurations():
    (text,) = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    return yaml.safe_load(text)["items"]


def _documented_for(namespace_selector, kinds):
    for configuration in documented_configurations():
        entries = [_aimed(entry, namespace_selector, kinds) for entry in configuration["webhooks"]]
        unwanted = () if "pods" in kinds else ("plain.pods.usher", "others.pods.usher")
        yield configuration | {"webhooks": [entry for entry in entries if entry["name"] not in unwanted]}


def _aimed(entry, namespace_selector, kinds):
    selector = entry["namespaceSelector"] | {"matchLabels": dict([namespace_selector.split("=")])}
    rules = entry["rules"]
    if rules[0]["resources"] != ["pods"]:
        names = (kind.partition(".") for kind in kinds)
        part = "/scale" if rules[0]["resources"][0].endswith("/scale") else ""
        rules = [
            rules[0] | {"resources": [plural + part], "apiGroups": [group]} for plural, _, group in names
        ]
    return entry | {"namespaceSelector": selector, "rules": rules}


def _served(entry, plane, webhook):
    authority = base64.b64encode(plane.authority.cert.read_bytes()).decode()
    url = webhook.url + entry["clientConfig"]["service"]["path"]
    return entry | {"clientConfig": {"url": url, "caBundle": authority}, "timeoutSeconds": 30}


def _probe(name):
    """For one imaginary namespace, to a route that is not there: the 404 shows that it was called."""
    return {
        "name": "probe.tests.usher",
        "clientConfig": {"service": {"path": "/probe"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "objectSelector": {"matchLabels": {"probe": name}},
        "rules": [
            {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"]}
        ],
    }


async def _probes_end(kube, made, ending):
    return all([(await _probe_outcome(kube, name)).endswith(ending) for _, name in made])


async def _probe_outcome(kube, name):
    body = msgspec.json.encode(a_namespace(name, {"probe": name}))
    request = HttpRequest(
        "POST", NAMESPACES.path(), {"dryRun": "All"}, {"Content-Type": "application/json"}, body
    )
    try:
        await kube.call("create", "namespaces", request)
    except ApiError as error:
        return error.message
    return "unheard"
