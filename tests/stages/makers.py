"""Stand-ins for more operators, which make pods as the real ones do: labels, owners and all."""

from contextlib import suppress

from tests.kinds.operators import a_condition
from tests.support import unique
from tests.support.cluster import eventually
from tests.support.driver import QueuedJob, uid
from worker.api.pointer import dig
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, Resource
from worker.sandbox.objects import DEPLOYMENTS, JOBS, an_object

TRAINING = "training.kubeflow.org/"
RAY_CLUSTERS = Resource("ray.io", "v1", "rayclusters", "RayCluster")
GRACE = {"terminationGracePeriodSeconds": 600}


def conditions(*names, **reasons):
    return {"conditions": [*map(a_condition, names), *(a_condition(k) | v for k, v in reasons.items())]}


def below(parent, obj, controller=True):
    reference = {key: parent[key] for key in ("apiVersion", "kind")} | {"controller": controller}
    obj["metadata"]["ownerReferences"] = [
        reference | {"name": parent["metadata"]["name"], "uid": uid(parent)}
    ]
    return obj


def with_labels(template, labels):
    metadata = {key: dig(template, "metadata", key) or {} for key in ("labels", "annotations")}
    return {"metadata": metadata | {"labels": metadata["labels"] | labels}, "spec": template["spec"] | GRACE}


class Maker(QueuedJob):
    """The driver, with the steps of the job's operator."""

    held = None  # The path and the value, unless it is held by gates.
    outcome = "Succeeded"
    running_status, ended_status = conditions("Running"), conditions("Succeeded")

    async def is_held(self, wanted=True):
        path, value = self.held
        return await self.owner(lambda owner: (dig(owner, *path) == value) == wanted)

    async def report(self, status):
        await self.edit({"status": status}, "status")

    async def make(self, resource, obj):
        return await self.kube.create(resource, self.namespace, obj)

    async def make_pods(self, parent, template, labels, count=1):
        for _ in range(count):
            pod = with_labels(template, labels)
            pod["metadata"]["name"] = unique("pod")
            await self.make(PODS, below(parent, pod))

    async def delete_pods(self):
        for pod in await self.pods():
            with suppress(ApiError):  # The collector may be first.
                await self.kube.delete(PODS, self.namespace, pod["metadata"]["name"])

    async def create_pods(self):
        raise NotImplementedError

    async def stop(self):
        """What it does for a held job, at once."""
        await self.delete_pods()
        await self.report(conditions("Suspended"))

    async def confirm_stop(self):
        """And once the pods are gone."""

    async def end(self):
        await self.report(self.ended_status)


class Training(Maker):
    held = ("spec", "runPolicy", "suspend"), True

    async def create_pods(self):
        owner = await self.owner()
        (roles,) = (value for key, value in owner["spec"].items() if key.endswith("ReplicaSpecs"))
        for role, spec in roles.items():
            labels = {
                TRAINING + "job-name": self.name,
                TRAINING + "operator-name": f"{owner['kind'].lower()}-controller",
                TRAINING + "replica-type": role.lower(),
            }
            await self.make_pods(owner, spec["template"], labels, spec["replicas"])


class MPI(Training):
    """The launcher's Job is made once. A later start replaces its selector, and only adds to its labels."""

    async def create_pods(self):
        owner = await self.owner()
        launcher, worker = (owner["spec"]["mpiReplicaSpecs"][role] for role in ("Launcher", "Worker"))
        await self.make_pods(owner, worker["template"], self._labels("worker"), worker["replicas"])
        template = with_labels(launcher["template"], self._labels("launcher"))
        template["spec"]["restartPolicy"] = "OnFailure"
        if await self.kube.get(JOBS, self.namespace, self._launcher) is None:
            spec = {"template": template, "podReplacementPolicy": "Failed"}
            await self.make(
                JOBS, below(owner, an_object(JOBS, self._launcher, {"app": self.name}, spec=spec))
            )
            return
        await self._patch_launcher({"status": {"startTime": None}}, "status")
        await self._patch_launcher({"spec": {"template": {"metadata": template["metadata"]}}})
        selector = {"path": "/spec/template/spec/nodeSelector", "value": template["spec"]["nodeSelector"]}
        await self._patch_launcher([{"op": "add", **each} for each in (selector, _UNSUSPEND)])

    async def stop(self):
        await self._patch_launcher({"spec": {"suspend": True}})
        await eventually(self._launcher_is_suspended)
        await super().stop()

    async def end(self):
        await self.finish_pods([pod for pod in await self.pods() if "job-name" in pod["metadata"]["labels"]])
        await super().end()

    async def _launcher_is_suspended(self):
        job = await self.kube.get(JOBS, self.namespace, self._launcher)
        return dig(job, "status", "conditions", 0, "type") == "Suspended"

    @property
    def _launcher(self):
        return f"{self.name}-launcher"

    def _labels(self, role):
        labels = {"job-name": self.name, "operator-name": "mpi-operator", "job-role": role}
        return {TRAINING + key: value for key, value in labels.items()}

    async def _patch_launcher(self, patch, subresource=""):
        await self.kube.patch(JOBS, self.namespace, self._launcher, patch, subresource=subresource)


