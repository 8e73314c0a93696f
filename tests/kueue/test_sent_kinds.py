"""A MultiKueue manager with Kueue's own integrations makes Workloads. Usher, on a worker, must take them."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from tests.support.cluster import eventually, private_plane
from tests.support.driver import K, resource_of, uid
from tests.support.kueue import kueue_manager
from worker.api.pointer import dig
from worker.api.workload import workload_of
from worker.kinds.loader import builtin_kinds
from worker.kube.kueue import framework_of
from worker.kube.resources import WORKLOADS
from worker.lifecycle.prebuilt import Prebuilt
from worker.manifests import read_objects
from worker.sandbox.crds import install_crds
from worker.sources.referred import referred_by
from worker.unit.unit import Observed, Unit

pytestmark = [pytest.mark.kueue, pytest.mark.timeout(600)]

PROJECTS = ("appwrapper", "jobset", "kubeflow-trainer", "kuberay", "lws", "mpi-operator", "trainer-v2")
SENT = {
    "batch": ["Job"],
    "apps": ["StatefulSet"],
    "jobset.x-k8s.io": ["JobSet"],
    "kubeflow.org": ["JAXJob", "MPIJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"],
    "leaderworkerset.x-k8s.io": ["LeaderWorkerSet"],
    "ray.io": ["RayCluster", "RayJob", "RayService"],
    "trainer.kubeflow.org": ["TrainJob"],
    "workload.codeflare.dev": ["AppWrapper"],
}
KINDS = {(group, name): builtin_kinds()[f"{name.lower()}s.{group}"] for group in SENT for name in SENT[group]}
# Kueue counts less than these may run. docs/multikueue.md says which jobs those are.
SIZED_OTHERWISE = {
    *("ray-cluster.autoscaler", "ray-cluster.autoscaler-v2-overwrite-cmd", "ray-service.incremental-upgrade"),
    *("ray-cluster.historyserver", "pytorch-elastic-imagenet-imagenet", "wrapped-leader-worker-set"),
}


@pytest.fixture(scope="module")
async def plane():
    """Its own, since Kueue gets every kind."""
    async with private_plane() as plane:
        yield plane


def examples(shared):
    for file in sorted(shared.glob("**/examples/*/*.yaml")):
        for obj in read_objects(file):
            yield file.stem, obj, KINDS.get((obj["apiVersion"].partition("/")[0], obj["kind"]))


def as_held(owner):
    """As it is once the webhook has been over it."""
    return replace(owner, refusal="") if owner.unprepared else owner


def queued(obj, kind, name):
    obj["metadata"] = {"name": name, "labels": {K + "queue-name": "main"}} | {
        "annotations": obj["metadata"].get("annotations", {})
    }
    if path := kind.declaration.hold.suspend:
        *parents, field = path.split(".")
        holder = obj
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[field] = True
    return obj


async def test_usher_takes_the_workloads_that_kueue_makes(shared, plane, kube, namespace):
    files = [file for project in PROJECTS for file in shared.glob(f"**/crds/{project}/*.yaml")]
    await install_crds(kube, [crd for file in files for crd in read_objects(file)])
    jobs = []
    for number, (name, obj, kind) in enumerate(examples(shared)):
        if obj["kind"] == "ClusterTrainingRuntime":
            await kube.create(await resource_of(kube, obj), "", obj)
        elif kind and not ((owner := as_held(kind.read(obj))).refusal or owner.ignored or owner.elastic):
            manifest = queued(obj, kind, f"job-{number}")
            jobs.append((name, kind, await kube.create(await resource_of(kube, obj), namespace, manifest)))

    async def made():
        found = {
            dig(each, "metadata", "ownerReferences")[0]["uid"]: each for each in await kube.items(WORKLOADS)
        }
        assert not [name for name, _, job in jobs if uid(job) not in found]
        return found

    frameworks = ["pod", *(framework_of(kind.resource) for kind in KINDS.values())]
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    async with kueue_manager(plane, kube, {"frameworks": frameworks}, managedJobsNamespaceSelector=selector):
        workloads = await eventually(made, 120)

    mismatches = {}
    for name, kind, job in jobs:
        workload = workload_of(workloads[uid(job)])
        owner = as_held(kind.read(job, await referred_by(kube.get, kind, job)))
        owner = replace(owner, prebuilt=workload.name)
        seen = Observed(kind, job["apiVersion"], job["kind"], datetime.now(UTC), True, owner)
        if why := Prebuilt().mismatch(Unit(seen, owner), workload):
            mismatches[name] = why
    assert {kind.resource for _, kind, _ in jobs} == {kind.resource for kind in KINDS.values()}
    assert mismatches.keys() == SIZED_OTHERWISE, mismatches
