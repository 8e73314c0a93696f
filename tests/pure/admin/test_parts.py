import json

import jsonpatch
import pytest

from tests.pure.kinds.objects import APACHE, JOB
from worker.admin.findings import Finding, finding_lines
from worker.admin.installation import InstallationOptions
from worker.admin.leftovers import ungating
from worker.admin.permissions import identities, needs
from worker.admin.registrations import namespace_selector
from worker.errors import UsherError
from worker.kinds.loader import builtin_kinds

GATE, OTHER = {"name": "usher/admission"}, {"name": "other"}


def test_ungating_takes_only_the_gate_wherever_a_spec_has_it():
    def owner(*gates):
        return {
            "spec": {"groups": [{"pod": {"schedulingGates": list(gates)}}] * 2, "env": [GATE]},
            "status": {"schedulingGates": [GATE]},
        }

    before = json.loads(json.dumps(owner(GATE, OTHER, GATE)))
    assert jsonpatch.apply_patch(before, list(ungating(before))) == owner(OTHER)


@pytest.mark.parametrize(
    ("kind", "more"),
    [(JOB, ["patch"]), (builtin_kinds()["sandboxes.agents.x-k8s.io"], []), (APACHE, ["patch"])],
)
def test_a_worker_needs_of_pods_only_what_its_kinds_do(kind, more):
    verbs = [
        need.verb for need in needs("worker", InstallationOptions([kind], "a/b")) if need.resource == "pods"
    ]
    assert verbs == ["list", "delete", "get", *more]


def test_roles_are_named_with_or_without_an_account():
    assert identities([]) == {"watcher": None, "worker": None, "webhook": None}
    assert identities(["worker=ns/account", "watcher"]) == {"worker": ("ns", "account"), "watcher": None}


@pytest.mark.parametrize("text", ["work", "worker=", "worker=account", "worker=a/b/c"])
def test_a_malformed_role_is_refused(text):
    with pytest.raises(UsherError, match=r"^--role: "):
        identities([text])


def test_a_malformed_place_for_kueues_configuration_is_refused():
    with pytest.raises(UsherError, match=r"^--kueue-configmap: 'name' is not NAMESPACE/NAME"):
        InstallationOptions([JOB], "name")


def test_a_selector_is_spelled_as_a_listing_takes_it():
    terms = [
        {"key": "b", "operator": "In", "values": ["1", "2"]},
        {"key": "c", "operator": "NotIn", "values": ["3"]},
        {"key": "d", "operator": "Exists"},
        {"key": "e", "operator": "DoesNotExist"},
    ]
    webhook = {"namespaceSelector": {"matchLabels": {"a": "0"}, "matchExpressions": terms}}
    assert namespace_selector(webhook) == "a=0,b in (1,2),c notin (3),d,!e"


def test_the_clusters_text_cannot_drive_a_terminal():
    lines = list(finding_lines([Finding("check", "failed", "a\x1b[2J", "b\nok", ["c\r"])]))
    assert [line.split()[-1] for line in lines] == ["a\\x1b[2J", "c\\r", "b\\nok"]
