"""The harness. Fixtures start real servers on first use, so a pure test pays for none of them.

    from tests.support.cluster import eventually
    from worker.sandbox.objects import JOBS, a_job

    async def test_starts(kube, namespace, scheduler, make_flavor, start_usher):
        async with start_usher("run") as usher:    # or yield it from a module-scoped fixture
            job = await kube.create(JOBS, namespace, a_job())
            await scheduler.admit(job, await make_flavor({"zone": "a"}))

            async def started():
                assert not (await kube.get(JOBS, namespace, "job"))["spec"]["suspend"]

            await eventually(started)

| Fixture | Scope | Is |
| --- | --- | --- |
| `plane` | process | a control plane with Kueue's CRDs |
| `kube`, `scheduler` | file | its admin client, and the stand-in for Kueue's scheduler |
| `redis_url` | process | a Redis; to flush or stop one, start your own with `redis_server()` |
| `install_shared_crds` | file | `await install_shared_crds("jobset")`, from `shared/crds` |
| `shared` | process | the test data beside the repository; skips without it, but fails in CI |
| `start_usher` | file | starts a process that sees only this file's namespaces, unless `confined=False` |
| `make_namespace`, `make_flavor` | file | each call makes one, and returns its unique name |
| `namespace` | test | a fresh one |

The process has `logs()`, `metric()`, `get()`, `pid`, `signal()`, `stop()`, `kill()` and `restart()`.
Test files share the plane, so name what is cluster-scoped with `unique()`. A file that restarts the API
server or needs other flags overrides `plane`, and every fixture above follows:

    @pytest.fixture(scope="module")
    async def plane():
        async with private_plane("--some-flag") as plane:
            yield plane

No controller runs: a test plays the Job controller and the garbage collector itself.
"""

import os
import zlib
from contextlib import asynccontextmanager

import pytest

from tests.support import SHARED, unique

pytest.register_assert_rewrite("tests.support.cluster")

FILE_LABEL = "usher-test/file"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"the test data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
async def plane():
    from tests.support.cluster import private_plane

    async with private_plane() as plane:
        yield plane


@pytest.fixture(scope="session")
async def redis_url():
    from worker.sandbox.redis_server import redis_server

    async with redis_server() as server:
        yield server.url


@pytest.fixture(scope="module")
async def kube(plane):
    from worker.kube.client import connect

    async with connect(str(plane.kubeconfig)) as kube:
        yield kube


@pytest.fixture(scope="module")
def scheduler(kube):
    from worker.sandbox.scheduler import Scheduler

    return Scheduler(kube)


@pytest.fixture(scope="module")
def install_shared_crds(shared, kube):
    from tests.support.cluster import install_shared_crds

    return lambda *projects: install_shared_crds(kube, *projects)


@pytest.fixture(scope="module")
def namespace_selector(request):
    """Selects this file's namespaces."""
    return f"{FILE_LABEL}={request.path.stem[:50]}-{zlib.crc32(bytes(request.path)):x}"


@pytest.fixture(scope="module")
def make_namespace(kube, namespace_selector):
    from worker.kube.resources import NAMESPACES
    from worker.sandbox.objects import a_namespace

    async def make(labels={}):  # noqa: B006
        name = unique("test")
        await kube.create(NAMESPACES, "", a_namespace(name, dict([namespace_selector.split("=")]) | labels))
        return name

    return make


@pytest.fixture
async def namespace(make_namespace):
    return await make_namespace()


@pytest.fixture(scope="module")
def make_flavor(kube):
    from worker.kube.resources import FLAVORS
    from worker.sandbox.objects import a_flavor

    async def make(*args, **kwargs):
        name = unique("flavor")
        await kube.create(FLAVORS, "", a_flavor(name, *args, **kwargs))
        return name

    return make


@pytest.fixture(scope="module")
def start_usher(plane, namespace_selector):
    from worker.sandbox.usher import usher_process

    @asynccontextmanager
    async def start(role="run", *args, confined=True, kubeconfig=plane.kubeconfig, **options):
        confinement = ("--namespace-selector", namespace_selector) if confined else ()
        async with usher_process(role, *confinement, *args, kubeconfig=kubeconfig, **options) as usher:
            _RUNNING.append(usher)
            try:
                yield usher
            except BaseException:
                print(_last_words(usher))
                raise
            finally:
                _RUNNING.remove(usher)

    return start


_RUNNING = []


def _last_words(usher):
    return "\n".join([f"--- {usher.name}, process {usher.pid} ---", *usher.output.splitlines()[-60:]])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A failure shows the log of each process that a fixture keeps running."""
    report = yield
    if report.failed:
        report.sections += [("Usher's log", _last_words(usher)) for usher in _RUNNING]
    return report
