import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.pure.podset.saved import a_workload
from tests.support import unique
from tests.support.cluster import SERVICE_ACCOUNTS, eventually, service_account_token
from worker.api import keys
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.resources import WORKLOADS, Resource
from worker.sandbox.objects import an_object

RBAC = "rbac.authorization.k8s.io"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# The pages ask again after 2 s, and the tests wait for that dozens of times.
HURRY = "const later = setTimeout; window.setTimeout = (run, ms) => later(run, ms === 2000 ? 200 : ms)"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
async def ui(start_usher):
    async with start_usher("ui", confined=False) as process:
        yield process


@pytest.fixture(scope="module")
async def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield browser
        await browser.close()


@pytest.fixture
async def page(browser, ui):
    """It must load nothing from elsewhere, throw nothing and break no rule of its policy."""
    page, faults = await browser.new_page(base_url=ui.url, viewport={"width": 1000, "height": 500}), []
    page.set_default_timeout(60_000)
    page.on("request", lambda request: request.url.startswith(ui.url) or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    await page.add_init_script(HURRY)
    await page.request.get(ui.link("/healthz"))  # For the cookie.
    yield page
    await page.close()
    assert faults == []


@pytest.fixture
def make_workload(kube, namespace):
    """As some other integration would write it."""

    async def make(name="train", owner=None, **parts):
        workload = a_workload(name, **parts)
        workload["metadata"] = {"name": name}
        if owner:
            reference = {field: owner["metadata"][field] for field in ("name", "uid")}
            reference |= {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
            workload["metadata"] |= {
                "ownerReferences": [reference],
                "labels": {keys.JOB_UID: reference["uid"]},
            }
        await kube.create(WORKLOADS, namespace, workload)
        return await kube.patch(
            WORKLOADS, namespace, name, {"status": workload["status"]}, subresource="status"
        )

    return make


@pytest.fixture
async def viewer(plane, kube, namespace):
    """The kubeconfig of someone who may read this namespace's Workloads, and nothing else."""
    role, binding = (Resource(RBAC, "v1", f"{kind.lower()}s", kind) for kind in ("Role", "RoleBinding"))
    rule = {"apiGroups": [WORKLOADS.group], "resources": ["workloads"], "verbs": ["get", "list", "watch"]}
    grant = {
        "subjects": [{"kind": "ServiceAccount", "name": "viewer"}],
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "viewer"},
    }
    for resource, fields in ((SERVICE_ACCOUNTS, {}), (role, {"rules": [rule]}), (binding, grant)):
        await kube.create(resource, namespace, an_object(resource, "viewer", **fields))
    token = await service_account_token(kube, namespace, "viewer")
    path = plane.write_kubeconfig(unique("viewer"), {"token": token})
    path.write_text(path.read_text().replace("- context:\n", f"- context:\n    namespace: {namespace}\n"))

    async def granted():
        try:
            return await own.items(WORKLOADS, namespace) is not None
        except ApiError:
            return False

    async with connect(str(path)) as own:
        await eventually(granted)
    return path
