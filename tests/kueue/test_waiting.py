"""What `explain` says of a waiting job, and of one not yet submitted, against what Kueue then does."""

import asyncio
import json
import os
import re
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.support import unique
from tests.support.cluster import eventually
from tests.support.driver import resource_of
from tests.support.queues import a_cluster_queue, a_cohort, a_local_queue, user_with
from tests.support.visibility import GROUP, plane_with_visibility
from worker.api import keys
from worker.explain.answers import before_submitting, in_cluster
from worker.explain.files import Files
from worker.explain.target import Target
from worker.kinds.loader import known_kinds
from worker.kube.kueue import KEY
from worker.kube.resources import (
    CLUSTER_QUEUES,
    CONFIG_MAPS,
    FLAVORS,
    JOBS,
    LIMIT_RANGES,
    LOCAL_QUEUES,
    NAMESPACES,
    RUNTIME_CLASSES,
    WORKLOAD_PRIORITY_CLASSES,
    WORKLOADS,
)
from worker.sandbox.objects import QUEUE, a_job, a_namespace, an_object
from worker.sandbox.programs import find_program
from worker.sandbox.status import condition

pytestmark = [pytest.mark.kueue, pytest.mark.pods]

RULES = {
    "excludeResourcePrefixes": ["free.example.com"],
    "transformations": [
        {"input": "example.com/slice", "strategy": "Replace", "outputs": {"example.com/credit": 5}}
    ],
}
READ = ["get", "list"]
SUBMITTER = {WORKLOADS: READ, JOBS: [*READ, "create"], LOCAL_QUEUES: READ}
PLACES = {LOCAL_QUEUES._replace(group=GROUP, plural="localqueues/pendingworkloads"): ["get"]}


@pytest.fixture(scope="module")
async def plane(needs_kueue, tmp_path_factory):
    async with plane_with_visibility(tmp_path_factory.mktemp("front-proxy"), resources=RULES) as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
async def usher(kube, charted_usher):
    async with charted_usher(webhook=True) as usher:
        if not await kube.get(NAMESPACES, "", "kueue-system"):
            await kube.create(NAMESPACES, "", a_namespace("kueue-system"))
        config = {"resources": RULES, "integrations": {"frameworks": ["kubeflow.org/paddlejob"]}}
        config_map = an_object(CONFIG_MAPS, "kueue-manager-config", data={KEY: yaml.safe_dump(config)})
        await kube.create(CONFIG_MAPS, "kueue-system", config_map)
        yield usher


@pytest.fixture
def create(kube, namespace):
    async def create(*objects, namespace=namespace):
        for obj in objects:
            if obj["kind"] in ("Job", "LocalQueue", "LimitRange"):
                await kube.create(await resource_of(kube, obj), namespace, obj)
            else:
                group, _, version = obj["apiVersion"].rpartition("/")
                plural = obj["kind"].lower() + ("es" if obj["kind"].endswith("s") else "s")
                await kube.create(JOBS._replace(group=group, version=version, plural=plural), "", obj)

    return create


@pytest.fixture
async def flavor(make_flavor):
    return await make_flavor({"zone": "a"})


@pytest.fixture
def queue(kube, create, namespace):
    async def make(quotas, namespace=namespace, name=QUEUE, **spec):
        await create(
            a_cluster_queue(namespace, quotas, **spec), a_local_queue(name, namespace), namespace=namespace
        )

        async def looked_at():
            return condition(await kube.get(LOCAL_QUEUES, namespace, name), "Active")

        await eventually(looked_at)

    return make


@pytest.fixture
def explain(plane, namespace):
    """The JSON, once `so` is true of it."""

    def wait(name, so, kubeconfig=plane.kubeconfig, namespace=namespace):
        async def answer():
            found = await in_cluster(str(kubeconfig), None, known_kinds(), namespace, Target("job", name))
            assert so(found.as_json()), found.as_json()
            return found.as_json()

        return eventually(answer, every=0.2)

    return wait


