"""What deploy/ repeats from elsewhere still agrees with it."""

import re
import shutil
import tomllib

import pytest
import yaml

from deploy.generate import generate
from tests.deploy.helm import CHART, DEPLOY, ROOT, by_kind_and_name, hooks_of, of_kind
from worker.kinds.loader import builtin_kinds
from worker.kube.kueue import is_external_framework

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
BUILT_IN = yaml.safe_load((CHART / "files" / "kinds.yaml").read_text())["builtIn"]
MANUAL = (ROOT / "docs" / "install.md").read_text()
VALUES_IN_THE_MANUAL = re.findall(r"(?s)```yaml\n *# values.yaml\n(.*?)```", MANUAL)


def files_in(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_generating_again_changes_nothing(helm, tmp_path):
    copy = shutil.copytree(DEPLOY, tmp_path / "deploy")
    before = files_in(copy)
    generate(helm.program, copy)
    stale = {str(name) for name, _ in before.items() ^ files_in(copy).items()}
    assert not stale, "run `make generate`"


def test_the_plain_manifest_holds_no_secret():
    objects = by_kind_and_name((DEPLOY / "usher.yaml").read_text())
    assert not of_kind(objects, "Secret")
    assert {key for hook in hooks_of(objects) for key in hook["clientConfig"]} == {"service"}


def test_the_chart_is_of_this_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == PROJECT["project"]["version"]


def test_the_image_is_built_with_the_projects_backend():
    locked = re.findall(r"^([\w-]+)==", (DEPLOY / "build-requirements.txt").read_text(), re.MULTILINE)
    assert set(PROJECT["build-system"]["requires"]) <= set(locked)


def test_kueue_is_told_each_kind_as_its_own_examples_spell_it(shared):
    files = [*shared.glob("examples/*/*.yaml"), *shared.glob("more/examples/**/*.yaml")]
    examples = [set(file.read_text().replace('"', "").splitlines()) for file in files]
    for facts in BUILT_IN.values():
        kind, version, *group = facts["externalFramework"].split(".", 2)
        spelt = {f"apiVersion: {'/'.join([*group, version])}", f"kind: {kind}"}
        assert any(spelt <= lines for lines in examples), kind


@pytest.mark.parametrize("text", VALUES_IN_THE_MANUAL, ids=lambda text: text.partition(":")[0])
async def test_the_manuals_values_are_accepted(helm, text):
    assert of_kind(await helm.render(**yaml.safe_load(text)), "Deployment")


def test_the_manual_names_each_kind_as_the_chart_does():
    for resource, facts in BUILT_IN.items():
        entry = facts["externalFramework"] if is_external_framework(builtin_kinds()[resource]) else ""
        cells = (f"| `{cell}` " if cell else "| " for cell in (resource, entry, facts["framework"]))
        assert "".join(cells).rstrip() in MANUAL
