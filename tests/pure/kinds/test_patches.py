"""Sites, proved by applying their patches: restore undoes the merge, and the gate can be put in place."""

import jsonpatch
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.pure.kinds import objects
from tests.pure.kinds.objects import a_template, accepted, an_owner, seeded
from worker.api import keys
from worker.api.placement import Placement, Toleration, placement_of
from worker.api.podset import pod_set_of
from worker.podset.info import TEMPLATE, Origin, PodSetInfo
from worker.podset.resolve import merge_into
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.site import with_parents

# Few keys, so that the routes to a pod often meet.
maps = st.dictionaries(st.sampled_from(["a", "b", "c/d"]), st.sampled_from(["1", "1", "1", "2"]), max_size=2)
tolerations = st.lists(
    st.sampled_from([{"key": "a"}, {"key": "a", "operator": "Equal"}, {"key": "b"}]), max_size=2
)


def some(**fields):
    return st.fixed_dictionaries({}, optional=fields)


templates = st.builds(
    lambda metadata, spec: a_template(metadata=metadata, **spec),
    some(labels=maps, annotations=maps),
    some(nodeSelector=maps, tolerations=tolerations, schedulingGates=st.just([{"name": "own"}])),
)
additions = st.builds(
    Placement,
    maps.map(lambda labels: labels | {keys.POD_SET: "set"}),
    maps,
    maps.map(lambda selector: selector | {"zone": "x"}),
    st.sampled_from([(), (Toleration("a"),), (Toleration("b"), Toleration("spot"))]),
    st.sampled_from([(), (keys.TOPOLOGY_GATE,)]),
)
ray_specs = st.builds(
    lambda head, worker, labels: objects.a_ray_spec(
        objects.a_group(template=worker, labels=labels), head=head
    ),
    templates,
    templates,
    maps,
)
confs = st.dictionaries(
    st.sampled_from(
        ["node.selector.a", "driver.node.selector.b", "driver.label.a", "executor.annotation.b"]
    ).map("spark.kubernetes.{}".format),
    st.sampled_from("12"),
)
roles = some(
    labels=maps,
    annotations=maps,
    nodeSelector=maps,
    tolerations=tolerations,
    template=templates | st.just({}),
)
SUSPENDED = {
    objects.JOB: templates.map(lambda template: an_owner({"template": template})),
    objects.JOBSET: st.tuples(templates, templates).map(
        lambda pair: an_owner({"replicatedJobs": list(map(objects.a_replicated_job, "ab", pair))})
    ),
    objects.PYTORCH: templates.map(
        lambda each: an_owner({"pytorchReplicaSpecs": {"Worker": {"template": each}}})
    ),
    **{
        objects.KINDS[f"{plural}.kubeflow.org"]: templates.map(
            lambda each, field=field, role=role: an_owner(
                {f"{field}ReplicaSpecs": {role: {"template": each}}}
            )
        )
        for plural, field, role in [
            ("tfjobs", "tf", "PS"),
            ("xgboostjobs", "xgb", "Master"),
            ("jaxjobs", "jax", "Worker"),
            ("paddlejobs", "paddle", "Worker"),
            ("mpijobs", "mpi", "Launcher"),
        ]
    },
    objects.SANDBOX: templates.map(lambda template: an_owner({"podTemplate": template})),
    objects.RAY_SERVICE: ray_specs.map(lambda cluster: an_owner({"rayClusterConfig": cluster})),
    objects.RAY_CLUSTER: ray_specs.map(an_owner),
    objects.RAY_JOB: st.builds(
        lambda cluster, spec: objects.a_ray_job(cluster, **spec),
        ray_specs,
        some(submitterPodTemplate=templates),
    ),
    objects.KUBEFLOW: st.builds(
        lambda spec, labels: an_owner(objects.a_kubeflow_app(**spec)["spec"], labels=labels),
        some(driver=roles, executor=roles, nodeSelector=maps, sparkConf=confs),
        maps,
    ),
}
GATED = {
    objects.APACHE: some(sparkConf=confs, driverSpec=some(podTemplateSpec=templates | st.just({}))).map(
        an_owner
    ),
    objects.SPARK_CLUSTER: st.tuples(templates, templates).map(lambda pair: a_sized_cluster(*pair)),
}


