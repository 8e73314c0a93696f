"""Pod sets that come from another object or from wrapped ones, and a start that writes beside them."""

import json

import pytest

from tests.pure.explain.conftest import save, usher  # noqa: F401
from tests.pure.kinds.objects import KINDS, a_ray_job, a_template, an_owner, declare
from tests.pure.kinds.test_malformed import spoilt
from tests.pure.webhook.writes import patched
from worker.api import keys
from worker.api.placement import Placement, Toleration
from worker.errors import UsherError
from worker.holds import templates
from worker.kinds.references import Referred
from worker.manifests import read_objects
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.verdict import Verdict
from worker.webhook.change import Change
from worker.webhook.hold import hold
from worker.webhook.validate import validate

TRAIN_JOB = KINDS["trainjobs.trainer.kubeflow.org"]
APP_WRAPPER = KINDS["appwrappers.workload.codeflare.dev"]
TRAINER = "trainer.kubeflow.org/v1alpha1"
QUEUED = {keys.QUEUE_NAME: "main"}
FLAVOR = Placement({"tier": "a"}, node_selector={"zone": "a"}, tolerations=(Toleration("spot"),))
OWN = {"key": "own"}


def a_step(name, step=None, template=None, replicas=None, **spec):
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": step} if step else {}
    template = template or a_template()
    template["spec"]["containers"][0]["name"] = "node"
    job = {"metadata": {"labels": labels}, "spec": {"template": template, **spec}}
    return {"name": name, "template": job} | ({"replicas": replicas} if replicas else {})


def a_runtime(*jobs, policy=None, kind="ClusterTrainingRuntime", **metadata):
    spec = {"template": {"spec": {"replicatedJobs": list(jobs or [a_step("node", "trainer")])}}}
    spec |= {} if policy is None else {"mlPolicy": policy}
    return {"apiVersion": TRAINER, "kind": kind, "metadata": {"name": "torch"} | metadata, "spec": spec}


def a_train_job(status=None, **spec):
    job = an_owner({"runtimeRef": {"name": "torch"}} | spec, status, labels=QUEUED)
    return {"apiVersion": TRAINER, "kind": "TrainJob"} | job


def a_patch(manager, **pod):
    jobs = [{"name": "node", "template": {"spec": {"template": {"spec": pod}}}}]
    return {"manager": manager, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}}


def a_wrapper(*components, **metadata):
    return an_owner({"components": list(components)}, **{"labels": QUEUED} | metadata)


def wrapping(api_version, kind, spec, *listed):
    pod_sets = {"podSets": [{"path": path, "replicas": count} for path, count in listed]} if listed else {}
    return {"template": {"apiVersion": api_version, "kind": kind, "spec": spec}} | pod_sets


def sizes(owner):
    assert (owner.fault, owner.refusal) == ("", "")
    return {each.name: (each.count, each.requests.get("cpu")) for each in owner.pod_sets}


def started(kind, obj, referred=None):
    owner = kind.read(obj, referred)
    given = {each.name: AppliedPodSet(each.count, FLAVOR, FLAVOR & each.placement) for each in owner.pod_sets}
    applied = Applied("workload", "first", given)
    ops = templates.merging(owner, applied) + owner.annotating({keys.APPLIED: applied.encode()})
    return patched(obj, Verdict(ops))


def restored(kind, obj, referred=None):
    owner = kind.read(obj, referred)
    assert templates.merging(owner, owner.applied) == []
    return patched(obj, Verdict(templates.restoring(owner, owner.applied)))


@pytest.mark.parametrize(
    ("kind", "files", "wanted"),
    [
        (TRAIN_JOB, ["02-runtime-patches", "runtimes-torch_distributed"], {"node": (2, "2")}),
        (TRAIN_JOB, ["03-kueue-integration", "runtimes-torch_distributed"], {"node": (3, "2")}),
        (APP_WRAPPER, ["wrapped-job"], {"sample-job-0": (1, "1")}),
        (APP_WRAPPER, ["wrapped-pod"], {"sample-pod-0": (1, "1")}),
        # It lists 3 workers. Its two groups of three have 4.
        (
            APP_WRAPPER,
            ["wrapped-leader-worker-set"],
            {"sample-lws-0": (2, "100m"), "sample-lws-1": (4, "200m")},
        ),
    ],
)
def test_upstreams_examples_are_sized_as_their_operators_make_them(shared, usher, kind, files, wanted):  # noqa: F811
    paths = [next(shared.glob(f"more/examples/*/{name}.yaml")) for name in files]
    code, out, _ = usher("kinds", "check", kind.resource, *paths, "-o", "json")
    (report,) = json.loads(out)
    found = {
        each["name"]: (each["count"], each["containers"][-1]["requests"]["cpu"]) for each in report["podSets"]
    }
    assert (code, found) == (0, wanted)


