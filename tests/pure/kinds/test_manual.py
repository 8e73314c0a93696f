"""docs/kinds.md and docs/declarations.md say what the product does."""

import re
from pathlib import Path

import pytest

from tests.pure.explain.conftest import usher  # noqa: F401
from tests.pure.kinds.objects import KINDS
from worker.kinds.adapters import ADAPTERS
from worker.kinds.declaration import Declaration, PodSetRule, PodsForm, Ranks

DOCS = Path(__file__).parents[3] / "docs"
MANUAL = (DOCS / "kinds.md").read_text() + (DOCS / "declarations.md").read_text()


def test_the_walk_through_prints_what_it_shows(usher, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"in `(\w+\.yaml)`:\n\n```yaml\n(.*?)```", MANUAL, re.DOTALL):
        Path(name).write_text(text)
    (draft, drafted), (check, shown) = re.findall(r"```console\n\$ usher (.*?)\n(.*?)```", MANUAL, re.DOTALL)
    assert usher(*draft.split()) == (0, drafted, "")
    assert usher(*check.split()) == (1, shown, "")
    Path("renders.yaml").write_text(Path("renders.yaml").read_text().replace("?frame.", "?frames."))
    mended = usher(*check.split())
    assert mended.code == 0
    assert "count 3" in mended.out


FIELDS = [
    name for form in (Declaration, PodSetRule, PodsForm, Ranks) for name in form.__struct_encode_fields__
]


@pytest.mark.parametrize("names", [KINDS, ADAPTERS, FIELDS], ids=["kinds", "adapters", "fields"])
def test_nothing_is_left_out(names):
    assert [name for name in names if not re.search(rf"[`.]{re.escape(name)}[`.]", MANUAL)] == []
