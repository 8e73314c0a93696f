"""What the operators of the kinds that are gated at the pod would create, from their source.

Where that is a Deployment or a StatefulSet, Kubernetes' own controllers do the rest.
"""

import itertools

from tests.support.driver import resource_of
from worker.kube.resources import Resource
from worker.sandbox.objects import a_job

MACHINES = Resource("kubevirt.io", "v1", "virtualmachines", "VirtualMachine")
INSTANCES = Resource("kubevirt.io", "v1", "virtualmachineinstances", "VirtualMachineInstance")
LWS = "leaderworkerset.sigs.k8s.io/"
SIDECAR = {"name": "sidecar", "image": "none", "resources": {"requests": {"cpu": "250m"}}}


class Operator:
    def __init__(self, kube, owner):
        self._kube, self.owner = kube, owner
        self.name, self.namespace = owner["metadata"]["name"], owner["metadata"]["namespace"]
        self.labels, self._numbers = owner["metadata"].get("labels", {}), itertools.count()

    async def make(self, parent, api_version, kind, name, labels=None, **body):
        named = {key: parent["metadata"][key] for key in ("name", "uid")}
        reference = {"apiVersion": parent["apiVersion"], "kind": parent["kind"], "controller": True} | named
        metadata = {"name": name, "labels": labels or {}, "ownerReferences": [reference]}
        obj = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
        return await self._kube.create(await resource_of(self._kube, obj), self.namespace, obj)

    def pod(self, parent, labels, spec=None):
        spec = spec or a_job()["spec"]["template"]["spec"]
        return self.make(parent, "v1", "Pod", f"{self.name}-{next(self._numbers)}", labels, spec=_quick(spec))

    def replicated(self, parent, kind, name, labels, spec, own=None, **fields):
        template = {"metadata": {"labels": labels}, "spec": _quick(spec) | {"restartPolicy": "Always"}}
        selector = {"matchLabels": {key: value for key, value in labels.items() if "usher/" not in key}}
        return self.make(
            parent, "apps/v1", kind, name, own, spec={"selector": selector, "template": template, **fields}
        )


def _quick(spec):
    return spec | {"terminationGracePeriodSeconds": 0}


def _with_a_sidecar():
    spec = a_job()["spec"]["template"]["spec"]
    return spec | {"containers": [*spec["containers"], SIDECAR]}


async def workflow(operator):
    await operator.pod(operator.owner, {"workflows.argoproj.io/workflow": operator.name}, _with_a_sidecar())


async def pipeline_run(operator):
    labels = operator.labels | {"tekton.dev/pipelineRun": operator.name}
    name = f"{operator.name}-task-{next(operator._numbers)}"
    task = await operator.make(operator.owner, "tekton.dev/v1", "TaskRun", name, labels, spec={})
    await operator.pod(task, labels, _with_a_sidecar())


async def virtual_machine(operator):
    labels = operator.owner["spec"]["template"]["metadata"]["labels"]
    name = f"{operator.name}-{next(operator._numbers)}"
    instance = await operator.make(operator.owner, INSTANCES.api_version, INSTANCES.kind, name, labels)
    await operator.pod(instance, labels | {"kubevirt.io": "virt-launcher"}, _with_a_sidecar())


async def notebook(operator):
    labels = operator.labels | {"notebook-name": operator.name, "statefulset": operator.name}
    await operator.replicated(operator.owner, "StatefulSet", operator.name, labels, _with_a_sidecar())


async def inference_service(operator):
    labels = operator.labels | {"serving.kserve.io/inferenceservice": operator.name, "component": "predictor"}
    name = f"{operator.name}-predictor"
    await operator.replicated(operator.owner, "Deployment", name, labels, _with_a_sidecar(), own=labels)


async def dask_cluster(operator, cluster=None):
    cluster, name = cluster or operator.owner, operator.name
    spec, labels = cluster["spec"], operator.labels | {"dask.org/cluster-name": name}
    scheduler = labels | {"dask.org/component": "scheduler"}
    await operator.replicated(
        cluster, "Deployment", f"{name}-scheduler", scheduler, spec["scheduler"]["spec"], scheduler
    )
    workers = {"cluster": name, "worker": spec["worker"]}
    group = await operator.make(
        cluster, "kubernetes.dask.org/v1", "DaskWorkerGroup", f"{name}-default", labels, spec=workers
    )
    for index in range(spec["worker"]["replicas"]):
        worker = labels | {"dask.org/component": "worker", "dask.org/worker-name": str(index)}
        await operator.replicated(
            group, "Deployment", f"{name}-worker-{index}", worker, spec["worker"]["spec"], worker
        )


async def dask_job(operator):
    owner, labels = operator.owner, operator.labels | {"dask.org/cluster-name": operator.name}
    spec = owner["spec"]["cluster"]["spec"]
    await dask_cluster(
        operator,
        await operator.make(owner, owner["apiVersion"], "DaskCluster", operator.name, labels, spec=spec),
    )
    await operator.pod(owner, labels | {"dask.org/component": "job-runner"}, owner["spec"]["job"]["spec"])


def _group_template(operator, role):
    templates = operator.owner["spec"]["leaderWorkerTemplate"]
    template = templates.get(f"{role}Template", templates["workerTemplate"])
    labels = {LWS + "name": operator.name, LWS + "template-revision-hash": "r1"}
    return template["metadata"]["labels"] | labels, template["spec"]


async def leaders(operator):
    """With no group index: the operator's own webhook adds that to a leader, after Usher's has run."""
    labels, spec = _group_template(operator, "leader")
    fields = {"replicas": operator.owner["spec"]["replicas"], "podManagementPolicy": "Parallel"}
    labels |= {LWS + "worker-index": "0"}
    await operator.replicated(
        operator.owner, "StatefulSet", operator.name, labels, spec, operator.labels, **fields
    )


async def workers_of(operator, leader):
    (labels, spec), name = _group_template(operator, "worker"), leader["metadata"]["name"]
    labels |= {LWS + "group-index": name.rpartition("-")[2], LWS + "group-key": leader["metadata"]["uid"]}
    size = operator.owner["spec"]["leaderWorkerTemplate"]["size"]
    parent = leader | {"apiVersion": "v1", "kind": "Pod"}
    fields = {"replicas": size - 1, "podManagementPolicy": "Parallel"}
    await operator.replicated(
        parent,
        "StatefulSet",
        f"{name}-{leader['metadata']['uid'][:4]}",
        labels,
        spec,
        operator.labels,
        **fields,
    )