def a_sized_cluster(master, worker):
    sized = {"resources": {"requests": {"cpu": "1"}}}
    return an_owner(
        {
            f"{role}Spec": {"statefulSetSpec": {"template": each | {"spec": each.get("spec", {}) | sized}}}
            for role, each in (("master", master), ("worker", worker))
        }
    )


def placed(kind, obj, placements):
    """The owner after a start or a restore, written as the lifecycle writes them."""
    owner = accepted(kind, obj)
    ops = list(owner.prepare)
    for site, pod_set, wanted in zip(owner.sites, owner.pod_sets, placements, strict=True):
        ops += site.writes(pod_set.placement, wanted)
    return jsonpatch.apply_patch(stored(obj), stored(with_parents(owner.sites, ops)))


def stored(value):
    """With no part shared, as after a trip through JSON."""
    return msgspec.json.decode(msgspec.json.encode(value))


def placements_of(kind, obj):
    return [pod_set.placement for pod_set in accepted(kind, obj).pod_sets]


def merged(placement, added):
    """Where the two conflict, the owner's value stays."""
    return merge_into(placement, TEMPLATE, PodSetInfo.of("set", 1, added, Origin("flavor", "f")))[0].placement


def test_every_built_in_kind_whose_templates_get_the_hold_is_covered():
    at_the_pod = {
        kind for kind in objects.KINDS.values() if kind.declaration.hold.pod_gate or kind.resource == "pods"
    }
    written_elsewhere = {kind for kind in objects.KINDS.values() if kind.declaration.write_at}
    assert {*SUSPENDED, *GATED} == set(objects.KINDS.values()) - at_the_pod - written_elsewhere


@pytest.mark.parametrize("kind", SUSPENDED, ids=lambda kind: kind.resource)
@seeded
@given(data=st.data())
def test_restore_undoes_the_merge(kind, data):
    obj = data.draw(SUSPENDED[kind])
    entries = accepted(kind, obj).details.entries
    original = [pod_set_of(entry).placement for entry in stored(entries)]
    for added in (data.draw(additions), data.draw(additions)):
        wanted = [merged(placement, added) for placement in original]
        obj = placed(kind, obj, wanted)
        assert placements_of(kind, obj) == wanted
        obj = placed(kind, obj, original)
        assert accepted(kind, obj).details.entries == entries
        assert "zone" not in str(obj)


@pytest.mark.parametrize("kind", GATED, ids=lambda kind: kind.resource)
@seeded
@given(data=st.data())
def test_the_gate_goes_in_and_changes_nothing_else(kind, data):
    obj = data.draw(GATED[kind])
    drafts, ops = kind.drafts(obj), []
    for draft in drafts:
        before = placement_of(draft.template)
        ops += draft.site.writes(before, replace(before, gates=(*before.gates, keys.ADMISSION_GATE)))
    gated = jsonpatch.apply_patch(stored(obj), stored(with_parents([draft.site for draft in drafts], ops)))
    assert accepted(kind, gated).pod_sets == kind.read(obj).pod_sets


def start_and_restore(kind, obj, between=lambda started: None):
    original = placements_of(kind, obj)
    added = Placement({"from": "check"}, node_selector={"zone": "x"})
    started = placed(kind, obj, [merged(placement, added) for placement in original])
    between(started)
    return started, placed(kind, started, original)


def test_kubeflows_shared_selector_moves_into_both_roles_for_good():
    app = objects.a_kubeflow_app(nodeSelector={"disk": "ssd"})
    started, restored = start_and_restore(objects.KUBEFLOW, app)
    for stage, want in ((started, {"disk": "ssd", "zone": "x"}), (restored, {"disk": "ssd"})):
        assert "nodeSelector" not in stage["spec"]
        assert [stage["spec"][role]["nodeSelector"] for role in ("driver", "executor")] == [want, want]


