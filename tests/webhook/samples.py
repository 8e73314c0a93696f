"""Small owners and reviews, for the webhook's tests with and without servers."""

from worker.api import keys
from worker.kube.resources import LOCAL_QUEUES, PODS, Resource
from worker.sandbox.objects import JOBS, QUEUE, an_object

KUBEFLOW = Resource("sparkoperator.k8s.io", "v1beta2", "sparkapplications", "SparkApplication")
APACHE = Resource("spark.apache.org", "v1", "sparkapplications", "SparkApplication")
CLUSTERS = Resource("spark.apache.org", "v1", "sparkclusters", "SparkCluster")
RAY_JOBS = Resource("ray.io", "v1", "rayjobs", "RayJob")
GATE = {"name": keys.ADMISSION_GATE}
GATES = [GATE, {"name": keys.TOPOLOGY_GATE}]


def a_kubeflow_app(labels={}, **driver):  # noqa: B006
    spec = {"type": "Scala", "sparkVersion": "4.0.0", "mainApplicationFile": "local:///pi.jar"}
    return an_object(KUBEFLOW, "app", labels, spec=spec | {"driver": driver, "executor": {"instances": 1}})


def an_apache_app(labels={keys.GATED_QUEUE_NAME: QUEUE}, **spec):  # noqa: B006
    usual = {"runtimeVersions": {"sparkVersion": "4.0.0"}}
    return an_object(APACHE, "app", labels, spec=usual | spec)


def a_spark_cluster(workers=2):
    counts = dict.fromkeys(["initWorkers", "minWorkers", "maxWorkers"], workers)
    spec = {"runtimeVersions": {"sparkVersion": "4.0.0"}, "clusterTolerations": {"instanceConfig": counts}}
    for role in ("master", "worker"):
        container = {"name": role, "resources": {"requests": {"cpu": "1"}}}
        spec[f"{role}Spec"] = {"statefulSetSpec": {"template": {"spec": {"containers": [container]}}}}
    return an_object(CLUSTERS, "cluster", {keys.GATED_QUEUE_NAME: QUEUE}, spec=spec)


def a_pod(labels={}, **spec):  # noqa: B006
    return an_object(PODS, "pod", labels, spec={"containers": [{"name": "main", "image": "busybox"}], **spec})


def the_default_queue():
    return an_object(LOCAL_QUEUES, "default", spec={"clusterQueue": "main"})


def a_review(new, old=None, *, resource=JOBS, namespace="team", user="alice", **fields):
    request = {
        "uid": "review",
        "operation": "UPDATE" if old else "CREATE",
        "resource": {"group": resource.group, "version": resource.version, "resource": resource.plural},
        "namespace": namespace,
        "userInfo": {"username": user},
        "object": new,
        "oldObject": old,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request | fields}
