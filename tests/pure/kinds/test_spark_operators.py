"""What each Spark operator adds to Spark's own rules."""

import pytest

from tests.pure.kinds.objects import (
    APACHE,
    GATED,
    KUBEFLOW,
    SPARK_CLUSTER,
    a_kubeflow_app,
    a_spark_cluster,
    accepted,
    an_apache_app,
    counts,
    placement,
    pod_spec,
    requests,
)
from worker.api import keys

EXECUTOR = "spark-kubernetes-executor"
FACTOR = "spark.kubernetes.memoryOverheadFactor"


def a_container(name, **asked):
    return {"name": name, "resources": {"requests": asked}}


@pytest.mark.parametrize(
    ("spec", "cpu", "memory"),
    [
        ({"executor": {"cores": 2, "memory": "512m"}}, "2", "896Mi"),
        ({"executor": {"cores": 1, "coreRequest": "100m"}}, "100m", "1408Mi"),
        ({"executor": {"cores": 0.25}}, "250m", "1408Mi"),
        ({"executor": {"cores": "1500m"}}, "1500m", "1408Mi"),
        ({"executor": {"cores": "2000m"}}, "2", "1408Mi"),
        ({"executor": {"cores": "100m", "coreRequest": "300m"}}, "300m", "1408Mi"),
        ({"executor": {"memory": "2G", "memoryOverhead": "100"}}, "1", "2148Mi"),
        ({"executor": {"memory": "2g"}, "sparkConf": {"spark.executor.memory": "8g"}}, "1", "2432Mi"),
        ({"memoryOverheadFactor": "1"}, "1", "2048Mi"),
        ({"memoryOverheadFactor": "1", "sparkConf": {FACTOR: "0.5"}}, "1", "1536Mi"),
        ({"type": "Python"}, "1", "1408Mi"),
        ({"type": "Scala", "mainApplicationFile": "s3a://bucket/app.py"}, "1", "1433Mi"),
    ],
)
def test_kubeflows_fields_stand_for_conf(spec, cpu, memory):
    assert requests(KUBEFLOW, a_kubeflow_app(**spec), "executor") == {
        EXECUTOR: {"cpu": cpu, "memory": memory}
    }


@pytest.mark.parametrize(("written", "limit"), [("2g", str(2**31)), ("2Gi", "2Gi")])
def test_kubeflows_limits_and_gpu(written, limit):
    role = {"memoryLimit": written, "coreLimit": "3", "gpu": {"name": "amd.com/gpu", "quantity": 2}}
    assert pod_spec(KUBEFLOW, a_kubeflow_app(driver=role), "driver")["containers"][0]["resources"] == {
        "requests": {"cpu": "1", "memory": "1408Mi", "amd.com/gpu": "2"},
        "limits": {"cpu": "3", "memory": limit, "amd.com/gpu": "2"},
    }


