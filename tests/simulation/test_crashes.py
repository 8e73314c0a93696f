import pytest

from tests.simulation.faults import is_write
from tests.simulation.paths import PATHS, walk
from tests.simulation.pod_shapes import POD_SHAPES
from tests.simulation.shapes import SHAPES

_NEEDS = {
    "suspend": ("job", "training", "session"),
    "unsuspend while queued": ("job", "training", "session"),
    "resize": [shape for shape in SHAPES if shape != "tuning"],
    "end pods": ("job", "cluster", "ring"),
}
_OF_PODS = (
    "queue",
    "start",
    "evict",
    "conflict",
    "end pods",
    "finish",
    "resize",
    "delete workload",
    "recreate",
)
# Every path of a Job is quick enough for each run, and of the others those where their hold differs.
_QUICK = {
    "job": PATHS,
    "training": ["evict"],
    "session": ["evict", "suspend"],
    "cluster": ["start", "evict", "conflict", "end pods", "resize"],
    "group": ["evict", "conflict"],
    "pods": ["evict"],
}


def case(shape, path):
    return pytest.param(shape, path, marks=[] if path in _QUICK.get(shape, ()) else [pytest.mark.long])


@pytest.mark.parametrize(
    ("shape", "path"),
    [case(shape, path) for path in PATHS for shape in _NEEDS.get(path, SHAPES)]
    + [
        case(shape, path) for path in _OF_PODS for shape in POD_SHAPES if (shape, path) != ("sized", "finish")
    ],
)
def test_a_crash_at_any_request_of_a_path_breaks_no_promise(shape, path):
    requests = walk(shape, path).requests
    print(f"{len(requests) + 1} crashes")
    assert any(map(is_write, requests))
    # Dying before any later request leaves the world as dying after the one before it does.
    assert walk(shape, path, 0, "before").struck
    for number in range(len(requests)):
        assert walk(shape, path, number, "after").struck
