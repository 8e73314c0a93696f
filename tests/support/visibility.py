"""A real Kueue that serves its visibility API, through the API server's aggregation layer."""

from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.kueue import kueue_manager, plane_with_pods, require_certificate
from worker.kube.client import connect
from worker.kube.resources import KUEUE_GROUP, KUEUE_VERSION, Resource
from worker.sandbox.objects import an_object
from worker.sandbox.pki import Authority
from worker.sandbox.process import LOOPBACK, free_port
from worker.sandbox.status import is_true

GROUP = f"visibility.{KUEUE_GROUP}"
API_SERVICES = Resource("apiregistration.k8s.io", "v1", "apiservices", "APIService")
SERVICES = Resource("", "v1", "services", "Service")


@asynccontextmanager
async def plane_with_visibility(folder, **config):
    require_certificate(Path("/visibility"))
    authority, port = Authority(folder), free_port()
    proxy = authority.issue("front-proxy")
    flags = [
        f"--requestheader-client-ca-file={authority.cert}",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        f"--proxy-client-cert-file={proxy.cert}",
        f"--proxy-client-key-file={proxy.key}",
    ]
    config |= {
        "gates": {"VisibilityOnDemand": True},
        "visibilityServer": {"bindAddress": LOOPBACK, "bindPort": port},
    }
    async with (
        plane_with_pods(*flags, kueue=False) as plane,
        connect(str(plane.kubeconfig)) as kube,
        kueue_manager(plane, kube, **config) as manager,
    ):
        spec = {"type": "ExternalName", "externalName": "localhost"}
        await kube.create(SERVICES, "default", an_object(SERVICES, "visibility", spec=spec))
        spec = {
            "group": GROUP,
            "version": KUEUE_VERSION,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": True,
            "service": {"namespace": "default", "name": "visibility", "port": port},
        }
        name = f"{KUEUE_VERSION}.{GROUP}"
        await kube.create(API_SERVICES, "", an_object(API_SERVICES, name, spec=spec))

        async def available():
            return is_true(await kube.get(API_SERVICES, "", name), "Available")

        await manager.until(available, "serve its visibility API")
        yield plane
