"""The one place for a kind's own code: the adapters, which a declaration picks by name. Each is pure."""

from worker.kinds.adapters.apache_spark import ApacheApplicationAdapter, ApacheClusterAdapter
from worker.kinds.adapters.base import Adapter
from worker.kinds.adapters.flink import FlinkAdapter
from worker.kinds.adapters.job import JobAdapter
from worker.kinds.adapters.kubeflow_spark import KubeflowSparkAdapter
from worker.kinds.adapters.pod import PodAdapter
from worker.kinds.adapters.trainjob import TrainJobAdapter

ADAPTERS: dict[str, Adapter] = {
    "job": JobAdapter(),
    "pod": PodAdapter(),
    "flink": FlinkAdapter(),
    "kubeflow-spark": KubeflowSparkAdapter(),
    "apache-spark-application": ApacheApplicationAdapter(),
    "apache-spark-cluster": ApacheClusterAdapter(),
    "trainjob": TrainJobAdapter(),
}
