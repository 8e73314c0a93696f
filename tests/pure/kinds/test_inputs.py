"""An expression is given only what it reads, and must not be able to tell."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worker.kinds.expression import REMEMBERED, SMALL_CHARACTERS, Expression, ExpressionError
from worker.kinds.inputs import selection_of

ANY = (bool, int, str, list, dict)
SELECTIONS = {
    "1 + 1": None,
    "self.a.b": {"a": {"b": {}}},
    "self.?a.?b.orValue(0) == self.a.c": {"a": {"b": {}, "c": {}}},
    "has(self.a.b) && size(self.a) > 1": {"a": {}},
    "self.a.size()": {"a": {}},
    "self.a.size ()": {"a": {}},
    "self.a.size // how many\n()": {"a": {}},
    "self.a\n  .b": {"a": {}},
    "self.a.exists(key, key == 'b')": {"a": {}},
    "self.a['b'].c": {"a": {}},
    "'b' in self.a": {"a": {}},
    "size(self) + size(self.a)": {},
    "cel.bind(whole, self, whole.a.b)": {},
    "self.a == 'self.c'": {"a": {}, "c": {}},
    "{'myself': 1}.myself": None,
}

values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([1.0, "b"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "b", "c", "size"]), inner)
    ),
)


def answer(expression, obj):
    try:
        value = expression({"self": obj})
    except ExpressionError as error:
        return str(error)
    return type(value), value


@pytest.mark.parametrize(("text", "selection"), SELECTIONS.items())
def test_what_is_selected(text, selection):
    assert selection_of("self", text) == selection


@pytest.mark.parametrize("text", SELECTIONS)
def test_the_answer_is_that_of_the_whole_object(text):
    expression = Expression("field", text, ANY)

    @given(st.dictionaries(st.sampled_from("abc"), values))
    def agree(obj):
        assert answer(expression, obj) == answer(expression.evaluate, obj)

    agree()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("self.a[true] == 'on'", {True: "on"}),
        ("self.a[1] == 'one'", {1: "one"}),
        ("self.a > 1e300", float("inf")),
        ("self.a != self.a", float("nan")),
    ],
)
def test_what_yaml_has_and_json_lacks_arrives_unchanged(text, value):
    assert Expression("field", text, (bool,))({"self": {"a": value}}) is True


def test_answers_are_kept_for_few_and_small_inputs(monkeypatch):
    expression, evaluated = Expression("field", "size(self.a)", (int,)), []
    monkeypatch.setattr(expression, "evaluate", lambda scope: evaluated.append(scope["self"]["a"]))
    large, others = "x" * SMALL_CHARACTERS, [str(number) for number in range(REMEMBERED)]
    for value in ("first", "first", large, large, *others, "first"):
        expression({"self": {"a": value, "unread": len(evaluated)}})
    assert evaluated == ["first", large, large, *others, "first"]


def test_a_kept_answer_tells_equal_values_of_other_types_apart():
    expression = Expression("field", "string(self.a) + string(type(self.a) == int)", (str,))
    assert [expression({"self": {"a": value}}) for value in (1, True, 1.0, 1)] == [
        "1true",
        "truefalse",
        "1false",
        "1true",
    ]