_UNSUSPEND = {"path": "/spec/suspend", "value": False}


class RayService(Maker):
    """No label of its pods names it, and their cluster is gone before they are."""

    held, outcome = (("spec", "suspend"), True), None
    running_status = conditions("Ready")

    async def create_pods(self):
        owner = await self.owner()
        spec, self._cluster = owner["spec"]["rayClusterConfig"], unique(self.name)
        cluster = an_object(RAY_CLUSTERS, self._cluster, owner["metadata"]["labels"], spec=spec)
        cluster = await self.make(RAY_CLUSTERS, below(owner, cluster))
        await self.report({"activeServiceStatus": {"rayClusterName": self._cluster}})
        self.pod_selector = f"ray.io/cluster={self._cluster}"
        for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
            labels = {"ray.io/cluster": self._cluster}
            await self.make_pods(cluster, group["template"], labels, group.get("replicas", 1))

    async def stop(self):
        await self.kube.delete(RAY_CLUSTERS, self.namespace, self._cluster)
        await self.report(conditions("Suspended") | {"activeServiceStatus": None})
        await self.delete_pods()  # The collector is slow to notice a new CRD.


class Sandbox(Maker):
    held = ("spec", "operatingMode"), "Suspended"
    running_status = conditions("Ready", Suspended={"status": "False"})
    ended_status = conditions(Finished={"reason": "PodSucceeded"})

    async def create_pods(self):
        owner = await self.owner()
        labels = {"agents.x-k8s.io/sandbox-name-hash": "ab179450"}
        await self.make_pods(owner, owner["spec"]["podTemplate"], labels)

    async def stop(self):
        await self.delete_pods()
        await self.report(conditions(Suspended={"status": "False"}, Finished={"reason": "PodFailed"}))

    async def confirm_stop(self):
        await self.report(conditions("Suspended"))


class Volcano(Maker):
    running_status, ended_status = ({"state": {"phase": phase}} for phase in ("Running", "Completed"))

    async def create_pods(self):
        owner = await self.owner()
        for task in owner["spec"]["tasks"]:
            labels = {"volcano.sh/job-name": self.name, "volcano.sh/task-spec": task["name"]}
            await self.make_pods(owner, task["template"], labels, task["replicas"])


class Flink(Maker):
    """In native mode. The job manager's Deployment owns the task manager, and is not controlled itself."""

    running_status, ended_status = (
        {"jobStatus": {"state": state}, "lifecycleState": "STABLE"} for state in ("RUNNING", "FINISHED")
    )

    async def create_pods(self):
        owner = await self.owner()
        resources = {"requests": {"cpu": "1", "memory": "2048Mi"}}
        main = {"name": "flink-main-container", "image": "flink", "resources": resources}
        template = owner["spec"]["podTemplate"] | {"spec": {"containers": [main]}}
        labels = {"app": self.name, "type": "flink-native-kubernetes", "component": "jobmanager"}
        spec = {"selector": {"matchLabels": labels}, "template": with_labels(template, labels)}
        deployment = await self.kube.get(DEPLOYMENTS, self.namespace, self.name) or await self.make(
            DEPLOYMENTS, below(owner, an_object(DEPLOYMENTS, self.name, spec=spec), controller=False)
        )
        await self.make_pods(deployment, template, labels | {"component": "taskmanager"})


class Render(Maker):
    """A user's own kind, which an annotation holds."""

    held = ("metadata", "annotations", "studio.test/stop"), "true"

    async def create_pods(self):
        owner = await self.owner()
        await self.make_pods(owner, owner["spec"]["template"], {"studio.test/render": self.name})
