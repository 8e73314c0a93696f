"""Stand-ins for the operators: the pods that each would make, and the status that it would write.

They share no code with the declarations, so that a mistake there cannot hide here.
"""

from worker.api.pointer import dig
from worker.kube.resources import Resource
from worker.sandbox.objects import JOBS
from worker.sandbox.status import now


def a_condition(name):
    return {"type": name, "status": "True", "reason": name, "message": "over", "lastTransitionTime": now()}


class Operator:
    suspend = ("spec", "suspend")  # None for a kind that is held by gates.
    owner_label = None  # Given where Usher goes by the pods.
    outcome = "Succeeded"

    def templates(self, spec):
        """By pod set."""
        raise NotImplementedError

    def running(self, owner, counts):
        return {}

    def stopped(self, owner):
        return {}

    def finished(self, owner):
        return {}


class Job(Operator):
    """Its real controller runs, so there is nothing to play."""

    resource = JOBS

    def templates(self, spec):
        return {"main": spec["template"]}


class JobSet(Operator):
    resource = Resource("jobset.x-k8s.io", "v1alpha2", "jobsets", "JobSet")

    def templates(self, spec):
        return {job["name"]: job["template"]["spec"]["template"] for job in spec["replicatedJobs"]}

    def running(self, owner, counts):
        return self._tally(owner, "active", "ready")

    def stopped(self, owner):
        return self._tally(owner, "suspended")

    def finished(self, owner):
        return {"conditions": [a_condition("Completed")]}

    def _tally(self, owner, *states):
        none = dict.fromkeys(["active", "failed", "ready", "succeeded", "suspended"], 0)
        jobs = reversed(owner["spec"]["replicatedJobs"])
        tallies = [none | {"name": job["name"]} | dict.fromkeys(states, job["replicas"]) for job in jobs]
        return {"replicatedJobsStatus": tallies}


class PyTorchJob(Operator):
    resource = Resource("kubeflow.org", "v1", "pytorchjobs", "PyTorchJob")
    suspend = ("spec", "runPolicy", "suspend")
    owner_label = "training.kubeflow.org/job-name"

    def templates(self, spec):
        roles = spec["pytorchReplicaSpecs"]
        return {role.lower(): roles[role]["template"] for role in ("Master", "Worker") if role in roles}

    def running(self, owner, counts):
        # No `active`, as in the moment after a stop: then only the pods show that it still runs.
        return {"conditions": [a_condition("Running")], "replicaStatuses": {"Worker": {}}}

    def stopped(self, owner):
        return {"conditions": [a_condition("Suspended")]}

    def finished(self, owner):
        return {"conditions": [a_condition("Succeeded")]}


class RayCluster(Operator):
    resource = Resource("ray.io", "v1", "rayclusters", "RayCluster")
    owner_label = "ray.io/cluster"
    outcome = None

    def templates(self, spec):
        groups = {group["groupName"]: group["template"] for group in spec.get("workerGroupSpecs", ())}
        return {"head": spec["headGroupSpec"]["template"]} | groups

    def running(self, owner, counts):
        return {"state": "ready"}

    def stopped(self, owner):
        return {"state": "suspended"}


class RayJob(Operator):
    resource = Resource("ray.io", "v1", "rayjobs", "RayJob")

    def templates(self, spec):
        submitter = {"submitter": spec.get("submitterPodTemplate", {})}
        return RayCluster().templates(spec["rayClusterSpec"]) | submitter

    def running(self, owner, counts):
        return {"jobDeploymentStatus": "Running", "rayClusterStatus": {"state": "ready"}}

    def stopped(self, owner):
        return {"jobDeploymentStatus": "Suspended", "rayClusterStatus": None}

    def finished(self, owner):
        return {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}


class KubeflowSpark(Operator):
    resource = Resource("sparkoperator.k8s.io", "v1beta2", "sparkapplications", "SparkApplication")
    owner_label = "sparkoperator.k8s.io/app-name"

    def templates(self, spec):
        roles = {role: spec[role] for role in ("driver", "executor")}
        if "nodeSelector" in spec:
            assert not any("nodeSelector" in each for each in roles.values()), "the operator refuses both"
        templates = {}
        for role, fields in roles.items():
            metadata, pod = (dig(fields, "template", part) or {} for part in ("metadata", "spec"))
            selector = (
                pod.get("nodeSelector", {}) | spec.get("nodeSelector", {}) | fields.get("nodeSelector", {})
            )
            tolerations = pod.get("tolerations", []) + fields.get("tolerations", [])
            templates[role] = {
                "metadata": {
                    key: metadata.get(key, {}) | fields.get(key, {}) for key in ("labels", "annotations")
                },
                "spec": pod | {"nodeSelector": selector, "tolerations": tolerations},
            }
        return templates

    def running(self, owner, counts):
        executors = {f"exec-{number}": "RUNNING" for number in range(counts["executor"])}
        return self._state("RUNNING") | {"executorState": executors}

    def stopped(self, owner):
        return self._state("SUSPENDED")

    def finished(self, owner):
        return self._state("COMPLETED")

    def _state(self, state):
        return {"driverInfo": {}, "applicationState": {"state": state}}


class ApacheSpark(Operator):
    resource = Resource("spark.apache.org", "v1", "sparkapplications", "SparkApplication")
    suspend = None
    owner_label = "spark.operator/spark-app-name"

    def templates(self, spec):
        templates = {}
        for role in ("driver", "executor"):
            template = dig(spec, f"{role}Spec", "podTemplateSpec") or {}
            selector = dict(dig(template, "spec", "nodeSelector") or {})
            for key, value in spec.get("sparkConf", {}).items():
                if key.startswith(
                    ("spark.kubernetes.node.selector.", f"spark.kubernetes.{role}.node.selector.")
                ):
                    selector[key.partition(".selector.")[2]] = value
            templates[role] = template | {"spec": template.get("spec", {}) | {"nodeSelector": selector}}
        return templates

    def finished(self, owner):
        states = [
            {"currentStateSummary": name} for name in ("RunningHealthy", "Succeeded", "ResourceReleased")
        ]
        history = {str(number): state for number, state in enumerate(states, start=8)}
        return {"currentState": states[-1], "stateTransitionHistory": history}


class SparkCluster(Operator):
    resource = Resource("spark.apache.org", "v1", "sparkclusters", "SparkCluster")
    suspend = None
    owner_label = "spark.operator/spark-cluster-name"
    outcome = "Failed"

    def templates(self, spec):
        return {role: spec[f"{role}Spec"]["statefulSetSpec"]["template"] for role in ("master", "worker")}

    def finished(self, owner):
        return {"currentState": {"currentStateSummary": "Failed"}}


OPERATORS = [
    Job(),
    JobSet(),
    PyTorchJob(),
    RayCluster(),
    RayJob(),
    KubeflowSpark(),
    ApacheSpark(),
    SparkCluster(),
]
