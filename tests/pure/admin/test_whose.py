"""What uninstall takes to be this installation's."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from tests.pure.kinds.objects import JOB
from worker.admin.installation import Installation, Settings
from worker.admin.leftovers import kueue_config_if_any
from worker.admin.registrations import MUTATING, Registration
from worker.kube.errors import ApiError, KubeError, Unreachable

NAMED_USHER = {"app.kubernetes.io/name": "usher"}


def registration(*paths, labels=None, **fields):
    rules = [{"apiGroups": ["batch"], "resources": ["jobs"]}]
    webhooks = [{"clientConfig": {"service": {"path": path}}, "rules": rules, **fields} for path in paths]
    return Registration(MUTATING, {"metadata": {"labels": labels}, "webhooks": webhooks})


@pytest.mark.parametrize(
    ("paths", "labels", "partly", "wholly"),
    [
        (["/mutate-owner", "/mutate-pod"], None, True, True),
        (["/mutate-pod"], NAMED_USHER, True, True),
        (["/mutate-pod"], None, False, False),
        (["/theirs"], NAMED_USHER, False, False),
        (["/mutate-owner", "/theirs"], NAMED_USHER, True, False),
    ],
)
def test_a_label_alone_makes_no_webhook_ushers(paths, labels, partly, wholly):
    found = registration(*paths, labels=labels)
    assert (found.calls_usher, found.calls_only_usher) == (partly, wholly)


@pytest.mark.parametrize(
    ("operator", "kind", "namespaces", "stays"),
    [
        ("In", "jobs.batch", {"c"}, True),
        ("In", "jobs.batch", {"b", "c"}, False),
        ("In", "jobs.batch", set(), False),
        ("NotIn", "jobs.batch", {"c"}, False),
        ("In", "rayjobs.ray.io", {"a"}, True),
    ],
)
def test_another_installations_webhook_stays(operator, kind, namespaces, stays):
    term = {"key": "kubernetes.io/metadata.name", "operator": operator, "values": ["a", "b"]}
    found = registration("/mutate-owner", namespaceSelector={"matchExpressions": [term]})
    assert found.serves_only_others({kind}, namespaces) is stays


async def test_only_an_answer_shows_that_kueue_is_gone():
    answers = [None, ApiError(403, {}), ApiError(503, {}), Unreachable("no answer")]
    installation = Installation(SimpleNamespace(get=AsyncMock(side_effect=answers)), Settings([JOB], "a/b"))
    assert await kueue_config_if_any(installation) is None
    for _ in answers[1:]:
        with pytest.raises(KubeError):
            await kueue_config_if_any(installation)
