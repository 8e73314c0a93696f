"""An elastic job, from slice to slice."""

import itertools

import pytest

from tests.pure.lifecycle.builders import CREW, EARLIER, Scene, a_group, merged
from worker.api import keys
from worker.sandbox import status
from worker.unit import steps

ELASTIC = {keys.ELASTIC_JOB: "true"}
SERIAL = itertools.count()
BOOKING = "example.com/booking"


class Elastic(Scene):
    """Kueue's verbs are for the newest slice."""

    @classmethod
    def job(cls, count=2, **job):
        return cls(annotations=ELASTIC, parallelism=count, completions=50, **job)

    @property
    def workload(self):
        return self.workloads[-1]

    def carry_out(self, step):
        super().carry_out(step)
        if isinstance(step, steps.Create):
            self.workload["metadata"]["uid"] = f"slice-{next(SERIAL)}"
        if isinstance(step, steps.Delete | steps.RemoveFinalizer):
            self.workloads = [
                each
                for each in self.workloads
                if each["metadata"]["finalizers"] or "deletionTimestamp" not in each["metadata"]
            ]

    def born(self, names, template=None):
        template = template or self.template
        spec = {key: value for key, value in template["spec"].items() if key != "containers"}
        return self.with_pods(names, gated=False, metadata=template["metadata"], ready=True, **spec)

    def runs(self, names="ab", **how):
        return self.running(len(names), **how).born(names).take("seat", "start")

    def asks_for(self, count, names):
        return self.spec(parallelism=count).born(names).settled()

    def replaced(self, index=-2):
        finished = {"type": "Finished", "status": "True", "reason": keys.SLICE_REPLACED}
        self.workloads[index]["status"]["conditions"].append(finished)
        return self

    def settled(self):
        """Takes every step up to the next wait."""
        self.taken = []
        while isinstance(step := self.decide(), steps.Write):
            self.taken.append(step.name)
            assert len(self.taken) < 20, self.taken
            self.carry_out(step)
        return self

    @property
    def ungated(self):
        return "".join(pod["metadata"]["name"] for pod in self.pods if not pod["spec"].get("schedulingGates"))

    @property
    def counts(self):
        return [each["spec"]["podSets"][0]["count"] for each in self.workloads]


def growing(**job):
    return Elastic.job(**job).runs().asks_for(3, "c")


def test_a_start_gates_the_template_and_a_stop_takes_the_gate_out():
    scene = Elastic.job()
    before = merged({}, scene.template)
    assert scene.running().template["spec"]["schedulingGates"] == [{"name": keys.ADMISSION_GATE}]
    assert scene.evicted().stopped().template["spec"] == before["spec"]


def test_a_successor_has_the_full_count_and_none_of_the_admission():
    first, successor = growing().workloads
    name = first["metadata"]["name"]
    links = {keys.WORKLOAD_SLICE: name, keys.SLICE_REPLACEMENT_FOR: f"ns/{name}"}
    assert successor["metadata"]["annotations"] == ELASTIC | links
    assert successor["spec"] == merged(
        first["spec"], {"podSets": [first["spec"]["podSets"][0] | {"count": 3}]}
    )


def test_a_new_pod_waits_until_its_slice_is_admitted_and_not_just_reserved():
    scene = growing()
    assert (scene.ungated, scene.next(), scene.next(live=False)) == ("ab", "Wait running", "Wait running")
    assert scene.reserved(checks=["booking"]).replaced().settled().taken == []
    assert scene.gone("a").settled().ungated == "bc"
    assert scene.born("d").settled().ungated == "bc"
    assert scene.admitted(checks={"booking": []}).settled().ungated == "bcd"


def test_a_job_that_waits_to_grow_is_ready_with_the_pods_that_it_has_quota_for():
    assert status.is_true(growing().owner_status(ready=2).settled().workloads[0], "PodsReady")


def test_only_the_first_slice_and_the_newest_are_kept():
    scene = growing().admitted().replaced().settled().asks_for(4, "d").admitted().replaced().settled()
    assert (scene.counts, scene.ungated) == ([2, 4], "abcd")
    assert [each["metadata"]["finalizers"] for each in scene.workloads] == [[], [keys.FINALIZER]]


def test_usher_finishes_the_last_slice_if_kueue_has_not():
    first = growing().admitted().settled().workloads[0]
    assert status.condition(first, "Finished")["reason"] == keys.SLICE_REPLACED


def test_a_waiting_slice_follows_the_count_but_never_falls_below_the_present_quota():
    scene = growing()
    assert scene.spec(parallelism=7).settled().counts == [2, 7]
    assert scene.spec(parallelism=1).gone("c").leaving("b").settled().counts == [2, 2]
    assert scene.gone("b").owner_status(active=1).settled().counts == [1, 1]


def test_growing_back_takes_a_new_slice_though_the_quota_has_yet_to_go():
    scene = Elastic.job().runs().spec(parallelism=1).leaving("b").settled().asks_for(2, "c")
    assert scene.counts == [2, 2]
    assert scene.gone("b").settled().ungated == "a"


def test_pods_that_wait_at_the_gate_keep_no_spare_quota_from_going_back():
    scene = Elastic.job(3).runs("abc").spec(parallelism=1).leaving("b", "c").settled().asks_for(4, "def")
    assert scene.gone("b", "c").owner_status(active=4).settled().counts == [1, 4]


def test_a_pod_with_a_sidecar_runs_with_a_warning_as_it_would_if_the_job_were_not_elastic():
    scene = Elastic.job(1).running().born("a")
    scene.pods[0]["spec"]["containers"] *= 2
    assert scene.settled().ungated == "a"
    (warning,) = scene.decide().notices
    assert warning.message.startswith("Pod a runs beyond quota")