def test_kubeflows_template_and_sidecars_count():
    containers = [a_container("proxy", cpu="1"), a_container(EXECUTOR, cpu="9", memory="9Gi", storage="5Gi")]
    role = {
        "template": {"spec": {"containers": containers, "initContainers": [a_container("first", cpu="2")]}},
        "sidecars": [a_container("logs", cpu="3")],
        "initContainers": [a_container("second", cpu="4")],
        "priorityClassName": "high",
        "affinity": {"nodeAffinity": {}},
    }
    app = a_kubeflow_app(executor=role)
    assert requests(KUBEFLOW, app, "executor") == {
        "proxy": {"cpu": "1"},
        EXECUTOR: {"cpu": "1", "memory": "1408Mi", "storage": "5Gi"},
        "logs": {"cpu": "3"},
    }
    assert list(requests(KUBEFLOW, app, "executor", "initContainers")) == ["first", "second"]
    spec = pod_spec(KUBEFLOW, app, "executor")
    assert (spec["priorityClassName"], spec["affinity"]) == ("high", role["affinity"])
    assert len(containers) == 2


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ({"executor": {"instances": 4}, "sparkConf": {"spark.executor.instances": "9"}}, 4),
        ({"executor": {"instances": 1}, "dynamicAllocation": {"enabled": True, "maxExecutors": 6}}, 6),
        ({"executor": {"instances": 1}, "dynamicAllocation": {"enabled": False, "maxExecutors": 6}}, 1),
        ({"driver": {"kubernetesMaster": "local[2]"}}, 0),
    ],
)
def test_kubeflows_executor_count(spec, count):
    assert counts(KUBEFLOW, a_kubeflow_app(**spec)) == [("driver", 1), ("executor", count)]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"mode": "client"}, "Set spec.mode to cluster"),
        ({"sparkConfigMap": "defaults"}, "spec.sparkConfigMap holds settings"),
        ({"sparkConf": {"spark.kubernetes.driver.podTemplateFile": "/t"}}, "to spec.driver.template"),
        ({"driver": {"javaOptions": "-Dspark.executor.cores=9"}}, "spec.driver.javaOptions sets"),
        ({"dynamicAllocation": {"enabled": True}}, "Set maxExecutors"),
        ({"driver": {"memory": "1Gi"}}, "spec.driver.memory must be a size"),
        ({"driver": {"memoryLimit": "much"}}, "spec.driver.memoryLimit must be"),
        ({"executor": {"coreRequest": "some"}}, "spec.executor.coreRequest must be"),
    ],
)
def test_kubeflows_refusals(spec, reason):
    assert reason in KUBEFLOW.read(a_kubeflow_app(**spec)).refusal


def test_kubeflows_routes_to_the_pod_win_in_order():
    app = a_kubeflow_app(
        nodeSelector=dict.fromkeys("cd", "shared"),
        sparkConf={f"spark.kubernetes.node.selector.{key}": "conf" for key in "bcd"}
        | {"spark.kubernetes.driver.node.selector.d": "role conf", "spark.kubernetes.driver.label.x": "conf"},
        driver={
            "template": {"spec": {"nodeSelector": dict.fromkeys("abcd", "template")}},
            "labels": {"z": "role"},
        },
    )
    app["metadata"]["labels"] = {"y": "app", "z": "app", keys.QUEUE_NAME: "q"}
    driver, executor = (placement(KUBEFLOW, app, role) for role in ("driver", "executor"))
    assert driver.node_selector == {"a": "template", "b": "conf", "c": "shared", "d": "role conf"}
    assert executor.node_selector == {"b": "conf", "c": "shared", "d": "shared"}
    assert (driver.labels, executor.labels) == (
        {"x": "conf", "y": "app", "z": "role"},
        {"y": "app", "z": "app"},
    )


@pytest.mark.parametrize(
    ("state", "executors", "ready", "outcome"),
    [
        ("RUNNING", ["RUNNING", "COMPLETED", "FAILED"], True, None),
        ("RUNNING", ["RUNNING", "PENDING", "FAILED"], False, None),
        ("SUSPENDED", ["RUNNING", "RUNNING"], False, None),
        *((state, [], False, None) for state in ("SUBMISSION_FAILED", "FAILING", "SUCCEEDING")),
        ("COMPLETED", [], False, "Succeeded"),
        ("FAILED", [], False, "Failed"),
    ],
)
def test_kubeflows_status(state, executors, ready, outcome):
    status = {
        "applicationState": {"state": state},
        "executorState": {f"exec-{index}": each for index, each in enumerate(executors)},
    }
    owner = accepted(KUBEFLOW, a_kubeflow_app(status, executor={"instances": 2}))
    assert (owner.ready, owner.outcome) == (ready, outcome)


