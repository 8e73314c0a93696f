"""Small owners of each built-in kind, and what the tests ask of them."""

from hypothesis import HealthCheck, settings

from worker.api import keys
from worker.kinds.loader import builtin_kinds, load_kind

KINDS = builtin_kinds()
JOB = KINDS["jobs.batch"]
JOBSET = KINDS["jobsets.jobset.x-k8s.io"]
PYTORCH = KINDS["pytorchjobs.kubeflow.org"]
RAY_CLUSTER = KINDS["rayclusters.ray.io"]
RAY_JOB = KINDS["rayjobs.ray.io"]
RAY_SERVICE = KINDS["rayservices.ray.io"]
SANDBOX = KINDS["sandboxes.agents.x-k8s.io"]
FLINK = KINDS["flinkdeployments.flink.apache.org"]
VOLCANO = KINDS["jobs.batch.volcano.sh"]
KUBEFLOW = KINDS["sparkapplications.sparkoperator.k8s.io"]
APACHE = KINDS["sparkapplications.spark.apache.org"]
SPARK_CLUSTER = KINDS["sparkclusters.spark.apache.org"]

seeded = settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

GATED = {"spec": {"schedulingGates": [{"name": keys.ADMISSION_GATE}]}}
DECLARATION = {
    "apiVersion": "usher/v1",
    "kind": "JobKind",
    "resource": "renders.studio.test",
    "podSets": [{"name": "frames", "template": "spec.template"}],
    "hold": {"suspend": "spec.held"},
    "active": "self.?status.?busy.orValue(false)",
    "ready": "self.?status.?warm.orValue(false)",
}


def declare(**changes):
    return load_kind(DECLARATION | changes, "renders.yaml")


def an_owner(spec, status=None, **metadata):
    identity = {"name": "it", "namespace": "team", "uid": "u", "resourceVersion": "7"}
    return {"metadata": identity | metadata, "spec": spec} | ({"status": status} if status else {})


def a_template(cpu="1", memory="1Gi", metadata=None, **spec):
    container = {"name": "main", "image": "img", "resources": {"requests": {"cpu": cpu, "memory": memory}}}
    return {"spec": {"containers": [container], **spec}} | ({"metadata": metadata} if metadata else {})


def a_condition(name, status="True", message=""):
    return {"conditions": [{"type": name, "status": status, "message": message}]}


def a_replicated_job(name, template=None, job=None, **fields):
    return {
        "name": name,
        "template": {"spec": {"template": template or a_template(), **(job or {})}},
        **fields,
    }


def a_group(name="small", template=None, **fields):
    return {"groupName": name, "template": template or a_template(), **fields}


def a_ray_spec(*groups, head=None, **fields):
    return {"headGroupSpec": {"template": head or a_template()}, "workerGroupSpecs": list(groups), **fields}


def a_ray_job(cluster=None, status=None, **spec):
    return an_owner(
        {"shutdownAfterJobFinishes": True, "rayClusterSpec": cluster or a_ray_spec(), **spec}, status
    )


def a_kubeflow_app(status=None, **spec):
    return an_owner({"mainApplicationFile": "local:///app.jar", "driver": {}, "executor": {}, **spec}, status)


def an_apache_app(status=None, **spec):
    gates = {"driverSpec": {"podTemplateSpec": GATED}, "executorSpec": {"podTemplateSpec": GATED}}
    return an_owner(gates | spec, status)


def a_spark_cluster(init=1, least=1, most=1, status=None, **spec):
    workers = {"initWorkers": init, "minWorkers": least, "maxWorkers": most}
    template = {"spec": GATED["spec"] | {"resources": {"requests": {"cpu": "1"}}}}
    gates = {f"{role}Spec": {"statefulSetSpec": {"template": template}} for role in ("master", "worker")}
    return an_owner({"clusterTolerations": {"instanceConfig": workers}, **gates, **spec}, status)


def accepted(kind, obj):
    owner = kind.read(obj)
    assert (owner.fault, owner.refusal, owner.ignored) == ("", "", False)
    return owner


def counts(kind, obj):
    return [(pod_set.name, pod_set.count) for pod_set in accepted(kind, obj).pod_sets]


def entry(kind, obj, name):
    return next(each for each in accepted(kind, obj).details.entries if each["name"] == name)


def pod_spec(kind, obj, name):
    return entry(kind, obj, name)["template"]["spec"]


def placement(kind, obj, name):
    return next(each.placement for each in accepted(kind, obj).pod_sets if each.name == name)


def requests(kind, obj, name, field="containers"):
    """By container."""
    containers = pod_spec(kind, obj, name).get(field, ())
    return {each["name"]: each.get("resources", {}).get("requests") for each in containers}
