"""TrainJob and AppWrapper on their real CRDs, through every stage, with their operators played."""

import itertools
import json
import sys
from asyncio import create_subprocess_exec, subprocess

import pytest

from tests.kinds.operators import a_condition
from tests.support import unique
from tests.support.driver import K, QueuedJob, uid, uids
from worker.api.pointer import dig
from worker.kube.resources import CONFIG_MAPS, JOBS, PODS, Resource
from worker.manifests import read_objects
from worker.sandbox.crds import install_crds
from worker.sandbox.following import changes, in_background
from worker.sandbox.objects import QUEUE

pytestmark = [pytest.mark.pods, pytest.mark.stand_in]

TRAIN_JOBS = Resource("trainer.kubeflow.org", "v1alpha1", "trainjobs", "TrainJob")
RUNTIMES = TRAIN_JOBS._replace(plural="clustertrainingruntimes", kind="ClusterTrainingRuntime")
LOCAL_RUNTIMES = TRAIN_JOBS._replace(plural="trainingruntimes", kind="TrainingRuntime")
APP_WRAPPERS = "appwrappers.workload.codeflare.dev"
JOBSET_NAME, WRAPPER_NAME = "jobset.sigs.k8s.io/jobset-name", "workload.codeflare.dev/appwrapper"


@pytest.fixture(scope="module", autouse=True)
async def usher(shared, kube, charted_usher):
    files = [file for name in ("trainer-v2", "appwrapper") for file in shared.glob(f"more/crds/{name}/*")]
    await install_crds(kube, [crd for file in files for crd in read_objects(file)])
    async with charted_usher(kinds=[TRAIN_JOBS.name, APP_WRAPPERS], webhook=True) as usher:
        yield usher


@pytest.fixture(scope="module")
async def flavors(make_flavor):
    """Each has a key of its own, which would keep pods off the other's node."""
    return {
        zone: await make_flavor({f"test/{zone}": "1", "node-type": "training"}, [{"key": f"test/{zone}"}])
        for zone in "ab"
    }


@pytest.fixture
def example(shared):
    def read(name):
        (obj,) = read_objects(next(shared.glob(f"more/examples/*/{name}.yaml")))
        obj["metadata"] |= {"name": unique("it"), "labels": {K + "queue-name": QUEUE}}
        return obj

    return read


def controlled_by(obj):
    fields = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": obj["metadata"]["name"]}
    return [fields | {"uid": uid(obj), "controller": True}]


def assert_placed(pods, zone):
    for pod in pods:
        assert [key for key in pod["spec"]["nodeSelector"] if key.startswith("test/")] == [f"test/{zone}"]
        tolerated = [each["key"] for each in pod["spec"]["tolerations"]]
        assert [key for key in tolerated if key.startswith("test/")] == [f"test/{zone}"]


