"""What the webhook makes of a user's write to a job that has been started, and of a copy of one."""

import copy

import pytest

from tests.pure.lifecycle.builders import BOTH_GATES, GATE, POD, K, Scene, a_group, declared
from tests.pure.webhook.writes import patched
from worker.unit.verdict import Verdict
from worker.webhook.change import Change
from worker.webhook.hold import hold
from worker.webhook.validate import validate

PAUSE = (
    "spec.suspend stays false, since Kueue has admitted it. "
    "To pause it, set spec.active to false on its Workload"
)
GROWN = "it asks for more than it was admitted with, so it is stopped and queued again"
STOP_FIRST = "Stop it first, by setting spec.active to false on its Workload"
RACK = {K + "podset-required-topology": "rack"}
PRUNED = "unless its CRD drops schedulingGates from templates, which must then be mended"


def crew(**sizes):
    return Scene.crew(**sizes or {"main": 2}).admitted().take("start")


def partial():
    return Scene(parallelism=6, annotations={K + "job-min-parallelism": "2"}).running(counts={"main": 4})


def seated():
    return Scene.gated(**BOTH_GATES).admitted().pod("p").take("seat")


def at_the_pod(workload):
    rule = {"name": "main", "template": "spec.template"}
    kind = declared(hold={"podGate": {"workload": workload}}, podSets=[rule], pods={"ownerLabel": "crew"})
    return Scene(kind, queue=None, labels={"usher/queue-name": "main"})


def reviewed(scene, edit):
    """The object as it would be stored, and the answers of both webhooks."""
    old = copy.deepcopy(scene.owner)
    new = edit(scene).owner
    amended = hold(Change.of(scene.kind, new, old))
    stored = patched(new, amended)
    return stored, list(amended.warnings), list(validate(Change.of(scene.kind, stored, old)).refusals)


def unchanged(scene):
    return scene


# A job, an edit, the edit that is stored in its place, and the warnings.
AMENDED = {
    "its manifest again": (crew, lambda it: it.spec(groups=[a_group("main", 2)]), unchanged, []),
    "with `suspend: true`": (
        crew,
        lambda it: it.spec(groups=[a_group("main", 2)], suspend=True),
        unchanged,
        [PAUSE],
    ),
    "with the count that Kueue lowered": (partial, lambda it: it.spec(parallelism=6), unchanged, []),
    "with a selector of its own": (
        crew,
        lambda it: it.spec(groups=[a_group("main", 2, nodeSelector={"disk": "ssd"})]),
        lambda it: it.pod_spec(nodeSelector={"disk": "ssd"}),
        [],
    ),
    "with its groups in another order": (
        lambda: Scene.crew(main=1, rest=1).admitted({"main": "a", "rest": "b"}).take("start"),
        lambda it: it.spec(groups=[a_group("rest"), a_group("main")]),
        lambda it: it.groups(lambda old: old[::-1]),
        [],
    ),
    "with fewer pods": (
        crew,
        lambda it: it.spec(groups=[a_group("main", 1)]),
        lambda it: it.group(size=1),
        [],
    ),
    "with more": (
        crew,
        lambda it: it.spec(groups=[a_group("main", 3)]),
        lambda it: it.group(size=3).spec(suspend=True),
        [GROWN],
    ),
    "larger pods": (
        crew,
        lambda it: it.requesting("2"),
        lambda it: it.requesting("2").spec(suspend=True),
        [GROWN],
    ),
    "another group": (
        crew,
        lambda it: it.groups(lambda old: [*old, a_group("more")]),
        lambda it: it.groups(lambda old: [*old, a_group("more")]).spec(suspend=True),
        [GROWN],
    ),
    "`suspend: true` for one with no record": (
        lambda: crew().unrecorded(),
        lambda it: it.spec(suspend=True),
        unchanged,
        [PAUSE],
    ),
    "a gated template with Usher's gate alone": (seated, lambda it: it.pod_spec(**GATE), unchanged, []),
}


@pytest.mark.parametrize(("job", "edit", "stored", "warnings"), AMENDED.values(), ids=list(AMENDED))
def test_amended(job, edit, stored, warnings):
    assert reviewed(job(), edit) == (stored(job()).owner, warnings, [])


