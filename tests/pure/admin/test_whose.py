"""What uninstall takes to be this installation's."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from tests.pure.kinds.objects import JOB
from worker.admin.installation import Installation, InstallationOptions
from worker.admin.leftovers import kueue_config_if_any, ungating
from worker.admin.registrations import MUTATING, Registration
from worker.api import keys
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
    ("ours", "lifted"), [(True, ["/spec/schedulingGates/2", "/spec/schedulingGates/0"]), (False, [])]
)
def test_kueues_topology_gate_goes_only_with_ours(ours, lifted):
    names = [keys.TOPOLOGY_GATE, "example.com/other", *[keys.ADMISSION_GATE] * ours]
    pod = {"spec": {"schedulingGates": [{"name": name} for name in names]}}
    assert [op["path"] for op in ungating(pod)] == lifted


async def test_only_an_answer_shows_that_kueue_is_gone():
    answers = [None, ApiError(403, {}), ApiError(503, {}), Unreachable("no answer")]
    installation = Installation(
        SimpleNamespace(get=AsyncMock(side_effect=answers)), InstallationOptions([JOB], "a/b")
    )
    assert await kueue_config_if_any(installation) is None
    for _ in answers[1:]:
        with pytest.raises(KubeError):
            await kueue_config_if_any(installation)
