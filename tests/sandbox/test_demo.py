"""`usher demo`, run as a user runs it."""

import io
import os
import re
import signal
import sys

import aiohttp
import psutil
import pytest
from rich.console import Console

from tests.sandbox.family import all_gone
from tests.support.cluster import eventually_passes
from worker.cli.commands.demo import demo
from worker.errors import UsherError
from worker.kube.client import connect
from worker.kube.resources import PODS
from worker.sandbox.demo.screen import Screen
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.process import Process


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "tmp").mkdir()
    return tmp_path / "tmp"


@pytest.fixture
def run_demo(tmp_path, scratch):
    def run(*args, **env):
        command = [sys.executable, "-m", "worker", "demo", *args]
        env = {**os.environ, "TMPDIR": str(scratch), "COLUMNS": "110", **env}
        return Process("the demo", command, tmp_path / "demo.log", env)

    return run


async def interrupt(running, scratch):
    family = psutil.Process(running.pid).children(recursive=True)
    assert family
    running.signal(signal.SIGINT)
    assert await running.wait() == 130
    await all_gone(family)
    assert "Traceback" not in running.output
    assert list(scratch.iterdir()) == []


def assert_every_scene(output):
    for shown in (
        "stand-in for Kueue's scheduler",
        "Each Job started with its flavor",
        "Every pod runs on the node of its flavor",
        "spot-for-train-2",
        "The pods of train-1 had ended before those of urgent came",
        "Warning SchedulingFailure",
        "The second run carries nothing of the first",
        "4505Mi",
        "All 20 Jobs started",
        "usher_admission_to_start_seconds",
        "field=nodeSelector",
    ):
        assert shown in output


@pytest.mark.long
async def test_it_shows_every_scene_and_exits(run_demo, scratch):
    async with run_demo() as running:
        assert await running.wait(170) == 0, running.output
    assert_every_scene(running.output)
    assert list(scratch.iterdir()) == []


async def test_keep_leaves_a_cluster_and_a_page_until_ctrl_c(run_demo, scratch):
    # The user's own settings must not reach the demo's servers.
    async with run_demo("--keep", USHER_DRY_RUN="1", KUBECONFIG=str(scratch / "absent")) as running:
        await running.until(lambda: "Press Ctrl-C" in running.output, "stay up", 170)
        assert_every_scene(running.output)
        kubeconfig = re.search(r"export KUBECONFIG=(\S+)", running.output)[1]
        assert os.access(re.search(r"(\S+) get jobs", running.output)[1], os.X_OK)
        page = re.search(r"^ +(http://\S+)$", running.output, re.MULTILINE)[1]
        async with aiohttp.ClientSession() as session, session.get(page) as response:
            assert (response.status, response.content_type) == (200, "text/html")
        async with connect(kubeconfig) as kube:
            await kube.create(JOBS, "default", a_job("mine"))

            async def started():
                pods = await kube.items(
                    PODS, "default", labels="job-name=mine", fields="status.phase=Running"
                )
                assert [pod["spec"]["nodeName"] for pod in pods] == ["on-demand-1"]

            await eventually_passes(started)
        await interrupt(running, scratch)


async def test_ctrl_c_while_the_servers_start_leaves_nothing(run_demo, scratch):
    async with run_demo() as running:
        await running.until(lambda: list(scratch.glob("*/kube-apiserver.log")), "start its servers", 170)
        await interrupt(running, scratch)


def test_a_claim_that_is_untrue_is_not_shown():
    output = io.StringIO()
    with pytest.raises(UsherError, match="untrue: It works"):
        Screen(Console(file=output)).expect(False, "It works.")
    assert output.getvalue() == ""


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "trustme", None)
    with pytest.raises(UsherError, match=re.escape("kueue-usher[demo]")):
        demo()
