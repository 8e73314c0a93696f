"""Users' text, made safe to store and to show."""

import hashlib
import re

import msgspec

# `str.isprintable` also refuses the spaces and joiners of ordinary writing, and emoji newer than Python.
_FLAG_OR_CONTROL = re.compile(
    r"(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f)"  # Wales has one made of tags.
    r"|[\x00-\x1f\x7f-\x9f\u2028\u2029]"  # Controls and line breaks.
    r"|[\u202a-\u202e\u2066-\u206f]"  # These reorder what follows.
    r"|[\ud800-\udfff\ufeff\ufff9-\uffff\U000e0000-\U000e007f]"  # No text, or hidden text.
)


def cut(text: str, max_bytes: int) -> str:
    """Shorten to a number of UTF-8 bytes, at a character boundary, marking the cut."""
    encoded = text.encode(errors="replace")
    if len(encoded) <= max_bytes:
        return text
    return encoded[: max_bytes - len("…".encode())].decode(errors="ignore") + "…"


def printable(text: str) -> str:
    """Spell out control characters, so that text stays on its line and cannot drive a terminal."""
    return _FLAG_OR_CONTROL.sub(
        lambda found: found["flag"] or found[0].encode("unicode_escape").decode(), text
    )


def digest(value: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()
