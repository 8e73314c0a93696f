import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.simulation.faults import Storm
from tests.simulation.schedules import FIRST_ELASTIC_SEED, FIRST_PREBUILT_SEED, run_schedule
from tests.simulation.world import Violation

CHUNK = 500


def run_all(seeds):
    """One failure does not hide the next."""
    counts, violations = Counter(), []
    for seed in seeds:
        try:
            counts += run_schedule(seed).counts
        except Violation as violation:
            violations.append(str(violation))
            print(violations[-1].partition("\n")[0])
    print(f"seeds {seeds.start} to {seeds.stop - 1}: {dict(sorted(counts.items()))}")
    assert not violations, violations[0]
    return counts


@pytest.mark.timeout(600)
def test_200_schedules_keep_the_promises_and_meet_every_fault():
    counts = run_all(range(200))
    assert all(counts[each] >= 10 for each in (*Storm.ON_REQUESTS, *Storm.AT_ANY_TIME, "conflicts"))
    assert min(counts["starts"], counts["releases"]) >= 150


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("first", range(0, 5000, CHUNK))
def test_5000_schedules_keep_the_promises(first):
    run_all(range(first, first + CHUNK))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.long)])
def test_elastic_jobs_keep_the_promises(count):
    counts = run_all(range(FIRST_ELASTIC_SEED, FIRST_ELASTIC_SEED + count))
    assert counts["replaced slices"] >= count / 4
    assert counts["evictions while a slice waits"] >= count / 20


@pytest.mark.timeout(600)
@pytest.mark.parametrize("count", [30, pytest.param(600, marks=pytest.mark.long)])
def test_jobs_on_prebuilt_workloads_keep_the_promises(count):
    counts = run_all(range(FIRST_PREBUILT_SEED, FIRST_PREBUILT_SEED + count))
    assert min(counts["adoptions"], counts["starts"]) >= count / 2
    assert counts["out of sync"] >= count / 15


def test_a_seed_gives_one_history_whatever_ran_before_it_and_in_any_process():
    seeds = range(6)
    histories = [run_schedule(seed).history() for seed in reversed(seeds)][::-1]
    replayed = subprocess.run(
        [sys.executable, "-m", "tests.simulation.schedules", *map(str, seeds)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert replayed.stdout.splitlines() == [line for history in histories for line in history]
    assert len({tuple(history) for history in histories}) == len(seeds)
