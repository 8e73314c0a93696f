"""Upstream's examples, each with what its operator's source says that its pods request."""

import msgspec
import pytest

from tests.pure.kinds.objects import KINDS
from worker.api.quantity import parse_quantity
from worker.api.requests import Resources
from worker.kinds import report
from worker.manifests import read_objects


def pods(count, cpu=None, memory=None, *, gpu=None, tpu=None):
    named = {"cpu": cpu, "memory": memory, "nvidia.com/gpu": gpu, "google.com/tpu": tpu}
    return count, {name: float(parse_quantity(str(each))) for name, each in named.items() if each}


def spark(memory, executors):
    return {"driver": pods(1, 1, memory), "executor": pods(executors, 1, memory)}


def flink(task_managers):
    return {"jobmanager": pods(1, 1, "2Gi"), "taskmanager": pods(task_managers, 1, "2Gi")}


MPI_PI = {"launcher": pods(1, 1, "1Gi"), "worker": pods(2, 1, "1Gi")}
TPUS = {"head": pods(1, 8, "40G"), "tpu-group": pods(64, 24, "200G", tpu=4)}
SUBMITTER = {"submitter": pods(1, "500m", "200Mi")}
SIZES = {
    "agent-sandbox": {
        "hello-world-sandbox-hello-world": {"main": pods(1)},
        "kata-gke-sandbox-sandbox-kata-gke": {"main": pods(1)},
        "mcp-server-sandbox-sandbox": {"main": pods(1)},
    },
    "apache-spark": {
        "cluster-with-template": dict.fromkeys(["master", "worker"], pods(1, "2.1", "2058Mi")),
        "pi-java25-with-executor-resize-plugin": spark("1408Mi", 1),
        "pi-python": spark("1433Mi", 3),  # 1024, and 40% more outside the JVM.
        "pi-with-driver-timeout": spark("1408Mi", 3),
        "pi-with-spark-connect-plugin": spark("1408Mi", 3),
        "qa-cluster-with-one-worker": {"master": pods(1), "worker": pods(1)},
        "spark-thrift-server": spark("1408Mi", 3),
    },
    "flink": {"basic": flink(1), "basic-reactive": flink(1), "basic-session-deployment-only": flink(0)},
    "jobset": {
        "in-place-restart-jobset-sidecar-container-mode": {"rj": pods(4)},
        "simple-exclusive-placement": {"workers": pods(9)},
        "simple-ttl-after-finished": {"workers": pods(4)},
    },
    "kubeflow-spark": {"spark-pi-emptydir": spark("896Mi", 1), "spark-pi-ttl": spark("896Mi", 1)},
    "kubeflow-trainer": {
        "jax-cpu-demo-demo": {"worker": pods(2)},
        "jax-jax-dist-spmd-mnist-jaxjob_dist_spmd_mnist_gloo": {"worker": pods(2)},
        "paddlepaddle-simple-cpu": {"worker": pods(2)},
        "paddlepaddle-simple-gpu": {"worker": pods(2, gpu=2)},
        "pytorch-elastic-imagenet-imagenet": {"worker": pods(3, 4)},
        "pytorch-simple": {"master": pods(1), "worker": pods(1)},  # But for init-pytorch, as the manual says.
        "tensorflow-dist-mnist-tf_job_mnist": {"chief": pods(1), "ps": pods(1), "worker": pods(2)},
        "tensorflow-distribution_strategy-multi_worker_tfjob": {"worker": pods(2, gpu=1)},
        "xgboost-lightgbm-dist-xgboostjob_v1_lightgbm_dist_training": {"master": pods(1), "worker": pods(2)},
        "xgboost-xgboostjob": {"master": pods(1), "worker": pods(2)},
    },
    "kuberay": {
        "pytorch-text-classifier-ray-job.pytorch-distributed-training": {"head": pods(1, 2, "8G", gpu=1)}
        | SUBMITTER,
        "ray-cluster.complete": {"head": pods(1, "500m", "2Gi"), "small-group": pods(1, "500m", "1Gi")},
        "ray-cluster.historyserver": {
            "head": pods(1, "1050m", "5184Mi"),
            "workergroup": pods(1, "1050m", "1088Mi"),
        },
        "ray-cluster.scheduler-plugins": {"head": pods(1, 1, "2Gi"), "worker": pods(2, 1, "1Gi")},
        "ray-cluster.tpu-v6e-256-multihost": TPUS,
        "ray-job.deletion-rules": {"head": pods(1, 1, "2Gi"), "small-group": pods(1, 1, "1Gi")} | SUBMITTER,
        "ray-job.tpu-v6e-256-multihost": TPUS | SUBMITTER,
        "ray-service.incremental-upgrade": {
            "head": pods(1, "1500m", "2560Mi"),
            "small-group": pods(4, "500m", "1Gi"),
        },
        "ray-service.sample": {"head": pods(1, 2, "2Gi"), "small-group": pods(1, "500m", "2Gi")},
        "ray-service.text-summarizer": {"head": pods(1, 2, "8Gi"), "gpu-group": pods(1, 3, "12Gi", gpu=1)},
    },
    "kueue": {
        "dra-sample-dra-capacity-job": {"main": pods(1, 1, "200Mi")},
        "getting-started-quick-start-job": {"main": pods(3, 1, "200Mi")},
        "jobs-sample-job-partial-admission": {"main": pods(20, 1, "200Mi")},
        "jobs-sample-scalable-job": {"main": pods(3, "100m", "100Mi")},
        "tas-sample-job-preferred": {"main": pods(40, 1, "200Mi")},
    },
    "mpi-operator": {
        "pi-pi": MPI_PI,
        "pi-pi-intel": MPI_PI,
        "tensorflow-benchmarks-tensorflow-benchmarks": {"launcher": pods(1), "worker": pods(2, gpu=1)},
    },
    "volcano": {
        "integrations-ray-ray-example": {"head": pods(1), "worker": pods(2)},
        "job": {"default-nginx": pods(6, 1)},
        "task-start-dependency-job": {
            "job-nginx1": pods(1, "100m"),
            "job-nginx2": pods(5, "100m"),
            "job-nginx3": pods(5, "100m"),
        },
    },
}
REFUSED = {
    "pi-java25-with-executor-resize-plugin": "ExecutorResizePlugin",
    "qa-cluster-with-one-worker": "requests nothing",
    "ray-job.deletion-rules": "shutdownAfterJobFinishes",
    "ray-job.tpu-v6e-256-multihost": "shutdownAfterJobFinishes",
}


def total(pod_set):
    def containers(init):
        return [
            {"resources": {"requests": each.requests}} for each in pod_set.containers if each.init == init
        ]

    spec = {"containers": containers(False), "initContainers": containers(True)}
    return msgspec.convert(spec, Resources).total()


@pytest.mark.parametrize(("project", "name"), [(each, name) for each in SIZES for name in SIZES[each]])
def test_it_is_sized_as_its_operator_would_make_it(shared, project, name):
    objects = read_objects(shared / "more" / "examples" / project / f"{name}.yaml")
    (found,) = report.check(list(KINDS.values()), [], objects)
    assert found.verdict == ("refused" if name in REFUSED else "accepted")
    assert REFUSED.get(name, "") in found.reason
    assert {each.name: (each.count, total(each)) for each in found.pod_sets} == SIZES[project][name]


@pytest.mark.parametrize("project", sorted(SIZES.keys() - {"kueue"}))
def test_no_example_is_left_out(shared, project):
    assert {file.stem for file in shared.glob(f"more/examples/{project}/*.yaml")} == SIZES[project].keys()