def test_upstreams_mpi_runtime_counts_its_launcher_as_a_node(shared):
    (runtime,) = read_objects(shared / "more/examples/trainer-v2/runtimes-deepspeed_distributed.yaml")
    job = a_train_job(trainer={"numNodes": 4, "resourcesPerNode": {"limits": {"cpu": "2"}}})
    assert sizes(TRAIN_JOB.read(job, Referred(runtime))) == {"node": (3, 2), "launcher": (1, 2)}


@pytest.mark.parametrize(
    ("policy", "trainer", "wanted"),
    [
        (None, {}, [(1, 1), (5, 1), (6, 1)]),
        ({"numNodes": 2}, {}, [(1, 1), (2, 1), (6, 1)]),
        ({}, {"numNodes": 4, "resourcesPerNode": {"requests": {"cpu": "3"}}}, [(1, 1), (4, 3), (6, 1)]),
        ({}, {"resourcesPerNode": {"requests": {"memory": "9Gi"}}}, [(1, 1), (1, 1), (6, 1)]),
        (
            {"mpi": {}},
            {"numNodes": 4, "resourcesPerNode": {"requests": {"cpu": "3"}}},
            [(1, 1), (1, 3), (8, 1)],
        ),
    ],
)
def test_a_train_jobs_nodes_and_resources_go_where_trainer_puts_them(policy, trainer, wanted):
    runtime = a_runtime(
        a_step("data", "dataset-initializer", replicas=7),
        a_step("lead", "trainer", replicas=7, parallelism=5),
        a_step("node", replicas=2, parallelism=3),
        policy=policy,
    )
    assert list(sizes(TRAIN_JOB.read(a_train_job(trainer=trainer), Referred(runtime))).values()) == wanted


def test_an_initializer_that_has_succeeded_gives_its_quota_back_unless_it_may_run_again():
    runtime = a_runtime(a_step("data", "dataset-initializer"), a_step("node", "trainer"))
    tallies = [{"name": "data", "succeeded": 1}, {"name": "node", "active": 1, "ready": 1}]
    owner = TRAIN_JOB.read(job := a_train_job({"jobsStatus": tallies}), Referred(runtime))
    assert (owner.remaining, owner.ready, owner.active) == ({"data": 0, "node": 1}, True, True)
    runtime["spec"]["template"]["spec"]["failurePolicy"] = {"maxRestarts": 1}
    assert TRAIN_JOB.read(job, Referred(runtime)).remaining == {"data": 1, "node": 1}


def test_the_admission_is_the_last_patch_and_repeats_the_tolerations_that_it_replaces():
    runtime = Referred(a_runtime(a_step("node", "trainer", a_template(tolerations=[{"key": "replaced"}]))))
    theirs = a_patch("example.com/team", tolerations=[OWN], nodeSelector={"disk": "ssd"})
    empty = {"manager": "kueue.x-k8s.io/manager", "trainingRuntimeSpec": {"template": {"spec": {}}}}
    running = started(TRAIN_JOB, a_train_job(runtimePatches=[empty, theirs]), runtime)
    first, last = running["spec"]["runtimePatches"]
    (job,) = last["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    assert first == theirs
    assert job["template"]["spec"]["template"] == {
        "metadata": {"labels": {"tier": "a"}},
        "spec": {"nodeSelector": {"zone": "a"}, "tolerations": [OWN, {"key": "spot"}]},
    }
    assert restored(TRAIN_JOB, running, runtime)["spec"]["runtimePatches"] == [theirs, empty]


def test_the_webhook_holds_a_job_that_it_cannot_size_and_cleans_a_copy():
    running = started(TRAIN_JOB, a_train_job(suspend=False), Referred(a_runtime()))
    assert not hold(Change.of(TRAIN_JOB, running, running))
    copy = patched(running, hold(Change.of(TRAIN_JOB, running)))
    assert copy["spec"]["suspend"] is True
    assert "zone" not in json.dumps(copy)
    assert not validate(Change.of(TRAIN_JOB, copy))


def test_check_prefers_the_jobs_own_copy_of_its_runtime_and_names_one_that_is_missing(usher, save):  # noqa: F811
    def check(*objects):
        code, out, _ = usher("kinds", "check", TRAIN_JOB.resource, save(*objects), "-o", "json")
        (report,) = json.loads(out)
        return code, report["reason"] or report["podSets"][0]["count"]

    def a_copy(uid, text=None):
        owner = {"apiVersion": TRAINER, "kind": "TrainJob", "name": "it", "uid": uid, "controller": True}
        metadata = {"name": "it-runtime-snapshot", "ownerReferences": [owner]}
        data = {"runtime": text or json.dumps(a_runtime(policy={"numNodes": 5}))}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}

    runtime, local = a_runtime(policy={"numNodes": 2}), {"name": "torch", "kind": "TrainingRuntime"}
    assert check(a_train_job(), runtime, a_copy("u")) == (0, 5)
    assert check(a_train_job(), runtime, a_copy("an earlier job's")) == (0, 2)
    for text in ("[" * 100_000, "a: &a [*a]", "just words"):
        assert "holds no object under the key runtime" in check(a_train_job(), runtime, a_copy("u", text))[1]
    ours = a_runtime(policy={"numNodes": 3}, kind="TrainingRuntime", namespace="team")
    assert check(a_train_job(runtimeRef=local), runtime, ours) == (0, 3)
    code, reason = check(
        a_train_job(runtimeRef=local), runtime, a_runtime(kind="TrainingRuntime", namespace="b")
    )
    assert code == 1
    assert "trainingruntimes.trainer.kubeflow.org torch, which is not in the files" in reason