@pytest.fixture
def foretell(plane, namespace, tmp_path):
    async def ask(job, kubeconfig=plane.kubeconfig):
        (path := tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
        (found,) = await before_submitting(
            str(kubeconfig),
            None,
            known_kinds(),
            namespace,
            Files([path]),
        )
        return found.as_json()

    return ask


def runs(answer):
    return answer["state"] == "running"


def judged(answer):
    return any(each["reason"].startswith("QuotaReserved=False") for each in answer["timeline"])


def cpus(name, amount, **more):
    return a_job(name, requests={"cpu": str(amount)}, **more)


async def test_place_quota_and_holders(plane, kube, namespace, create, queue, flavor, explain, foretell):
    await queue({flavor: {"cpu": 4}})
    await create(an_object(WORKLOAD_PRIORITY_CLASSES, urgent := unique("urgent"), value=100))
    await create(cpus("small", "500m"), cpus("large", 3, labels={keys.MAX_EXEC_SECONDS: "3600"}))
    small, large = await explain("small", runs), await explain("large", runs)
    await create(cpus("early", 1, parallelism=2))
    await explain("early", judged)
    await create(cpus("late", 1, labels={keys.PRIORITY_CLASS: urgent}))
    await explain("late", judged)

    place = {"localQueue": 2, "clusterQueue": 2, "estimated": False}
    early = await explain("early", lambda it: it["position"] == place and it["quota"][0]["used"] == "3500m")
    assert (early["state"], early["requests"]) == ("waiting-for-quota", {"cpu": "2"})
    assert early["quota"] == [
        {"flavor": flavor, "resource": "cpu", "nominal": "4", "used": "3500m", "borrowed": "0", "asked": "2"}
    ]
    assert early["notes"] == [f"It is short of 1500m cpu in flavor {flavor}."]
    created = (await kube.get(WORKLOADS, namespace, early["workload"]))["metadata"]["creationTimestamp"]
    assert early["waitingSince"] == created
    admitted = condition(await kube.get(WORKLOADS, namespace, large["workload"]), "Admitted")
    end = datetime.fromisoformat(admitted["lastTransitionTime"]) + timedelta(hours=1)
    assert early["holders"] == [
        {"namespace": namespace, "workload": large["workload"], "priority": 0, "endsAt": f"{end:%FT%TZ}"},
        {"namespace": namespace, "workload": small["workload"], "priority": 0, "endsAt": None},
    ]

    viewer = await user_with(plane, kube, namespace, SUBMITTER | PLACES)
    assert (await explain("early", judged, viewer))["position"] == place
    confined = await explain("early", judged, await user_with(plane, kube, namespace, SUBMITTER))
    assert (confined["position"], confined["quota"]) == (place | {"estimated": True}, [])
    assert confined["holders"] == early["holders"]
    for unread in (
        f"ClusterQueue {namespace} could not",
        "other namespaces could not",
        "may not ask Kueue's",
    ):
        assert any(unread in note for note in confined["notes"]), confined["notes"]

    new = await foretell(cpus("new", 1))
    assert new["summary"] == f"job/new would join queue {QUEUE}, which has no room for it now."
    assert new["position"] == {"localQueue": 3, "clusterQueue": 3, "estimated": True}
    assert "has room" in (await foretell(cpus("early", "500m")))["summary"]


async def test_a_tree_of_cohorts(namespace, make_namespace, create, queue, flavor, explain, foretell):
    """It may have its 2, the 1 that its sibling lends, and 3 more: all that their cohort may borrow."""
    root, branch, sibling, cousin = (
        unique("root"),
        unique("branch"),
        await make_namespace(),
        await make_namespace(),
    )
    await create(
        a_cohort(root, {flavor: {"cpu": 1}}), a_cohort(branch, {flavor: {"cpu": (0, 3)}}, parentName=root)
    )
    await queue({flavor: {"cpu": 2}}, cohortName=branch)
    await queue({flavor: {"cpu": (5, None, 1)}}, sibling, cohortName=branch)
    await queue({flavor: {"cpu": 4}}, cousin, cohortName=root)

    await create(cpus("huge", "6001m"))
    huge = await explain("huge", lambda it: it["state"] == "stuck" and "capacity (6)" in str(it["timeline"]))
    assert f"6001m cpu of flavor {flavor} (at most 6)" in huge["summary"]
    assert "has room" in (await foretell(cpus("all", 6)))["summary"]

    await create(cpus("theirs", 3), namespace=cousin)
    await create(cpus("ours", 3))
    await explain("theirs", runs, namespace=cousin)
    await explain("ours", runs)
    await create(cpus("next", 3))
    short = f"It is short of 1 cpu in flavor {flavor}."
    waiting = await explain("next", lambda it: "1 more needed" in it["summary"] and short in it["notes"])
    assert (waiting["state"], waiting["quota"][0]["borrowed"]) == ("waiting-for-quota", "1")
    assert {each["namespace"] for each in waiting["holders"]} == {namespace, cousin}
    await create(cpus("rest", 2))
    await explain("rest", runs)


def limited(**amounts):
    return {"containers": [{"name": "main", "image": "busybox", "resources": {"limits": amounts}}]}


ELSEWHERE = {"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["a"]}]}
REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [ELSEWHERE]}}
TAINTED = {
    "nodeLabels": {"zone": "a"},
    "nodeTaints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}],
}
SMALL_PODS = an_object(
    LIMIT_RANGES, "small", spec={"limits": [{"type": "Container", "max": {"cpu": "500m"}}]}
)
NEVER = {
    "mistyped": ({"job": a_job(queue="mian")}, "no LocalQueue mian. The nearest is main."),
    "local queue stopped": ({"local": {"stopPolicy": "Hold"}}, "LocalQueue main is stopped"),
    "cluster queue stopped": ({"spec": {"stopPolicy": "Hold"}}, "set its spec.stopPolicy to None"),
    "inactive": ({"spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": "absent"}]}}}, "absent"),
    "namespace": ({"spec": {"namespaceSelector": {"matchLabels": {"team": "a"}}}}, "wants team=a"),
    "no namespace": ({"spec": {"namespaceSelector": None}}, "or any other"),
    "uncovered": ({"job": a_job(requests={"memory": "1Gi"})}, "asks for memory, which"),
    "too large": ({"job": a_job(parallelism=3)}, "3 cpu of flavor"),
    "selector": (
        {"job": a_job(pod={"nodeSelector": {"zone": "b"}})},
        "has zone=a, and the job selects zone=b",
    ),
    "affinity": ({"job": a_job(pod={"affinity": {"nodeAffinity": REQUIRED}})}, "wants zone NotIn (a)"),
    "taint": ({"flavor": TAINTED}, "the taint gpu=yes:NoSchedule"),
    "limit range": ({"more": [SMALL_PODS]}, "requests 1 cpu, above its limit of 500m"),
}


