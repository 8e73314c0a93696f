"""A custom resource reaches the mutating route before its schema has been checked."""

import pytest

from tests.pure.webhook.writes import a_fleet, a_ray_job, change, held, patched
from tests.webhook.samples import a_kubeflow_app, a_spark_cluster, an_apache_app
from worker.api import keys
from worker.sandbox.objects import a_job
from worker.webhook.hold import hold
from worker.webhook.validate import validate

ODD_VALUES = [None, "", "text", [], [None], {}, -1, 1.5, 2**70, True]
OWNERS = [
    a_job(),
    a_fleet("a"),
    a_ray_job(),
    a_kubeflow_app({keys.QUEUE_NAME: "main"}, cores=1, coreRequest="1"),
    held(an_apache_app()),
    an_apache_app(driverSpec={"podTemplateSpec": {"spec": {}}}),
    held(a_spark_cluster()),
]


def with_one_odd_value(value):
    yield from ODD_VALUES
    if isinstance(value, dict):
        yield from (value | {key: odd} for key in value for odd in with_one_odd_value(value[key]))
    elif isinstance(value, list):
        yield from ([odd, *value[1:]] for odd in with_one_odd_value(value[0]))


@pytest.mark.parametrize("owner", OWNERS, ids=lambda owner: f"{owner.get('apiVersion', '')} {owner['kind']}")
def test_any_shape_gets_a_patch_that_applies_and_a_verdict(owner):
    refused = 0
    for spec in with_one_odd_value(owner["spec"]):
        created = change(new := owner | {"spec": spec})
        stored = patched(new, created.kind.adapter.normalize(new, None) + hold(created))
        if validate(change(stored)).refusals:
            refused += 1
        else:
            assert not change(stored).new.running, spec
    assert refused