def test_explain_says_no_more_than_the_files_show(usher, save):  # noqa: F811
    def explain(*objects):
        return json.loads(usher("explain", "trainjob/it", "-f", save(*objects), "-o", "json").out)

    job = a_train_job(suspend=True)
    assert explain(job, a_runtime())["nextStep"]
    alone = explain(job)
    assert not alone.get("nextStep")
    assert "torch, which is not in sight" in " ".join(alone["notes"])


def test_each_wrapped_set_has_the_place_that_the_operator_gives_it():
    roles = {
        role: {"template": a_template(cpu), "replicas": 2} for role, cpu in (("Master", "1"), ("Worker", "2"))
    }
    listed = [(f"template.spec.pytorchReplicaSpecs.{role}.template", 2) for role in ("Worker", "Master")]
    roles["Master"]["template"]["spec"] |= {"tolerations": [{"key": "spot"}], "nodeSelector": {"zone": "a"}}
    wrapper = a_wrapper(
        wrapping("v1", "Service", {}),
        wrapping("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": roles}, *listed),
        wrapping("example.com/v1", "Any", {"pods": [a_template("3")]}, ("template.spec.pods[0]", 5)),
        wrapping("batch/v1", "Job", {"template": a_template("4"), "parallelism": 3, "completions": None}),
    )
    assert sizes(APP_WRAPPER.read(wrapper)) == {
        "it-0": (2, 2),
        "it-1": (2, 1),
        "it-2": (5, 3),
        "it-3": (3, 4),
    }
    running = started(APP_WRAPPER, wrapper)
    whole = {"labels": {"tier": "a"}, "nodeSelector": {"zone": "a"}, "tolerations": [{"key": "spot"}]}
    infos = [each.get("podSetInfos") for each in running["spec"]["components"]]
    assert infos == [None, [whole, {"labels": {"tier": "a"}}], [whole], [whole]]
    assert restored(APP_WRAPPER, running)["spec"] == wrapper["spec"]

    applied_again = running | {"spec": wrapper["spec"]}
    assert patched(applied_again, hold(Change.of(APP_WRAPPER, applied_again, running))) == running


def test_pods_that_the_operator_overlooks_are_counted_after_the_others():
    owner = APP_WRAPPER.read(a_wrapper(wrapping("ray.io/v1", "RayJob", a_ray_job()["spec"])))
    assert owner.details.entries[-1]["template"]["spec"]["containers"][0]["name"] == "ray-job-submitter"


@pytest.mark.parametrize(
    ("component", "words"),
    [
        (wrapping("argoproj.io/v1alpha1", "Workflow", {}), "cannot be sized"),
        (wrapping(TRAINER, "TrainJob", {}), "cannot be sized"),
        (
            wrapping(
                "leaderworkerset.x-k8s.io/v1",
                "LeaderWorkerSet",
                {"leaderWorkerTemplate": {"workerTemplate": a_template()}},
            ),
            "would get no flavor",
        ),
    ],
)
def test_a_wrapper_whose_pods_would_escape_is_refused(component, words):
    pod = wrapping("v1", "Pod", a_template()["spec"])
    assert words in APP_WRAPPER.read(a_wrapper(pod, component)).refusal