def test_new_pods_get_the_values_of_the_slice_that_admits_them():
    def booked(value):
        return {
            "booking": [{"name": "main", "annotations": {BOOKING: value}, "nodeSelector": {BOOKING: value}}]
        }

    scene = Elastic.job().runs(checks=booked("1")).asks_for(3, "c").admitted(checks=booked("2")).settled()
    given = [
        (pod["metadata"]["annotations"][BOOKING], pod["spec"]["nodeSelector"][BOOKING]) for pod in scene.pods
    ]
    assert given == [("1", "1"), ("1", "1"), ("2", "2")]


def test_a_pod_gets_its_domain_with_its_seat():
    racks = {"domainCount": 2, "valuesPerLevel": [{"individual": {"roots": ["1", "2"]}}]}
    topology = {"levels": ["rack"], "slices": [racks | {"podCounts": {"universal": 1}}]}
    scene = Elastic.job().admitted().assignment(topologyAssignment=topology).settled().born("ab").settled()
    scene.asks_for(4, "cd").gone("a").settled()
    assert scene.ungated == "bc"
    assert [pod["spec"]["nodeSelector"].get("rack") for pod in scene.pods] == ["2", "1", None]


def test_an_eviction_withdraws_the_waiting_slice_and_frees_quota_only_once_the_pods_are_gone():
    scene = growing()
    scene.workloads[0]["status"] = status.evicted(scene.workloads[0], "Preempted")
    assert scene.settled().owner["spec"]["suspend"]
    assert scene.counts == [2]
    assert status.is_true(scene.workload, "QuotaReserved")
    scene.gone(*"abc").owner_status(active=0).settled()
    assert scene.counts == [3]
    assert not status.is_true(scene.workload, "QuotaReserved")


def test_no_pod_that_was_gated_under_the_last_admission_outlasts_a_stop():
    scene = growing().admitted().replaced().spec(suspend=True).unrecorded().settled()
    assert scene.next() == "Wait pods stopping"
    assert "start" in scene.gone("c").settled().taken


def test_only_a_whole_read_stops_it():
    scene = Elastic.job().runs().evicted()
    assert scene.decide(live=False) == steps.ReadLive()


def test_it_is_not_polled_while_it_keeps_pods_that_were_surplus():
    scene = Elastic.job().runs().spec(parallelism=1).settled()
    assert scene.decide().recheck
    assert not scene.spec(parallelism=2).settled().decide().recheck


def test_a_deactivation_passes_to_a_slice_that_was_admitted_meanwhile():
    scene = growing().admitted().replaced()
    scene.workloads[0]["spec"]["active"] = False
    assert scene.settled().workload["spec"]["active"] is False


def test_the_time_that_it_has_run_passes_on():
    scene = growing(labels={keys.QUEUE_NAME: "main", keys.MAX_EXEC_SECONDS: "9999"}).admitted().replaced()
    admitted = status.condition(scene.workload, "Admitted")
    admitted["lastTransitionTime"] = f"{scene.now:%FT%TZ}"
    ran = scene.now - scene.now.fromisoformat(EARLIER)
    assert scene.settled().workload["status"]["accumulatedPastExecutionTimeSeconds"] == ran.total_seconds()


STOPS = {
    "a successor on another flavor": lambda: growing().admitted("b").replaced(),
    "a successor that is too small": lambda: growing().workload_pod_set(count=1).admitted().replaced(),
    "a successor that is evicted at once": lambda: growing().admitted().replaced().evicted(),
    "a successor that is being deleted": lambda: growing().admitted().replaced().workload_deleted(),
    "no successor": lambda: Elastic.job().runs().replaced(0),
    "larger pods": lambda: Elastic.job().runs().requesting("2"),
    "no annotation": lambda: Elastic.job().runs().annotated(keys.ELASTIC_JOB, None),
}


@pytest.mark.parametrize("situation", STOPS.values(), ids=list(STOPS))
def test_it_is_stopped_with(situation):
    assert situation().next() == "stop"


def test_a_waiting_job_that_becomes_elastic_gets_a_slice():
    scene = Elastic().annotated(keys.ELASTIC_JOB, "true").settled()
    assert [each["metadata"]["annotations"][keys.ELASTIC_JOB] for each in scene.workloads] == ["true"]


@pytest.mark.parametrize("checks", [(), ["booking"]], ids=["waiting", "reserved"])
def test_one_that_kueue_left_in_the_middle_of_growing_runs_on_with_kueues_gate(checks):
    gates = [{"name": keys.ELASTIC_GATE}]
    scene = growing(pod={"schedulingGates": gates}).unrecorded().seats()
    if checks:
        scene.reserved(checks=checks).replaced()
    assert (scene.settled().taken, scene.ungated) == (["record", "seat"], "ab")
    assert scene.admitted(checks=dict.fromkeys(checks, ())).settled().ungated == "abc"
    assert scene.evicted().settled().template["spec"]["schedulingGates"] == gates


def test_a_pod_that_was_made_beyond_quota_while_an_edit_had_dropped_the_gate_is_deleted():
    spec = {"suspend": True, "groups": [a_group("main", 1)]}
    scene = Elastic(CREW, spec, annotations=ELASTIC).runs("a")
    scene.group(size=2).pod_spec(schedulingGates=None).born("b").settled()
    assert [pod["metadata"]["name"] for pod in scene.pods if "deletionTimestamp" in pod["metadata"]] == ["b"]
    assert scene.template["spec"]["schedulingGates"] == [{"name": keys.ADMISSION_GATE}]
