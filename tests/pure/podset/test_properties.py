from fractions import Fraction

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from worker.api.placement import Placement, Toleration
from worker.api.quantity import parse_quantity
from worker.podset.info import TEMPLATE, Conflict, Origin, PodSetInfo, Sourced
from worker.podset.problems import describe
from worker.podset.resolve import merge_into

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)

# Few names, so that the two sides often meet.
names = st.sampled_from(["a", "b", ""])
maps = st.dictionaries(st.sampled_from("klm"), names, max_size=2)
tolerations = st.builds(Toleration, names, st.sampled_from([None, "Equal", "Exists"]), names)
placements = st.builds(
    Placement,
    maps,
    maps,
    maps,
    st.lists(tolerations, max_size=3).map(tuple),
    st.lists(st.sampled_from("gh"), unique=True).map(tuple),
)


def merge(template, added):
    return merge_into(template, TEMPLATE, PodSetInfo.of("main", 1, added, Origin("check", "c")))


@seeded
@given(placements, placements)
def test_merging_again_adds_nothing(template, added):
    once, conflicts = merge(template, added)
    twice, again = merge(once.placement, added)
    assert (twice.placement, again) == (once.placement, conflicts)


@seeded
@given(placements, placements)
def test_the_template_loses_nothing_and_every_disagreement_is_reported(template, added):
    info, conflicts = merge(template, added)
    own, offered, got = template.as_fields(), added.as_fields(), info.placement.as_fields()
    disagreements = set()
    for field in ("labels", "annotations", "nodeSelector"):
        assert got[field] == offered[field] | own[field]
        disagreements |= {(field, key) for key, value in offered[field].items() if got[field][key] != value}
    assert {(conflict.field, conflict.key) for conflict in conflicts} == disagreements
    assert got["tolerations"][: len(own["tolerations"])] == own["tolerations"]


@seeded
@given(st.integers(0, 10**12))
def test_quantities_compare_by_value(number):
    spellings = [f"{number}k", f"{number}e3", f"{number}000", f"{number}000000m", f"+{number}.0k"]
    assert {parse_quantity(text) for text in spellings} == {number * 1000}
    assert parse_quantity(f"{number}Gi") == parse_quantity(f"{number * 1024}Mi") == number * 2**30
    assert parse_quantity(f"{number}m") == Fraction(number, 1000)


@pytest.mark.parametrize("text", ["", "1K", "1 Gi", "Gi", "1e", "1e999999999", "0x10", "nan"])
def test_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)


def repeated(text, longest):
    return st.builds(lambda piece, length: (piece * length)[:length], text, st.integers(1, longest))


legal = st.text("abz09-.", min_size=1)
origins = st.builds(
    Origin, st.sampled_from(["template", "flavor", "check", "scheduling class"]), repeated(legal, 316)
)
sides = st.builds(Sourced, repeated(st.text(), 3000), origins)
LONGEST = Sourced("\N{GRINNING FACE}\x00" * 2000, Origin("scheduling class", "n" * 316))


@seeded
@given(repeated(legal, 63), repeated(legal, 317), sides, sides)
@example("p" * 63, "k" * 317, LONGEST, LONGEST)
def test_a_failure_fits_an_event_and_names_its_key(pod_set, key, held, offered):
    message = describe(Conflict(pod_set, "nodeSelector", key, held, offered))
    assert len(message.encode()) <= 1024
    assert f" key {key} is " in message
