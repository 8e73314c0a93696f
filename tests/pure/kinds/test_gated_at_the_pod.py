"""Upstream's examples of the kinds that are gated at the pod, as `usher kinds check` sizes them."""

import pytest

from tests.pure.kinds.objects import KINDS
from worker.kinds import report
from worker.manifests import read_objects

SMALL, CASSANDRA = {"cpu": "50m"}, {"cpu": "500m", "memory": "1Gi"}
SIZES = {
    "kueue/pods-kueue-kueue-pod": {"main": (1, {"cpu": "3"})},
    "kueue/serving-workloads-sample-deployment": {"main": (3, {"cpu": "100m"})},
    "kueue/serving-workloads-sample-statefulset": {"main": (3, {"cpu": "100m"})},
    "kubernetes/web-guestbook-frontend-deployment": {"main": (3, {"cpu": "100m", "memory": "100Mi"})},
    "kubernetes/databases-cassandra-cassandra-statefulset": {"main": (3, CASSANDRA)},
    "lws/lws": {"main": (12, SMALL)},
    "lws/lws-rollout-strategy": {"main": (16, SMALL)},
    "lws/lws-multi-template": {"leader": (3, SMALL), "worker": (9, SMALL)},
    "notebooks/samples-_v1_notebook": {"main": (1, {})},
    "notebooks/samples-_v1beta1_notebook": {"main": (1, {})},
    "dask/simplecluster": {"scheduler": (1, {}), "worker": (2, {})},
    "dask/simplejob": {"job-runner": (1, {}), "scheduler": (1, {}), "worker": (2, {})},
    "argo/dag-diamond": {},
    "argo/pod-resources": {},
    "tekton/pipelinerun-with-pipelinespec": {},
    "kserve/tensorflow-gpu": {},
    "kubevirt/vm-cirros-csmall": {},
}


@pytest.mark.parametrize("example", SIZES)
def test_the_whole_objects_size(shared, example):
    (found,) = report.check(list(KINDS.values()), [], read_objects(shared / f"more/examples/{example}.yaml"))
    assert (found.verdict, found.reason) == ("accepted", "")
    assert {each.name: (each.count, each.containers[0].requests) for each in found.pod_sets} == SIZES[example]