def test_apaches_conf_adds_to_the_template_and_wins():
    template = {
        "metadata": {"labels": {"a": "t"}},
        "spec": GATED["spec"] | {"nodeSelector": {"a": "t", "b": "t"}},
    }
    settings = {
        "node.selector.b": "conf",
        "executor.node.selector.c": "conf",
        "driver.node.selector.d": "conf",
        "executor.label.a": "conf",
        "executor.label.id": "{{EXECUTOR_ID}}",
        "executor.annotation.note": "conf",
    }
    conf = {f"spark.kubernetes.{key}": value for key, value in settings.items()}
    app = an_apache_app(sparkConf=conf, executorSpec={"podTemplateSpec": template})
    app["metadata"]["labels"] = {"team": "not copied"}
    found = placement(APACHE, app, "executor")
    assert found.node_selector == {"a": "t", "b": "conf", "c": "conf"}
    assert (found.labels, found.annotations) == ({"a": "conf"}, {"note": "conf"})


@pytest.mark.parametrize(("named", "sized"), [("second", "second"), ("absent", "first"), ("", "first")])
def test_apaches_spark_container(named, sized):
    spec = GATED["spec"] | {"containers": [{"name": "first"}, {"name": "second"}]}
    conf = {"spark.kubernetes.driver.podTemplateContainerName": named}
    app = an_apache_app(sparkConf=conf, driverSpec={"podTemplateSpec": {"spec": spec}})
    assert [name for name, asked in requests(APACHE, app, "driver").items() if asked] == [sized]


def test_apaches_jars_mean_jvm_whatever_else_is_set():
    app = an_apache_app(jars="a.jar", pyFiles="a.py")
    assert requests(APACHE, app, "executor")[EXECUTOR]["memory"] == "1408Mi"


@pytest.mark.parametrize(("master", "count"), [("local[*]", 0), ("spark://m:7077", 0), ("k8s://api", 2)])
def test_apache_has_no_executor_pods_under_another_master(master, count):
    assert counts(APACHE, an_apache_app(sparkConf={"spark.master": master}))[1] == ("executor", count)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"deploymentMode": "ClientMode"}, "ClusterMode"),
        (
            {"sparkConf": {"spark.kubernetes.executor.podTemplateFile": "/t"}},
            "spec.executorSpec.podTemplateSpec",
        ),
        ({"executorSpec": {}}, "pod set executor lacks the scheduling gate"),
    ],
)
def test_apaches_refusals(spec, reason):
    assert reason in APACHE.read(an_apache_app(**spec)).refusal


@pytest.mark.parametrize(
    ("states", "outcome", "message"),
    [
        (["Submitted", "Succeeded"], None, ""),
        (["Failed", "ScheduledToRestart"], None, ""),
        (["DriverEvicted"], None, ""),
        (["RunningHealthy", "Succeeded", "ResourceReleased"], "Succeeded", "1"),
        (["Succeeded", "TerminatedWithoutReleaseResources", "ResourceReleased"], "Succeeded", "0"),
        (["Failed"] * 10 + ["Succeeded", "ResourceReleased"], "Succeeded", "10"),
        (["Succeeded"] * 10 + ["DriverStartTimedOut", "TerminatedWithoutReleaseResources"], "Failed", "10"),
        (["ResourceReleased"], "Failed", ""),
    ],
)
def test_apaches_outcome_is_found_in_its_history(states, outcome, message):
    history = {str(n): {"currentStateSummary": state, "message": str(n)} for n, state in enumerate(states)}
    status = {"currentState": {"currentStateSummary": states[-1]}, "stateTransitionHistory": history}
    owner = accepted(APACHE, an_apache_app(status))
    assert (owner.outcome, owner.details.message) == (outcome, message)


@pytest.mark.parametrize(
    ("workers", "count", "needed"),
    [((3, 3, 3), 3, 3), ((2, 5, 5), 2, 2), ((2, 1, 6), 6, 1), ((9, 1, 6), 9, 1)],
)
def test_a_clusters_workers(workers, count, needed):
    assert counts(SPARK_CLUSTER, a_spark_cluster(*workers)) == [("master", 1), ("worker", count)]
    assert accepted(SPARK_CLUSTER, a_spark_cluster(*workers)).needed["worker"] == needed


