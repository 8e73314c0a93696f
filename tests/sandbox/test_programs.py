"""Finding programs. Nothing is fetched here: the other tests get their servers that way."""

import asyncio

import pytest
import uvloop

from worker.errors import UsherError
from worker.sandbox import programs
from worker.sandbox.programs import find_program


@pytest.fixture
def installs(monkeypatch, tmp_path):
    """The packages asked for. `broken` fails when it is half installed."""
    asked = []

    async def install(package, prefix):
        asked.append(package)
        (prefix / "bin").mkdir(parents=True)
        await asyncio.sleep(0)
        if package == "broken":
            raise OSError("connection reset\nby peer")

    monkeypatch.setattr(programs, "_install", install)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    return asked


async def test_path_comes_first(installs, tmp_path):
    (tmp_path / "etcd").touch(mode=0o755)
    assert await find_program("etcd") == tmp_path / "etcd"
    assert installs == []


async def test_those_who_ask_at_once_share_one_installation(installs, tmp_path):
    found = await asyncio.gather(*(find_program("helm", "kubernetes-helm") for _ in range(3)))
    assert set(found) == {tmp_path / "usher/programs/helm/bin/helm"}
    assert installs == ["kubernetes-helm"]


async def test_the_control_planes_programs_share_one_installation(installs):
    found = [
        await find_program(name) for name in ("kube-scheduler", "kube-apiserver", "kube-controller-manager")
    ]
    assert len({program.parent for program in found}) == len(installs) == 1
    assert installs[0].startswith("kubernetes-server")


async def test_a_failed_installation_is_explained_and_not_kept(installs):
    with pytest.raises(UsherError, match=r"tool is not on PATH.*reset by peer\. Put tool on PATH"):
        await find_program("tool", "broken")
    await find_program("tool")
    assert installs == ["broken", "tool"]


@pytest.mark.parametrize("loop", [asyncio, uvloop])
def test_the_real_installer_reports_what_it_cannot_do(monkeypatch, tmp_path, loop):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(UsherError, match=r"installing .* failed: .*version"):
        loop.run(find_program("no-such-tool", "tool >=>1"))
