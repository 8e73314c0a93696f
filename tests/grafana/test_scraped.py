"""A watcher, two workers and a webhook are scraped while jobs start, conflict and get stuck."""

import asyncio
import math
import re
import signal
import time
from contextlib import AsyncExitStack
from functools import partial
from types import SimpleNamespace

import pytest

from tests.admin.helpers import a_webhook
from tests.grafana.boards import ALERTS, BOARDS, FOLDER, PANELS
from tests.grafana.prometheus import Prometheus
from tests.support import unique
from tests.support.cluster import events_of, eventually, eventually_passes
from tests.support.driver import QueuedJob
from tests.webhook.harness import Webhook
from tests.webhook.samples import a_review
from worker.admin.registrations import VALIDATING
from worker.kube.resources import EVENTS
from worker.sandbox.objects import JOBS, a_job, an_object
from worker.sandbox.process import LOOPBACK, free_port

STARTS, CONFLICTS, REVIEWS, BACKLOG = 12, 3, 5, 4
PANEL = {panel["title"]: panel for panel in PANELS}


@pytest.fixture(scope="module")
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
async def jobs(kube, scheduler, make_namespace, make_flavor, stack):
    namespace, flavor = await make_namespace(), await make_flavor({"zone": "a"})
    # With nothing behind it, every write to a job that has this label is answered 500.
    dead = a_webhook("/dead", namespace, objectSelector={"matchLabels": {"stuck": "yes"}})
    dead["rules"][0]["operations"] = ["UPDATE"]
    await kube.create(VALIDATING, "", an_object(VALIDATING, name := unique("dead"), webhooks=[dead]))
    stack.push_async_callback(kube.delete, VALIDATING, "", name)

    async def submit(**how):
        return await kube.create(JOBS, namespace, a_job(unique("job"), **how))

    async def admit(**how):
        await scheduler.admit(job := await submit(**how), flavor)
        return job

    async def start():
        job = QueuedJob(kube, scheduler, JOBS, await admit())
        await job.suspended(False)
        await job.edit({"status": {"active": 1, "ready": 1}}, "status")
        await job.workload_with("PodsReady")

    async def conflict():
        job = await admit(pod={"nodeSelector": {"zone": "b"}})
        await eventually(lambda: events_of(kube, job, "SchedulingFailure"))

    return SimpleNamespace(namespace=namespace, submit=submit, admit=admit, start=start, conflict=conflict)


@pytest.fixture(scope="module")
async def servers(program, plane, redis_url, start_usher, tmp_path_factory, jobs, stack):
    """Each worker has taken each sort of step, as `rate` misses the first event of a new series."""
    *ports, tls_port = (free_port() for _ in range(4))
    folder = tmp_path_factory.mktemp("prometheus")
    prometheus = Prometheus(program("prometheus"), folder, ports, [tls_port], plane.authority.cert)

    def start(role, port):
        args = ("--redis-url", redis_url, "--claim-after", "1", "--listen", f"{LOOPBACK}:{port}")
        return stack.enter_async_context(start_usher(role, *args))

    await stack.enter_async_context(prometheus)
    webhook = await stack.enter_async_context(Webhook(plane, "--listen", f"{LOOPBACK}:{tls_port}"))
    await start("watch", ports[0])
    for _ in range(BACKLOG):
        await jobs.submit()

    async def backlog():
        now = time.time()
        depth, age = [
            await prometheus.lines(PANEL[each], now - 1, now) for each in ("Queue depth", "Queue age")
        ]
        return age.get("bulk") and depth["bulk"] >= BACKLOG and (depth, age)

    unserved = await eventually(backlog, every=0.2)

    async def practised(port):
        worker = await start("work", port)
        await asyncio.gather(jobs.start(), jobs.conflict())
        await eventually(lambda: worker.logs("step", step="report") and worker.logs("step", step="start"))
        return worker

    first = await practised(ports[1])
    first.signal(signal.SIGSTOP)
    second = await practised(ports[2])
    first.signal(signal.SIGCONT)
    await webhook.request("POST", "/mutate-owner", json=a_review(a_job()))
    await jobs.admit(labels={"stuck": "yes"})
    await eventually(lambda: first.logs("stuck") or second.logs("stuck"))
    return SimpleNamespace(prometheus=prometheus, webhook=webhook, workers=[first, second], unserved=unserved)


@pytest.fixture(scope="module")
async def run(servers, jobs):
    """What each panel shows over a time range in which a known amount happened."""
    prometheus, since = servers.prometheus, time.time()

    async def scraped_since(moment):
        times = await prometheus.scrapes(moment - 0.001, time.time() + 0.001)
        return len(times) == 4 and all(times)

    await eventually(lambda: scraped_since(since), every=0.2)
    logged = [len(worker.logs("step", result="ok")) for worker in servers.workers]
    await asyncio.gather(*(jobs.start() for _ in range(STARTS)), *(jobs.conflict() for _ in range(CONFLICTS)))
    for _ in range(REVIEWS):
        await servers.webhook.request("POST", "/mutate-owner", json=a_review(a_job(suspend=False)))
    await servers.webhook.request("POST", "/mutate-pod", data="no review")

    async def counted():
        for metric, wanted in (("admission_to_start_seconds_count", STARTS), ("conflicts_total", CONFLICTS)):
            assert sum([await worker.metric(f"usher_{metric}") for worker in servers.workers]) == wanted + 2

    await eventually_passes(counted)
    logged = [
        len(each.logs("step", result="ok")) - n for each, n in zip(servers.workers, logged, strict=True)
    ]
    ended = time.time()
    await eventually(lambda: scraped_since(ended), every=0.2)

    async def shown():
        until = time.time()
        times = await prometheus.scrapes(since, until)
        # Prometheus stretches an increase from the first and last samples to the ends of the range.
        stretch = max((until - since) / max(each[-1] - each[0], 0.001) for each in times)
        assert stretch < 1.25
        assert [each["value"][1] for each in await prometheus.query("up", until)] == ["1"] * 4
        lines = {title: await prometheus.lines(panel, since, until) for title, panel in PANEL.items()}
        assert lines["Ready workers"] == {"Ready workers": 2}
        return SimpleNamespace(lines=lines, since=since, until=until, stretch=stretch, logged=logged)

    return await eventually(shown, every=0.2)


