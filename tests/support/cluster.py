"""A control plane with Kueue's CRDs, and ways to wait on it."""

import asyncio
import inspect
import time
from contextlib import asynccontextmanager

from tests.support import SHARED
from worker.kube.client import connect
from worker.kube.resources import EVENTS, Resource
from worker.kube.transport import HttpRequest
from worker.manifests import read_objects
from worker.sandbox.crds import install_crds, minimal_kueue_crds
from worker.sandbox.plane import control_plane

SERVICE_ACCOUNTS = Resource("", "v1", "serviceaccounts", "ServiceAccount")


@asynccontextmanager
async def private_plane(*api_server_flags, **options):
    """With Kueue's real CRDs where the test data is at hand, and the minimal ones otherwise."""
    async with control_plane(*api_server_flags, **options) as plane:
        async with connect(str(plane.kubeconfig)) as kube:
            await install_crds(kube, shared_crds("kueue") or minimal_kueue_crds())
        yield plane


def shared_crds(project):
    return [crd for file in sorted((SHARED / "crds" / project).glob("*.yaml")) for crd in read_objects(file)]


async def install_shared_crds(kube, *projects):
    for project in projects:
        crds = shared_crds(project)
        assert crds, f"there are no CRDs for {project}"
        await install_crds(kube, crds)


async def eventually(check, timeout=60, every=0.05):
    """The first true value that `check`, plain or async, gives.

    An AssertionError, KeyError or IndexError also means "not yet". At the timeout, the last one is raised.
    """
    began = time.monotonic()
    while True:
        try:
            value = check()
            if inspect.isawaitable(value):
                value = await value
            assert value, f"{check} still gives {value!r}. If it only asserts, use eventually_passes"
            return value
        except (AssertionError, LookupError):
            if time.monotonic() - began > timeout:
                raise
        # Long waits come with many waiters, whose polling would take the cores from what they wait for.
        await asyncio.sleep(max(every, min(1, (time.monotonic() - began) / 10)))


async def eventually_passes(assertions, **patience):
    """For a function that only asserts, plain or async."""

    async def passed():
        if inspect.isawaitable(result := assertions()):
            await result
        return True

    await eventually(passed, **patience)


async def refreshed(kube, resource, stale):
    """The object as it is now, or None."""
    return await kube.get(resource, stale["metadata"].get("namespace", ""), stale["metadata"]["name"])


async def events_of(kube, owner, reason=None):
    fields = f"involvedObject.uid={owner['metadata']['uid']}" + (f",reason={reason}" if reason else "")
    return await kube.items(EVENTS, owner["metadata"]["namespace"], fields=fields)


async def service_account_token(kube, namespace, name):
    """For an account that exists. Give it to `plane.write_kubeconfig(name, {"token": token})`."""
    path = SERVICE_ACCOUNTS.path(namespace, name, "token")
    request = HttpRequest("POST", path, {}, {"Content-Type": "application/json"}, b"{}")
    return (await kube.call("create", "tokens", request))["status"]["token"]
