"""Usher installed outside the checkout. Its dependencies are borrowed from this environment, to save time."""

import json
import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.deploy.helm import ROOT, run
from tests.pure.podset.saved import a_flavor, a_workload
from worker.kinds.loader import builtin_kinds

# As a user's shell has it: no path to the checkout, and no repository but the one named.
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "USHER_", "GIT_"))}
PIP = ("-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def files_of_package(folder):
    files = (file for file in (folder / "worker").rglob("*") if file.is_file())
    return {file.relative_to(folder) for file in files if "__pycache__" not in file.parts}


async def from_wheel(folder):
    await run(sys.executable, *PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT, env=ENV)
    (wheel,) = folder.glob("*.whl")
    return wheel


async def from_git(folder):
    """Through a repository of the files as they are now, so that .gitignore has its say."""
    repository = folder / "repository"
    shutil.copytree(ROOT / "worker", repository / "worker")
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, repository)
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]):
        await run(*git, *command, env=ENV)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
async def test_installed_outside_the_checkout(tmp_path, source):
    prefix = tmp_path / "venv"
    venv.create(prefix, symlinks=True)
    (packages,) = prefix.glob("lib/python*/site-packages")
    # A folder named in a .pth file has its own .pth files skipped, and with them the editable install.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, requirement = prefix / "bin/python", await source(tmp_path)
    await run(python, *PIP, "install", *OFFLINE, "--ignore-installed", "--no-compile", requirement, env=ENV)

    async def installed(program, *args, stdin=""):
        return await run(prefix / "bin" / program, *args, stdin=stdin, cwd=tmp_path, env=ENV)

    imported = await installed("python", "-c", "import worker; print(worker.__file__, end='')")
    assert Path(imported).is_relative_to(packages)
    shipped = files_of_package(packages)
    assert shipped == files_of_package(ROOT)
    assert {file.suffix for file in shipped} >= {".lua", ".yaml", ".html", ".css", ".js"}

    kinds = json.loads(await installed("usher", "kinds", "-o", "json"))
    assert [kind["resource"] for kind in kinds] == sorted(builtin_kinds())
    objects = {"kind": "List", "items": [a_workload(flavors=["a"]), a_flavor("a", nodeLabels={"zone": "a"})]}
    resolved = await installed("usher", "resolve", "-f", "-", stdin=json.dumps(objects))
    assert resolved.startswith("ml/train: resolved")
    assert "zone" in resolved
