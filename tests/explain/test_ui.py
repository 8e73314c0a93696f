import asyncio
import re
from contextlib import AsyncExitStack

import aiohttp
import pytest
import yaml
from playwright.async_api import expect

from tests.faults.proxy import proxy_to, refusal
from tests.pods.units import a_pod
from tests.pure.podset.saved import ADMITTED, RESERVED, a_check, a_condition, a_template
from tests.support import unique
from tests.support.browser import HURRY
from tests.support.cluster import events_of, eventually
from tests.support.queues import a_cluster_queue, a_local_queue
from worker.api import keys
from worker.errors import UsherError
from worker.explain.answers import in_cluster
from worker.explain.target import Target
from worker.explain.web.server import serve
from worker.kinds.loader import known_kinds
from worker.kube.resources import (
    CLUSTER_QUEUES,
    FLAVORS,
    LOCAL_QUEUES,
    NAMESPACES,
    PODS,
    WORKLOAD_PRIORITY_CLASSES,
    WORKLOADS,
)
from worker.sandbox.objects import JOBS, a_job, a_namespace, an_object
from worker.sandbox.status import now

FAILED = [*ADMITTED, a_condition("Finished", "FailedToStart", "no")]
MARKUP = '<img src=x onerror="document.title=1"><b id="injected">'


async def test_from_the_list_to_a_workload_by_keyboard(page, namespace, make_workload):
    await make_workload("runs")
    await make_workload("fails", conditions=FAILED)
    await make_workload("waits", conditions=[RESERVED], queueName="other")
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
    await expect(page.locator("main")).to_contain_text("workload/train was deleted")
    await page.reload()
    await expect(page.locator("main")).to_contain_text("was deleted")
    await page.goto(f"/workloads/{namespace}/trian")
    await expect(page.locator("main")).to_contain_text("Check the name")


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


@pytest.fixture
async def tabs(browser):
    """Two, with one jar of cookies."""
    async with await browser.new_context() as context:
        await context.add_init_script(HURRY)
        yield await context.new_page(), await context.new_page()


async def test_a_restart_with_the_list_open(tabs, plane, start_usher, namespace, make_workload):
    await make_workload()
    listed, (listing, other) = asyncio.Event(), tabs

    async def slow_listing(call):
        if call.about(WORKLOADS):
            await listed.wait()

    async with start_usher("ui", "-n", namespace, confined=False) as first:
        await listing.goto(first.link())
        await expect(listing.get_by_role("link", name="All 1")).to_be_visible()
        again = ("-n", namespace, "--listen", first.url.removeprefix("http://"))
    await expect(listing.get_by_role("alert")).to_contain_text("usher ui does not answer")

    async with proxy_to(plane) as proxy:
        options = {"confined": False, "kubeconfig": proxy.kubeconfig, "wait": False}
        with proxy.ruled_by(slow_listing):
            async with start_usher("ui", *again, **options) as second:
                await expect(listing.locator("#connection")).to_contain_text("open the URL")
                await second.until(lambda: "token=" in second.link(), "print its URL")
                await other.goto(second.link())
                for each in tabs:
                    await expect(each.locator("#connection")).to_have_text("Loading")
                    assert not re.search(r"All 0|no Workloads", await each.locator("main").inner_text())
                listed.set()
                await expect(listing.get_by_role("link", name="All 1")).to_be_visible()


async def test_outages_are_told(tabs, plane, start_usher, namespace, make_workload, viewer):
    await make_workload()
    listing, detail = tabs

    async def expired(_):
        return refusal(401, "Unauthorized")

    async def both_warn(words):
        for each in (listing, detail):
            await expect(each.get_by_role("alert")).to_contain_text(words)
            await expect(each.locator("#connection")).to_have_text("Out of date")
            await expect(each.locator("#age")).to_have_text(re.compile(r"Last current [1-9]\d* s ago"))
            await expect(each.locator("main")).to_contain_text("workload/train")

    async with AsyncExitStack() as server:
        user = yaml.safe_load(viewer.read_text())["users"][0]["user"]
        proxy = await server.enter_async_context(proxy_to(plane, user))
        async with start_usher("ui", "-n", namespace, confined=False, kubeconfig=proxy.kubeconfig) as own:
            await listing.goto(own.link())
            await detail.goto(own.link(f"/workloads/{namespace}/train"))

            with proxy.ruled_by(expired):
                await both_warn("Renew the credentials")
            for each in (listing, detail):
                await expect(each.locator("#connection")).to_have_text("Live")
                await expect(each.locator("#trouble")).to_be_hidden()

            await server.aclose()
            await both_warn(re.compile(r"cannot reach the API server at \S+ Connection refused\. Check"))
        await both_warn("usher ui does not answer")