LET_THROUGH = {
    "growth while it is stopped": (lambda: crew().evicted().take("stop"), lambda it: it.group(size=3)),
    "another flavor's selector then": (
        lambda: crew().evicted().take("stop"),
        lambda it: it.pod_spec(nodeSelector={"zone": "b"}),
    ),
    "anything once it has finished": (
        lambda: crew().owner_status(done=True),
        lambda it: it.spec(groups=[a_group("main", 3)], suspend=True),
    ),
    "the mending of one that had no size": (lambda: crew().group(size="many"), lambda it: it.group(size=2)),
    "an edit beside a conflict that it had": (
        lambda: crew().pod_spec(nodeSelector={"zone": "b"}),
        lambda it: it.labelled("a", "b"),
    ),
    "a class for pods that go by a WorkloadPriorityClass": (
        lambda: crew().labelled(K + "priority-class", "urgent"),
        lambda it: it.pod_spec(priorityClassName="high"),
    ),
    "growth under a gate, which seats bound": (seated, lambda it: it.spec(parallelism=9)),
    "a label on a running pod": (
        lambda: Scene.lone().admitted().take("start"),
        lambda it: it.labelled("a", "b"),
    ),
    "another queue for a gated pod": (Scene.lone, lambda it: it.labelled(K + "queue-name", "q")),
    "or for a job whose pods have no seat": (
        lambda: at_the_pod("whole"),
        lambda it: it.labelled("usher/queue-name", "q"),
    ),
    "leaving, where each pod is queued": (lambda: at_the_pod("each"), lambda it: it.metadata(labels={})),
    "or joining": (
        lambda: at_the_pod("each").metadata(labels={}),
        lambda it: it.labelled("usher/queue-name", "q"),
    ),
    "an edit of one that was unsuspended after its restore": (
        lambda: crew().evicted().take("stop").spec(suspend=False),
        lambda it: it.labelled("a", "b"),
    ),
}


@pytest.mark.parametrize(("job", "edit"), LET_THROUGH.values(), ids=list(LET_THROUGH))
def test_let_through(job, edit):
    assert reviewed(job(), edit) == (edit(job()).owner, [], [])


def unqueued(scene):
    return scene.metadata(labels={})


REFUSED = {
    "a selector that contradicts the flavor": (
        crew,
        lambda it: it.pod_spec(nodeSelector={"zone": "b"}),
        'conflict in pod set main: nodeSelector key zone is "b" (from template) '
        f'but "a" (from its admission). {STOP_FIRST}',
    ),
    "a class for its pods": (
        crew,
        lambda it: it.pod_spec(priorityClassName="high"),
        f"its priority class cannot change while it runs. {STOP_FIRST}",
    ),
    "a topology": (
        crew,
        lambda it: it.pod_metadata(annotations=RACK),
        f"the topology of pod set main cannot change while it runs. {STOP_FIRST}",
    ),
    "a count other than Kueue's or the one asked for": (
        partial,
        lambda it: it.spec(parallelism=5),
        f"its parallelism is Kueue's to set while it runs under partial admission. {STOP_FIRST}",
    ),
    "the loss of its record": (
        crew,
        lambda it: it.unrecorded(),
        "only Usher writes the annotations usher/applied. "
        "Leave them as they are: use kubectl apply or edit, not replace",
    ),
    "leaving its queue": (
        crew,
        unqueued,
        f"it cannot leave its queue while it runs. {STOP_FIRST}, or keep the label {K}queue-name",
    ),
    "a start by hand": (
        Scene,
        lambda it: it.spec(suspend=False),
        "only Usher may unsuspend it, once Kueue admits it. Leave spec.suspend at true: "
        "take the field out of the manifest that you apply, and do not use kubectl replace",
    ),
    "a template with no gate": (
        seated,
        lambda it: it.pod_spec(schedulingGates=None),
        "only Usher may remove the scheduling gate usher/admission. "
        "Keep it in the schedulingGates of main, and list it in your manifest if that replaces them",
    ),
    "gates that come with the label": (
        lambda: unqueued(Scene.gated(schedulingGates=[])),
        lambda it: it.pod_spec(**GATE).labelled("usher/queue-name", "main"),
        f"its pods lack the gate usher/admission. Create it again with the label usher/queue-name, {PRUNED}",
    ),
    "a pod's gate taken off": (
        Scene.lone,
        lambda it: it.spec(schedulingGates=[]),
        "only Usher may remove the scheduling gate usher/admission, once Kueue admits the job. "
        "`usher explain` says what the job waits for",
    ),
    "a pod that leaves": (
        Scene.lone,
        unqueued,
        f"a pod cannot leave its queue. Keep the label {K}queue-name, or create it again",
    ),
    "or changes its group while it runs": (
        lambda: Scene.lone().admitted().take("start"),
        lambda it: it.labelled(K + "pod-group-name", "other").annotated(K + "pod-group-total-count", "2"),
        f"the label {K}pod-group-name cannot change while the job runs. {STOP_FIRST}",
    ),
    "or joins late": (
        lambda: unqueued(Scene.lone({})),
        lambda it: it.labelled(K + "queue-name", "main"),
        f"a pod can be gated only at its creation. Create it again with the label {K}queue-name",
    ),
    "a job that leaves its gated pods": (
        lambda: at_the_pod("whole"),
        unqueued,
        "its pods would stay gated for ever. Keep its queue label, or create it again",
    ),
    "or joins with ungated ones": (
        lambda: unqueued(at_the_pod("whole")),
        lambda it: it.labelled("usher/queue-name", "main"),
        "the pods that it has were never gated. Create it again with its queue label",
    ),
    "or moves with seated ones": (
        lambda: at_the_pod("whole").seats("p"),
        lambda it: it.labelled("usher/queue-name", "q"),
        f"the label usher/queue-name cannot change while the job runs. {STOP_FIRST}",
    ),
}


