import pytest

from tests.pure.podset.saved import a_check, a_flavor, a_template, a_workload
from worker.api.podset import pod_set_of
from worker.api.workload import flavor_of, workload_of
from worker.podset.info import Conflict, Origin, Sourced
from worker.podset.problems import MissingFlavor, WrongSetCount, describe
from worker.podset.resolve import SchedulingClass, resolve

K = "kueue.x-k8s.io/"
SPOT = {"key": "spot", "value": "true", "effect": "NoSchedule"}
FLAVORS = {
    name: flavor_of(a_flavor(name, **spec))
    for name, spec in {
        "a": {"nodeLabels": {"zone": "a"}},
        "also-a": {"nodeLabels": {"zone": "a"}},
        "b": {"nodeLabels": {"zone": "b"}},
        "spot": {"tolerations": [SPOT | {"operator": "Equal"}]},
    }.items()
}


def merged(scheduling_class=None, **parts):
    return resolve(workload_of(a_workload(**parts)), FLAVORS, scheduling_class=scheduling_class)


def zones(held, held_from, offered, offered_from):
    sides = Sourced(held, Origin(*held_from.split(":"))), Sourced(offered, Origin(*offered_from.split(":")))
    return [Conflict("main", "nodeSelector", "zone", *sides)]


PROBLEMS = {
    "two flavors disagree": ({"flavors": ["a", "b"]}, zones("a", "flavor:a", "b", "flavor:b")),
    "in either order": ({"flavors": ["b", "a"]}, zones("a", "flavor:a", "b", "flavor:b")),
    "two flavors agree": ({"flavors": ["a", "also-a"]}, []),
    "the empty string is a value": (
        {"flavors": ["a"], "template": a_template(nodeSelector={"zone": ""})},
        zones("", "template", "a", "flavor:a"),
    ),
    "a pending check counts": (
        {"flavors": ["a"], "checks": [a_check("slow", "Pending", nodeSelector={"zone": "b"})]},
        zones("a", "flavor:a", "b", "check:slow"),
    ),
    "a scheduling class would beat the flavor": (
        {"flavors": ["a"], "scheduling_class": SchedulingClass("far", {"zone": "b"})},
        zones("b", "scheduling class:far", "a", "flavor:a"),
    ),
    "a flavor is gone": ({"flavors": ["gone"]}, [MissingFlavor("gone")]),
}


@pytest.mark.parametrize(("parts", "want"), PROBLEMS.values(), ids=list(PROBLEMS))
def test_problems(parts, want):
    assert merged(**parts).problems == want


def test_a_job_with_other_pod_sets_cannot_be_merged():
    workload = workload_of(a_workload())
    assert resolve(workload, FLAVORS, workload.pod_sets * 2).problems == [WrongSetCount(1, 2)]


TOLERATED = {
    "no operator means Equal": (SPOT, 1),
    "seconds tell none apart": (SPOT | {"tolerationSeconds": 5}, 1),
    "another effect": (SPOT | {"effect": "NoExecute"}, 2),
    "another operator": ({"key": "spot", "operator": "Exists", "effect": "NoSchedule"}, 2),
}


@pytest.mark.parametrize(("own", "count"), TOLERATED.values(), ids=list(TOLERATED))
def test_a_toleration_is_added_once(own, count):
    (info,) = merged(flavors=["spot"], template=a_template(tolerations=[own])).pod_sets
    tolerations = info.placement.as_fields()["tolerations"]
    assert (tolerations[0], len(tolerations)) == (own, count)


def sized(**resources):
    container = {"name": "c", "resources": resources}
    return pod_set_of({"template": {"spec": {"containers": [container]}}}).size


def test_a_limit_alone_is_also_a_request():
    cpu = {"cpu": "100m"}
    assert sized(limits=cpu) == sized(limits=cpu, requests={"cpu": 0.1}) != sized(requests=cpu)


def test_what_admission_adds_changes_no_size():
    started = a_template({"annotations": {"a": "b"}}, nodeSelector={"zone": "a"}, tolerations=[SPOT])
    assert pod_set_of({"template": started}).size == pod_set_of({"template": a_template()}).size


def test_long_values_are_cut_for_an_event_and_whole_for_a_person():
    checks = [a_check(name, annotations={"example.com/note": name * 2000}) for name in "äö"]
    (conflict,) = merged(checks=checks).problems
    assert len(describe(conflict).encode()) <= 1024
    assert "example.com/note" in describe(conflict)
    assert "ö" * 2000 in describe(conflict, whole=True)


def test_before_an_admission_the_checks_updates_are_known():
    checks = [a_check("silent"), a_check("c", labels={"a": "b"})]
    (info,) = merged(conditions=[], checks=checks).pod_sets
    assert (info.name, info.count) == ("main", 2)
    assert info.placement.labels == {K + "podset": "main", K + "local-queue-name": "team", "a": "b"}


def test_a_cluster_queue_is_named_only_if_a_label_can_hold_it():
    workload = a_workload()
    workload["status"]["admission"]["clusterQueue"] = "a.b"
    assert K + "cluster-queue-name" not in resolve(workload_of(workload), FLAVORS).pod_sets[0].labels


def test_a_multikueue_workers_pods_are_marked():
    workload = a_workload()
    workload["metadata"]["labels"] = {K + "multikueue-origin": "hub"}
    (info,) = resolve(workload_of(workload), FLAVORS).pod_sets
    assert info.placement.labels[K + "multikueue-worker-workload-pod"] == "true"


def test_only_an_elastic_workload_overwrites_an_earlier_ones_name():
    workload = a_workload(template=a_template({"annotations": {K + "workload": "earlier"}}))
    (conflict,) = resolve(workload_of(workload), FLAVORS).problems
    assert describe(conflict).endswith(
        "). Remove that key from the job, which looks copied from a started one; the edit queues it again."
    )
    workload["metadata"]["annotations"] = {K + "elastic-job": "true"}
    elastic = resolve(workload_of(workload), FLAVORS)
    assert not elastic.problems
    assert elastic.pod_sets[0].placement.annotations == {
        K + "workload": "train",
        K + "workload-slice-name": "train",
    }


def test_each_pod_sets_problems_are_kept():
    workload = a_workload(flavors=["absent"])
    workload["spec"]["podSets"].append(workload["spec"]["podSets"][0] | {"name": "rest"})
    workload["status"]["admission"]["podSetAssignments"].append({"name": "rest"})
    assert resolve(workload_of(workload), FLAVORS).problems == [MissingFlavor("absent")]


def test_a_toleration_that_is_offered_twice_is_added_once():
    (info,) = merged(checks=[a_check("c", tolerations=[SPOT, SPOT])]).pod_sets
    assert len(info.tolerations) == 1
