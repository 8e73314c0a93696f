"""The judge by pods can fail. No Usher runs here: the test makes the Workload, the pods and the breach."""

import pytest

from tests.support.cluster import eventually, refreshed
from tests.support.driver import K
from tests.support.judge import BEYOND_QUOTA, KILLED, WRONG_NODE, recording
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.kubelets import OUTCOME
from worker.sandbox.objects import a_job, an_object
from worker.sandbox.status import now

pytestmark = pytest.mark.pods


class Scene:
    """An admitted Workload for two pods of one CPU each, and the pod `first`, which runs on it."""

    def __init__(self, kube, stand_in, namespace, flavor, other_flavor):
        self.kube, self.stand_in, self.namespace = kube, stand_in, namespace
        self.flavor, self.other_flavor = flavor, other_flavor

    async def begin(self):
        pod_sets = [{"name": "main", "count": 2, "template": a_job()["spec"]["template"]}]
        workload = an_object(WORKLOADS, "w", spec={"podSets": pod_sets})
        self.workload = await self.kube.create(WORKLOADS, self.namespace, workload)
        await self.stand_in.admit(self.workload, self.flavor)
        await self.run("first")

    async def run(self, name="second", *, cpu="1", node=None, workload="w"):
        template = a_job(requests={"cpu": cpu}, pod={"nodeName": node or self.flavor}, grace=600)["spec"][
            "template"
        ]
        pod = an_object(PODS, name, {K + "podset": "main"}, spec=template["spec"])
        pod["metadata"]["annotations"] = {K + "workload": workload} if workload else {}
        await self.kube.create(PODS, self.namespace, pod)

    async def kill(self):
        await self.kube.delete(PODS, self.namespace, "first")

    async def end(self, name="first", outcome="Succeeded"):
        pod = await self.kube.patch(
            PODS, self.namespace, name, {"metadata": {"annotations": {OUTCOME: outcome}}}
        )

        async def ended():
            current = await refreshed(self.kube, PODS, pod)
            return not current or current["status"]["phase"] == outcome

        await eventually(ended)

    async def evict(self):
        await self.stand_in.evict(self.workload)

    async def finish(self):
        ended = {
            "type": "Finished",
            "status": "True",
            "reason": "ByHand",
            "message": "",
            "lastTransitionTime": now(),
        }
        await self.stand_in.write(
            self.workload, lambda w: {"conditions": [*w["status"]["conditions"], ended]}
        )

    async def reclaim(self):
        await self.stand_in.write(
            self.workload, lambda _: {"reclaimablePods": [{"name": "main", "count": 1}]}
        )

    async def remove_workload(self):
        await self.kube.delete(WORKLOADS, self.namespace, "w")


CASES = {
    "the quota is filled": (lambda s: [s.run()], []),
    "a pod too many": (lambda s: [s.run(), s.run("third")], [(BEYOND_QUOTA, "third")]),
    "a pod takes an ended one's place": (lambda s: [s.run(), s.end(), s.run("third")], []),
    "a pod too large": (lambda s: [s.run(cpu="1001m")], [(BEYOND_QUOTA, "second")]),
    "a pod of no Workload": (lambda s: [s.run(workload=None)], [(BEYOND_QUOTA, "second")]),
    "a pod on reclaimed quota": (lambda s: [s.reclaim(), s.run()], [(BEYOND_QUOTA, "second")]),
    "a breach that has passed": (lambda s: [s.run(cpu="2"), s.end("second")], [(BEYOND_QUOTA, "second")]),
    "the Workload goes first": (lambda s: [s.remove_workload()], [(BEYOND_QUOTA, "first")]),
    "freed in the grace period": (lambda s: [s.evict(), s.kill(), s.finish()], [(BEYOND_QUOTA, "first")]),
    "freed after it": (lambda s: [s.evict(), s.kill(), s.end(), s.finish()], []),
    "another flavor's node": (lambda s: [s.run(node=s.other_flavor)], [(WRONG_NODE, "second")]),
    "killed while admitted": (lambda s: [s.kill()], [(KILLED, "first")]),
    "killed before the eviction": (lambda s: [s.kill(), s.evict()], [(KILLED, "first")]),
    "killed after another failed": (lambda s: [s.run(), s.end("second", "Failed"), s.kill()], []),
}


@pytest.fixture(scope="module")
async def flavors(make_flavor):
    return [await make_flavor({"pool": pool}) for pool in ("ours", "theirs")]


@pytest.mark.parametrize(("steps", "breaches"), CASES.values(), ids=CASES)
async def test_it_finds_just_the_breaches(kube, stand_in, namespace, flavors, steps, breaches):
    async with recording(kube, namespace) as history:
        scene = Scene(kube, stand_in, namespace, *flavors)
        for step in (scene.begin(), *steps(scene)):
            await step
        found = await history.violations()
    assert [(each.rule, each.pod) for each in found] == [
        (rule, f"{namespace}/{pod}") for rule, pod in breaches
    ]


async def test_an_excuse_covers_only_its_rule_and_its_pods(kube, stand_in, namespace, flavors):
    async with recording(kube, namespace) as history:
        history.excuse(BEYOND_QUOTA, lambda pod: pod["metadata"]["name"] == "excused")
        scene = Scene(kube, stand_in, namespace, *flavors)
        await scene.begin()
        await scene.run("excused", cpu="2", node=scene.other_flavor)
        await scene.run("stray", workload=None)
        found = {(each.rule, each.pod.partition("/")[2]) for each in await history.violations()}
    assert found == {(WRONG_NODE, "excused"), (BEYOND_QUOTA, "stray")}
