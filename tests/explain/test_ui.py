import os
import re
import shutil

import aiohttp
import pytest
from playwright.async_api import async_playwright, expect

from tests.pure.podset.saved import ADMITTED, RESERVED, a_check, a_condition, a_template
from tests.support.cluster import eventually
from worker.errors import UsherError
from worker.explain.web.server import serve
from worker.kube.resources import FLAVORS, WORKLOADS

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
FAILED = [*ADMITTED, a_condition("Finished", "FailedToStart", "no")]
MARKUP = '<img src=x onerror="document.title=1"><b id="injected">'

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
    await page.request.get(ui.link("/healthz"))  # For the cookie.
    yield page
    await page.close()
    assert faults == []


async def test_from_the_list_to_a_workload_by_keyboard(page, namespace, make_workload):
    await make_workload("runs")
    await make_workload("fails", conditions=FAILED)
    await make_workload("waits", conditions=[], queueName="other")
    await page.goto(f"/?namespace={namespace}")
    names = page.locator("#workloads a")
    await expect(names).to_have_text(["workload/fails", "workload/waits", "workload/runs"])

    await page.reload()
    await page.get_by_label("Queue").select_option("team")
    await page.get_by_role("button", name="Filter").press("Enter")
    await expect(names).to_have_text(["workload/fails", "workload/runs"])
    await page.get_by_role("link", name="Running 1").press("Enter")
    await expect(names).to_have_text(["workload/runs"])
    await page.get_by_role("link", name="Running 1").focus()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page).to_have_url(f"/workloads/{namespace}/runs")


async def test_the_page_follows_changes_and_leaves_the_reader_alone(page, kube, namespace, make_workload):
    checks = [a_check(name, "Pending", "soon", labels={name: "kept"}) for name in ("nodes", "paid")]
    await make_workload(conditions=[RESERVED], checks=checks)
    await page.goto(f"/workloads/{namespace}/train")
    await expect(page.locator("#summary")).to_contain_text("waiting for admission checks nodes")
    await page.locator("summary").first.press("Enter")
    selected = page.locator("#pod-sets").get_by_text("kept").last
    await selected.scroll_into_view_if_needed()
    await selected.evaluate("node => getSelection().selectAllChildren(node)")
    top = (await selected.bounding_box())["y"]
    assert await page.evaluate("scrollY") > 0

    # A flavor that is missing adds a section above, and rows around, what is being read.
    checks[0] = a_check("nodes", labels={"nodes": "kept", "new": "row"})
    admission = {"podSetAssignments": [{"name": "main", "flavors": {"cpu": "gone", "memory": "lost"}}]}
    status = {"conditions": ADMITTED, "admissionChecks": checks, "admission": admission}
    await kube.patch(WORKLOADS, namespace, "train", {"status": status}, subresource="status")
    await expect(page.locator("#problems")).to_contain_text("ResourceFlavor lost does not exist")
    await expect(page.locator("#pod-sets")).to_contain_text("row")
    await expect(page.locator("summary").first).to_be_focused()
    await expect(page.locator("details").first).not_to_have_attribute("open", "")
    assert await page.evaluate("getSelection().toString()") == "kept"
    assert abs((await selected.bounding_box())["y"] - top) < 40  # The one new row, at most.

    await kube.delete(WORKLOADS, namespace, "train")
    await expect(page.locator("main")).to_contain_text("does not exist in namespace")


async def test_text_stays_text_and_fits_a_narrow_screen(page, namespace, make_workload):
    long = "x" * 2000
    check = a_check(
        "c", "Pending", MARKUP + "\N{RIGHT-TO-LEFT OVERRIDE}", annotations={"a": MARKUP, "long": long}
    )
    template = a_template({"annotations": {"long": "other"}})
    await make_workload("n" * 200, conditions=[RESERVED], checks=[check], template=template)
    await page.set_viewport_size({"width": 360, "height": 700})
    for path in (f"/?namespace={namespace}", f"/workloads/{namespace}/{'n' * 200}"):
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text(MARKUP + r"\u202e")
        await expect(page.locator("main img, #injected")).to_have_count(0)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360
    await expect(page.locator(".conflict .value code")).to_have_text(["other", long])

    await page.goto("/?name=" + '">' + MARKUP)
    await expect(page.get_by_label("Name", exact=True)).to_have_value('">' + MARKUP)


