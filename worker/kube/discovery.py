"""Ask the API server what it serves."""

from urllib.parse import quote

from worker.errors import UsherError
from worker.kube.client import Kube
from worker.kube.resources import KUEUE_GROUP, NAMESPACES, WORKLOADS, Resource


async def discover(kube: Kube, name: str) -> Resource | None:
    """Find `plural.group` in the most preferred version that serves it."""
    plural, _, group = name.partition(".")
    versions = ["v1"]
    if group:
        found = await kube.get_path(f"/apis/{quote(group, safe='')}")
        versions = [entry["version"] for entry in found["versions"]] if found else []
    for version in versions:
        served = await kube.get_path(Resource(group, version, "", "").path())
        for entry in (served or {}).get("resources") or ():
            if entry["name"] == plural:
                return Resource(group, version, plural, entry["kind"])
    return None


async def require_kueue(kube: Kube) -> None:
    served = await kube.get_path(Resource(KUEUE_GROUP, WORKLOADS.version, "", "").path())
    if not any(entry["name"] == WORKLOADS.plural for entry in (served or {}).get("resources") or ()):
        raise UsherError(
            f"the cluster has no Kueue CRDs that serve Workloads as {WORKLOADS.api_version}. "
            "Install Kueue 0.15 or later."
        )


async def cluster_identity(kube: Kube) -> str:
    namespace = await kube.get(NAMESPACES, "", "kube-system")
    if namespace is None:
        raise UsherError("the cluster has no kube-system namespace yet. Wait until the API server is ready.")
    return str(namespace["metadata"]["uid"])
