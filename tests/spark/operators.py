"""Both Spark operators, and the drivers that they start, as loops that act on what the API server holds.

They follow the source of Apache's 1.0.0 and Kubeflow's 2.5.2, for applications of Spark's default size.
"""

import asyncio
from contextlib import suppress

from tests.spark.apache_status import attempt_of, entered, state_of, submitted, terminated_or_restarted
from worker.kube.errors import ApiError
from worker.kube.resources import PODS

SPARKS_CONTAINER = {
    "name": "spark",
    "image": "spark",
    "resources": {"requests": {"cpu": "1", "memory": "1408Mi"}},
}


def reference_to(obj, kind, api_version, **flags):
    names = {key: obj["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": api_version, "kind": kind, **names, **flags}


class Operator:
    def __init__(self, job):
        self.job, self.kube = job, job.kube
        self.paused = False

    async def run(self):
        while True:
            if not self.paused:
                await self.reconcile(await self.job.owner())
            await asyncio.sleep(0.1)

    def the_app(self, **flags):
        return reference_to(self.job.created, "SparkApplication", self.job.resource.api_version, **flags)

    async def pod(self, name):
        return await self.kube.get(PODS, self.job.namespace, name)

    async def make_pod(self, name, role, template, owners):
        metadata = template.get("metadata", {})
        labels = metadata.get("labels", {}) | {self.label: self.job.name, "spark-role": role}
        pod = {
            "metadata": metadata | {"name": name, "labels": labels, "ownerReferences": owners},
            "spec": template["spec"] | {"containers": [SPARKS_CONTAINER], "terminationGracePeriodSeconds": 1},
        }
        await self.kube.create(PODS, self.job.namespace, pod)

    async def make_executor(self, driver, template, *more_owners):
        owners = [reference_to(driver, "Pod", "v1", controller=True), *more_owners]
        await self.make_pod(f"exec-{driver['metadata']['uid']}", "executor", template, owners)

    async def delete_pod(self, name):
        with suppress(ApiError):
            await self.kube.delete(PODS, self.job.namespace, name)


class Apache(Operator):
    """It keeps the status in memory, and writes it over whatever is stored."""

    label = "spark.operator/spark-app-name"

    def __init__(self, job):
        super().__init__(job)
        self.status = submitted()

    async def reconcile(self, app):
        status = await self.next_status(app["spec"])
        if status != self.status:
            await self.job.edit([{"op": "add", "path": "/status", "value": status}], "status")
            self.status = status

    async def next_status(self, spec):
        state, name = state_of(self.status), f"{self.job.name}-{attempt_of(self.status)['id']}-driver"
        if state == "ResourceReleased":
            return self.status
        if state in ("Submitted", "ScheduledToRestart"):
            await self.make_pod(name, "driver", spec["driverSpec"]["podTemplateSpec"], [self.the_app()])
            self.executors_template = spec["executorSpec"]["podTemplateSpec"]
            return entered(self.status, "DriverRequested")
        if state in ("Failed", "Succeeded"):
            await self.delete_pod(name)
            return terminated_or_restarted(self.status, spec)
        driver = await self.pod(name)
        phase = driver["status"]["phase"] if driver else "Failed"
        if phase in ("Failed", "Succeeded"):
            return entered(self.status, phase)
        if phase == "Running" and state == "DriverRequested":
            await self.make_executor(driver, self.executors_template)
            return entered(self.status, "RunningHealthy")
        return self.status


class Kubeflow(Operator):
    """With its pod webhook. Any change of the spec deletes the driver, and nothing deletes executors."""

    label = "sparkoperator.k8s.io/app-name"

    def __init__(self, job):
        super().__init__(job)
        self.submitted, self.has_executor = None, False

    async def reconcile(self, app):
        spec, name = app["spec"], f"{self.job.name}-driver"
        assert not ("nodeSelector" in spec and any("nodeSelector" in spec[role] for role in ROLES))
        driver = await self.pod(name)
        if driver is None:
            if not spec["suspend"]:
                await self.make_pod(
                    name, "driver", template_of(spec, "driver"), [self.the_app(controller=True)]
                )
                self.submitted, self.has_executor = spec, False
        elif spec != self.submitted:
            await self.delete_pod(name)
        elif driver["status"]["phase"] == "Running" and not self.has_executor:
            await self.make_executor(driver, template_of(spec, "executor"), self.the_app())
            self.has_executor = True


ROLES = ("driver", "executor")


def template_of(spec, role):
    fields = spec[role]
    selector = spec.get("nodeSelector", {}) | fields.get("nodeSelector", {})
    return {
        "metadata": {key: fields.get(key, {}) for key in ("labels", "annotations")},
        "spec": {"nodeSelector": selector, "tolerations": fields.get("tolerations", [])},
    }
