"""A Workload's name, and the stored forms of the `usher/` annotations."""

import pytest

from worker.api.names import OBJECT_NAME, workload_name
from worker.api.workload import OwnerReference
from worker.unit.annotations import Fence, decode_fence, decode_seats


def name_of(job):
    return workload_name(OwnerReference("batch/v1", "Job", job, "00000000-0000-0000-0000-000000000001"))


def test_the_name_is_kueues():
    assert name_of("sample") == "job-sample-17ca4"


@pytest.mark.parametrize("beginning", ["x" * 252, "x" * 242 + "." + "x" * 9])
def test_long_names_fit_and_stay_distinct(beginning):
    names = {name_of(beginning + last) for last in "ab"}
    assert len(names) == 2
    assert all(OBJECT_NAME.fullmatch(name) and ".-" not in name for name in names)


def test_stored_annotations_keep_their_meaning():
    stored = '{"uid":"u","resourceVersion":"7","action":"discard","reason":"r","active":false}'
    assert decode_fence(stored) == Fence("u", "7", "discard", "r", active=False)
    assert decode_fence(stored).encode() == stored
    assert decode_seats("a,b") == ("a", "b")
