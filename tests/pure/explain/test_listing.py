import pytest

from worker.explain.queueing.queues import Queues
from worker.explain.web.listing import Listing
from worker.explain.web.overview import Overview
from worker.explain.web.rows import Row, Subject
from worker.kube.resources import WORKLOADS


def a_row(number, state="running", namespace="ml", queue="team"):
    return Row(
        Subject(WORKLOADS, namespace, f"w{number}"), f"{number:04}", queue, f"job/j{number}", state, ""
    )


def listed(rows, query):
    return Listing(Overview(rows, Queues(), {}), query)


ROWS = [
    a_row(0, "failed"),
    a_row(1, "finished", queue="other"),
    a_row(2, "waiting-for-quota", namespace="web"),
    *(a_row(number) for number in range(100, 160)),
]
QUERIES = {
    "failed first, then the newest": ({}, [0, 2, *range(159, 111, -1)]),
    "the next page": ({"page": "2"}, [*range(111, 99, -1), 1]),
    "past the last page": ({"page": "9" * 5000}, [*range(111, 99, -1), 1]),
    "a namespace": ({"namespace": "web", "page": "x"}, [2]),
    "a queue": ({"queue": "other", "page": "0"}, [1]),
    "a state": ({"state": "failed"}, [0]),
    "part of a name": ({"name": " J2 "}, [2]),
    "a name and a state": ({"name": "0", "state": "failed"}, [0]),
    "nothing matches": ({"state": "failed", "namespace": "web"}, []),
}


@pytest.mark.parametrize(("query", "numbers"), QUERIES.values(), ids=list(QUERIES))
def test_a_page(query, numbers):
    assert [row.subject.name for row in listed(ROWS, query).pager.entries] == [f"w{each}" for each in numbers]


def test_states_are_counted_under_the_other_filters_and_links_keep_them():
    listing = listed(ROWS, {"namespace": "ml", "state": "failed", "page": "2"})
    assert listing.counts == {"failed": 1, "running": 60, "finished": 1}
    assert listing.link(state="running") == "/?namespace=ml&state=running"


def test_rows_of_one_second_have_one_order_however_they_came():
    rows = [a_row(number)._replace(created="noon") for number in range(5)]
    assert listed(rows[::-1], {}).pager.entries == listed(rows, {}).pager.entries == rows
