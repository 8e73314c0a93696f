import msgspec

from worker.admin.multikueue import judge
from worker.kinds.loader import builtin_kinds
from worker.kube.catalog import Served
from worker.kube.kueue import KueueConfig
from worker.kube.resources import JOBS, Resource

KINDS = [
    JOBS,
    Resource("ray.io", "v1", "rayjobs", "RayJob"),
    Resource("kubeflow.org", "v1", "pytorchjobs", "PyTorchJob"),
]


def judged(framework):
    config = {
        "integrations": {"frameworks": [framework]},
        "multiKueue": {"externalFrameworks": [{"name": "Job.v1.batch"}]},
    }
    served = [Served(builtin_kinds()[each.name], each) for each in KINDS]
    return list(judge(msgspec.convert(config, KueueConfig), served))


def test_each_kind_is_ready_or_lacks_an_adapter_or_cannot_be_dispatched():
    ready, lacking, local = judged("kubeflow.org/paddlejob")
    assert (ready.status, ready.message) == ("ok", "MultiKueue can dispatch jobs.batch")
    assert (lacking.status, lacking.items) == ("warning", ["RayJob.v1.ray.io"])
    assert "multiKueue.externalFrameworks" in lacking.remedy
    assert (local.status, local.items) == ("warning", ["pytorchjobs.kubeflow.org"])


def test_a_kind_that_is_handed_back_must_leave_the_list():
    (failed,) = [each for each in judged("batch/job") if each.status == "failed"]
    assert "Kueue does not start with Job.v1.batch" in failed.message
