"""Users' text, made safe to store and to show."""

import hashlib

import msgspec


def cut(text: str, max_bytes: int) -> str:
    """Shorten to a number of UTF-8 bytes, at a character boundary, marking the cut."""
    encoded = text.encode(errors="replace")
    if len(encoded) <= max_bytes:
        return text
    return encoded[: max_bytes - len("…".encode())].decode(errors="ignore") + "…"


def printable(text: str) -> str:
    """Spell out control characters, so that text stays on its line and cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def digest(value: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()