@pytest.mark.parametrize(("case", "words"), NEVER.values(), ids=NEVER)
async def test_it_will_never_run(plane, kube, namespace, create, queue, explain, foretell, case, words):
    flavor, job = unique("flavor"), case.get("job", a_job())
    await create(
        an_object(FLAVORS, flavor, spec=case.get("flavor", {"nodeLabels": {"zone": "a"}})),
        *case.get("more", ()),
    )
    await queue({flavor: {"cpu": 2}}, **case.get("spec", {}))
    await kube.patch(LOCAL_QUEUES, namespace, QUEUE, {"spec": case.get("local", {})})

    async def foretold():
        answer = await foretell(job)
        assert (answer["state"], words in answer["summary"]) == ("stuck", True), answer["summary"]
        return True

    await eventually(foretold)
    await create(job)
    answer = await explain("job", judged)
    assert (answer["state"], words in answer["summary"]) == ("stuck", True), answer["summary"]
    # Kueue's own message is all that this user has to go by.
    confined = await explain("job", judged, await user_with(plane, kube, namespace, {WORKLOADS: READ}))
    assert confined["state"] == "stuck", confined["summary"]


MAY_RUN = {
    "fewer pods": a_job(parallelism=9, annotations={f"{keys.KUEUE}job-min-parallelism": "2"}),
    "a key that no flavor has": a_job(pod={"nodeSelector": {"kubernetes.io/os": "linux"}}),
    "an excluded resource": a_job(pod=limited(cpu="1", **{"free.example.com/fuse": "1"})),
    "none of a resource": a_job(requests={"cpu": "1", "memory": "0"}),
}


