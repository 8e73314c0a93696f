"""What test files share. `tests/conftest.py` says how to use it."""

import secrets
from pathlib import Path

SHARED = Path(__file__).resolve().parents[3] / "shared"


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"