async def test_a_row_that_moves_up_keeps_focus_selection_and_place(page, kube, namespace, make_workload):
    await asyncio.gather(*(make_workload(f"w{number:02}") for number in range(60)))
    await page.goto(f"/?namespace={namespace}")
    await expect(page.locator("#pages")).to_contain_text("of 60")
    links = page.locator("#workloads a")
    order = await links.all_inner_texts()
    rows = [page.get_by_role("link", name=name) for name in order]

    async def fail(index):
        name = order[index].partition("/")[2]
        await kube.patch(WORKLOADS, namespace, name, {"status": {"conditions": FAILED}}, subresource="status")
        await expect(page.locator("#workloads tr", has=rows[index])).to_contain_text("Failed")

    selected = page.locator("#workloads tr", has=rows[21]).get_by_text("team")
    await selected.evaluate("node => getSelection().setBaseAndExtent(node.firstChild, 1, node.firstChild, 3)")
    await rows[20].focus()
    await rows[22].evaluate("node => node.scrollIntoView({block: 'center'})")
    top = (await rows[22].bounding_box())["y"]
    for moved in (40, 21, 20):  # One from below, and then the very rows.
        await fail(moved)
        await expect(rows[20]).to_be_focused()
        assert await page.evaluate("getSelection().toString()") == "ea"
        assert abs((await rows[22].bounding_box())["y"] - top) < 2
    assert await links.all_inner_texts() == sorted(
        order, key=lambda each: order.index(each) not in (40, 21, 20)
    )

    await page.goto(f"/?namespace={namespace}")
    for _ in range(12):
        await page.keyboard.press("Tab")
        if await page.evaluate("document.activeElement.text") == "Next":
            break
    await page.keyboard.press("Enter")
    await expect(page.locator("#pages")).to_contain_text("51\N{EN DASH}60 of 60")


async def test_the_form_and_the_rows_agree(page, kube, namespace, make_namespace, make_workload):
    await make_workload()
    await page.goto("/")
    menu, name = page.get_by_label("Namespace"), page.get_by_label("Name", exact=True)
    await menu.select_option(namespace)
    await name.fill("tra")

    later = await make_namespace()
    await kube.create(LOCAL_QUEUES, later, a_local_queue(later, later))
    await expect(page.locator("option", has_text=later)).to_have_count(2)
    await expect(menu).to_have_value(namespace)
    await expect(name).to_have_value("tra")
    await expect(name).to_be_focused()

    await page.locator("#states").get_by_role("link", name="Running").click()
    await page.wait_for_url(f"/?namespace={namespace}&name=tra&state=running")
    await page.go_back()
    await expect(menu).to_have_value("")
    await expect(name).to_have_value("")

    await menu.select_option(namespace)
    await page.get_by_role("button", name="Filter").click()
    await page.wait_for_url(re.compile(f"namespace={namespace}&queue="))
    await page.go_back()
    await expect(menu).to_have_value("")


async def test_a_job_has_one_state_and_its_present_cause(
    page, kube, namespace, scheduler, start_usher, make_flavor
):
    async def everywhere(state, words):
        await page.goto(f"/?namespace={namespace}")
        await expect(page.locator("#workloads .badge")).to_have_text([state])
        await expect(page.locator("#workloads .job")).to_contain_text(words)
        await page.get_by_role("link", name="job/job").click()
        await expect(page.locator("h1 .badge")).to_have_text(state)
        await expect(page.locator("#summary")).to_contain_text(words)

    urgent, flavor = unique("urgent"), await make_flavor({"zone": "a"})
    manifest = a_job(pod={"nodeSelector": {"disk": "ssd"}}, labels={keys.PRIORITY_CLASS: urgent})
    job = await kube.create(JOBS, namespace, manifest)
    async with start_usher("run"):
        await eventually(lambda: events_of(kube, job, "WorkloadPriorityClassNotFound"))
        await everywhere("Stuck", f"{urgent} does not exist")
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, urgent, value=1))
    await everywhere("No workload", "Usher is not running")

    async with start_usher("run"):
        await scheduler.admit(job, flavor)
        await eventually(lambda: events_of(kube, job, "Started"))
    await kube.patch(FLAVORS, "", flavor, {"spec": {"nodeLabels": {"zone": "b", "disk": "hdd"}}})
    await expect(page.locator("#notes")).to_contain_text("A flavor has changed")
    await everywhere("Running", "is running")
    await expect(page.locator("#pod-sets tr", has_text="zone").locator(".value")).to_have_text("a")
    await kube.delete(FLAVORS, "", flavor)
    await expect(page.locator("#notes")).to_contain_text("no longer exists")
    await everywhere("Running", "is running")
    story = ["Created", "CreatedWorkload", "QuotaReserved", "Admitted", "Started"]
    assert [each for each in await page.locator("#timeline b").all_inner_texts() if each in story] == story


