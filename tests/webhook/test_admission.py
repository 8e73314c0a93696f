"""Users' writes, through the API server and the documented registration."""

import pytest

from tests.support import unique
from tests.webhook.harness import registered_webhook
from tests.webhook.samples import (
    APACHE,
    CLUSTERS,
    GATE,
    GATES,
    KUBEFLOW,
    a_kubeflow_app,
    a_pod,
    a_spark_cluster,
    an_apache_app,
    the_default_queue,
)
from worker.api import keys
from worker.api.names import workload_name
from worker.api.pointer import dig
from worker.api.workload import OwnerReference
from worker.kinds.loader import builtin_kinds
from worker.kube.errors import ApiError
from worker.kube.resources import LOCAL_QUEUES, PODS, SCHEDULING_CLASSES, WORKLOADS
from worker.sandbox.objects import JOBS, a_job, an_object

UNSUSPEND = {"spec": {"suspend": False}}
DRIVER_GATES = ("spec", "driverSpec", "podTemplateSpec", "spec", "schedulingGates")


def denied(words):
    """An error's own text leaves a webhook's words out."""
    return pytest.raises(ApiError, check=lambda error: words in error.message)


@pytest.fixture(scope="module", autouse=True)
async def webhook(plane, kube, namespace_selector, install_shared_crds):
    await install_shared_crds("kubeflow-spark", "apache-spark", "cozystack-scheduler")
    kinds = (resource.name for resource in (JOBS, KUBEFLOW, APACHE, CLUSTERS))
    async with registered_webhook(plane, kube, namespace_selector, *kinds, trusted="other,admin") as webhook:
        yield webhook
        assert "Traceback" not in webhook.output


