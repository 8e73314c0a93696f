"""The simulation can fail: with any one protection taken out, some schedule breaks a promise."""

import pytest

from tests.simulation import sabotage
from tests.simulation.schedules import run_schedule, shape_of
from tests.simulation.world import Violation

SUSPEND_HELD = ("job", "training")


def search(shapes):
    for seed in range(1000):
        if shape_of(seed) in shapes:
            run_schedule(seed)


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("take_out", "shapes", "symptom"),
    [
        (sabotage.without_the_fence, SUSPEND_HELD, "promise 1 "),
        (sabotage.without_the_live_read, SUSPEND_HELD, "promise 1 "),
        (sabotage.without_the_condition, SUSPEND_HELD, "promise 1 "),
        (sabotage.without_seats, ["cluster"], "promise 1 "),
        (sabotage.without_the_wait_for_pods, SUSPEND_HELD, "promise 1 .* quota given back"),
        (sabotage.without_the_wait_for_pods, ["cluster"], "promise 1 .* quota given back"),
        (sabotage.without_the_events_name, SUSPEND_HELD, "promise 5 "),
    ],
)
def test_the_search_finds_the_violation(monkeypatch, take_out, shapes, symptom):
    take_out(monkeypatch)
    with pytest.raises(Violation, match=f"^{symptom}") as found:
        search(shapes)
    seed = found.value.world.seed
    print(found.value)
    assert f"python -m tests.simulation.schedules {seed}" in str(found.value)
    monkeypatch.undo()
    run_schedule(seed)  # So it was the sabotage, and not the schedule.
