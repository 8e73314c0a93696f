"""A Redis server that keeps nothing on disk."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from worker.sandbox.process import LOOPBACK, Process, free_port
from worker.sandbox.programs import find_program


class RedisServer(Process):
    def __init__(self, executable: Path, folder: Path, *args: str) -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://{LOOPBACK}:{self.port}"
        defaults = ["--bind", LOOPBACK, "--port", str(self.port), "--dir", str(folder), "--save", ""]
        super().__init__(executable.name, [executable, *defaults, *args], folder / "redis.log")

    async def ready(self) -> bool:
        # The log tells, whatever password or TLS the arguments ask for.
        return "Ready to accept connections" in self.output


@asynccontextmanager
async def redis_server(*args: str, executable: Path | None = None) -> AsyncIterator[RedisServer]:
    """`kill()` and `start()`, or `restart()`, bring it back on the same port."""
    executable = executable or await find_program("redis-server")
    with TemporaryDirectory(prefix="usher-redis-") as folder:
        async with RedisServer(executable, Path(folder), *args) as server:
            yield server