@pytest.mark.parametrize("name", ["a.b", "x" * 63, None])
def test_any_wrappers_name_will_do(name):
    wrapper = a_wrapper(wrapping("v1", "Pod", a_template()["spec"]), name=name)
    wrapper["metadata"] = {key: value for key, value in wrapper["metadata"].items() if value}
    assert len(sizes(APP_WRAPPER.read(wrapper))) == 1


def test_a_malformed_job_or_runtime_raises_nothing_and_is_not_quoted():
    job = wrapping("batch/v1", "Job", {"template": a_template()}, ("template.spec.template", 1))
    wrapper, runtime = started(APP_WRAPPER, a_wrapper(job)), a_runtime(policy={"numNodes": 2})
    train_job = a_train_job(runtimePatches=[a_patch("a/b", tolerations=[OWN])], trainer={"numNodes": 2})
    train_job = started(TRAIN_JOB, train_job, Referred(runtime))
    owners = [
        *(APP_WRAPPER.read(wrapper | {"spec": spec}) for spec in spoilt(wrapper["spec"])),
        *(TRAIN_JOB.read(train_job, Referred({"spec": spec})) for spec in spoilt(runtime["spec"])),
        *(
            TRAIN_JOB.read(train_job | {"spec": spec}, referred)
            for spec in spoilt(train_job["spec"])
            for referred in (None, Referred(runtime))
        ),
    ]
    reasons = {owner.fault or owner.refusal for owner in owners}
    assert len(reasons) > 3
    # A quantity, a pod set's name and a path are no secrets.
    shown = ("not a quantity", "no pod template at")
    assert [each for each in reasons if "hunter2" in each and not any(map(each.__contains__, shown))] == []


REFERS = {"firstOf": [{"resource": "presets.studio.test", "name": "self.spec.preset"}]}


@pytest.mark.parametrize(
    ("write_at", "own", "written"),
    [
        ({"path": "spec.extra.$name", "flat": True}, {"frames": {"affinity": {"a": "b"}}}, ("frames",)),
        ({"path": "spec.extra[role=$name].pod"}, [{"role": "other"}], (1, "pod", "spec")),
        ({"path": "spec.extra"}, {"spec": {"nodeSelector": {"disk": "ssd"}}}, ("spec",)),
    ],
)
def test_a_users_kind_may_refer_and_write_anywhere(write_at, own, written):
    kind = declare(
        refersTo=REFERS, writeAt=write_at, podSets=[{"name": "frames", "template": "referred.pod"}]
    )
    job, preset = an_owner({"preset": "big", "extra": own}), Referred({"pod": a_template("8")})
    assert sizes(kind.read(job | {"referred": {"pod": a_template()}}, preset)) == {"frames": (1, 8)}
    place = (running := started(kind, job, preset))["spec"]["extra"]
    for step in written:
        place = place[step]
    assert place["nodeSelector"]["zone"] == "a"
    assert restored(kind, running, preset)["spec"] == job["spec"]


def test_a_users_wrapper_with_no_other_place_is_written_in_what_it_wraps():
    kind = declare(podSets=[{"name": "part", "template": "spec.template", "wrapped": True}])
    job = an_owner(wrapping("batch/v1", "Job", {"template": a_template(), "parallelism": 2}))
    assert sizes(kind.read(job)) == {"part-0": (2, 1)}
    template = started(kind, job)["spec"]["template"]["spec"]["template"]
    assert (template["metadata"]["labels"], template["spec"]["nodeSelector"]) == (
        {"tier": "a"},
        {"zone": "a"},
    )


TWO = [{"name": name, "template": "spec.template"} for name in "ab"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"refersTo": REFERS}, "writeAt: give it with refersTo"),
        ({"refersTo": {"firstOf": [{"resource": "secrets", "name": "'a'"}]}}, "configmaps, or plural.group"),
        ({"writeAt": {"path": "spec.extra[0]"}}, "writeAt.path: Expected a path such as"),
        ({"writeAt": {"path": "spec.extra"}, "podSets": TWO}, "a place of its own"),
        ({"writeAt": {"path": "item.extra"}}, "needs forEach"),
        (
            {"writeAt": {"path": "spec.a"}, "hold": {"gate": True}, "pods": {"ownerLabel": "a"}},
            "under a gate",
        ),
        ({"podSets": [TWO[0] | {"wrapped": True, "count": 2}]}, "wrapped: it goes only with"),
    ],
)
def test_a_faulty_declaration_says_what_is_wrong(changes, words):
    with pytest.raises(UsherError, match=words):
        declare(**changes)
