import io
import json
import sys
from pathlib import Path

import pytest
import yaml

from worker.api.documents import MOST_BYTES, MOST_LEVELS
from worker.errors import UsherError
from worker.manifests import read_objects

ONE = {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "größe \N{GRINNING FACE}"}}
TWO = {"apiVersion": "v1", "kind": "Thing", "items": ["not", "a", "List"]}
LIST = {"apiVersion": "v1", "kind": "List", "items": [ONE, TWO]}
YAML = yaml.safe_dump_all([ONE, TWO], allow_unicode=True)


@pytest.fixture
def read(tmp_path):
    def read_back(content):
        path = tmp_path / "saved"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_objects(path)

    return read_back


SAVED = {
    "many documents": YAML,
    "empty documents": f"---\n# nothing\n---\n{YAML}---\n{{}}\n---\n",
    "a List": yaml.safe_dump(LIST),
    "a List in a List": yaml.safe_dump(LIST | {"items": [LIST, LIST | {"items": None}]}),
    "a typed list, as the API server sends it": json.dumps(
        LIST | {"kind": "ThingList", "items": [{"metadata": ONE["metadata"]}, {"items": TWO["items"]}]}
    ),
    "flow style": yaml.safe_dump(LIST, default_flow_style=True),
    "CRLF": YAML.replace("\n", "\r\n"),
    "a BOM": YAML.encode("utf-8-sig"),
    "files with BOMs, joined": "---\n".join("\ufeff" + yaml.safe_dump(each) for each in (ONE, TWO)),
    "UTF-16": YAML.replace("\n", "\r\n").encode("utf-16"),
    "JSON with a BOM": json.dumps(LIST).encode("utf-8-sig"),
    "JSON in UTF-16": json.dumps(LIST).encode("utf-16"),
    "JSON with tabs and surrogate pairs": json.dumps(LIST, indent="\t"),
    "a JSON array": json.dumps([ONE, TWO]),
    "JSON after JSON": f"{json.dumps(ONE)}\n{json.dumps(TWO)}\n",
    "JSON documents": f"---\n{json.dumps(ONE)}\n---\n{json.dumps(TWO)}\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_however_it_was_saved(read, content):
    assert read(content) == [ONE, TWO]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(YAML.encode("utf-16"))))
    assert read_objects(Path("-")) == [ONE, TWO]


@pytest.mark.parametrize("text", ["2026-01-01T00:00:00Z", "2026-13-45", "12:30", "=", "0x_"])
def test_what_kubectl_reads_as_text_is_text(read, text):
    assert read(f"value: {text}\nnumber: 3\nflag: true") == [{"value": text, "number": 3, "flag": True}]


def test_aliases_and_merges_across_a_lists_items(read):
    text = "kind: List\nitems:\n- &a {kind: A, spec: &s {x: 1}}\n- {<<: *a, kind: B}\n- {spec: *s}\n- *a"
    a = {"kind": "A", "spec": {"x": 1}}
    assert read(text) == [a, a | {"kind": "B"}, {"spec": {"x": 1}}, a]


def nested(levels):
    return '{"a": ' * levels + "1" + "}" * levels


def chain(link, length):
    return "a0: &a0 {x: y}\n" + "".join(
        f"a{i + 1}: &a{i + 1} {link.replace('@', f'*a{i}')}\n" for i in range(length)
    )


def test_nesting_up_to_the_limit(read):
    assert read(nested(MOST_LEVELS)) == read("# YAML\n" + nested(MOST_LEVELS)) != []


REFUSED = {
    "broken YAML": ("a: b\nc: [d\ne: f", "line 3, column 2: broken YAML"),
    "JSON cut short": (json.dumps(LIST, indent=1)[:-30], "broken JSON"),
    "files joined with no ---": ("kind: A\nkind: B", "a second `kind`. Put --- between"),
    "kubectl's table": ("NAME QUEUE\ntrain team", "document 1 is not an object"),
    "an item that is no object": ("kind: List\nitems: [{a: b}, 3]", "document 1, item 2 is not an object"),
    "items that are no list": ("kind: List\nitems: 3", "`items` is not a list"),
    "another encoding": ("a: größe".encode("latin-1"), "Save the file as UTF-8"),
    "a control character": ("a: b\x00cd", "control characters are not allowed"),
    "a Python object": ("a: !!python/name:os.getcwd ''", "could not determine a constructor"),
    "a mistagged list": ("a: !!int [1]", "expected a scalar"),
    "one level too many": (nested(MOST_LEVELS + 1), "nested more than 100"),
    "deep JSON": ("[" * 200_000, "nested more than 100"),
    "deep flow YAML": ("a: " + "[" * 200_000, "nested more than 100"),
    "deep block YAML": ("- " * 200_000, "nested more than 100"),
    "deep through aliases": (chain("[@]", 120), "nested more than 100"),
    "a billion laughs": (chain("[@, @, @, @]", 30), "aliases expand"),
    "a billion merges": (chain("{<<: [@, @, @, @]}", 30), "aliases expand"),
    "a long text, many times": (f"a: &a {'x' * 10_000}\nb: [{'*a,' * 1000}]", "aliases expand"),
    "an alias inside itself": ("a: &a [*a]", "aliases expand"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=list(REFUSED))
def test_one_line_names_file_and_cause(read, tmp_path, content, cause):
    with pytest.raises(UsherError) as refusal:
        read(content)
    (line,) = str(refusal.value).splitlines()
    assert line.startswith(f"{tmp_path / 'saved'}: ")
    assert cause in line


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "Is a directory")])
def test_what_is_no_file(tmp_path, name, cause):
    with pytest.raises(UsherError, match=cause):
        read_objects(tmp_path / name)


@pytest.mark.parametrize("piped", [False, True])
def test_too_large(tmp_path, monkeypatch, piped):
    path = tmp_path / "sparse"
    with path.open("w+") as file:
        file.truncate(MOST_BYTES + 1)
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(UsherError, match="larger than 256 MiB"):
            read_objects(Path("-") if piped else path)
