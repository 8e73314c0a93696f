"""No child outlives the process that started it."""

import signal
import sys

import psutil
import pytest

from tests.sandbox.family import all_gone
from worker.errors import UsherError
from worker.sandbox.process import Process

# Its child has a child of its own, as a wrapper script on PATH would.
PARENT = """
import asyncio, pathlib, sys
from worker.sandbox.process import Process, unless_signalled

async def main():
    command = ["sh", "-c", "sleep 600 & echo up; wait"]
    async with Process("child", command, pathlib.Path(sys.argv[1])) as child:
        await child.until(lambda: "up" in child.output, "start")
        print("up", child.pid, flush=True)
        await asyncio.sleep(600)

print(asyncio.run(unless_signalled(main())).name)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("frozen", [False, True], ids=["running", "frozen"])
async def test_children_end_with_their_parent(tmp_path, number, frozen):
    command = [sys.executable, "-c", PARENT, tmp_path / "child.log"]
    async with Process("parent", command, tmp_path / "parent.log") as parent:
        await parent.until(lambda: parent.output.endswith("\n"), "start")
        family = psutil.Process(parent.pid).children(recursive=True)
        assert len(family) == 3
        if frozen:
            psutil.Process(int(parent.output.split()[1])).suspend()
        parent.signal(number)
        await parent.wait()
        await all_gone(family)
        assert (number.name in parent.output) == (number != signal.SIGKILL)


async def test_an_error_ends_the_child(tmp_path):
    child = Process("child", ["sleep", "600"], tmp_path / "log")
    with pytest.raises(ZeroDivisionError):
        async with child:
            _ = 1 / 0
    assert child.returncode == -signal.SIGKILL


async def test_a_wait_ends_with_the_last_words_of_a_dead_process(tmp_path):
    child = Process("child", ["sh", "-c", "echo no such flag; exit 3"], tmp_path / "log")
    child.spawn()
    with pytest.raises(UsherError, match=r"child exited with 3 .* no such flag"):
        await child.until(lambda: False, "serve")
    assert await child.stop() == 3


async def test_a_file_that_cannot_run_is_named(tmp_path):
    with pytest.raises(UsherError, match=r"cannot run etcd: .*absent"):
        await Process("etcd", [tmp_path / "absent"], tmp_path / "log").start()
