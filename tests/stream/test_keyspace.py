import os
import subprocess
import sys

import msgspec

from worker.stream import keyspace
from worker.stream.keyspace import prefix_for


def test_a_change_deep_in_a_stored_type_moves_the_prefix(monkeypatch):
    def prefix_with(*fields):
        inner = msgspec.defstruct("Inner", fields)
        monkeypatch.setattr(keyspace, "STORED_TYPES", [msgspec.defstruct("Outer", [("all", list[inner])])])
        return prefix_for("cluster", [])

    shapes = [[("a", int)], [("b", int)], [("a", str)], [("a", int, 1)], [("a", int, 2)]]
    assert len({prefix_with(*fields) for fields in shapes}) == len(shapes)
    assert prefix_with(("a", int)) == prefix_with(("a", int))


def test_a_changed_script_moves_the_prefix(monkeypatch):
    before, edited = prefix_for("cluster", []), keyspace.scripts() | {"sweep": b"return 0"}
    monkeypatch.setattr(keyspace, "scripts", lambda: edited)
    assert prefix_for("cluster", []) != before


def test_every_process_derives_the_same_prefix():
    program = "from worker.stream.keyspace import prefix_for; print(prefix_for('cluster', []))"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == prefix_for("cluster", [])
