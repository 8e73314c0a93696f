import sys
from typing import NamedTuple

import pytest
import yaml

from worker.cli.main import main


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def usher(monkeypatch, capsys):
    """The command, in this process."""
    monkeypatch.setenv("COLUMNS", "10000")

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["usher", *map(str, args)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Run(exit_.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    def write(*objects, name="saved.yaml"):
        path = tmp_path / name
        path.write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
        return path

    return write
