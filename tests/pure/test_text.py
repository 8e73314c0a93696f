import pytest

from worker.text import printable

ORDINARY = {
    "an ideographic space": "承認\u3000待ち",
    "a no-break space": "10\u00a0GiB, 5\u202f%",
    "a Persian word": "\u0645\u06cc\u200c\u0631\u0648\u0645",
    "a joined emoji": "\U0001f469\u200d\U0001f4bb",
    "a flag spelled in tags": "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "an emoji newer than Python": "\U0001fae9",
    "a soft hyphen and a direction mark": "Warte\u00adschlange\u200f",
}


@pytest.mark.parametrize("text", ORDINARY.values(), ids=list(ORDINARY))
def test_ordinary_text_is_left_alone(text):
    assert printable(text) == text


@pytest.mark.parametrize("char", "\x00\t\n\r\x1b\x7f\x85\x9b\u2028\u202e\u2067\ufeff\U000e0041", ids=ascii)
def test_what_could_hide_move_or_reorder_text_is_spelled_out(char):
    assert printable(f"a{char}b") == f"a{ascii(char)[1:-1]}b"
