"""A StatefulSet that is edited while its first pod waits, which its controller would never replace."""

import pytest

from tests.pure.lifecycle.builders import K, Scene, a_template
from worker.kinds.loader import builtin_kinds

STATEFUL_SET = builtin_kinds()["statefulsets.apps"]
TOO_LARGE = {"containers": a_template("100")["spec"]["containers"]}
ROLLING = {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}


def edited(revision="old", strategy=ROLLING, status=(), pod=TOO_LARGE):
    template = a_template() | {"metadata": {"labels": {"usher/kind": STATEFUL_SET.resource}}}
    spec = {"replicas": 2, "template": template, "updateStrategy": strategy}
    scene = Scene(STATEFUL_SET, spec, labels={K + "queue-name": "main"}).admitted()
    scene.owner_status(
        **{"observedGeneration": 1, "updateRevision": "new", "currentReplicas": 1} | dict(status)
    )
    return scene.pod("p", metadata={"labels": {"controller-revision-hash": revision}}, **pod)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"pod": {"nodeSelector": {"zone": "b"}}},
        {"strategy": {"type": "OnDelete"}},
        {"strategy": {"type": "RollingUpdate"}},
    ],
)
def test_an_old_pod_that_does_not_fit_is_deleted(how):
    scene = edited(**how)
    assert scene.next(live=False) == "ReadLive"
    assert [pod.name for pod in scene.decide().pods] == ["p"]


def test_so_it_is_beside_one_that_runs():
    scene = edited("new", pod={}).take("seat", "start")
    scene.pod("q", metadata={"labels": {"controller-revision-hash": "old"}}, **TOO_LARGE)
    assert [pod.name for pod in scene.decide().pods] == ["q"]


@pytest.mark.parametrize(
    "how",
    [
        {"revision": "new"},
        {"status": {"observedGeneration": 0}},
        {"strategy": ROLLING | {"rollingUpdate": {"partition": 1}}},
        {"strategy": {"type": "RollingUpdate"}, "status": {"currentReplicas": 2}},
    ],
)
def test_one_whose_successor_may_be_the_same_is_kept(how):
    assert [notice.reason for notice in edited(**how).decide().notices] == ["PodExceedsPodSet"]


def test_an_old_pod_that_fits_is_started():
    assert edited(pod={}).next() == "seat"