async def test_light_and_dark(page):
    await page.goto("/")
    reds = []
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        reds.append(
            int((await page.evaluate("getComputedStyle(document.body).backgroundColor"))[4:].split(",")[0])
        )
    assert reds[0] > 200 > 50 > reds[1]


async def test_the_list_follows_flavors(ui, kube, namespace, make_flavor, make_workload):
    flavor = await make_flavor()
    await make_workload(flavors=[flavor])

    async def listed_as(state):
        return "workload/train" in (await ui.get(f"/?namespace={namespace}&state={state}"))[1]

    await eventually(lambda: listed_as("running"))
    await kube.delete(FLAVORS, "", flavor)
    await eventually(lambda: listed_as("stuck"))


async def test_the_printed_url_signs_a_browser_in_for_that_run(browser, ui, start_usher):
    page = await browser.new_page()
    assert (await page.goto(ui.url)).status == 401
    async with start_usher("ui", confined=False) as second:
        for each in (ui, second):
            await page.goto(re.search(r"^Open (\S+)$", each.output, re.MULTILINE)[1])
            await expect(page).to_have_url(f"{each.url}/")
        assert await page.evaluate("document.cookie") == ""
        assert [(await page.goto(each.url)).status for each in (ui, second)] == [200, 200]
        first_runs_token = ui.link().replace(ui.url, second.url)
        await page.context.clear_cookies()
        await expect(page.locator("#connection")).to_contain_text("open the URL that usher ui printed")
        assert (await page.goto(first_runs_token)).status == 401
    await page.close()


@pytest.mark.parametrize(
    "path", ["/", "/workloads/default/a", "/static/style.css", "/metrics", "/healthz", "/readyz", "/absent"]
)
async def test_every_route_wants_the_token(ui, path):
    wrong = [{}, {"params": {"token": ""}}, {"params": {"token": "é"}}]
    async with aiohttp.ClientSession() as session:
        for options in (*wrong, {"cookies": {f"usher-token-{ui.port}": "other"}}):
            async with session.get(ui.url + path, **options) as response:
                assert (response.status, "Set-Cookie" in response.headers) == (401, False)
    assert (await ui.get(path))[0] in (200, 404)


HOSTS = {"localhost:1": 200, "[::1]": 200, "example.com": 403, "127.0.0.1.example.com:80": 403}


@pytest.mark.parametrize(("host", "status"), HOSTS.items())
async def test_only_a_loopback_host_is_answered(ui, host, status):
    async with aiohttp.ClientSession() as session, session.get(ui.link(), headers={"Host": host}) as response:
        assert response.status == status
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


async def test_it_listens_only_on_loopback(tmp_path):
    with pytest.raises(UsherError, match="not on loopback"):
        await serve(":0", str(tmp_path / "no-cluster"), None, {}, "")


async def test_a_viewer_of_one_namespace(start_usher, namespace, make_workload, viewer):
    await make_workload(flavors=["hidden"])
    async with start_usher("ui", confined=False, kubeconfig=viewer) as own:
        _, listing = await own.get("/?state=running")
        assert f"Workloads in {namespace}" in listing
        assert "workload/train" in listing
        status, detail = await own.get(f"/workloads/{namespace}/train")
        assert (status, "ResourceFlavor hidden could not be read" in detail) == (200, True)
        assert (await own.get(f"/workloads/{namespace}/absent"))[0] == 404
        assert (await own.get("/workloads/default/train"))[0] == 403
        assert await own.stop() == 0