class TrainJob(QueuedJob):
    """With Trainer and the JobSet between, for a runtime whose one Job is `node`. That Job is real."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.pod_selector = f"{JOBSET_NAME}={self.name}"

    async def keep_a_copy(self, runtime):
        metadata = {"name": f"{self.name}-runtime-snapshot", "ownerReferences": controlled_by(self.created)}
        copy = {"metadata": metadata, "data": {"runtime": json.dumps(runtime)}}
        await self.kube.create(CONFIG_MAPS, self.namespace, copy)

    async def resume(self):
        """A JobSet only adds to the Job that it has."""
        spec, maps, tolerations = (await self.suspended(False))["spec"], {}, []
        for patch in spec["runtimePatches"]:
            for job in dig(patch, "trainingRuntimeSpec", "template", "spec", "replicatedJobs") or ():
                template = job["template"]["spec"]["template"]
                tolerations = template["spec"].get("tolerations", tolerations)
                for part, field in (
                    ("metadata", "labels"),
                    ("metadata", "annotations"),
                    ("spec", "nodeSelector"),
                ):
                    maps[field] = maps.get(field, {}) | (dig(template, part, field) or {})
        template = {
            "metadata": {"labels": maps["labels"], "annotations": maps["annotations"]},
            "spec": {"nodeSelector": maps["nodeSelector"], "tolerations": tolerations},
        }
        if await self.kube.get(JOBS, self.namespace, self.name) is None:
            await self._make_job(spec["trainer"])
        await self._edit_job({"template": template, "suspend": False})
        await self.tally(active=1, ready=1)
        return await self.running(spec["trainer"]["numNodes"])

    async def suspend(self):
        await self.suspended()
        await self._edit_job({"suspend": True})
        await self.finish_pods(await self.terminating(self.created["spec"]["trainer"]["numNodes"]), "Failed")
        await self.tally(active=0, ready=0)

    async def _make_job(self, trainer):
        between = {"metadata": {"name": self.name, "ownerReferences": controlled_by(self.created)}}
        between = await self.kube.create(CONFIG_MAPS, self.namespace, between)
        labels = {JOBSET_NAME: self.name, "jobset.sigs.k8s.io/replicatedjob-name": "node"}
        container = {"name": "node", "image": "none", "resources": trainer["resourcesPerNode"]}
        pod = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 600}
        job = {
            "metadata": {"name": self.name, "labels": labels, "ownerReferences": controlled_by(between)},
            "spec": {
                "suspend": True,
                "parallelism": trainer["numNodes"],
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }
        await self.kube.create(JOBS, self.namespace, job)

    async def _edit_job(self, spec):
        await self.kube.patch(JOBS, self.namespace, self.name, {"spec": spec})

    async def tally(self, **counts):
        tally = {"name": "node", "succeeded": 0, "failed": 0, "suspended": 0} | counts
        await self.edit({"status": {"jobsStatus": [tally]}}, "status")


@pytest.fixture
async def train(kube, namespace, example, submit):
    """Gives a TrainJob and its runtime. Trainer's webhook has its say at the end."""
    versions = []

    async def record():
        async for _, obj in changes(kube, TRAIN_JOBS, namespace):
            versions.append(obj)

    async def make(name, resource=RUNTIMES):
        runtime, manifest = example("runtimes-torch_distributed") | {"kind": resource.kind}, example(name)
        manifest["spec"]["runtimeRef"] |= {"name": runtime["metadata"]["name"], "kind": resource.kind}
        home = "" if resource == RUNTIMES else namespace
        runtime = await kube.create(resource, home, runtime)
        return await submit(manifest, driver=TrainJob), runtime

    async with in_background(record()):
        yield make
    for old, new in itertools.pairwise(versions):
        if old["spec"].get("runtimePatches") != new["spec"].get("runtimePatches"):
            assert old["spec"]["suspend"] or new["spec"]["suspend"]
            assert not any(each["active"] for each in dig(old, "status", "jobsStatus") or ())


async def output_of(plane, *command):
    options = ("--output=json", f"--kubeconfig={plane.kubeconfig}")
    process = await create_subprocess_exec(
        sys.executable, "-m", "worker", *command, *options, stdout=subprocess.PIPE
    )
    return json.loads((await process.communicate())[0])


async def test_a_train_job_runs_moves_and_finishes(plane, train, flavors):
    job, _ = await train("02-runtime-patches")
    assert job.created["spec"]["suspend"] is True
    assert await job.counts() == {"node": 2}
    await job.admit(flavors["a"])
    pods = await job.resume()
    assert_placed(pods, "a")
    assert "training-workload" in [each["key"] for each in pods[0]["spec"]["tolerations"]]
    await job.workload_with("PodsReady")
    explained = await output_of(plane, "explain", f"trainjob/{job.name}", "-n", job.namespace)
    assert (explained["state"], explained["notes"]) == ("running", [])

    await job.evict()
    await job.suspend()
    await job.released()
    theirs, ours = (await job.owner())["spec"]["runtimePatches"]
    assert [theirs] == job.created["spec"]["runtimePatches"]
    assert ours["trainingRuntimeSpec"] == {"template": {"spec": {}}}

    await job.admit(flavors["b"])
    assert_placed(await job.resume(), "b")
    await job.finish_pods()
    await job.edit({"status": {"conditions": [a_condition("Complete")]}}, "status")
    assert (await job.finished())["reason"] == "Succeeded"


