"""`usher kinds` and `usher kinds check`."""

import json

import pytest

from tests.pure.explain.conftest import save, usher  # noqa: F401
from tests.pure.kinds.objects import DECLARATION, KINDS, a_ray_spec, a_template, an_owner

# ruff: noqa: F811


def a_render(spec=None, status=None, kind="Render", **metadata):
    spec = {"template": a_template(nodeSelector={"disk": "ssd"})} if spec is None else spec
    return {"apiVersion": "studio.test/v1", "kind": kind, **an_owner(spec, status, **metadata)}


@pytest.fixture
def check(usher, save):
    def run(*objects, options=("-o", "json"), **changes):
        declaration = save(DECLARATION | changes, name="renders.yaml")
        return usher("kinds", "check", declaration, save(*objects), *options)

    return run


def test_the_list_has_the_built_in_kinds_and_the_declared_ones(usher, save):
    file = save(DECLARATION)
    listed = {
        each["resource"]: each for each in json.loads(usher("kinds", "--kind-file", file, "-o", "json").out)
    }
    assert set(listed) == {*KINDS, "renders.studio.test"}
    assert listed["renders.studio.test"] == {
        "resource": "renders.studio.test",
        "hold": "suspend",
        "suspendField": "spec.held",
        "queueLabel": "kueue.x-k8s.io/queue-name",
        "adapter": None,
        "source": str(file),
    }
    rows = [line.split() for line in usher("kinds").out.splitlines()]
    assert ["sparkclusters.spark.apache.org", "gate", "usher/queue-name", "built", "in"] in rows


def test_check_as_json(check):
    run = check(a_render(status={"busy": True}, labels={"kueue.x-k8s.io/queue-name": "q"}))
    container = {"name": "main", "init": False, "requests": {"cpu": "1", "memory": "1Gi"}}
    pod_set = {"name": "frames", "count": 1, "needed": 1, "containers": [container]}
    assert run.code == 0
    assert json.loads(run.out) == [
        {
            "resource": "renders.studio.test",
            "kind": "Render",
            "namespace": "team",
            "name": "it",
            "verdict": "accepted",
            "reason": "",
            "queue": "q",
            "podSets": [pod_set | {"nodeSelector": {"disk": "ssd"}}],
            "tests": {"suspended": False, "active": True, "ready": False, "outcome": None, "message": ""},
            "warnings": [],
        }
    ]


def test_check_as_text_cannot_drive_a_terminal(check):
    render = a_render(status={"why": "bad\x1b[2J\nline"}, name="it\x07")
    run = check(
        render, options=(), failed=True, message="self.status.why", warn=[{"when": True, "because": "hm"}]
    )
    assert run.out.splitlines() == [
        r"Render team/it\x07: accepted",
        "  pod set frames: count 1",
        "    container main  cpu=1 memory=1Gi",
        "    nodeSelector    disk=ssd",
        "  suspended  no",
        "  active     no",
        "  ready      no",
        r"  finished   Failed: bad\x1b[2J\nline",
        "  warning: hm",
    ]


@pytest.mark.parametrize(
    ("obj", "changes", "code", "verdict", "reason"),
    [
        (a_render(), {"ignore": True}, 0, "ignored", ""),
        (a_render(), {"hold": {"gate": True}, "pods": {"ownerLabel": "render"}}, 0, "accepted", ""),
        (a_render(status={"busy": None}), {}, 0, "accepted", ""),
        (a_render(), {"refuse": [{"when": True, "because": "too big"}]}, 1, "refused", "too big"),
        (a_render(), {"active": "self.status.busy"}, 1, "unreadable", "active: "),
        (
            a_render(),
            {"warn": [{"when": "self.status.x", "because": "x"}]},
            1,
            "unreadable",
            "warn[0].when: ",
        ),
        (a_render({}), {}, 1, "unreadable", "no pod template"),
        (a_render(labels={"version": 1.5}), {}, 1, "unreadable", "labels"),
        (a_render() | {"metadata": "text"}, {}, 1, "unreadable", "metadata"),
    ],
)
def test_verdicts(check, obj, changes, code, verdict, reason):
    run = check(obj, **changes)
    (report,) = json.loads(run.out)
    assert (run.code, report["verdict"]) == (code, verdict)
    assert reason in report["reason"]


@pytest.mark.parametrize(
    ("resource", "kinds", "chosen"),
    [
        ("renders", ["Palette", "Render"], ["Render"]),
        ("studies", ["Palette", "Study"], ["Study"]),
        ("sketches", ["Sketch", "Palette"], ["Sketch"]),
        ("people", ["Person"], ["Person"]),
    ],
)
def test_a_declaration_finds_its_objects_by_group_and_spelling(check, resource, kinds, chosen):
    strangers = [{"apiVersion": "v1", "kind": "ConfigMap"}, a_render() | {"apiVersion": "other.test/v1"}]
    run = check(*strangers, *(a_render(kind=kind) for kind in kinds), resource=f"{resource}.studio.test")
    assert [report["kind"] for report in json.loads(run.out)] == chosen


def test_a_built_in_kind_is_named_by_its_resource_and_takes_no_other_kinds_objects(usher, save):
    file = save({"apiVersion": "ray.io/v1", "kind": "RayCluster", **an_owner(a_ray_spec())})
    assert "pod set head: count 1" in usher("kinds", "check", "rayclusters.ray.io", file).out
    run = usher("kinds", "check", "rayjobs.ray.io", file)
    assert run.code == 2
    assert "no object of rayjobs.ray.io" in run.err


def test_a_faulty_declaration_stops_the_check(check):
    run = check(a_render(), ready="self.status.(")
    assert (run.code, run.out) == (2, "")
    assert "renders.yaml: faulty declaration of renders.studio.test: ready: " in run.err


def test_a_name_that_is_no_file_and_no_kind(usher, save):
    run = usher("kinds", "check", "rayjobs", save(a_render()))
    assert run.code == 2
    assert "neither a file nor a built-in kind" in run.err