@pytest.mark.parametrize("job", MAY_RUN.values(), ids=MAY_RUN)
async def test_it_only_looks_hopeless(plane, kube, namespace, create, queue, flavor, explain, foretell, job):
    await queue({flavor: {"cpu": 2}})
    rights = SUBMITTER | {CLUSTER_QUEUES: READ, FLAVORS: READ}
    for kubeconfig in (plane.kubeconfig, await user_with(plane, kube, namespace, rights, everywhere=True)):
        answer = await foretell(job, kubeconfig)
        assert answer["state"] == "waiting-for-quota", answer["summary"]
    await create(job)
    await explain("job", runs)


async def test_a_message_that_leaves_out_a_flavor(
    plane, kube, namespace, create, queue, make_flavor, explain
):
    """It fits the first flavor of CPUs and waits for a GPU, so Kueue goes on to the second."""
    near, far, cards = [await make_flavor(labels) for labels in ({"zone": "a"}, {"zone": "b"}, {"gpu": "a"})]
    await queue({near: {"cpu": 4}, far: {"cpu": 4}, cards: {"example.com/gpu": 1}})
    pod = limited(cpu="1", **{"example.com/gpu": "1"}) | {"nodeSelector": {"zone": "a"}}
    await create(a_job("first", pod=pod))
    await explain("first", runs)
    await create(a_job("second", pod=pod))
    user = await user_with(plane, kube, namespace, SUBMITTER)
    answer = await explain("second", lambda it: "match node affinity" in it["summary"], user)
    assert answer["state"] == "waiting-for-quota", answer["summary"]
    await kube.delete(JOBS, namespace, "first")
    await explain("second", runs)


async def test_a_mended_cause_behind_the_first_in_line(
    plane, kube, namespace, create, queue, flavor, explain
):
    """Kueue looks only at the first, and leaves its old message on the others."""
    await queue({flavor: {"cpu": 2}}, queueingStrategy="StrictFIFO")
    await create(cpus("holder", 2))
    await explain("holder", runs)
    await create(an_object(WORKLOAD_PRIORITY_CLASSES, urgent := unique("urgent"), value=1))
    await create(cpus("first", 1, labels={keys.PRIORITY_CLASS: urgent}))
    await explain("first", judged)
    await create(a_job("early", queue="later"), a_job("mistyped", queue="mian"))
    for name in ("early", "mistyped"):
        assert (await explain(name, judged))["state"] == "stuck"

    await create(a_local_queue("later", namespace))
    await kube.patch(JOBS, namespace, "mistyped", {"metadata": {"labels": {keys.QUEUE_NAME: QUEUE}}})
    for user in (plane.kubeconfig, await user_with(plane, kube, namespace, SUBMITTER)):
        for name in ("early", "mistyped"):
            answer = await explain(name, lambda it: "since it or its queue changed" in it["summary"], user)
            assert answer["state"] == "waiting-for-quota"


