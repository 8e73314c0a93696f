import pytest

from tests.pure.kinds.objects import FLINK, accepted, an_owner, counts, placement, pod_spec, requests
from worker.api import keys
from worker.api.placement import Toleration
from worker.kinds.report import check

MAIN = "flink-main-container"
SLOTS, MOST = "taskmanager.numberOfTaskSlots", "slotmanager.number-of-slots.max"
HIGHLY_AVAILABLE = {"high-availability": {"type": "kubernetes"}}


def a_flink(conf={}, status=None, *, task={}, resource={}, pod={}, **spec):  # noqa: B006
    usual = {
        "flinkConfiguration": conf,
        "podTemplate": {"metadata": {"labels": {keys.STAMP_KIND: FLINK.resource}}, "spec": pod},
        "jobManager": {"resource": {"memory": "1g"}},
        "taskManager": {"resource": {"memory": "1g"} | resource} | task,
    }
    return an_owner(usual | spec, status)


@pytest.mark.parametrize(
    ("obj", "wanted", "needed"),
    [
        (a_flink(job={}, mode="standalone"), 1, 1),
        (a_flink({SLOTS: "2"}, job={"parallelism": 5}), 3, 3),
        (a_flink({"taskmanager": {"numberOfTaskSlots": 2}}, job={"parallelism": 4}), 2, 2),
        (a_flink(job={"parallelism": 9}, task={"replicas": 2}), 2, 2),
        (a_flink({"pipeline.jobvertex-parallelism-overrides": "a:7,b:2"}, job={"parallelism": 3}), 7, 7),
        (a_flink({"slotmanager.redundant-taskmanager-num": 1}, job={"parallelism": 2}), 3, 2),
        (a_flink({MOST: 8}, job={"parallelism": 2}), 2, 2),
        (a_flink({MOST: 8, "job.autoscaler.enabled": True}, job={"parallelism": 2}), 8, 2),
        (a_flink({MOST: 7, SLOTS: 2}), 4, 0),
        (a_flink(task={"replicas": 3}), 3, 0),
        (a_flink(mode="standalone", task={"replicas": 3}), 3, 3),
    ],
)
def test_task_managers_are_counted(obj, wanted, needed):
    assert counts(FLINK, obj) == [("jobmanager", 1), ("taskmanager", wanted)]
    assert accepted(FLINK, obj).needed["taskmanager"] == needed


def test_a_suspended_job_needs_no_quota():
    assert counts(FLINK, a_flink(job={"state": "suspended"})) == [("jobmanager", 0), ("taskmanager", 0)]


@pytest.mark.parametrize(
    ("memory", "mebibytes"),
    [("2048m", 2048), ("2 GB", 2048), ("2G", 2048), ("2Gi", 2048), ("1.5g", 1430), ("1073741824", 1024)],
)
def test_memory_is_in_flinks_notation_first(memory, mebibytes):
    asked = requests(FLINK, a_flink(resource={"memory": memory}), "taskmanager")
    assert asked[MAIN]["memory"] == f"{mebibytes}Mi"


@pytest.mark.parametrize(
    ("conf", "resource", "cpu"),
    [
        ({SLOTS: 4}, {}, "4"),
        ({SLOTS: 4, "kubernetes.taskmanager.cpu.amount": "0.5"}, {}, "500m"),
        ({"kubernetes.taskmanager.cpu": 3}, {"cpu": 0.1}, "100m"),
        ({"taskmanager.cpu.cores": 2}, {"cpu": 1}, "2"),
    ],
)
def test_a_task_managers_cpu(conf, resource, cpu):
    assert requests(FLINK, a_flink(conf, resource=resource), "taskmanager")[MAIN]["cpu"] == cpu


