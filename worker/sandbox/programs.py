"""Find a program on PATH, or else install it from conda-forge into the user's cache."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path
from subprocess import PIPE
from typing import IO

from worker.errors import UsherError
from worker.sandbox.waiting import until

# No upper bounds: conda-forge builds only the newer versions for Arm.
PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server>=1.34",
    "kubectl": "kubernetes-client>=1.34",
    "redis-server": "redis-server>=7",
}
# These come in the package of another, and share its installation.
INSTALLED_WITH = {"kube-controller-manager": "kube-apiserver", "kube-scheduler": "kube-apiserver"}
INSTALL_SECONDS = 1800


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "usher"


async def find_program(program: str, package: str | None = None) -> Path:
    """`package` is a conda spec, needed when it is not named like the program."""
    if found := shutil.which(program):
        return Path(found)
    installation = INSTALLED_WITH.get(program, program)
    package = package or PACKAGES.get(installation, installation)
    prefix = cache_folder() / "programs" / installation
    try:
        await _install_once(package, prefix)
    except OSError as error:
        raise UsherError(
            f"{program} is not on PATH, and installing {package} from conda-forge into {prefix} failed: "
            f"{' '.join(str(error).split())}. Put {program} on PATH, or try again once that is mended."
        ) from error
    return prefix / "bin" / program


async def _install_once(package: str, prefix: Path) -> None:
    # Written last, so that an interrupted installation is never taken for a whole one.
    receipt = prefix / ".installed"
    if receipt.exists():
        return
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "lock").open("w") as lock:
        await until(lambda: _try_lock(lock), "another process to finish installing", INSTALL_SECONDS)
        if not receipt.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            await _install(package, prefix)
            receipt.write_text(package)


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _install(package: str, prefix: Path) -> None:
    print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr, flush=True)
    command = [sys.executable, "-m", "worker.sandbox.installer", package, str(prefix), str(cache_folder())]
    # Out of Ctrl-C's reach. uvloop has no `process_group`.
    installer = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, start_new_session=True
    )
    assert installer.stdout
    try:
        complaint = await installer.stdout.read()
    except asyncio.CancelledError:
        installer.kill()
        raise
    finally:
        status = await installer.wait()
    if status:
        raise ChildProcessError(complaint.decode(errors="replace") or f"exit status {status}")