async def test_the_list_says_what_the_terminal_does_of_unusual_jobs(
    ui, plane, kube, namespace, scheduler, start_usher, make_workload
):
    async def agreed(expected):
        listing = (await ui.get(f"/?namespace={namespace}"))[1]
        rows = re.findall(
            r'<tr data-key="(\S+)">\s+<td><span class="badge \w+">([^<]+).*?">([^<]+)</a>', listing, re.S
        )
        assert sorted((title, state) for _, state, title in rows) == expected
        for path, state, _ in rows:
            *_, kind, name = path.replace(f"/{namespace}", "").split("/")
            said = await in_cluster(str(plane.kubeconfig), None, known_kinds(), namespace, Target(kind, name))
            assert said.state == state.lower().replace(" ", "-")
        return True

    await make_workload("unclaimed", conditions=[])
    await kube.create(JOBS, namespace, a_job("early", labels={keys.PREBUILT_WORKLOAD: "to-come"}))
    await kube.create(JOBS, namespace, a_job("outside", queue=None))
    elastic = a_job("elastic", parallelism=1, annotations={keys.ELASTIC_JOB: "true"})
    elastic = await kube.create(JOBS, namespace, elastic)
    group = {keys.POD_GROUP: "ring"}, {keys.POD_GROUP_TOTAL: "3"}
    for name in ("one", "two"):
        await kube.create(
            PODS, namespace, a_pod(name, *group, schedulingGates=[{"name": keys.ADMISSION_GATE}])
        )
    expected = [
        ("job/early", "No workload"),
        ("job/elastic", "Running"),
        ("job/elastic", "Waiting for quota"),
        ("pod group ring", "No workload"),
        ("workload/unclaimed", "Waiting for quota"),
    ]
    async with start_usher("run"):
        await scheduler.admit(elastic)
        await eventually(lambda: events_of(kube, elastic, "Started"))
        await kube.patch(JOBS, namespace, "elastic", {"spec": {"parallelism": 3}})
        await eventually(lambda: agreed(expected), every=0.3)
    # That worker would have let it go, having no --manage-unlabelled.
    await kube.create(JOBS, namespace, a_job("held", queue=None, labels={keys.UNLABELLED: keys.HELD}))
    await eventually(lambda: agreed(sorted([*expected, ("job/held", "Stuck")])), every=0.3)


async def test_ordinary_text_is_not_escaped(page, namespace, make_workload):
    text = "承認\u3000待ち \u0645\u06cc\u200c\u0631\u0648\u0645 10\u00a0GiB \U0001f469\u200d\U0001f4bb"
    await make_workload(conditions=[RESERVED], checks=[a_check("c", "Pending", text)])
    for path in (f"/?namespace={namespace}", f"/workloads/{namespace}/train"):
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text("GiB")
        assert text in await page.locator("main").text_content()


async def test_long_names_wrap(page, kube):
    long = unique("n").replace("-", "").ljust(63, "w")
    await kube.create(NAMESPACES, "", a_namespace(long))
    await kube.create(JOBS, long, a_job(long, queue=long))
    await kube.create(LOCAL_QUEUES, long, a_local_queue(long, long))
    for path in (f"/queues/{long}", f"/jobs/{long}/jobs.batch/{long}", f"/?namespace={long}"):
        await page.goto(path)
        await expect(page.get_by_role("link", name=long).first).to_be_visible()
        for width in (360, 1000):
            await page.set_viewport_size({"width": width, "height": 500})
            assert await page.evaluate("document.documentElement.scrollWidth") <= width
    job, home = [await page.locator("#workloads td").nth(index).bounding_box() for index in (1, 2)]
    assert job["width"] > 1.5 * home["width"]


