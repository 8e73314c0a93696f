"""The steps for a running job whose pod sets come from another object."""

from datetime import UTC, datetime

import pytest

from tests.pure.kinds.objects import a_template, an_owner, declare
from tests.pure.kinds.test_indirect import (
    OWN,
    QUEUED,
    REFERS,
    TRAIN_JOB,
    a_patch,
    a_runtime,
    a_step,
    a_train_job,
)
from tests.pure.webhook.writes import patched
from worker.api import keys
from worker.api.workload import Flavor, workload_of
from worker.kinds.references import Referred
from worker.lifecycle.table import decide
from worker.unit import steps
from worker.unit.unit import Observed, References
from worker.unit.verdict import Verdict

NOW = datetime(2026, 1, 1, tzinfo=UTC)
MISSING = Referred(fault="it is gone")


class Case:
    def __init__(self, kind, job, referred):
        self.kind, self.job, self.referred = kind, job, referred
        self.entries = kind.read(job, referred).details.entries
        self.conditions = ["QuotaReserved", "Admitted"]

    def step(self):
        """Takes it too, if it writes to the job."""
        owner = {"apiVersion": "a/v1", "kind": "It", "name": "it", "uid": "u", "controller": True}
        given = [
            {"name": each["name"], "flavors": {"cpu": "a"}, "count": each["count"]} for each in self.entries
        ]
        conditions = [{"type": name, "status": "True", "reason": name} for name in self.conditions]
        workload = workload_of(
            {
                "metadata": {"name": "w", "namespace": "team", "uid": "w", "ownerReferences": [owner]},
                "spec": {"queueName": "main", "podSets": self.entries},
                "status": {
                    "admission": {"clusterQueue": "all", "podSetAssignments": given},
                    "conditions": conditions,
                },
            }
        )
        references = References({"a": Flavor(node_labels={"zone": "a"})}, confirmed=True)
        read = self.kind.read(self.job, self.referred, [workload])
        step = decide(Observed(self.kind, "a/v1", "It", NOW, True, read, (workload,), references=references))
        if isinstance(step, steps.PatchOwner):
            self.job = patched(self.job, Verdict(step.ops))
        return type(step)


@pytest.mark.parametrize(
    ("frozen", "later", "wanted"),
    [
        (False, MISSING, steps.Stuck),
        (False, Referred({"pod": a_template("2")}), steps.Stop),
        (True, MISSING, steps.PodsReady),
        (True, Referred({"pod": a_template("2", nodeSelector={"zone": "b"})}), steps.PodsReady),
    ],
)
def test_only_an_edit_that_reaches_its_pods_stops_it(frozen, later, wanted):
    kind = declare(
        refersTo=REFERS | {"frozen": frozen},
        writeAt={"path": "spec.extra"},
        podSets=[{"name": "frames", "template": "referred.pod"}],
    )
    case = Case(
        kind, an_owner({"held": True}, {"warm": True}, labels=QUEUED), Referred({"pod": a_template()})
    )
    assert case.step() is steps.Start
    case.referred = later
    assert case.step() is wanted


def test_a_train_job_that_kueue_started_runs_on_and_is_restored_once_idle():
    runtime = Referred(a_runtime(a_step("node", "trainer", a_template(tolerations=[OWN]))))
    case = Case(TRAIN_JOB, a_train_job(), runtime)
    kueues = a_patch("kueue.x-k8s.io/manager", nodeSelector={"zone": "a"})
    (node,) = kueues["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    labels = {keys.POD_SET: "node", keys.LOCAL_QUEUE: "main", keys.CLUSTER_QUEUE: "all"}
    node["template"]["spec"]["template"]["metadata"] = {"labels": labels, "annotations": {keys.WORKLOAD: "w"}}
    status = {"jobsStatus": [{"name": "node", "active": 1, "ready": 1}]}
    case.job = a_train_job(status, runtimePatches=[kueues], suspend=False)
    assert [case.step(), case.step()] == [steps.Record, steps.PodsReady]

    case.conditions += ["Evicted"]
    assert [case.step(), case.step()] == [steps.Stop, steps.Wait]
    assert case.job["spec"]["runtimePatches"] == [kueues]
    del case.job["status"]
    assert [case.step(), case.step()] == [steps.Restore, steps.Release]
    assert case.job["spec"]["runtimePatches"] == [
        kueues | {"trainingRuntimeSpec": {"template": {"spec": {}}}}
    ]
