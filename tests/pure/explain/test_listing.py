import pytest

from worker.explain.headline import Headline
from worker.explain.web.index import WorkloadRow
from worker.explain.web.listing import Listing


def an_entry(number, state="running", namespace="ml", queue="team"):
    return WorkloadRow(namespace, f"w{number}", f"{number:04}", queue, f"job/j{number}", Headline(state, ""))


ENTRIES = [
    an_entry(0, "failed"),
    an_entry(1, "finished", queue="other"),
    an_entry(2, "waiting-for-quota", namespace="web"),
    *(an_entry(number) for number in range(100, 160)),
]
QUERIES = {
    "failed first, then the newest": ({}, [0, 2, *range(159, 111, -1)]),
    "the next page": ({"page": "2"}, [*range(111, 99, -1), 1]),
    "past the last page": ({"page": "9" * 5000}, [*range(111, 99, -1), 1]),
    "a namespace": ({"namespace": "web", "page": "x"}, [2]),
    "a queue": ({"queue": "other", "page": "0"}, [1]),
    "a state": ({"state": "failed"}, [0]),
    "part of a name": ({"name": " J2 "}, [2]),
    "nothing matches": ({"state": "failed", "namespace": "web"}, []),
}


@pytest.mark.parametrize(("query", "numbers"), QUERIES.values(), ids=list(QUERIES))
def test_a_page(query, numbers):
    assert [entry.name for entry in Listing(ENTRIES, query).entries] == [f"w{number}" for number in numbers]


def test_states_are_counted_under_the_other_filters_and_links_keep_them():
    listing = Listing(ENTRIES, {"namespace": "ml", "state": "failed", "page": "2"})
    assert listing.counts == {"failed": 1, "running": 60, "finished": 1}
    assert listing.link(state="running") == "/?namespace=ml&state=running"