async def test_it_is_counted_as_kueue_counts_it(
    plane, kube, namespace, create, queue, flavor, foretell, tmp_path
):
    await queue({flavor: {"cpu": 9, "memory": "9Gi", "example.com/credit": 99}}, name="default")
    defaults = {"type": "Container", "defaultRequest": {"cpu": "300m", "memory": "1Gi"}}
    await create(
        an_object(LIMIT_RANGES, "defaults", spec={"limits": [defaults]}),
        an_object(
            RUNTIME_CLASSES, sandboxed := unique("vm"), handler="vm", overhead={"podFixed": {"cpu": "250m"}}
        ),
    )
    pod = limited(**{"example.com/slice": "2", "free.example.com/fuse": "1"}) | {
        "runtimeClassName": sandboxed
    }
    job = a_job(queue=None, parallelism=3, pod=pod, suspend=False)

    (path := tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    command = [
        "explain",
        "--submit",
        "-f",
        path,
        "-n",
        namespace,
        "-o",
        "json",
        "--kubeconfig",
        plane.kubeconfig,
    ]
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "worker", *command, stdout=-1)
    (answer,) = json.loads((await process.communicate())[0])
    assert (process.returncode, answer["queue"], answer["notes"]) == (0, "default", [])
    assert answer["requests"] == {"cpu": "1650m", "example.com/credit": "30", "memory": "3Gi"}
    assert await kube.items(JOBS, namespace) == await kube.items(WORKLOADS, namespace) == []

    await create(job)

    async def charged():
        return (await kube.items(WORKLOADS, namespace))[0]["status"]["admission"]["podSetAssignments"][0]

    assert (await eventually(charged))["resourceUsage"] == answer["requests"]
    refused = await foretell(a_job("bad", labels={keys.MAX_EXEC_SECONDS: "soon"}))
    assert (refused["state"], "must be a whole number" in refused["summary"]) == ("stuck", True)


async def test_the_page_for_submitters(plane, kube, namespace, queue, flavor, explain, tmp_path):
    """Each block of commands, in turn, by someone with rights in one namespace."""
    await queue({flavor: {"cpu": 2}})
    page = (Path(__file__).parents[2] / "docs/submitting.md").read_text()
    job = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    job["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0  # Or each stop takes 30 s.
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    rights = SUBMITTER | {JOBS: [*READ, "create", "patch"], WORKLOADS: [*READ, "patch"]}
    env = os.environ | {"KUBECONFIG": str(await user_with(plane, kube, namespace, rights))}
    env |= {"PYTHONPATH": str(Path(__file__).parents[2]), "KUBECACHEDIR": str(tmp_path)}
    shell = await asyncio.create_subprocess_exec("sh", "-e", stdin=-1, stdout=-1, cwd=tmp_path, env=env)
    shell.stdin.write(f'usher() {{ "{sys.executable}" -m worker "$@"; }}\n'.encode())
    shell.stdin.write(f'kubectl() {{ "{await find_program("kubectl")}" "$@"; }}\n'.encode())

    outcomes = [
        None,
        ("running", "2"),
        None,
        ("deactivated", "2"),
        ("running", "2"),
        ("running", "1"),
        ("running", "2"),
    ]
    for block, outcome in zip(re.findall(r"```sh\n(.*?)```", page, re.DOTALL), outcomes, strict=True):
        shell.stdin.write(f"{block}echo DONE\n".encode())
        await shell.stdout.readuntil(b"DONE\n")
        if outcome:
            await explain(
                "train", lambda it, so=outcome: (it["state"], (it["requests"] or {}).get("cpu")) == so
            )
    shell.stdin.close()
    assert await shell.wait() == 0


async def test_an_elastic_job_is_charged_what_it_grows_by(kube, namespace, create, queue, flavor, explain):
    await queue({flavor: {"cpu": 4}})
    await create(a_job(parallelism=2, annotations={keys.ELASTIC_JOB: "true"}), a_job("other"))
    other, _ = await explain("other", runs), await explain("job", runs)
    await kube.patch(JOBS, namespace, "job", {"spec": {"parallelism": 4}})
    short = f"It is short of 1 cpu in flavor {flavor}."
    answer = await explain("job", lambda it: "1 more needed" in it["summary"] and short in it["notes"])
    assert (answer["state"], answer["quota"][0]["asked"]) == ("running", "2")
    assert [each["workload"] for each in answer["holders"]] == [other["workload"]]
    await kube.patch(JOBS, namespace, "job", {"spec": {"parallelism": 5}})
    assert runs(await explain("job", lambda it: any("will never grow" in note for note in it["notes"])))