@pytest.mark.parametrize(("job", "edit", "refusal"), REFUSED.values(), ids=list(REFUSED))
def test_refused(job, edit, refusal):
    assert reviewed(job(), edit)[2] == [refusal]


COPIED = {
    "a Job": (
        lambda: Scene(
            parallelism=6,
            annotations={K + "job-min-parallelism": "2"},
            pod={"nodeSelector": {"pool": "spot"}},
        ),
        {"counts": {"main": 4}},
    ),
    "a pod": (lambda: Scene.lone(BOTH_GATES), {}),
}


@pytest.mark.parametrize(("job", "how"), COPIED.values(), ids=list(COPIED))
def test_a_copy_of_a_started_job_is_as_that_was_created(job, how):
    started, original = job().admitted("spot", **how).take("start"), job().owner
    stored = patched(started.owner, hold(Change.of(started.kind, started.owner)))
    assert stored == original | {"metadata": original["metadata"] | {"generation": 2}}


def test_a_copy_of_a_stopped_job_keeps_a_selector_that_it_has_since():
    stopped = crew().evicted().take("stop").pod_spec(nodeSelector={"zone": "a"})
    assert (
        patched(stopped.owner, hold(Change.of(stopped.kind, stopped.owner)))["spec"] == stopped.owner["spec"]
    )


def test_a_pod_that_names_its_node_is_refused():
    refusal = "a pod that names its node cannot wait in a queue. Use a nodeSelector in place of nodeName"
    assert hold(Change.of(POD, Scene.lone({"nodeName": "n"}).owner)).refusals == [refusal]


def test_verdicts_add_up_and_make_a_parent_once():
    parent, child, other = (
        {"op": "add", "path": path, "value": value} for path, value in [("/a", {}), ("/a/b", 1), ("/c", {})]
    )
    both = Verdict([parent | {"value": {"x": 1}}, child], ["no"], ["mind"]) + Verdict(
        [parent, child, other], ["never"], ["heed"]
    )
    assert both == Verdict([parent | {"value": {"x": 1}}, child, other], ["no", "never"], ["mind", "heed"])
    assert [each.result for each in (both, Verdict([child]), Verdict(warnings=["mind"]))] == [
        "refused",
        "patched",
        "allowed",
    ]
    assert all([Verdict([child]), Verdict(refusals=["no"]), Verdict(warnings=["mind"]), not Verdict()])


@pytest.mark.parametrize("gates", [{}, GATE])
def test_a_new_pod_gets_both_gates_once(gates):
    pod = Scene.lone(gates).owner
    stored = patched(pod, hold(Change.of(POD, pod)))
    assert stored == Scene.lone(BOTH_GATES).owner
    assert not validate(Change.of(POD, stored))
