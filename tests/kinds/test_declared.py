"""A user's own kinds, from `--kind-file`."""

import asyncio
import sys

import pytest
import yaml

from tests.kinds.operators import Operator
from tests.kinds.played import GATE
from tests.pure.kinds.objects import DECLARATION, a_template
from tests.support import unique
from tests.support.cluster import eventually
from tests.support.driver import is_gated
from worker.kube.resources import Resource
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import an_object

pytestmark = pytest.mark.pods


class Studio(Operator):
    owner_label = "studio.test/render"

    def __init__(self, plural, suspend=("spec", "held")):
        self.suspend = suspend
        self.resource = Resource(f"{unique('studio')}.test", "v2", plural, "Picture")

    def templates(self, spec):
        return {"frames": spec["template"]}


RENDERS, SKETCHES, LATE = Studio("renders"), Studio("sketches", suspend=None), Studio("latecomers")
FRAMES = [{"name": "frames", "template": "spec.template", "count": "self.spec.frames"}]
DECLARED = {
    RENDERS: {"succeeded": "has(self.spec.goal) && self.status.drawn >= self.spec.goal"},
    SKETCHES: {"hold": {"gate": True}, "pods": {"ownerLabel": Studio.owner_label}},
    LATE: {},
}


@pytest.fixture(scope="module")
async def usher(kube, charted_usher, redis_url):
    declarations = [
        DECLARATION | {"resource": studio.resource.name, "podSets": FRAMES} | changes
        for studio, changes in DECLARED.items()
    ]
    await install_crds(kube, [minimal_crd(studio.resource) for studio in (RENDERS, SKETCHES)])
    async with charted_usher("--redis-url", redis_url, declarations=declarations) as usher:
        yield usher


@pytest.fixture
def create(submit):
    def make(studio, **spec):
        spec = {"held": True, "frames": 2, "template": a_template()} | spec
        return submit(studio, an_object(studio.resource, "picture", spec=spec))

    return make


async def test_a_crd_that_comes_late_holds_up_nothing(usher, kube, create, make_flavor, caught_up):
    await caught_up()
    assert usher.logs(level="warning", kind=LATE.resource.name)

    await install_crds(kube, [minimal_crd(LATE.resource)])
    job = await create(LATE)
    assert await job.counts() == {"frames": 2}
    await job.start(await make_flavor({"zone": "a"}))
    assert (await job.templates())["frames"]["spec"]["nodeSelector"] == {"zone": "a"}
    await job.report({"busy": True, "warm": True})
    await job.workload_with("PodsReady")
    await job.evict()
    await job.suspended()
    await job.report({"busy": False})
    await job.released()
    assert "nodeSelector" not in (await job.templates())["frames"]["spec"]


async def test_an_expression_that_fails_makes_just_that_object_stuck(usher, create, make_flavor):
    odd, ordinary = await create(RENDERS, goal=5), await create(RENDERS)
    await ordinary.start(await make_flavor())

    async def stuck(count):
        return await usher.metric("usher_stuck_owners") == count

    await eventually(lambda: stuck(1))
    event, *_ = await odd.events("UnreadableJob")
    assert "succeeded: " in event["message"]
    assert await odd.workloads() == []

    await odd.report({"drawn": 0})
    await odd.workload()
    await eventually(lambda: stuck(0))
    await odd.report({"drawn": 5})
    assert (await odd.finished())["reason"] == "Succeeded"


async def test_a_declared_kind_can_be_held_by_gates(create, make_flavor):
    job = await create(SKETCHES, template=a_template(schedulingGates=[GATE]))
    await asyncio.gather(*(job.make_pod("frames") for _ in range(3)))
    await job.run(await make_flavor(), pods=2)
    await job.evict()
    await job.released()
    assert [is_gated(pod) for pod in await job.pods()] == [True]


async def test_an_owner_with_no_gate_gets_a_warning_and_no_workload(create):
    job = await create(SKETCHES)
    event, *_ = await job.events("Refused")
    assert (event["type"], "lacks the scheduling gate" in event["message"]) == ("Warning", True)
    assert await job.workloads() == []


async def test_a_faulty_declaration_is_refused_at_start(plane, tmp_path):
    file = tmp_path / "faulty.yaml"
    file.write_text(yaml.safe_dump(DECLARATION | {"active": "status.busy"}))
    options = ("--kind-file", file, "--kubeconfig", plane.kubeconfig, "--listen", "127.0.0.1:0")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "worker", "run", *options, stderr=asyncio.subprocess.PIPE
    )
    _, said = await process.communicate()
    assert process.returncode == 2
    assert all(word in said.decode() for word in (str(file), "active: ", "undeclared reference"))
