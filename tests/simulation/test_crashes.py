import pytest

from tests.simulation.faults import is_write
from tests.simulation.paths import PATHS, walk
from tests.simulation.shapes import SHAPES

_NEEDS = {
    "suspend": ("job", "training"),
    "unsuspend while queued": ("job", "training"),
    "end a pod": ("job", "cluster"),
}


@pytest.mark.parametrize(
    ("shape", "path"), [(shape, path) for path in PATHS for shape in _NEEDS.get(path, SHAPES)]
)
def test_a_crash_at_any_request_of_a_path_breaks_no_promise(shape, path):
    requests = walk(shape, path).requests
    assert any(map(is_write, requests))
    # Dying before a request leaves the world as dying after the one before it, so each is tried once.
    for number in range(len(requests)):
        assert walk(shape, path, number, "after").struck