def controlled_by(reference, obj):
    obj["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    return obj


def reference_to(obj):
    return {key: obj[key] for key in ("apiVersion", "kind")} | {
        key: obj["metadata"][key] for key in ("name", "uid")
    }


async def test_a_job_is_held_until_a_trusted_user_starts_it(kube, user, namespace):
    job = a_job(suspend=False, annotations={keys.FENCE: "{}", "mine": "kept"})
    job["metadata"]["generateName"] = job["metadata"].pop("name")
    stored = await user.create(JOBS, namespace, job)
    name = stored["metadata"]["name"]
    assert (stored["spec"]["suspend"], stored["metadata"]["annotations"]) == (True, {"mine": "kept"})

    with denied("only Usher may unsuspend"):
        await user.patch(JOBS, namespace, name, UNSUSPEND)
    with denied("only Usher writes the annotations usher/fence"):
        await user.patch(JOBS, namespace, name, {"metadata": {"annotations": {keys.FENCE: "{}"}}})
    await user.patch(JOBS, namespace, name, {"metadata": {"labels": {keys.QUEUE_NAME: "other"}}})

    await kube.patch(JOBS, namespace, name, UNSUSPEND | {"metadata": {"annotations": {keys.FENCE: "{}"}}})
    for queue in ("main", None):
        with denied("spec.active to false"):
            await user.patch(JOBS, namespace, name, {"metadata": {"labels": {keys.QUEUE_NAME: queue}}})
    running = await user.patch(JOBS, namespace, name, {"metadata": {"labels": {"team": "a"}}})
    assert running["spec"]["suspend"] is False


async def test_the_default_queue_counts_from_the_moment_it_exists(user, namespace):
    free = await user.create(JOBS, namespace, a_job("free", queue=None, suspend=False))
    assert (free["spec"]["suspend"], keys.QUEUE_NAME in free["metadata"]["labels"]) == (False, False)

    await user.create(LOCAL_QUEUES, namespace, the_default_queue())
    held = await user.create(JOBS, namespace, a_job(queue=None, suspend=False))
    assert (held["spec"]["suspend"], held["metadata"]["labels"][keys.QUEUE_NAME]) == (True, "default")
    gated = await user.create(APACHE, namespace, an_apache_app(labels={}))
    assert (gated["metadata"]["labels"], dig(gated, *DRIVER_GATES)) == (
        {keys.GATED_QUEUE_NAME: "default"},
        GATES,
    )
    with denied("must stay queued"):
        await user.patch(JOBS, namespace, "job", {"metadata": {"labels": {keys.QUEUE_NAME: None}}})

    child = await user.create(JOBS, namespace, controlled_by(reference_to(free), a_job("child", queue=None)))
    assert keys.QUEUE_NAME not in child["metadata"]["labels"]
    # Flink's and Apache Spark's operators do not mark their reference as the controller.
    loose = controlled_by(reference_to(free), a_job("loose", queue=None))
    loose["metadata"]["ownerReferences"][0]["controller"] = False
    assert keys.QUEUE_NAME not in (await user.create(JOBS, namespace, loose))["metadata"]["labels"]


async def test_an_operator_runs_the_children_of_a_queued_owner(user, namespace):
    parent = reference_to(await user.create(JOBS, namespace, a_job("parent")))
    child = await user.create(JOBS, namespace, controlled_by(parent, a_job("child", suspend=False)))
    assert child["spec"]["suspend"] is False
    await user.patch(JOBS, namespace, "child", {"spec": {"suspend": True}})
    await user.patch(JOBS, namespace, "child", UNSUSPEND)
    await user.patch(JOBS, namespace, "child", {"metadata": {"ownerReferences": None}})

    await user.create(JOBS, namespace, a_job())
    with denied("only Usher may unsuspend"):
        await user.patch(JOBS, namespace, "job", controlled_by(parent, UNSUSPEND | {"metadata": {}}))


async def test_a_controller_of_another_kind_counts_once_it_has_a_workload(user, namespace):
    parent = {"apiVersion": "example.com/v1", "kind": "Sweep", "name": "sweep", "uid": "1"}
    first = await user.create(JOBS, namespace, controlled_by(parent, a_job("first", suspend=False)))
    name = workload_name(OwnerReference(*parent.values()))
    pod_sets = [{"name": "main", "template": a_job()["spec"]["template"]}]
    await user.create(WORKLOADS, namespace, an_object(WORKLOADS, name, spec={"podSets": pod_sets}))
    second = await user.create(JOBS, namespace, controlled_by(parent, a_job("second", suspend=False)))
    assert (first["spec"]["suspend"], second["spec"]["suspend"]) == (True, False)


async def test_a_deleted_job_loses_its_finalizer_whatever_else_the_write_drops(kube, user, namespace):
    job = a_job()
    job["metadata"]["finalizers"] = ["example.com/wait"]
    await user.create(JOBS, namespace, job)
    await kube.patch(JOBS, namespace, "job", {"metadata": {"annotations": {keys.FENCE: "{}"}}})
    await user.delete(JOBS, namespace, "job")
    await user.patch(JOBS, namespace, "job", {"metadata": {"finalizers": None, "annotations": None}})
    assert await user.get(JOBS, namespace, "job") is None


@pytest.mark.parametrize("apply", ["apply", "apply --server-side"])
async def test_gates_outlast_apply_and_are_not_replaced_away(kubectl, apply):
    app = an_apache_app(applicationTolerations={})
    first, said = await kubectl(apply, app)
    assert "Warning" not in said
    assert dig(first, *DRIVER_GATES) == GATES
    assert (
        first["spec"]["applicationTolerations"]["applicationTimeoutConfig"]["driverStartTimeoutMillis"] == 0
    )
    owner = builtin_kinds()[APACHE.name].read(first)
    assert (owner.refusal, owner.fault) == ("", "")

    app["metadata"]["labels"]["edited"] = "yes"
    second, said = await kubectl(apply, app)
    assert (second["spec"], said) == (first["spec"], "")
    replaced, said = await kubectl("replace", app)
    assert replaced is None
    assert "only Usher may remove the scheduling gate" in said


async def test_kueues_label_on_a_gated_kind_earns_a_warning(kubectl):
    app, said = await kubectl("create", an_apache_app(labels={keys.QUEUE_NAME: "main"}))
    assert dig(app, *DRIVER_GATES) is None
    assert "Use usher/queue-name" in said


async def test_every_served_version_is_held(user, namespace):
    older = APACHE._replace(version="v1beta1")
    app = await user.create(older, namespace, an_apache_app() | {"apiVersion": older.api_version})
    assert dig(app, *DRIVER_GATES) == GATES


async def test_what_cannot_be_sized_is_refused_even_to_a_trusted_user(kube, namespace):
    with denied("maxExecutors"):
        await kube.create(
            APACHE, namespace, an_apache_app(sparkConf={"spark.dynamicAllocation.enabled": "true"})
        )
    await kube.create(CLUSTERS, namespace, a_spark_cluster(workers=2))
    with denied("create it again"):
        await kube.patch(CLUSTERS, namespace, "cluster", {"spec": a_spark_cluster(workers=1)["spec"]})


async def test_only_a_trusted_user_ungates_a_pod(kube, user, namespace):
    await user.create(PODS, namespace, a_pod(schedulingGates=[GATE, {"name": "mine"}]))
    await user.patch(PODS, namespace, "pod", {"spec": {"schedulingGates": [GATE]}})
    with denied("only Usher may remove the scheduling gate"):
        await user.patch(PODS, namespace, "pod", {"spec": {"schedulingGates": None}})
    pod = await kube.patch(PODS, namespace, "pod", {"spec": {"schedulingGates": None}})
    assert "schedulingGates" not in pod["spec"]


async def test_a_pod_gets_its_namespaces_class_once_that_exists(user, make_namespace):
    name = unique("class")
    namespace = await make_namespace({keys.SCHEDULING_CLASS: name})
    plain = await user.create(PODS, namespace, a_pod({"mine": "kept"}))
    assert (plain["metadata"]["labels"], plain["spec"]["schedulerName"]) == (
        {"mine": "kept"},
        "default-scheduler",
    )

    await user.delete(PODS, namespace, "pod")
    await user.create(SCHEDULING_CLASSES, "", an_object(SCHEDULING_CLASSES, name, spec={}))
    pod = await user.create(PODS, namespace, a_pod({"mine": "kept"}))
    assert pod["metadata"]["labels"] == {"mine": "kept", keys.SCHEDULING_CLASS: name}
    assert pod["metadata"]["annotations"] == {keys.SCHEDULING_CLASS: name}
    assert pod["spec"]["schedulerName"] == "cozystack-scheduler"


def cpu(app):
    """Spark's cores, and the pod's request."""
    driver, in_conf = app["spec"]["driver"], dig(app, "spec", "sparkConf", "spark.driver.cores")
    return driver.get("cores", in_conf and int(in_conf)), driver.get("coreRequest")


async def test_fractional_cores_follow_client_side_apply(kubectl):
    first, _ = await kubectl("apply", a_kubeflow_app(cores="100m"))
    again, _ = await kubectl("apply", a_kubeflow_app(cores="100m"))
    assert (cpu(first), cpu(again), again["metadata"]["generation"]) == ((1, "100m"), (1, "100m"), 1)
    assert "suspend" not in again["spec"]
    for driver, expected in [
        ({"cores": 1}, (1, None)),
        ({"cores": 1.5}, (2, "1500m")),
        ({"cores": "0.5", "coreRequest": "1500m"}, (1, "1500m")),
        ({"cores": "0.5"}, (1, "500m")),
    ]:
        app, said = await kubectl("apply", a_kubeflow_app(**driver))
        assert cpu(app) == expected, said


async def test_fractional_cores_under_server_side_apply(kubectl):
    for cores, expected in [(0.25, (1, "250m")), (0.25, (1, "250m")), (1.5, (2, "1500m")), (3, (3, None))]:
        app, said = await kubectl("apply --server-side", a_kubeflow_app(cores=cores))
        assert app, said
        assert cpu(app) == expected
    app, said = await kubectl("apply --server-side", a_kubeflow_app(cores="100m"))
    assert app is None
    assert "expected numeric" in said


@pytest.mark.parametrize("route", ["merge patch", "JSON patch", "apply", "apply --server-side", "replace"])
async def test_a_quarter_core_becomes_one_by_every_route(route, kubectl, user, namespace):
    first, _ = await kubectl(route if "apply" in route else "create", a_kubeflow_app(cores=0.25))
    assert cpu(first) == (1, "250m")
    if route == "merge patch":
        app = await user.patch(KUBEFLOW, namespace, "app", {"spec": {"driver": {"cores": 1}}})
    elif route == "JSON patch":
        patch = [{"op": "replace", "path": "/spec/driver/cores", "value": 1}]
        app = await user.patch(KUBEFLOW, namespace, "app", patch)
    else:
        app, _ = await kubectl(route, a_kubeflow_app(cores=1))
    assert cpu(app) == (1, None)
    (container,) = builtin_kinds()[KUBEFLOW.name].drafts(app)[0].template["spec"]["containers"]
    assert container["resources"]["requests"]["cpu"] == "1"


@pytest.mark.parametrize("route", ["apply", "apply --server-side", "replace"])
async def test_a_fraction_stays_as_long_as_its_manifest_has_it(route, kubectl, user, namespace):
    await kubectl(route if "apply" in route else "create", a_kubeflow_app(cores=0.25))
    await user.patch(KUBEFLOW, namespace, "app", {"metadata": {"labels": {"seen": "yes"}}})
    again, _ = await kubectl(route, a_kubeflow_app(cores=0.25))
    assert (cpu(again), again["metadata"]["generation"]) == ((1, "250m"), 1)
    without, _ = await kubectl(route, a_kubeflow_app(memory="2g"))
    assert cpu(without) == (None, None)


async def test_the_quota_gets_the_exact_fraction(kubectl, user, namespace):
    app, said = await kubectl("create", a_kubeflow_app({keys.QUEUE_NAME: "main"}, cores="-1"))
    assert app is None
    assert "spec.driver.cores" in said

    await kubectl("create", a_kubeflow_app({keys.QUEUE_NAME: "main"}, cores="100m"))
    app = await user.patch(KUBEFLOW, namespace, "app", {"spec": {"driver": {"cores": "0.25"}}})
    owner = builtin_kinds()[KUBEFLOW.name].read(app)
    (container,) = owner.details.entries[0]["template"]["spec"]["containers"]
    assert (owner.suspended, container["resources"]["requests"]["cpu"]) == (True, "250m")
