"""The simulation can fail: with any one protection taken out, some schedule breaks a promise."""

import re

import pytest

from tests.simulation import sabotage, test_pod_races, test_races
from tests.simulation.schedules import run_schedule, shape_of
from tests.simulation.world import Violation

SUSPEND_HELD = ("job", "training", "session")


def search(shapes, symptom):
    """One protection can serve several promises, so another may break first."""
    for seed in range(1000):
        try:
            if shape_of(seed) in shapes:
                run_schedule(seed)
        except Violation as violation:
            if re.match(symptom, str(violation)):
                raise


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("take_out", "shapes", "symptom"),
    [
        (sabotage.without_the_condition, SUSPEND_HELD, "promise 1 "),
        (sabotage.without_the_wait_for_pods, SUSPEND_HELD, "promise 1 .* quota given back"),
        (sabotage.without_the_wait_for_pods, ["cluster"], "promise 1 .* quota given back"),
        (sabotage.without_the_wait_for_pods, ["group", "sized"], "promise 1 .* quota given back"),
        (sabotage.without_the_events_name, SUSPEND_HELD, "promise 5 "),
    ],
)
def test_the_search_finds_the_violation(monkeypatch, take_out, shapes, symptom):
    take_out(monkeypatch)
    with pytest.raises(Violation, match=f"^{symptom}") as found:
        search(shapes, symptom)
    seed = found.value.world.seed
    print(found.value)
    assert f"python -m tests.simulation.schedules {seed}" in str(found.value)
    monkeypatch.undo()
    run_schedule(seed)  # So it was the sabotage, and not the schedule.


@pytest.mark.parametrize(
    ("take_out", "story", "shape", "symptom"),
    [
        (
            sabotage.without_the_lowered_count,
            test_races.scale_down_and_up,
            "job",
            "it runs .* on quota for",
        ),
        (
            sabotage.without_the_fence,
            test_races.evict_under_a_held_up_start,
            "training",
            "started without quota",
        ),
        (sabotage.without_seats, test_races.evict_under_a_held_up_start, "cluster", "started without quota"),
        (
            sabotage.without_a_groups_seats,
            test_pod_races.evict_under_a_held_up_ungating,
            "group",
            "started without quota",
        ),
        (
            sabotage.without_a_groups_second_read,
            test_pod_races.admit_under_a_slow_listing,
            "group",
            "stopped with no cause",
        ),
        (
            sabotage.without_deactivating_again,
            test_races.replace_under_a_held_up_create,
            "job",
            "replaced by an active one",
        ),
        (sabotage.without_the_live_read, test_races.evict_unwatched, "training", "that it was evicted from"),
        (sabotage.without_scaling_down, test_races.scale_down_and_up, "job", "stopped with no cause"),
        (sabotage.without_scaling_down, test_races.scale_down_and_up, "cluster", "stopped with no cause"),
        (
            sabotage.without_the_generation_of_a_resize,
            test_races.resize_under_a_late_admission,
            "cluster",
            "it runs .* on quota for",
        ),
        (
            sabotage.without_the_wait_after_the_end,
            test_races.finish_with_pods,
            "cluster",
            "pods outlive their owner",
        ),
        (
            sabotage.without_the_users_share,
            test_races.select_the_flavors_own_value,
            "job",
            "the user's selector",
        ),
    ],
)
def test_a_steered_story_finds_the_violation(monkeypatch, take_out, story, shape, symptom):
    take_out(monkeypatch)
    with pytest.raises(Violation, match=symptom):
        test_races.race(story, shape, seeds=1)
