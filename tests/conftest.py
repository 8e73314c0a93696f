"""The harness. Fixtures start real servers on first use, so a pure test pays for none of them.

    pytestmark = pytest.mark.pods    # Kubernetes' own controllers and scheduler run, and pods are judged

    @pytest.fixture(scope="module")
    async def usher(charted_usher):
        async with charted_usher(webhook=True) as usher:
            yield usher

    async def test_it_moves(usher, submit, make_flavor):
        job = await submit(a_job(parallelism=2))
        await job.run(await make_flavor({"zone": "a"}))
        await job.evict()
        await job.released()
        pods = await job.run(await make_flavor({"zone": "b"}))
        await job.finish_pods(pods)
        assert (await job.finished())["reason"] == "Succeeded"

| Fixture | Scope | Is |
| --- | --- | --- |
| `plane` | file | a shared control plane with Kueue's CRDs. Only a file marked `pods` has controllers |
| `kube` | file | its admin client. The webhook of `charted_usher` does not trust it |
| `submit` | test | creates a manifest of any kind, and gives its driver: see `tests/support/driver.py` |
| `scheduler` | file | `stand_in`, which plays Kueue's scheduler, or a real Kueue behind the same verbs |
| `caught_up` | test | `await caught_up()` before asserting that Usher, which must manage Jobs, did nothing |
| `history` | test | what became of the namespace's pods and Workloads, in a file marked `pods` |
| `charted_usher` | file | starts `usher run`, and the webhook if asked, with just the chart's rights |
| `start_usher` | file | starts any role as admin. Both see only this file's namespaces |
| `make_namespace`, `make_flavor`, `make_node` | file | each call makes one, and returns its unique name |
| `namespace` | test | a fresh one |
| `redis_url` | process | a Redis; to flush or stop one, start your own with `redis_server()` |
| `install_shared_crds` | file | `await install_shared_crds("jobset")`, from `shared/crds` |
| `shared` | process | the test data beside the repository; skips without it, but fails in CI |

In a file marked `pods`:

- Each flavor gets a node with its labels, and `make_node` makes others. `worker/sandbox/kubelets.py` says
  how pods behave. To keep one in its grace period, give `a_job(grace=600)`, and later `finish_pods()`.
- A test that submits fails if a pod ran beyond quota or on another flavor's node, or was killed without a
  cause. `job.may_lose_pods()` gives a cause, and `history.excuse(rule)` covers the rest.
- Where `KUEUE_BIN` is set, a real Kueue admits and evicts. A test's second job then has the queue `main-2`,
  and so on. Mark a test `stand_in` if it needs what Kueue would not do on request, such as a topology, a
  missing flavor or an eviction's reason.

Without the mark nothing makes pods or collects garbage, and a test may play an operator.

The process has `logs()`, `metric()`, `get()`, `pid`, `signal()`, `stop()`, `kill()` and `restart()`.
Test files share the plane, so name what is cluster-scoped with `unique()`. A file that restarts the API
server or needs other flags overrides `plane`, and every fixture above follows:

    @pytest.fixture(scope="module")
    async def plane():
        async with private_plane("--some-flag") as plane:    # or `plane_with_pods`, under the mark
            yield plane
"""

import copy
import itertools
import os
import zlib
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import yaml

from tests.support import SHARED, unique

pytest.register_assert_rewrite(
    "tests.support.cluster", "tests.support.driver", "tests.pure.lifecycle.expected"
)

FILE_LABEL = "usher-test/file"
_SWITCHES = ("--no-", "--manage-unlabelled", "--default-priority-class")  # Of the chart's webhook.


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"the test data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
async def _bare_plane():
    from tests.support.cluster import private_plane

    async with private_plane() as plane:
        yield plane


@pytest.fixture(scope="session")
async def _plane_with_pods():
    from tests.support.kueue import plane_with_pods

    async with plane_with_pods() as plane:
        yield plane


def _has_pods(request):
    return request.node.get_closest_marker("pods") is not None


@pytest.fixture(scope="module")
def plane(request):
    return request.getfixturevalue("_plane_with_pods" if _has_pods(request) else "_bare_plane")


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
def stand_in(kube):
    from worker.sandbox.scheduler import Scheduler

    return Scheduler(kube)


@pytest.fixture(scope="module")
def scheduler(request, kube, stand_in):
    from tests.support.kueue import KUEUE_BIN
    from tests.support.steered_kueue import SteeredKueue

    return SteeredKueue(kube) if KUEUE_BIN and _has_pods(request) else stand_in