def test_kubeflows_admission_is_where_kueue_would_take_it_out():
    started, _ = start_and_restore(objects.KUBEFLOW, objects.a_kubeflow_app())
    in_a_role = {"labels": {"from": "check"}, "nodeSelector": {"zone": "x"}}
    assert started["spec"]["driver"] == started["spec"]["executor"] == in_a_role


@pytest.mark.parametrize("restored", [False, True])
@pytest.mark.parametrize(
    ("again", "accepted"),
    [({"disk": "ssd", "os": "a"}, True), ({"disk": "hdd", "os": "a"}, False), ({"disk": "ssd"}, False)],
)
def test_kubeflows_shared_selector_may_be_applied_again_but_not_edited(again, accepted, restored):
    app = objects.a_kubeflow_app(nodeSelector={"disk": "ssd", "os": "a"})
    old = start_and_restore(objects.KUBEFLOW, app)[restored]
    given = dict.fromkeys(("driver", "executor"), AppliedPodSet(1, Placement(node_selector={"zone": "x"})))
    old["metadata"]["annotations"] = {keys.APPLIED: Applied("it", "", given, restored=restored).encode()}
    new, adapter = old | {"spec": old["spec"] | {"nodeSelector": again}}, objects.KUBEFLOW.adapter
    mutated = jsonpatch.apply_patch(new, adapter.normalize(new, old).patch)
    assert (mutated == old, not adapter.flaws(mutated)) == (accepted, accepted)


def test_an_admission_in_kubeflows_own_fields_is_taken_out_of_them():
    """As Kueue writes it."""
    role = {"annotations": {keys.WORKLOAD: "it"}, "nodeSelector": {"disk": "ssd", "zone": "x"}}
    app = objects.a_kubeflow_app(driver=role, executor=role)
    restored = placed(objects.KUBEFLOW, app, [Placement(node_selector={"disk": "ssd"})] * 2)
    assert restored["spec"]["driver"] == restored["spec"]["executor"] == {"nodeSelector": {"disk": "ssd"}}


def test_a_label_that_spark_fills_in_stays_in_the_application():
    app = objects.a_kubeflow_app(executor={"labels": {"id": "{{EXECUTOR_ID}}"}})
    started, restored = start_and_restore(objects.KUBEFLOW, app)
    assert started["spec"]["executor"]["labels"] == {"id": "{{EXECUTOR_ID}}", "from": "check"}
    assert restored == app


def test_an_applications_own_label_that_changes_while_it_runs_is_not_pinned_by_the_restore():
    app = an_owner(objects.a_kubeflow_app()["spec"], labels={"release": "1"})
    _, restored = start_and_restore(
        objects.KUBEFLOW, app, lambda it: it["metadata"]["labels"].update(release="2")
    )
    assert [each.labels for each in placements_of(objects.KUBEFLOW, restored)] == [{"release": "2"}] * 2
    assert "release" not in str(restored["spec"])


def test_a_jobs_controller_labels_survive():
    job = an_owner({"template": a_template(metadata={"labels": {"job-name": "it", "controller-uid": "u"}})})
    started, restored = start_and_restore(objects.JOB, job)
    assert set(started["spec"]["template"]["metadata"]["labels"]) == {"job-name", "controller-uid", "from"}
    assert restored == job


@pytest.mark.parametrize("kind", [objects.KUBEFLOW, objects.APACHE], ids=lambda kind: kind.resource)
def test_what_is_kept_of_a_spark_application_holds_no_conf_image_or_env(kind):
    container = {"name": "c", "image": "hunter2", "env": [{"name": "KEY", "value": "hunter2"}]}
    template = {"spec": objects.GATED["spec"] | {"containers": [container]}}
    app = objects.an_apache_app(
        sparkConf={"spark.hadoop.fs.s3a.secret.key": "hunter2"},
        nodeSelector={"disk": "ssd"},
        driver={"template": template, "sidecars": [container]},
        driverSpec={"podTemplateSpec": template},
    )
    assert b"hunter2" not in msgspec.json.encode(replace(accepted(kind, app), details=None))