def test_a_cluster_requests_only_what_its_templates_give():
    template = {"spec": GATED["spec"] | {"containers": [a_container("worker", cpu="3")]}}
    cluster = a_spark_cluster(workerSpec={"statefulSetSpec": {"template": template, "replicas": 9}})
    assert requests(SPARK_CLUSTER, cluster, "worker") == {"worker": {"cpu": "3"}}
    assert counts(SPARK_CLUSTER, cluster)[1] == ("worker", 1)


@pytest.mark.parametrize(
    ("state", "outcome"), [("RunningHealthy", None), ("SchedulingFailure", None), ("Failed", "Failed")]
)
def test_a_cluster_can_only_fail(state, outcome):
    cluster = a_spark_cluster(status={"currentState": {"currentStateSummary": state}})
    assert accepted(SPARK_CLUSTER, cluster).outcome == outcome


@pytest.mark.parametrize("role", ["master", "worker"])
@pytest.mark.parametrize("sized", [None, "sidecar", "zero"])
def test_a_cluster_whose_pods_request_nothing_is_refused(role, sized):
    containers = {None: [], "sidecar": [a_container("logs", cpu="1")], "zero": [a_container(role, cpu="0")]}
    template = {"spec": GATED["spec"] | {"containers": containers[sized]}}
    counts = [0 if role == "master" else 1] * 3
    cluster = a_spark_cluster(*counts, **{f"{role}Spec": {"statefulSetSpec": {"template": template}}})
    assert f"named {role} in spec.{role}Spec.statefulSetSpec.template" in SPARK_CLUSTER.read(cluster).refusal


def test_a_cluster_whose_workers_are_sized_need_not_size_its_master():
    accepted(SPARK_CLUSTER, a_spark_cluster(masterSpec={"statefulSetSpec": {"template": GATED}}))


def test_a_cluster_with_no_workers_need_not_size_them():
    accepted(SPARK_CLUSTER, a_spark_cluster(0, 0, 0, workerSpec={}))


@pytest.mark.parametrize(("namespace", "refused"), [("team", False), ("elsewhere", True)])
def test_a_clusters_pods_stay_in_its_namespace(namespace, refused):
    cluster = a_spark_cluster(sparkConf={"spark.kubernetes.namespace": namespace})
    assert ("spark.kubernetes.namespace" in SPARK_CLUSTER.read(cluster).refusal) is refused


APPLICATIONS = pytest.mark.parametrize(
    ("kind", "an_app"), [(KUBEFLOW, a_kubeflow_app), (APACHE, an_apache_app)], ids=["Kubeflow", "Apache"]
)
STEPS, K8S = "org.apache.spark.deploy.k8s.features.", "org.apache.spark.scheduler.cluster.k8s."


@APPLICATIONS
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("spark.kubernetes.driver.podTemplateFile", "s3a://hunter2@bucket/t.yaml"),
        ("spark.kubernetes.executor.podTemplateFile", "/t.yaml"),
        ("spark.plugins", f"com.example.Metrics, {K8S}ExecutorResizePlugin"),
        ("spark.plugins.defaultList", f"{K8S}ExecutorResizePlugin"),
        ("spark.kubernetes.executor.pod.featureSteps", f"{STEPS}VolcanoFeatureStep,com.example.AddSidecar"),
        ("spark.kubernetes.driver.pod.excludedFeatureSteps", f"{STEPS}PodTemplateConfigMapStep"),
        ("spark.driver.extraJavaOptions", "-Dkey=hunter2 -Dspark.executor.instances=50"),
        ("spark.driver.defaultJavaOptions", "-Dspark.dynamicAllocation.enabled=true"),
    ],
)
def test_what_could_enlarge_pods_unseen_is_refused_by_name(kind, an_app, key, value):
    owner = kind.read(an_app(sparkConf={key: value}))
    assert f"spec.sparkConf[{key}]" in owner.refusal
    assert "hunter2" not in owner.refusal
    assert owner.details.entries == accepted(kind, an_app()).details.entries, "one that runs would not match"


