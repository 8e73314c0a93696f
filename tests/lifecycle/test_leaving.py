"""A namespace leaves the selector, or a kind's CRD goes. Each case waits out a grace, so they share tests."""

import asyncio

import pytest
import yaml

from tests.admin.helpers import file_workload
from tests.pure.kinds.objects import DECLARATION, a_template
from tests.support import unique
from tests.support.cluster import eventually, refreshed
from tests.support.driver import annotations, uids
from worker.api import keys
from worker.kube.managed_by import ManagedBy
from worker.kube.resources import NAMESPACES, WORKLOADS, Resource
from worker.sandbox.crds import CRDS, install_crds, minimal_crd
from worker.sandbox.objects import JOBS, a_job, an_object

pytestmark = [pytest.mark.pods, pytest.mark.stand_in]


def finalized(workload):
    return keys.FINALIZER in workload["metadata"].get("finalizers", ())


def let_go(workload):
    return not finalized(workload)


@pytest.fixture
def relabel(kube, namespace_selector):
    """Takes a namespace out of the selector, or with `stays` puts it back."""
    key, value = namespace_selector.split("=")

    async def relabel(namespace, stays=False, more={}):  # noqa: B006
        labels = {key: value if stays else None} | more
        await kube.patch(NAMESPACES, "", namespace, {"metadata": {"labels": labels}})

    return relabel


async def test_a_namespace_that_leaves_and_comes_back(
    charted_usher, start_usher, kube, submit, namespace, make_namespace, make_flavor, relabel
):
    others, moving, kueues = unique("others"), await make_namespace(), await make_namespace()
    await relabel(kueues)
    kueues = await file_workload(kube, await kube.create(JOBS, kueues, a_job()))
    second = start_usher("run", "--namespace-selector", others, confined=False)
    async with charted_usher() as usher, second:
        job, deleted = await submit(a_job()), await submit(a_job("deleted"))
        moved = await submit(a_job(), namespace=moving)
        pods = await job.run(await make_flavor())
        await asyncio.gather(deleted.workload(), moved.workload())
        assert not usher.logs("step", step="adopt"), "a new Workload costs a second write"
        handed_over = await file_workload(kube, await kube.create(JOBS, namespace, a_job("handed-over")))

        async def adopted():
            return all(map(ManagedBy.of, await kube.items(WORKLOADS, namespace)))

        await eventually(adopted)
        before = await job.owner(lambda owner: owner["status"].get("ready"))

        await relabel(moving, more={others: ""})
        taken_over = await moved.workload(lambda workload: others in ManagedBy.of(workload).selectors)
        await relabel(namespace)
        await job.workload(let_go)
        await deleted.workload(let_go)
        await deleted.delete()
        await deleted.no_workload()
        await eventually(lambda: len(usher.logs("step", step="remove_finalizer")) >= 3)
        assert not finalized(await refreshed(kube, WORKLOADS, handed_over) or {"metadata": {}})
        assert await job.owner() == before
        assert uids(await job.running(1)) == uids(pods)
        assert finalized(now := await moved.workload())
        assert annotations(now) == annotations(taken_over)
        assert finalized(now := await refreshed(kube, WORKLOADS, kueues))
        assert not annotations(now)

        await relabel(namespace, stays=True)
        await job.workload(finalized)
        assert uids(await job.running(1)) == uids(pods)
        await job.finish_pods()
        assert (await job.finished())["reason"] == "Succeeded"


async def test_a_crd_that_goes_and_what_went_while_usher_was_down(
    start_usher, kube, submit, namespace, make_namespace, make_flavor, relabel, tmp_path
):
    early, late = (Resource(f"{unique('studio')}.test", "v1", "renders", "Picture") for _ in range(2))
    frames = [{"name": "frames", "template": "spec.template"}]
    file = tmp_path / "kinds.yaml"
    file.write_text(
        yaml.safe_dump_all(DECLARATION | {"resource": each.name, "podSets": frames} for each in (early, late))
    )
    await install_crds(kube, [minimal_crd(early), minimal_crd(late)])
    run = ("run", "--kind-file", file, "--kinds", f"jobs.batch,{early.name},{late.name}")
    staying, spec = await make_namespace(), {"held": True, "template": a_template()}

    async def a_picture(resource):
        manifest = an_object(resource, unique("picture"), {keys.QUEUE_NAME: "main"}, spec=spec)
        picture = await submit(manifest, namespace=staying)
        await picture.workload()
        return picture

    async with start_usher(*run):
        job, first = await submit(a_job()), await a_picture(early)
        pods = await job.run(await make_flavor())
    await relabel(namespace)
    await kube.delete(CRDS, "", early.name)

    async with start_usher(*run):
        second = await a_picture(late)
        await kube.delete(CRDS, "", late.name)
        await job.workload(let_go)

        async def none_is_stranded():
            return all(map(let_go, [*await first.workloads(), *await second.workloads()]))

        await eventually(none_is_stranded)
    assert uids(await job.running(1)) == uids(pods)