def totals(run, title):
    seconds = run.until - run.since if PANEL[title]["type"] == "timeseries" else 1
    return {name: value * seconds for name, value in run.lines[title].items()}


def about(run, happened):
    """From that much to that much stretched, give or take rounding."""
    return pytest.approx(happened * (1 + run.stretch) / 2, abs=happened * (run.stretch - 1) / 2 + 0.5)


def test_every_panel_has_data(run):
    assert len(PANEL) == len(PANELS)
    empty = [title for title, lines in run.lines.items() if all(map(math.isnan, lines.values()))]
    assert empty == []


@pytest.mark.parametrize(
    ("title", "line", "happened"),
    [
        ("Starts", "Starts", STARTS),
        ("Starts by kind", "jobs.batch", STARTS),
        ("Conflicts", "Conflicts", CONFLICTS),
        ("Conflicts by kind and field", "jobs.batch nodeSelector", CONFLICTS),
        ("Steps by result", "create ok", STARTS + CONFLICTS),
        ("Steps by result", "start ok", STARTS),
        ("Steps by result", "fail ok", CONFLICTS),
        ("Dropped Events", "Dropped Events", 0),
        ("Listings", "redis_lost_writes", 0),
        ("Reviews by result", "/mutate-owner patched", REVIEWS),
        ("Failed reviews", "Failed reviews", 1),
    ],
)
def test_a_total_is_what_happened(run, title, line, happened):
    assert totals(run, title)[line] == about(run, happened)


def test_gauges_count_each_thing_once(run, servers):
    assert run.lines["Stuck owners"] == {"Stuck owners": 1}
    assert run.lines["Stuck owners by kind"] == {"jobs.batch": 1}
    assert [*run.lines["Ready watchers"].values(), *run.lines["Ready webhooks"].values()] == [1, 1]
    assert run.lines["Watch age"].keys() == {
        "workloads",
        "jobs.batch",
        "unlabelled:jobs.batch",
        "pods:jobs.batch",
    }
    depth, age = servers.unserved
    assert (depth, age["urgent"]) == ({"bulk": BACKLOG, "urgent": 0, "retry": 0}, 0)


def test_the_namespace_that_used_the_workers_is_named(run, jobs):
    assert 0 < run.lines["Workers by namespace"][jobs.namespace] < 1


def test_each_worker_has_its_line(run, servers):
    instances = [f"{LOOPBACK}:{worker.port}" for worker in servers.workers]
    for title in ("Steps by worker", "CPU by worker", "Memory by worker"):
        assert run.lines[title].keys() == set(instances)
    for instance, worker, logged in zip(instances, servers.workers, run.logged, strict=True):
        assert logged - 0.5 <= totals(run, "Steps by worker")[instance]
        assert totals(run, "Steps by worker")[instance] <= len(worker.logs("step")) * run.stretch


def test_requests_and_their_failures_show(run):
    assert totals(run, "API requests")["create workloads.kueue.x-k8s.io"] >= STARTS + CONFLICTS - 0.5
    assert run.lines["API errors"]["500 jobs.batch"] > 0
    assert run.lines["Retries and claims"]["retry kube"] > 0
    assert not [line for line in run.lines["API errors"] if line.startswith(("2", "404", "409"))]


def test_latency_is_in_order_and_within_the_run(run):
    (p50,), (p99,) = (run.lines[f"Admission to start, {each}"].values() for each in ("p50", "p99"))
    # A bucket ends at most three times as high as it begins.
    assert 0 < p50 <= p99 <= 3 * (run.until - run.since)
    assert run.lines["Admission to start"] == pytest.approx({"p50": p50, "p99": p99})


async def test_the_kind_variable_lists_kinds_and_narrows_panels(run, servers):
    (variable,) = (each for board in BOARDS for each in board["templating"]["list"] if each["name"] == "kind")
    series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert {each["metric"][label] for each in await servers.prometheus.query(series, run.until)} == {
        "jobs.batch"
    }
    for title in ("Starts", "Conflicts", "Stuck owners"):
        lines = partial(servers.prometheus.lines, PANEL[title], run.since, run.until)
        assert (await lines("jobs.batch"), await lines("rayjobs.ray.io")) == (run.lines[title], {})


async def test_alerts_select_real_series_and_only_the_stuck_owner_trips_one(run, servers):
    for selector in re.findall(r"usher_\w+(?:\{.*?\})?", " ".join(rule["expr"] for rule in ALERTS)):
        assert await servers.prometheus.query(selector, run.until), selector
    tripped = {rule["alert"] for rule in ALERTS if await servers.prometheus.query(rule["expr"], run.until)}
    assert tripped - {"UsherStartsSlow"} == {"UsherOwnersStuck"}  # How fast jobs start is for the benchmarks.


async def test_the_runbooks_find_the_events(run, kube):
    manual = (FOLDER.parent / "docs" / "operations.md").read_text()
    selectors = re.findall(r"kubectl get events -A --field-selector (\S+)", manual)
    assert selectors
    for selector in selectors:
        assert await kube.items(EVENTS, fields=selector), selector