async def test_a_trailing_slash_and_a_wrong_address(page, namespace, make_workload):
    await make_workload()
    for path in (f"/workloads/{namespace}/train", "/queues"):
        assert (await page.goto(f"{path}/?page=1")).status == 200
        await expect(page).to_have_url(f"{path}?page=1")
    assert (await page.goto("/workloads")).status == 404
    await page.get_by_role("link", name="Workloads").click()
    await expect(page).to_have_url("/")


async def test_the_queues_and_a_waiting_job(page, kube, namespace, make_flavor, make_workload):
    flavor = await make_flavor()
    await kube.create(CLUSTER_QUEUES, "", a_cluster_queue(namespace, {flavor: {"cpu": 4}}))
    await kube.create(LOCAL_QUEUES, namespace, a_local_queue("team", namespace))
    template = a_job(requests={"cpu": "1500m"})["spec"]["template"]
    for name, priority, queue in (("first", 9, "team"), ("second", 1, "team"), ("lost", 0, "taem")):
        await make_workload(name, conditions=[], template=template, priority=priority, queueName=queue)
    await make_workload("holder", conditions=[], template=template, maximumExecutionTimeSeconds=9000)
    given = {"name": "main", "count": 2, "flavors": {"cpu": flavor}, "resourceUsage": {"cpu": "3"}}
    status = {
        "conditions": [each | {"lastTransitionTime": now()} for each in ADMITTED],
        "admission": {"clusterQueue": namespace, "podSetAssignments": [given]},
    }
    await kube.patch(WORKLOADS, namespace, "holder", {"status": status}, subresource="status")

    await page.goto(f"/queues/{namespace}")
    await expect(page.locator("#waiting a")).to_have_text(["workload/first", "workload/second"])
    status = {"flavorsReservation": [{"name": flavor, "resources": [{"name": "cpu", "total": "3"}]}]}
    await kube.patch(CLUSTER_QUEUES, "", namespace, {"status": status}, subresource="status")
    await expect(page.get_by_role("meter")).to_have_js_property("value", 3)
    await expect(page.get_by_role("meter")).to_have_js_property("max", 4)

    await page.get_by_role("link", name="workload/second").click()
    await expect(page.locator("#quota td")).to_have_text(["cpu", "3", "4", "0", "1", "3", "2"])
    await expect(page.locator("#particulars")).to_contain_text(re.compile(r"3 cpu.*since.*2 in its", re.S))
    holder = ["holder", namespace, namespace, "0", "3 cpu", re.compile("in 2h [23]")]
    await expect(page.locator("#holders td")).to_have_text(holder)

    await page.goto(f"/?namespace={namespace}&name=second")
    await expect(page.locator("#workloads td").nth(4)).to_have_text("3 cpu")
    await expect(page.locator("#workloads td").nth(5)).to_have_text("~2")
    await expect(page.locator("#workloads td").nth(6)).to_have_text(re.compile(r"^(\d+m )?\d+s$"))

    await page.goto(f"/?namespace={namespace}&state=stuck")
    await expect(page.locator("#workloads .job")).to_contain_text([re.compile(r"lost.*never run.*team")])
    await kube.patch(CLUSTER_QUEUES, "", namespace, {"spec": {"stopPolicy": "Hold"}})
    await expect(page.locator("#workloads .job")).to_have_count(3)
    await kube.delete(CLUSTER_QUEUES, "", namespace)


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
    "path",
    [
        "/",
        "/queues",
        "/queues/",
        "/workloads/default/a",
        "/jobs/default/jobs.batch/a",
        "/static/style.css",
        "/metrics",
        "/healthz",
        "/readyz",
        "/absent",
    ],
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
    await make_workload("waits", conditions=[])
    async with start_usher("ui", confined=False, kubeconfig=viewer) as own:
        _, listing = await own.get("/?state=running")
        assert f"Workloads in {namespace}" in listing
        assert "workload/train" in listing
        status, detail = await own.get(f"/workloads/{namespace}/train")
        assert (status, "ResourceFlavor hidden could not be read" in detail) == (200, True)
        assert (await own.get(f"/workloads/{namespace}/absent"))[0] == 404
        assert (await own.get("/workloads/default/train"))[0] == 403
        assert re.search(r"could not be listed.*jobs\.batch", listing)
        _, queues = await own.get("/queues")
        assert "ClusterQueues could not be read: you lack the permission" in queues
        assert re.search(r">~1<.*workload/waits", queues, re.DOTALL)
        assert (await own.get(f"/workloads/{namespace}/waits"))[0] == 200
        assert await own.stop() == 0
