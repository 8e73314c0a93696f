"""What Kubeflow Trainer makes of a runtime for one TrainJob: its patches, node count and resources."""

from typing import Any

from worker.api import keys
from worker.api.pointer import dig
from worker.api.schema import LIST_KEYS
from worker.kinds import extent
from worker.kinds.adapters.base import Adapter

Object = dict[str, Any]

# The patch that holds the admission. With Kueue's name for it, either can stop what the other has started.
MANAGER = keys.KUEUE + "manager"

_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_SINGLE_STEPS = ("trainer", "dataset-initializer", "model-initializer")
_NODE = "node"
_MERGE_KEYS = {field: names[0] for field, names in LIST_KEYS.items()} | dict.fromkeys(
    ("replicatedJobs", "initContainers", "containers"), "name"
)


class TrainJobAdapter(Adapter):
    declared_pod_sets = None

    def referred(self, obj: Object, runtime: Object) -> Object:
        spec = dig(runtime, "spec", "template", "spec") or {}
        extent.check_items("spec.runtimePatches", patches := obj["spec"].get("runtimePatches") or ())
        for patch in patches:
            if patch.get("manager") != MANAGER:
                spec = _merged(spec, dig(patch, "trainingRuntimeSpec", "template", "spec") or {})
                extent.check_items("its runtime's replicatedJobs", spec.get("replicatedJobs") or ())
        policy, trainer = dig(runtime, "spec", "mlPolicy"), obj["spec"].get("trainer") or {}
        jobs = [_as_made(job, policy, trainer) for job in spec.get("replicatedJobs") or ()]
        return runtime | {"spec": {"template": {"spec": spec | {"replicatedJobs": jobs}}}}


def _as_made(job: Object, policy: Object | None, trainer: Object) -> Object:
    step = dig(job, "template", "metadata", "labels", _STEP)
    is_trainer, is_node, mpi = step == "trainer", job["name"] == _NODE, dig(policy, "mpi")
    launcher_is_a_node = bool(dig(mpi, "runLauncherAsNode"))

    count = job["template"]["spec"].get("parallelism", 1)
    if is_trainer and policy is not None:
        count = policy.get("numNodes", 1)
    if "numNodes" in trainer and (is_trainer if mpi is None else is_node):
        count = max(trainer["numNodes"] - 1, 1) if launcher_is_a_node else trainer["numNodes"]
    spec: Object = {"parallelism": count}

    takes_resources = (is_trainer and policy is not None) or (is_node and launcher_is_a_node)
    containers = dig(job, "template", "spec", "template", "spec", "containers") or ()
    if takes_resources and any(each["name"] == _NODE for each in containers):
        container = {"name": _NODE, "resources": trainer.get("resourcesPerNode")}
        spec["template"] = {"spec": {"containers": [container]}}
    replicas = 1 if step in _SINGLE_STEPS else job.get("replicas") or 1
    made: Object = _merged(job, {"replicas": replicas, "template": {"spec": spec}})
    return made


def _merged(base: Any, patch: Any, field: str = "") -> Any:
    """A strategic merge patch. One that has been through Go's types has no directive and nothing empty."""
    if isinstance(base, dict) and isinstance(patch, dict):
        given = {key: value for key, value in patch.items() if value not in (None, [])}
        return base | {key: _merged(base.get(key), value, key) for key, value in given.items()}
    if isinstance(base, list) and isinstance(patch, list) and (key := _MERGE_KEYS.get(field)):
        patches = {item[key]: item for item in patch}
        merged = [_merged(item, patches.pop(item[key], {})) for item in base]
        return [*merged, *patches.values()]
    return patch
