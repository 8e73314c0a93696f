"""The webhook reads an object before its schema is checked, so any field may hold anything."""

import pytest

from tests.pure.kinds import objects
from tests.pure.kinds.objects import a_template, accepted, an_owner

ROLE = {
    "cores": 1,
    "memoryLimit": "2g",
    "gpu": {"name": "example.com/gpu", "quantity": 1},
    "labels": {"a": "b"},
    "sidecars": [{"name": "logs", "env": [{"name": "KEY", "value": "v"}]}],
    "template": a_template(),
}
CONF = {"spark.executor.memory": "2g"}
WHOLE = {
    objects.JOB: an_owner({"template": a_template(), "parallelism": 2}, {"succeeded": 1}),
    objects.JOBSET: an_owner({"replicatedJobs": [objects.a_replicated_job("a", replicas=2)]}),
    objects.PYTORCH: an_owner({"pytorchReplicaSpecs": {"Worker": {"template": a_template()}}}),
    objects.RAY_CLUSTER: an_owner(objects.a_ray_spec(objects.a_group(labels={"a": "b"}))),
    objects.RAY_JOB: objects.a_ray_job(),
    objects.KUBEFLOW: objects.a_kubeflow_app(driver=ROLE, sparkConf=CONF, nodeSelector={"a": "b"}),
    objects.APACHE: objects.an_apache_app(sparkConf=CONF),
    objects.SPARK_CLUSTER: objects.a_spark_cluster(),
}


def spoilt(value):
    """Each copy of `value` that has one part replaced."""
    yield from (None, "hunter2", -1.5, ["hunter2"], {"key": "hunter2"})
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: other} for other in spoilt(item))
    elif isinstance(value, list):
        yield from ([other] for other in spoilt(value[0])) if value else ()


@pytest.mark.parametrize("kind", WHOLE, ids=lambda kind: kind.resource)
def test_a_malformed_spec_raises_nothing_and_is_not_quoted(kind):
    accepted(kind, WHOLE[kind])
    owners = [kind.read(WHOLE[kind] | {"spec": spec}) for spec in spoilt(WHOLE[kind]["spec"])]
    reasons = {owner.fault or owner.refusal for owner in owners}
    assert len(reasons) > 3
    # A resource amount is no secret, and seeing it helps.
    assert [reason for reason in reasons if "hunter2" in reason and "not a quantity" not in reason] == []
