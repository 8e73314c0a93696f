"""Each benchmark at its smallest: the counts and the shape of the results, never a speed.

Those that `make test` runs are the ones whose counts no other test checks.
"""

import json
import re

import pytest

from bench.bulky import STUFFINGS
from bench.contenders import usher
from bench.effort import Effort, latencies, spreads
from bench.lab import open_lab
from bench.specimen import NAMESPACE
from bench.suite import measure
from bench.tenants import CASES
from worker.kube.resources import WORKLOADS
from worker.sandbox import status
from worker.sandbox.waiting import GaveUp


@pytest.fixture(scope="module")
async def lab():
    async with open_lab() as lab:
        yield lab


@pytest.fixture
def measured(lab, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.contenders.KUEUE_BIN", None)

    async def run(name):
        path = await measure(name, lab, Effort(size=0.004, repeats=1), tmp_path)
        assert str(lab.plane.folder) not in path.read_text()
        return json.loads(path.read_text())

    return run


def medians(figures):
    return {name: spread["median"] for name, spread in figures.items()}


@pytest.mark.long
async def test_race(measured, tmp_path):
    result = await measured("race")
    assert [each["delay_ms"] for each in result["delays"]] == [0, 50]
    for each in result["delays"]:
        limit, usher = each["contenders"]["limit"], each["contenders"]["usher"]
        assert medians(limit["requests_per_start"]) == {"PATCH jobs": 1}
        assert medians(usher["requests_per_start"]) == {"PATCH jobs": 1, "POST events": 1}
        assert usher["latency_ms"]["samples"] == 2
        rates = [figures["starts_per_second"]["median"] for figures in (usher, limit)]
        assert each["usher_over_limit"]["starts_per_second"]["median"] == pytest.approx(
            rates[0] / rates[1], abs=0.001
        )
    assert (tmp_path / "race.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
async def test_a_stalled_usher_ends_the_race_and_is_named(measured, monkeypatch):
    def usher_that_starts_nothing(kubeconfig, **options):
        return usher(kubeconfig, "--dry-run", **options)

    monkeypatch.setattr("bench.contenders.usher", usher_that_starts_nothing)
    monkeypatch.setattr("bench.sightings.STALL_SECONDS", 5)
    with pytest.raises(GaveUp, match=r"under usher, nothing changed for 5 s with 2 of 2 to go.*dry_run"):
        await measured("race")


async def test_an_admission_is_dated_when_it_is_put_however_old_its_specimen(lab):
    admitted, began = lab.specimen.admitted, status.now()
    await lab.reset(1)
    await lab.put(admitted._replace(stored=re.sub(rb'"20\d\d-', b'"2001-', admitted.stored)), [0])
    (workload,) = await lab.kube.items(WORKLOADS, NAMESPACE)
    times = {each["type"]: each["lastTransitionTime"] for each in workload["status"]["conditions"]}
    assert "Admitted" in times
    assert min(times.values()) >= began


@pytest.mark.long
async def test_pods(measured):
    result = await measured("pods")
    assert result["pods"] == 8
    assert medians(result["contenders"]["usher"]["requests_per_start"]) == {"PATCH pods": 1, "POST events": 1}


async def test_life(measured):
    sent = medians((await measured("life"))["contenders"]["usher"]["requests_per_job"])
    # Admitted, PodsReady and Finished; then the finalizer.
    assert (sent["POST workloads"], sent["PATCH workloads/status"], sent["PATCH workloads"]) == (1, 3, 1)
    assert {request: n for request, n in sent.items() if request.startswith(("GET", "LIST"))} == {
        "GET jobs": 1
    }


async def test_eviction(measured):
    sent = medians((await measured("eviction"))["contenders"]["usher"]["requests_per_release"])
    stop = {"PATCH jobs": 2, "PATCH jobs/status": 1, "POST events": 1}
    assert sent == {"GET workloads": 1, "LIST pods": 1, **stop, "PATCH workloads/status": 1}


@pytest.mark.long
async def test_workers(measured):
    assert (await measured("workers"))["starts_per_second"].keys() == {"1", "4"}


@pytest.mark.long
async def test_urgent(measured):
    result = await measured("urgent")
    assert (result["new_jobs"], result["latency_ms"]["samples"]) == (20, 2)


@pytest.mark.long
async def test_tenants(measured, monkeypatch):
    cases = {name: CASES[name] for name in ("denied_elsewhere", "ungating_same_namespace")}
    monkeypatch.setattr("bench.tenants.CASES", cases)
    result = (await measured("tenants"))["cases"]
    assert [each["size"] for each in result.values()] == [2, 6]
    assert all(each["onset"].keys() == {"median", "slowest"} for each in result.values())
    assert ["retrying" in each for each in result.values()] == [True, False]


async def test_growth(measured, monkeypatch):
    monkeypatch.setattr("bench.growth.CASES", ["gate"])
    result = (await measured("growth"))["cases"]["gate"]
    assert result["pod"]["large"]["requests"]["PATCH pods"] == 1
    assert result["status_report"]["large"]["requests"] == {}


@pytest.mark.long
async def test_bulky(measured, monkeypatch):
    names = ("nothing", "one_annotation_of_200_kb", "labels_just_within_the_bound")
    monkeypatch.setattr("bench.bulky.STUFFINGS", {name: STUFFINGS[name] for name in names})
    result = await measured("bulky")
    assert result["over_a_plain_job"]["one_annotation_of_200_kb"] < 2
    assert result["full_redis"]["share_freed"] > 0.9
    assert result["full_redis"]["starts_resume"]


@pytest.mark.long
async def test_scale(measured):
    scales = (await measured("scale"))["scales"]
    assert [each["jobs"] for each in scales] == [8, 80]
    for each in scales:
        assert each["cold_start_requests"].keys() == {"LIST jobs", "LIST pods", "LIST workloads"}
        assert each["needless_changes"] == {"changes": 4, "requests": 0}


@pytest.mark.long
async def test_stub(measured):
    result = await measured("stub")
    assert (result["owners"], result["starts"]) == (400, 40)
    assert medians(result["requests_per_start"]) == {"PATCH": 1, "POST": 1}
    assert result["cpu_ms_per_start"].keys() == {"watcher", "worker", "redis"}
    assert result["flush"]["requests"] == {"LIST": 6, "PATCH": 1, "POST": 1}


async def test_oversize(measured):
    result = await measured("oversize")
    assert result["groups"] == 300
    assert result["refused_over_unread"].keys() == {"cpu_ms", "longest_wait_ms"}


async def test_rollout(measured):
    result = await measured("rollout")
    for way, stops in (("rollout", 1), ("rollback", 0)):
        assert result[way] == {
            "changes_while_both_ran": 0,
            "changes_per_workload": 1,
            "most_changes_of_a_workload": 1,
            "most_stops_and_starts_of_a_job": stops,
        }


async def test_listing(measured):
    result = await measured("listing")
    # Labelled and marked Jobs each cost a check of its rights and a page.
    # The first page of large Jobs is cut off, and three follow.
    assert (result["small"]["list_requests"], result["large"]["list_requests"]) == (4, 7)


@pytest.mark.long
async def test_pages(measured):
    result = await measured("pages")
    assert (result["few"]["jobs"], result["many"]["jobs"]) == (2, 40)
    assert result["many_over_few"].keys() == result["many"]["median_ms"].keys() >= {"list", "queues"}


def test_each_repeat_runs_every_case_and_begins_with_another():
    assert "".join(Effort(repeats=4).interleaved("abc")) == "abc" + "bca" + "cab" + "abc"


def test_a_count_that_one_run_lacks_is_zero_there():
    runs = [{"sent": {"GET": 4}}, {"sent": {}}, {"sent": {"GET": 1}}]
    assert spreads(runs) == {"sent": {"GET": {"median": 1, "min": 0, "max": 4, "runs": [4, 0, 1]}}}


def test_percentiles_are_latencies_that_were_seen():
    assert latencies(range(200, 0, -1)) == {"samples": 200, "p50": 100_000, "p99": 198_000, "max": 200_000}
