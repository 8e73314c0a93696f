import asyncio
import sys
from pathlib import Path

import pytest

from tests.pods.units import a_pod
from tests.pure.podset.saved import a_template
from tests.support.cluster import events_of, eventually, refreshed
from worker import metrics
from worker.api import keys
from worker.api.names import workload_name
from worker.errors import UsherError
from worker.explain.answers import in_cluster
from worker.explain.facts import Found
from worker.explain.target import Target
from worker.kinds.loader import known_kinds
from worker.kube.resources import FLAVORS, PODS, WORKLOADS, Resource
from worker.sandbox.crds import install_crds
from worker.sandbox.objects import JOBS, a_job, an_object


@pytest.fixture
def explain(plane, namespace):
    def run(*words, kubeconfig=plane.kubeconfig):
        return in_cluster(str(kubeconfig), None, known_kinds(), namespace, Target.parse(words))

    return run


@pytest.fixture
def reaches(explain):
    def wait(state, name="job/job"):
        async def reached():
            answer = await explain(name)
            assert answer.state == state, answer.summary
            return answer

        return eventually(reached, every=0.2)

    return wait


async def test_it_agrees_with_the_workers(
    kube, namespace, scheduler, make_flavor, start_usher, explain, reaches
):
    flavor = await make_flavor({"zone": "a"})
    job = await kube.create(JOBS, namespace, a_job())
    assert "Usher is not running" in (await explain("job/job")).summary
    clashing = await kube.create(JOBS, namespace, a_job("clash", pod={"nodeSelector": {"zone": "b"}}))
    await kube.create(JOBS, namespace, a_job("classy", labels={keys.PRIORITY_CLASS: "absent"}))

    async with start_usher("run"):
        await reaches("waiting-for-quota")
        await scheduler.admit(job, flavor, checks={"paid": [{"name": "main", "labels": {"bill": "7"}}]})
        (pod_set,) = (await reaches("running")).pod_sets
        template = (await refreshed(kube, JOBS, job))["spec"]["template"]
        applied = template["metadata"] | template["spec"]
        assert all(applied[each.field][each.key] == each.value for each in pod_set.values)
        assert {("zone", f"flavor {flavor}"), ("bill", "check paid")} <= {
            (v.key, v.origin) for v in pod_set.values
        }

        await scheduler.evict(job, message="Made room")
        assert "Made room" in (await reaches("evicted")).summary

        await scheduler.reserve(clashing, flavor, checks=["paid"])
        (foreseen,) = (await reaches("waiting-for-checks", "job/clash")).problems
        await scheduler.admit(clashing)
        (event,) = await eventually(lambda: events_of(kube, clashing, "SchedulingFailure"))
        failed = await explain("job/clash")
        assert foreseen in event["message"]
        assert (failed.state, failed.summary) == ("failed", f"job/clash failed to start: {foreseen}")
        assert {"Admitted", "SchedulingFailure"} <= {moment.reason for moment in failed.timeline}

        assert "WorkloadPriorityClass absent does not exist" in (await reaches("stuck", "job/classy")).summary


async def test_kinds_are_spelled_as_for_kubectl_and_a_pod_leads_to_its_job(
    kube, namespace, make_workload, explain
):
    job = await kube.create(JOBS, namespace, a_job())
    workload = await make_workload(owner=job)
    pod = an_object(PODS, "pod", spec=a_template()["spec"])
    pod["metadata"]["ownerReferences"] = workload["metadata"]["ownerReferences"]
    await kube.create(PODS, namespace, pod)
    for words in ("job/job", "Job job", "jobs.batch/job", "jobs.v1.batch/job", "wl/train", "po/pod"):
        answer = await explain(*words.split())
        assert (answer.owner, answer.workload) == ("job/job", "train"), words


async def test_a_derived_name_needs_no_listing(kube, namespace, make_workload, explain):
    job = await kube.create(JOBS, namespace, a_job())
    name = workload_name(Found(JOBS, job).reference)
    await make_workload(name, owner=job)
    listings = metrics.KUBE_REQUESTS.labels("list", WORKLOADS.name, 200)
    before = listings.collect()[0].samples[0].value
    assert (await explain("job/job")).workload == name
    assert listings.collect()[0].samples[0].value == before


