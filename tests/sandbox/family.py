import psutil

from tests.support.cluster import eventually_passes


def _alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def all_gone(processes):
    def check():
        assert [process for process in processes if _alive(process)] == []

    await eventually_passes(check, timeout=20)
