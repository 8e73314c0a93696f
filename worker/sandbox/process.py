"""Child processes that never outlive this one, even if it is killed."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from worker.errors import UsherError
from worker.sandbox.waiting import GaveUp, until

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
# Below the range that the kernel gives to outgoing connections, so a port stays free over a restart.
_PORTS = range(10_000, 32_000)
# Leads the child's process group, and kills it when our end of its input closes, as it does when we die.
_GUARD = ["/bin/sh", "-c", "trap '' HUP; read _; kill -s KILL 0"]


def free_port() -> int:
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, secrets.choice(_PORTS)))
            return int(probe.getsockname()[1])


class Process:
    """Runs from `start` or `async with`, and can be started again. Each run's output goes to `log_file`.

    It has a process group of its own, so Ctrl-C reaches only us, and we stop it in good order.
    """

    def __init__(
        self, name: str, command: Sequence[str | Path], log_file: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.command = [str(part) for part in command]
        self.log_file = log_file
        self._env = env

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def returncode(self) -> int | None:
        return self._child.poll()

    @property
    def output(self) -> str:
        return self.log_file.read_text(errors="replace")

    async def start(self) -> None:
        self.spawn()
        try:
            await self.until(self.ready, "be ready", START_SECONDS)
        except BaseException:
            self.kill()
            raise

    def spawn(self) -> None:
        """Start without waiting for `ready`. The caller owes a `kill` or a `stop`."""
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        try:
            with self.log_file.open("wb") as log:
                self._child = subprocess.Popen(
                    self.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._env,
                    process_group=self._guard.pid,
                )
        except OSError as error:
            self._guard.communicate()
            raise UsherError(f"cannot run {self.name}: {error}. Mend or remove that file.") from error

    async def ready(self) -> bool:
        return True

    async def until(self, check: Callable[[], object], what: str, timeout: float = 60) -> Any:
        """Wait for something that this process should do. Its death ends the wait, with its last words."""

        def check_while_alive() -> object:
            if self.returncode is not None:
                raise GaveUp(f"{self.name} exited with {self.returncode} where it should {what}")
            return check()

        try:
            return await until(check_while_alive, f"{self.name} to {what}", timeout)
        except GaveUp as error:
            raise GaveUp(f"{error}. It last said: {' | '.join(self.output.splitlines()[-5:])}") from None

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    async def wait(self, timeout: float = 60) -> int:
        await until(lambda: self.returncode is not None, f"{self.name} to exit", timeout, every=0.02)
        return self._child.returncode

    async def stop(self, timeout: float = 60) -> int:
        """SIGTERM, and the exit status."""
        try:
            self.signal(signal.SIGTERM)
            self.signal(signal.SIGCONT)
            return await self.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        """SIGKILL for it and its own children. It does not await, so no cancellation cuts it short."""
        if self._guard.returncode is None:
            os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self._child.kill()
        self._child.wait()

    async def restart(self) -> None:
        self.kill()
        await self.start()


async def unless_signalled(work: Awaitable[T]) -> T | signal.Signals:
    """Run `work`. Ctrl-C, SIGTERM or a closed terminal cancels it, so its `async with` blocks unwind."""
    loop = asyncio.get_running_loop()
    task = asyncio.ensure_future(work)
    received: list[signal.Signals] = []

    def cancel(number: signal.Signals) -> None:
        if not received:
            received.append(number)
            task.cancel()

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in numbers:
        loop.add_signal_handler(number, cancel, number)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        return received[0]
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)