async def test_two_groups_with_one_kind(kube, namespace, make_workload, explain):
    one, two = (
        Resource(f"{group}.{namespace}.example.com", "v1", "twins", "Twin") for group in ("one", "two")
    )
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    crd = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition")
    spec = {"scope": "Namespaced", "names": {"plural": "twins", "kind": "Twin"}, "versions": [version]}
    await install_crds(
        kube, [an_object(crd, each.name, spec=spec | {"group": each.group}) for each in (one, two)]
    )
    await make_workload(owner=await kube.create(two, namespace, an_object(two, "x")))
    assert (await explain("twin/x")).workload == "train"
    with pytest.raises(UsherError, match="does not exist"):
        await explain(f"{one.name}/x")

    await kube.create(one, namespace, an_object(one, "x"))
    with pytest.raises(UsherError, match=f"Write {one.name}/x or {two.name}/x"):
        await explain("twin/x")
    assert (await explain(f"{one.name}/x")).state == "not-queued"


@pytest.mark.parametrize(
    ("name", "cause"), [("job/x", "does not exist in namespace"), ("jbo/x", "no kind 'jbo'")]
)
async def test_nothing_to_show(explain, name, cause):
    with pytest.raises(UsherError, match=cause):
        await explain(name)


async def test_a_deleted_flavor_and_a_deleted_owner(kube, namespace, make_flavor, make_workload, explain):
    flavor, job = await make_flavor(), await kube.create(JOBS, namespace, a_job(queue="team"))
    await make_workload(
        owner=job, flavors=[flavor], podSets=known_kinds()[JOBS.name].read(job).details.entries
    )
    await kube.delete(FLAVORS, "", flavor)
    assert f"ResourceFlavor {flavor} does not exist" in (await explain("job/job")).summary
    await kube.delete(JOBS, namespace, "job")
    answer = await explain("job/job")
    assert (answer.summary, answer.next_step.name) == ("job/job is deleted.", "finish")
    assert (answer.notes, len(answer.pod_sets)) == (["Its owner job/job does not exist."], 1)


async def test_what_may_not_be_read_is_said_and_the_rest_shown(kube, namespace, make_workload, viewer):
    await make_workload(owner=await kube.create(JOBS, namespace, a_job()), flavors=["hidden"])
    command = Path(sys.executable).with_name("kubectl-usher")
    process = await asyncio.create_subprocess_exec(
        command,
        "explain",
        "job/job",
        "--kubeconfig",
        viewer,
        "--context",
        "sandbox",
        stdout=asyncio.subprocess.PIPE,
    )
    out = (await process.communicate())[0].decode()
    assert (process.returncode, out.split(" by ")[0]) == (0, "job/job is admitted")
    for what in ("job/job", "ResourceFlavor hidden", "Events"):
        assert f"{what} could not be read: you lack the permission" in out
    assert f"{keys.POD_SET}=main" in out
    assert "\x1b" not in out


async def test_a_workload_with_many_owners_and_no_label(kube, namespace, make_workload, explain):
    pod = await kube.create(PODS, namespace, an_object(PODS, "member", spec=a_template()["spec"]))
    await make_workload("group")
    reference = {"apiVersion": "v1", "kind": "Pod", "name": "member", "uid": pod["metadata"]["uid"]}
    await kube.patch(WORKLOADS, namespace, "group", {"metadata": {"ownerReferences": [reference]}})
    assert (await explain("pod/member")).workload == "group"


async def test_pods_and_groups_that_a_worker_has_queued(kube, namespace, scheduler, start_usher, reaches):
    gates = [{"name": keys.ADMISSION_GATE}]
    grouped = {keys.POD_GROUP: "ring"}, {keys.POD_GROUP_TOTAL: "2"}
    lone = await kube.create(PODS, namespace, a_pod("lone", schedulingGates=gates))
    await kube.create(PODS, namespace, a_pod("first", *grouped, schedulingGates=gates))
    async with start_usher("run", "--kinds", "pods"):
        assert "has 1 of 2 pods" in (await reaches("no-workload", "pod/first")).summary
        await kube.create(PODS, namespace, a_pod("second", *grouped, schedulingGates=gates))
        for name in ("pod/lone", "pod/second"):
            assert (await reaches("waiting-for-quota", name)).next_step.name in ("wait", "await_pods")
        await scheduler.admit(lone)
        await scheduler.admit(await kube.get(WORKLOADS, namespace, "ring"))
        assert (await reaches("running", "pod/lone")).next_step.reason == "running"
        assert (await reaches("running", "workload/ring")).summary.startswith("pod group ring is running")