@APPLICATIONS
def test_the_harmless_uses_of_those_settings_are_queued(kind, an_app):
    conf = {
        "spark.plugins": f"{K8S}ExecutorPVCResizePlugin",
        "spark.kubernetes.driver.pod.featureSteps": f"{STEPS}VolcanoFeatureStep",
        "spark.kubernetes.driver.pod.excludedFeatureSteps": f"{STEPS}NetworkPolicyFeatureStep",
        "spark.driver.extraJavaOptions": "-Dspark.executor.heartbeatInterval=5s -XX:+UseG1GC",
    }
    accepted(kind, an_app(sparkConf=conf))


@APPLICATIONS
def test_streamings_own_dynamic_allocation_counts(kind, an_app):
    conf = {"spark.streaming.dynamicAllocation.enabled": "true"}
    assert "spark.streaming.dynamicAllocation.maxExecutors" in kind.read(an_app(sparkConf=conf)).refusal
    conf["spark.streaming.dynamicAllocation.maxExecutors"] = "7"
    assert counts(kind, an_app(sparkConf=conf))[1] == ("executor", 7)


@pytest.mark.parametrize(
    ("kind", "role", "with_template"),
    [
        (KUBEFLOW, "executor", lambda it: a_kubeflow_app(executor={"template": it})),
        (APACHE, "executor", lambda it: an_apache_app(executorSpec={"podTemplateSpec": it})),
        (
            SPARK_CLUSTER,
            "worker",
            lambda it: a_spark_cluster(workerSpec={"statefulSetSpec": {"template": it}}),
        ),
    ],
    ids=["Kubeflow", "Apache", "SparkCluster"],
)
def test_all_that_decides_quota_reaches_the_workload(kind, role, with_template):
    deciding = {
        "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}],
        "runtimeClassName": "kata",
        "overhead": {"cpu": "250m"},
        "resources": {"requests": {"cpu": "4"}},
        "priorityClassName": "high",
        "initContainers": [
            a_container("fetch", cpu="2"),
            a_container("proxy", cpu="1") | {"restartPolicy": "Always"},
        ],
    }
    containers = [{"name": role, "resources": {"claims": [{"name": "gpu"}]}}, a_container("logs", cpu="1")]
    template = {"spec": GATED["spec"] | deciding | {"containers": containers}}
    spec = pod_spec(kind, with_template(template), role)
    assert {field: spec[field] for field in deciding} == deciding
    assert spec["containers"][0]["resources"]["claims"] == [{"name": "gpu"}]
    assert spec["containers"][1:] == containers[1:]


def test_kubeflows_priority_class_is_the_one_that_its_pods_get():
    template = {"spec": {"priorityClassName": "the template's"}}
    app = a_kubeflow_app(
        driver={"template": template, "priorityClassName": "the role's"},
        executor={"template": template, "priorityClassName": ""},
        batchSchedulerOptions={"priorityClassName": "only the pod group's"},
    )
    classes = [pod_spec(KUBEFLOW, app, role)["priorityClassName"] for role in ("driver", "executor")]
    assert classes == ["the role's", "the template's"]


def test_a_kubeflow_sidecar_that_the_template_has_too_counts_once():
    logs = a_container("logs", cpu="1")
    role = {"template": {"spec": {"containers": [{"name": EXECUTOR}, logs]}}, "sidecars": [logs]}
    assert pod_spec(KUBEFLOW, a_kubeflow_app(executor=role), "executor")["containers"][1:] == [logs]
