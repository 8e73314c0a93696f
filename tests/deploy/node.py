"""Run the installed Deployments on loopback, with their own arguments, Secrets and accounts."""

import base64
import ssl
import sys
from contextlib import AsyncExitStack, asynccontextmanager

from tests.deploy.helm import HOME, run
from tests.support import unique
from tests.support.cluster import service_account_token
from tests.webhook.harness import Webhook
from worker.kube.resources import CONFIG_MAPS, PODS, Resource
from worker.sandbox.objects import an_object
from worker.sandbox.process import LOOPBACK, START_SECONDS, free_port
from worker.sandbox.redis_server import redis_server
from worker.sandbox.usher import Usher

DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
SECRETS = Resource("", "v1", "secrets", "Secret")
SERVICES = Resource("", "v1", "services", "Service")
CONFIGURATIONS = [
    Resource("admissionregistration.k8s.io", "v1", f"{kind.lower()}s", kind)
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
]


async def secret(kube, name):
    data = (await kube.get(SECRETS, HOME, name))["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


async def template_of(kube, component):
    return (await kube.get(DEPLOYMENTS, HOME, f"usher-{component}"))["spec"]["template"]


class SecureUsher(Usher):
    """The API server checks its certificate. A kubelet's probe does not."""

    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    url, get, request = Webhook.url, Webhook.get, Webhook.request


class Node:
    def __init__(self, plane, kube):
        self._plane, self._kube = plane, kube
        self._redis_port = None

    @asynccontextmanager
    async def running(self, *roles):
        """Yields each role's process, once all are ready."""
        async with self._redis(), AsyncExitStack() as stack:
            processes = {role: await self._process(role) for role in roles}
            for process in processes.values():
                process.spawn()
                stack.callback(process.kill)
            for process in processes.values():
                await process.until(process.ready, "be ready", START_SECONDS)
            yield processes

    async def run_to_its_end(self, job):
        """Gives what its pod printed, once it is clear that the API server would take that pod."""
        pod = job["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        await self._kube.create(PODS, HOME, an_object(PODS, unique("job"), spec=pod))
        token = await service_account_token(self._kube, HOME, pod["serviceAccountName"])
        kubeconfig = self._plane.write_kubeconfig(unique("job"), {"token": token})
        return await run(sys.executable, "-m", "worker", *container["args"], f"--kubeconfig={kubeconfig}")

    @asynccontextmanager
    async def _redis(self):
        (container,) = (await template_of(self._kube, "redis"))["spec"]["containers"]
        variables = {f"$({name})": value for name, value in (await self._environment(container)).items()}
        async with redis_server(*(variables.get(arg, arg) for arg in container["args"])) as server:
            self._redis_port = server.port
            yield server

    async def _process(self, role):
        pod = (await template_of(self._kube, role))["spec"]
        (container,) = pod["containers"]
        root = self._plane.folder / unique(role)
        root.mkdir()
        await self._mount(pod, root)
        token = await service_account_token(self._kube, HOME, pod["serviceAccountName"])
        port = free_port()
        if role == "webhook":
            await self._route_webhook_to(port)
        return (SecureUsher if role == "webhook" else Usher)(
            *(arg.replace("=/etc/", f"={root}/etc/") for arg in container["args"]),
            f"--listen={LOOPBACK}:{port}",
            kubeconfig=self._plane.write_kubeconfig(root.name, {"token": token}),
            log_file=root / "log",
            env=await self._environment(container),
        )

    async def _environment(self, container):
        variables = {}
        for entry in container.get("env", ()):
            source = entry["valueFrom"]["secretKeyRef"]
            value = (await secret(self._kube, source["name"]))[source["key"]]
            here = f"@{LOOPBACK}:{self._redis_port}"
            variables[entry["name"]] = value.replace(f"@usher-redis.{HOME}.svc:6379", here)
        return variables

    async def _mount(self, pod, root):
        volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
        for mount in pod["containers"][0].get("volumeMounts", ()):
            volume = volumes[mount["name"]]
            if "secret" in volume:
                files = await secret(self._kube, volume["secret"]["secretName"])
            else:
                files = (await self._kube.get(CONFIG_MAPS, HOME, volume["configMap"]["name"]))["data"]
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            for name, text in files.items():
                (folder / name).write_text(text)

    async def _route_webhook_to(self, port):
        """Through an ExternalName, the API server still checks the Service's name against the caBundle."""
        alias = {"type": "ExternalName", "externalName": LOOPBACK}
        await self._kube.patch(SERVICES, HOME, "usher-webhook", {"spec": alias})
        for resource in CONFIGURATIONS:
            hooks = (await self._kube.get(resource, "", "00-usher"))["webhooks"]
            for hook in hooks:
                hook["clientConfig"]["service"]["port"] = port
            await self._kube.patch(resource, "", "00-usher", {"webhooks": hooks})
