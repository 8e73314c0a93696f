"""The pages in a browser, while a real Kueue admits, orders and preempts."""

import re

import pytest
from playwright.async_api import expect

from tests.support import unique
from tests.support.queues import a_cluster_queue, a_local_queue, user_with
from tests.support.visibility import GROUP, plane_with_visibility
from worker.api import keys
from worker.kube.resources import CLUSTER_QUEUES, JOBS, LOCAL_QUEUES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS
from worker.sandbox.objects import QUEUE, a_job, an_object

pytestmark = [pytest.mark.kueue, pytest.mark.pods]

READ = ["get", "list", "watch"]


@pytest.fixture(scope="module")
async def plane(needs_kueue, tmp_path_factory):
    async with plane_with_visibility(tmp_path_factory.mktemp("front-proxy")) as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher):
    async with charted_usher(webhook=True) as usher:
        yield usher


@pytest.fixture
async def line(kube, namespace, submit, make_flavor):
    """One job has 3 of the 4 CPUs, and two wait."""
    quotas = {await make_flavor({"zone": "a"}): {"cpu": 4}}
    queue = a_cluster_queue(namespace, quotas, preemption={"withinClusterQueue": "LowerPriority"})
    await kube.create(CLUSTER_QUEUES, "", queue)
    await kube.create(LOCAL_QUEUES, namespace, a_local_queue(QUEUE, namespace))
    holder = await submit(a_job("holder", parallelism=3, labels={keys.MAX_EXEC_SECONDS: "9000"}))
    await holder.running(3)
    for name in ("one", "two"):
        await (await submit(a_job(name, parallelism=2))).workload()


async def test_the_queue_the_list_and_a_jobs_page(page, kube, namespace, submit, line):
    await page.goto(f"/queues/{namespace}")
    await expect(page.locator("#waiting [data-label=Place]")).to_have_text(["1", "2"])
    await expect(page.get_by_role("meter")).to_have_js_property("value", 3)
    await page.locator("#waiting a").last.click()
    await expect(page.locator("#particulars")).to_contain_text("2 in its queue, 2 in its ClusterQueue")
    await expect(page.locator("main")).not_to_contain_text("estimate")
    await expect(page.locator("#quota td")).to_have_text(["cpu", "3", "4", "0", "1", "2", "1"])
    await expect(page.locator("#holders")).to_contain_text(re.compile(r"job-holder.*in 2h", re.DOTALL))

    urgent = unique("urgent")
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, urgent, value=9))
    await submit(a_job("urgent", parallelism=4, labels={keys.PRIORITY_CLASS: urgent}))
    await submit(a_job("huge", parallelism=5))
    await submit(a_job("lost", queue="mian"))
    states = {
        "huge": "Stuck",
        "lost": "Stuck",
        "holder": "Evicted",
        "one": "Waiting for quota",
        "urgent": "Running",
    }
    for name, state in states.items():
        await page.goto(f"/?namespace={namespace}&name=job/{name}")
        await expect(page.locator("#workloads .badge")).to_have_text([state])
        await page.locator("#workloads a").click()
        await expect(page.locator("h1 .badge")).to_have_text(state)
        if name == "holder":
            told = [each.split()[0] for each in await page.locator("#timeline b").all_inner_texts()]
            assert told.index("Preempted") < told.index("Evicted") < told.index("Stopped"), told


async def test_a_submitter_of_one_namespace(browser, plane, kube, namespace, start_usher, line):
    places = LOCAL_QUEUES._replace(group=GROUP, plural="localqueues/pendingworkloads")
    rights = {WORKLOADS: READ, JOBS: READ, LOCAL_QUEUES: READ, places: ["get"]}
    kubeconfig = await user_with(plane, kube, namespace, rights)
    async with (
        start_usher("ui", confined=False, kubeconfig=kubeconfig) as own,
        await browser.new_page() as page,
    ):
        await page.goto(own.link("/queues"))
        await expect(page.locator("[data-label=Place]")).to_have_text(["1", "2"])
        await expect(page.locator("main")).to_contain_text("The Workloads in sight hold 3 cpu")
        await page.get_by_role("link", name="job/two").click()
        await expect(page.locator("#notes")).to_contain_text(f"ClusterQueue {namespace} could not be read")
        await expect(page.locator("#connection")).to_have_text("Live")