@pytest.fixture
async def history(request, kube, namespace):
    from tests.support.judge import recording

    if not _has_pods(request):
        yield None
        return
    async with recording(kube, namespace) as history:
        yield history
        violations = await history.violations()
    assert not violations, "\n".join(map(str, violations[:10]))


@pytest.fixture
def submit(request, plane, kube, namespace, scheduler, stand_in, history):
    """`by` is a kubectl command to send it with, such as `apply --server-side`."""
    from tests.support.driver import QueuedJob, kubectl, resource_of
    from worker.sandbox.objects import QUEUE

    if request.node.get_closest_marker("stand_in"):
        scheduler = stand_in
    queues = itertools.chain([QUEUE], (f"{QUEUE}-{number}" for number in itertools.count(2)))

    async def submit(manifest, *, by=None, namespace=namespace, driver=QueuedJob, **options):
        manifest, resource = copy.deepcopy(manifest), await resource_of(kube, manifest)
        labels = manifest["metadata"].get("labels", {})
        if scheduler is not stand_in:
            labels |= {
                key: next(queues) for key in labels if key.endswith("/queue-name") and labels[key] == QUEUE
            }
        if by:
            created, said = await kubectl(plane.kubeconfig, namespace, by, manifest)
            assert created, said
        else:
            created = await kube.create(resource, namespace, manifest)
        options |= {"manifest": manifest, "kubeconfig": plane.kubeconfig, "history": history}
        return driver(kube, scheduler, resource, created, **options)

    return submit


@pytest.fixture
def caught_up(kube, stand_in, namespace):
    """Takes a Job that gets no pods from its creation to its release.

    By then Usher has acted on what came before.
    """
    from tests.support.driver import QueuedJob
    from worker.sandbox.objects import JOBS, a_job

    async def wait():
        job = a_job(unique("canary"), queue="canaries", managedBy="example.com/nobody")
        canary = QueuedJob(kube, stand_in, JOBS, await kube.create(JOBS, namespace, job))
        await canary.start()
        await canary.evict()
        await canary.released()

    return wait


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
def make_node(kube):
    from worker.sandbox.kubelets import add_node

    async def make(*args, **kwargs):
        return (await add_node(kube, unique("node"), *args, **kwargs))["metadata"]["name"]

    return make


@pytest.fixture(scope="module")
def make_flavor(request, kube):
    from worker.kube.resources import FLAVORS
    from worker.sandbox.kubelets import add_node
    from worker.sandbox.objects import a_flavor

    async def make(*args, **kwargs):
        name = unique("flavor")
        flavor = await kube.create(FLAVORS, "", a_flavor(name, *args, **kwargs))
        if _has_pods(request):
            await add_node(kube, name, flavor["spec"].get("nodeLabels", {}))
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


@pytest.fixture(scope="module")
def charted_usher(plane, kube, namespace_selector, start_usher, tmp_path_factory):
    """`kinds` are built-in ones, `declarations` are further ones as dicts, and `values` go to the chart."""
    from tests.deploy.helm import container_of, of_kind
    from tests.support.chart_rights import rendered_chart, user_like
    from tests.webhook.harness import registered_webhook

    @asynccontextmanager
    async def start(*args, kinds=("jobs.batch",), declarations=(), webhook=False, values={}):  # noqa: B006
        # Only Kueue reads the kind in an external framework's name.
        custom = [
            {"externalFramework": f"Any.v1.{each['resource'].partition('.')[2]}", "declaration": each}
            for each in declarations
        ]
        selector = {"matchLabels": dict([namespace_selector.split("=")])}
        chart = await rendered_chart(
            kinds=list(kinds), customKinds=custom, namespaceSelector=selector, **values
        )
        kinds, files = [*kinds, *(each["resource"] for each in declarations)], ()
        if declarations:
            files = ("--kind-file", tmp_path_factory.mktemp("kinds") / "kinds.yaml")
            files[1].write_text(yaml.safe_dump_all(declarations))
        worker, kubeconfig = await user_like(plane, kube, chart, "watcher", "worker")
        async with AsyncExitStack() as stack:
            if webhook:
                _, its_own = await user_like(plane, kube, chart, "webhook")
                switches = [
                    arg for arg in container_of(chart, "webhook")["args"] if arg.startswith(_SWITCHES)
                ]
                options = {"args": [*files, *switches], "trusted": worker, "kubeconfig": its_own}
                options["configurations"] = of_kind(chart, "WebhookConfiguration")
                await stack.enter_async_context(
                    registered_webhook(plane, kube, namespace_selector, *kinds, **options)
                )
            run = start_usher("run", "--kinds", ",".join(kinds), *files, *args, kubeconfig=kubeconfig)
            yield await stack.enter_async_context(run)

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