async def test_a_running_train_job_outlives_its_runtime_and_waits_for_it_once_evicted(
    plane, kube, train, flavors
):
    job, runtime = await train("03-kueue-integration", LOCAL_RUNTIMES)
    name, workload = runtime["metadata"]["name"], await job.admit(flavors["a"])
    pods = await job.resume()
    await job.workload_with("PodsReady")

    async def looked_again(ready):
        await job.tally(active=1, ready=int(ready))
        assert uid(await job.workload_with("PodsReady", str(ready))) == uid(workload)
        assert not await job.is_suspended()

    (node,) = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    grown = [node, {"name": "second", "template": {"spec": node["template"]["spec"]}}]
    await kube.patch(
        LOCAL_RUNTIMES, job.namespace, name, {"spec": {"template": {"spec": {"replicatedJobs": grown}}}}
    )
    await looked_again(ready=False)
    findings = await output_of(plane, "doctor", "--kinds", TRAIN_JOBS.name, "--namespaces", job.namespace)
    assert "would stop no running job" in json.dumps(findings)
    await kube.delete(LOCAL_RUNTIMES, job.namespace, name)
    await looked_again(ready=True)
    assert uids(await job.running(3)) == uids(pods)

    await job.evict()
    await job.suspend()
    await job.released()
    assert f"{name}, which does not exist" in (await job.events("UnreadableJob"))[0]["message"]

    await kube.create(LOCAL_RUNTIMES, job.namespace, runtime | {"metadata": {"name": name}})
    await job.admit(flavors["b"])
    assert_placed(await job.resume(), "b")
    await job.finish_pods()


async def test_a_queued_train_job_goes_by_trainers_copy_of_its_runtime(kube, train):
    job, runtime = await train("03-kueue-integration")
    assert await job.counts() == {"node": 3}
    (node,) = jobs = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    jobs.append({"name": "second", "template": {"spec": node["template"]["spec"]}})
    await job.keep_a_copy(runtime)
    await kube.delete(RUNTIMES, "", runtime["metadata"]["name"])
    await job.edit({"metadata": {"labels": {K + "queue-name": "other"}}})
    await job.workload(lambda workload: workload["spec"]["queueName"] == "other")
    assert await job.counts() == {"node": 3, "second": 1}


class AppWrapper(QueuedJob):
    """Its operator makes the wrapped objects. Here it makes their pods."""

    async def deploy(self, counts):
        (component,) = (await self.suspended(False))["spec"]["components"]
        await self.report("Running", QuotaReserved=True, ResourcesDeployed=True, PodsReady=True)
        for (path, count), info in zip(counts.items(), component["podSetInfos"], strict=True):
            spec = dig(component, *path.split("."), "spec") | {"terminationGracePeriodSeconds": 0}
            metadata = {
                "generateName": f"{self.name}-",
                "labels": info["labels"] | {WRAPPER_NAME: self.name},
                "annotations": info["annotations"],
                "ownerReferences": controlled_by(self.created),
            }
            spec |= {"nodeSelector": info["nodeSelector"], "tolerations": info["tolerations"]}
            for _ in range(count):
                await self.kube.create(PODS, self.namespace, {"metadata": metadata, "spec": spec})
        return await self.running(sum(counts.values()))

    async def undeploy(self):
        for pod in await self.pods():
            await self.kube.delete(PODS, self.namespace, pod["metadata"]["name"])
        await self.report("Suspended")

    async def report(self, phase, **conditions):
        status = {"phase": phase, "conditions": [a_condition(name) for name in conditions]}
        await self.edit({"status": status}, "status")


GROUP = "template.spec.leaderWorkerTemplate"


@pytest.mark.parametrize(
    ("name", "counts", "outcome"),
    [
        ("wrapped-job", {"template.spec.template": 1}, "Succeeded"),
        ("wrapped-pod", {"template": 1}, "Failed"),
        ("wrapped-leader-worker-set", {f"{GROUP}.leaderTemplate": 2, f"{GROUP}.workerTemplate": 4}, "Failed"),
    ],
)
async def test_an_app_wrapper_runs_moves_and_finishes(example, submit, flavors, name, counts, outcome):
    job = await submit(example(name), driver=AppWrapper)
    assert job.created["spec"]["suspend"] is True
    assert await job.counts() == {f"{job.name}-{index}": count for index, count in enumerate(counts.values())}
    await job.admit(flavors["a"])
    assert_placed(await job.deploy(counts), "a")
    await job.workload_with("PodsReady")

    await job.evict()
    assert (await job.suspended())["spec"] == job.created["spec"]
    await job.undeploy()
    await job.released()

    await job.admit(flavors["b"])
    assert_placed(await job.deploy(counts), "b")
    await job.finish_pods(outcome=outcome)
    await job.report(outcome)
    assert (await job.finished())["reason"] == outcome