def test_settings_size_and_place_a_role():
    conf = {
        "taskmanager.memory.process.size": "3g",
        "kubernetes.taskmanager.memory.limit-factor": 2,
        "external-resources": ["gpu"],
        "external-resource.gpu": {"amount": 2, "kubernetes.config-key": "nvidia.com/gpu"},
        "kubernetes.taskmanager.node-selector": "disk:ssd, zone:a",
        "kubernetes.taskmanager.tolerations": "key:a,operator:Exists;key:b,value:c,tolerationSeconds:6",
    }
    obj = a_flink(conf, taskManager={"resource": {"ephemeralStorage": "1Gi"}})
    (container,) = pod_spec(FLINK, obj, "taskmanager")["containers"]
    asked = {"cpu": "1", "memory": "3072Mi", "nvidia.com/gpu": "2", "ephemeral-storage": "1Gi"}
    assert container["resources"] == {"requests": asked, "limits": asked | {"memory": "6144Mi"}}
    placed = placement(FLINK, obj, "taskmanager")
    assert placed.node_selector == {"disk": "ssd", "zone": "a"}
    assert placed.tolerations == (Toleration("a", "Exists"), Toleration("b", None, "c", None, 6))
    assert not placement(FLINK, obj, "jobmanager").node_selector


@pytest.mark.parametrize(("by_name", "sidecars"), [(False, ["own"]), (True, ["common", "own"])])
def test_a_roles_template_is_laid_over_the_common_one(by_name, sidecars):
    def with_container(name):
        return {"containers": [{"name": name, "resources": {"requests": {"cpu": "2"}}}]}

    conf = {"kubernetes.operator.pod-template.merge-arrays-by-name": by_name}
    obj = a_flink(conf, pod=with_container("common"), task={"podTemplate": {"spec": with_container("own")}})
    assert list(requests(FLINK, obj, "taskmanager")) == [*sidecars, MAIN]
    assert list(requests(FLINK, obj, "jobmanager")) == ["common", MAIN]


@pytest.mark.parametrize(
    ("obj", "remedy"),
    [
        (a_flink(taskManager={}), "Set spec.taskManager.resource.memory"),
        (a_flink(resource={"memory": "lots"}), "Set spec.taskManager.resource.memory"),
        (a_flink({SLOTS: "lots"}), f"{SLOTS} in spec.flinkConfiguration is no number"),
    ],
)
def test_what_cannot_be_sized_is_refused(obj, remedy):
    assert remedy in FLINK.read(obj).refusal


@pytest.mark.parametrize(
    ("obj", "settings"),
    [
        (a_flink(HIGHLY_AVAILABLE, job={"parallelism": 1}), []),
        (a_flink(job={"parallelism": 1}), ["high-availability.type"]),
        (a_flink(HIGHLY_AVAILABLE), [MOST]),
        (a_flink(HIGHLY_AVAILABLE | {MOST: 4}), []),
        (a_flink(HIGHLY_AVAILABLE | {"job.autoscaler.enabled": "true"}, job={"parallelism": 1}), [MOST]),
    ],
)
def test_the_webhook_names_the_setting_that_is_missing(obj, settings):
    warnings = FLINK.adapter.when_queued(obj).warnings
    (report,) = check(
        [FLINK], [], [obj | {"apiVersion": "flink.apache.org/v1beta1", "kind": "FlinkDeployment"}]
    )
    assert report.warnings == warnings
    assert [each.partition(". Set ")[2].split()[0] for each in warnings] == settings


@pytest.mark.parametrize(
    ("wanted", "job", "lifecycle", "outcome"),
    [
        ("running", "RUNNING", "STABLE", None),
        ("running", "FINISHED", "STABLE", "Succeeded"),
        ("running", "FAILED", "FAILED", "Failed"),
        ("running", "CANCELED", "STABLE", "Failed"),
        ("running", "FINISHED", "UPGRADING", None),
        ("running", "CANCELED", "UPGRADING", None),
        ("running", "FINISHED", "SUSPENDED", None),
        ("suspended", "FINISHED", "STABLE", None),
    ],
)
def test_an_upgrade_or_a_suspension_is_no_finish(wanted, job, lifecycle, outcome):
    status = {"jobStatus": {"state": job}, "lifecycleState": lifecycle}
    assert accepted(FLINK, a_flink(status=status, job={"state": wanted})).outcome == outcome
