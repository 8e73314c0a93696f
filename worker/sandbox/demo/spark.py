"""The scene that shows a kind that is not a Job."""

from worker.kube.client import Object
from worker.sandbox.crds import SPARK_APPLICATIONS
from worker.sandbox.demo.jobs import placement
from worker.sandbox.demo.stage import POOL, SPOT, SPOT_TOLERATION, Stage
from worker.sandbox.objects import QUEUE, QUEUE_LABEL, an_object

NAME = "spark-pi"
ROLES: Object = {
    "driver": {"cores": 1, "memory": "512m"},
    "executor": {"instances": 3, "cores": 2, "memory": "4g"},
}
SPEC = {
    "type": "Scala",
    "mode": "cluster",
    "sparkVersion": "4.0.0",
    "image": "spark:4.0.0",
    "mainClass": "org.apache.spark.examples.SparkPi",
    "mainApplicationFile": "local:///opt/spark/examples/jars/spark-examples.jar",
    "suspend": True,
    **ROLES,
}
# Spark adds a tenth of the heap, and at least 384 MiB.
EXPECTED_MEMORY = {"driver": "896Mi", "executor": "4505Mi"}


async def spark(stage: Stage) -> None:
    screen = stage.screen
    await screen.scene("A Spark application")
    body = an_object(SPARK_APPLICATIONS, NAME, {QUEUE_LABEL: QUEUE}, spec=SPEC)
    application = await stage.submit(body, SPARK_APPLICATIONS)
    screen.say("you", f"submit the Kubeflow SparkApplication {NAME}, which has no pod template")
    pod_sets = (await stage.scheduler.workload_of(application))["spec"]["podSets"]
    screen.say("usher", "works out what Spark's pods will really request")
    screen.table(("Pod set", "Pods", "As written", "CPU", "Memory"), map(_sizes, pod_sets))
    screen.expect(
        {each["name"]: _requests(each)["memory"] for each in pod_sets} == EXPECTED_MEMORY,
        "The quota covers Spark's memory overhead, and not just the heap.",
    )
    await stage.scheduler.admit(application, SPOT)
    screen.say("stand-in", f"admits it on the flavor {SPOT}")
    spec = (await stage.started(NAME, SPARK_APPLICATIONS))["spec"]
    screen.table(("Role", "nodeSelector", "Tolerates"), [(role, *placement(spec[role])) for role in ROLES])
    screen.expect(
        all(
            spec[role].get("nodeSelector") == {POOL: SPOT}
            and spec[role].get("tolerations") == [SPOT_TOLERATION]
            for role in ROLES
        ),
        "It is unsuspended, with the flavor in both roles. No Spark operator is here to make its pods.",
    )


def _requests(pod_set: Object) -> Object:
    requests: Object = pod_set["template"]["spec"]["containers"][0]["resources"]["requests"]
    return requests


def _sizes(pod_set: Object) -> tuple[object, ...]:
    written = "cores: {cores}, memory: {memory}".format_map(ROLES[pod_set["name"]])
    return pod_set["name"], pod_set["count"], written, _requests(pod_set)["cpu"], _requests(pod_set)["memory"]
