from datetime import UTC, datetime
from fractions import Fraction

import msgspec
import pytest

from tests.support.queues import a_cluster_queue, a_cohort, a_local_queue
from worker.api.quantity import parse_quantity
from worker.api.workload import workload_of
from worker.explain.queueing import queues as read
from worker.explain.queueing.amounts import quantities, quantity
from worker.explain.queueing.charging import Charging, Range, Rules
from worker.explain.queueing.demand import demand_of
from worker.explain.queueing.line import Line, Position
from worker.explain.queueing.shown import obstacles_of, quota_table, refusals_of, standing_fields, waited
from worker.explain.queueing.standing import Cluster

NOON = "2026-01-01T12:00:00Z"
LATER = "2026-01-01T13:00:00Z"
DEFAULTS = Rules()
GPU = "example.com/gpu"


def pods(count=1, name="main", requests={"cpu": "1"}, entry={}, **spec):  # noqa: B006
    spec.setdefault("containers", [{"name": "main", "resources": {"requests": requests}}])
    return {"name": name, "count": count, "template": {"spec": spec}, **entry}


def held(type_, status="True", at=NOON, **more):
    return {"type": type_, "status": status, "lastTransitionTime": at, **more}


def demand(*pod_sets, name="job", status={}, metadata={}, charging=None, **spec):  # noqa: B006
    obj = {
        "metadata": {"name": name, "namespace": "ml", "uid": name, "generation": 2, "creationTimestamp": NOON}
        | metadata,
        "spec": {"queueName": "main", "podSets": list(pod_sets) or [pods()], **spec},
        "status": status,
    }
    return demand_of(obj, workload_of(obj), charging or Charging(ranges=[]))


def holder(name, cpus, queue="q", status={}, **more):  # noqa: B006
    assignment = {"name": "main", "count": cpus, "flavors": {"cpu": "a"}, "resourceUsage": {"cpu": cpus}}
    admission = {"clusterQueue": queue, "podSetAssignments": [assignment]}
    status = {"admission": admission, "conditions": [held("QuotaReserved"), held("Admitted")], **status}
    return demand(pods(cpus), name=name, status=status, **more)


def refused(message, *pod_sets, **condition):
    return demand(
        *pod_sets, status={"conditions": [held("QuotaReserved", "False", message=message, **condition)]}
    )


def queue(name, cpu, used=0, **spec):
    reserved = [{"name": "a", "resources": [{"name": "cpu", "total": used}]}]
    return a_cluster_queue(name, {"a": {"cpu": cpu}}, **spec) | {"status": {"flavorsReservation": reserved}}


def cluster(*objects, flavors={}, rules=DEFAULTS, **sight):  # noqa: B006
    def of(kind, reader):
        return {each["metadata"]["name"]: reader(each) for each in objects if each["kind"] == kind}

    known = {
        "local": {("ml", "main"): read.local_queue_of(a_local_queue("main", "q"))},
        "cluster": of("ClusterQueue", read.cluster_queue_of),
        "cohorts": of("Cohort", read.cohort_of),
        "flavors": {
            name: read.node_flavor_of({"spec": spec}) for name, spec in ({"a": {}} | flavors).items()
        },
        "namespaces": {"ml": {"team": "ml"}},
        **dict.fromkeys(("all_local", "all_cluster", "all_cohorts"), True),
    }
    return Cluster(read.Queues(**known | sight), rules)


def standing(where, waiting, *others):
    return where.standing(waiting, Line([waiting, *others], where.queues))


@pytest.mark.parametrize(
    ("resource", "given", "canonical"),
    [
        ("cpu", "0.5", "500m"),
        ("cpu", "3000m", "3"),
        ("cpu", "2000", "2k"),
        ("cpu", "0.0001", "1m"),
        ("cpu", "0", "0"),
        ("memory", "1.5Gi", "1536Mi"),
        ("memory", "1e9", "1G"),
        ("memory", "64G", "64G"),
        ("memory", "1000Mi", "1000Mi"),
        (GPU, "1024", "1024"),
    ],
)
def test_quantities_are_canonical(resource, given, canonical):
    assert quantity(resource, parse_quantity(given)) == canonical


@pytest.mark.parametrize(
    ("objects", "free", "most"),
    [
        ([queue("q", 4, 3)], 1, 4),
        ([queue("q", 4, 6)], 0, 4),
        ([queue("q", 4, 1, cohortName="c"), queue("r", 6, 2, cohortName="c"), queue("s", 50)], 7, 10),
        ([queue("q", 4, 0, cohortName="c"), queue("r", 6, 9, cohortName="c")], 1, 10),
        ([queue("q", (4, 1), 2, cohortName="c"), queue("r", 6, cohortName="c")], 3, 5),
        ([queue("q", 4, cohortName="c"), queue("r", (6, None, 2), 5, cohortName="c")], 5, 6),
        ([queue("q", (4, None, 1), 1, cohortName="c"), queue("r", 0, 1, cohortName="c")], 2, 4),
        (
            [
                queue("q", 1, 1, cohortName="low"),
                a_cohort("low", {"a": {"cpu": (1, 3)}}, parentName="top"),
                a_cohort("top", {"a": {"cpu": 5}}),
                queue("r", 2, 6, cohortName="top"),
            ],
            2,
            5,
        ),
    ],
    ids=[
        "alone",
        "overfull",
        "cohort",
        "lent out",
        "borrowing limit",
        "their lending limit",
        "its own",
        "tree",
    ],
)
def test_what_a_queue_can_give(objects, free, most):
    where = cluster(*objects)
    supply = where.supplies(where.queues.cluster["q"])["a", "cpu"]
    assert (supply.free, supply.most) == (free, most)
    assert where.never(demand(pods(most))) is None
    assert f"(at most {most})" in where.never(demand(pods(most + 1))).cause


def requiring(*terms):
    terms = [
        {"matchExpressions": [{"key": key, "operator": op, "values": values}]} for key, op, *values in terms
    ]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


Q = queue("q", 4)
TWO = a_cluster_queue("q", {"a": {"cpu": 4}, "b": {"cpu": 4}})
ZONED = {"a": {"nodeLabels": {"zone": "a", "cores": "8"}}}
TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
TAINTED = {"a": {"nodeTaints": [TAINT]}}
RACKS = {"topologyRequest": {"required": "rack"}}
HUGE = (
    "couldn't assign flavors to pod set main: insufficient quota for cpu in flavor a, previously considered "
    "podsets requests (0) + current podset request (9) > maximum capacity (4)"
)
LIMITED = pods(containers=[{"resources": {"limits": {"cpu": 9}}}])
BLIND = cluster(local={}, all_local=False, all_cluster=False)
POOLS = frozenset({("a", "cpu"), ("b", "cpu"), ("c", GPU)})
CONFINED = cluster(local={("ml", "main"): read.LocalQueue("ml", "main", "q", pools=POOLS)}, all_cluster=False)
NEVER = [
    (cluster(Q), demand(queueName="mian"), "The nearest is main."),
    (cluster(local={}), refused("LocalQueue main doesn't exist"), "No other is in sight"),
    (cluster(), demand(), "ClusterQueue q, which does not exist"),
    (cluster(queue("q", 4, stopPolicy="HoldAndDrain")), demand(), "ClusterQueue q is stopped"),
    (cluster(Q | {"status": {"conditions": [held("Active", "False", message="No b.")]}}), demand(), "(No b)"),
    (cluster(queue("q", 4, cohortName="c"), a_cohort("c", parentName="c")), demand(), "form a cycle (c)"),
    (cluster(queue("q", 4, namespaceSelector={"matchLabels": {"team": "x"}})), demand(), "wants team=x"),
    (cluster(Q), demand(pods(requests={GPU: 1})), f"{GPU}, which ClusterQueue q does not cover"),
    (cluster(Q), demand(LIMITED), "9 cpu of flavor a"),
    (cluster(Q), demand(pods(9, entry={"minCount": 5})), "even at its fewest pods"),
    (cluster(TWO), demand(pods(5)), "of flavor a (at most 4) or 5 cpu of flavor b"),
    (cluster(TWO), demand(pods(3, "x"), pods(3, "y"), pods(2, "z")), "can ever give"),
    (cluster(a_cluster_queue("q", {"a": {"pods": 2}})), demand(pods(3, requests={})), "3 pods of flavor a"),
    (cluster(queue("q", (1, 1), cohortName="c"), all_cluster=False), demand(pods(3)), "give or borrow"),
    (cluster(Q, flavors=ZONED), demand(pods(nodeSelector={"zone": "b"})), "the job selects zone=b"),
    (cluster(Q, flavors=ZONED), demand(pods(affinity=requiring(("cores", "Gt", "8")))), "cores Gt (8)"),
    (cluster(Q, flavors=TAINTED), demand(pods(tolerations=[TAINT | {"value": "no"}])), "gpu=yes:NoSchedule"),
    (cluster(Q), demand(pods(entry=RACKS)), "has no topology"),
    (
        cluster(Q, flavors={"a": {"topologyName": "t"}}, topologies={"t": ("block",)}),
        demand(pods(entry=RACKS)),
        "level rack",
    ),
    (cluster(Q), demand(charging=Charging(ranges=[Range("Pod", min={"cpu": 2})])), "wants at least 2"),
    (BLIND, refused(f"{HUGE}, flavor b doesn't match node affinity"), "maximum capacity"),
    (CONFINED, refused(f"{HUGE}, flavor b doesn't match node affinity"), "flavor b doesn't match"),
    (BLIND, refused("ClusterQueue q is inactive"), "open this one"),
]


@pytest.mark.parametrize(("where", "waiting", "words"), NEVER, ids=[each[2] for each in NEVER])
def test_it_will_never_run(where, waiting, words):
    assert words in ". ".join(where.never(waiting))


STALE = {
    "metadata": {"name": "q", "generation": 2},
    "status": {"conditions": [held("Active", "False", observedGeneration=1)]},
}
MAY_RUN = {
    "a full queue": (cluster(queue("q", 4, 4)), demand(pods(4))),
    "sets on two flavors": (cluster(TWO), demand(pods(1, "x"), pods(4, "y"), pods(3, "z"))),
    "fewer pods": (cluster(Q), demand(pods(9, entry={"minCount": 4}))),
    "reclaimed pods": (
        cluster(Q),
        demand(pods(9), status={"reclaimablePods": [{"name": "main", "count": 5}]}),
    ),
    "an empty set": (cluster(Q), demand(pods(), pods(0, "idle", {GPU: 1}))),
    "a mended queue": (cluster(Q | STALE), demand()),
    "a mended cause": (cluster(Q), refused(HUGE)),
    "a cohort out of sight": (cluster(queue("q", 1, cohortName="c"), all_cohorts=False), demand(pods(99))),
    "a namespace out of sight": (
        cluster(queue("q", 4, namespaceSelector={"matchLabels": {"a": "b"}}), namespaces={}),
        demand(),
    ),
    "a configuration out of sight": (cluster(Q, rules=None), demand(pods(requests={GPU: 1}))),
    "LimitRanges out of sight": (cluster(Q), demand(LIMITED, charging=Charging())),
    "undeclared is ignored": (
        cluster(Q, rules=Rules(quota_check_strategy="IgnoreUndeclared")),
        demand(pods(requests={GPU: 1})),
    ),
    "a key of the nodes'": (cluster(Q, flavors=ZONED), demand(pods(nodeSelector={"disk": "ssd"}))),
    "another term": (
        cluster(Q, flavors=ZONED),
        demand(pods(affinity=requiring(("zone", "In", "b"), ("disk", "Exists")))),
    ),
    "it tolerates all": (cluster(Q, flavors=TAINTED), demand(pods(tolerations=[{"operator": "Exists"}]))),
    "the flavor tolerates": (cluster(Q, flavors={"a": TAINTED["a"] | {"tolerations": [TAINT]}}), demand()),
    "a soft taint": (
        cluster(Q, flavors={"a": {"nodeTaints": [TAINT | {"effect": "PreferNoSchedule"}]}}),
        demand(),
    ),
    "only topologies": (cluster(Q, flavors={"a": {"topologyName": "t"}}), demand()),
    "one flavor is only full": (
        BLIND,
        refused(f"{HUGE}, insufficient unused quota for cpu in flavor b, 1 more needed"),
    ),
    "Kueue spoke of some flavors": (CONFINED, refused(HUGE)),
    "Kueue may have spoken of some flavors": (BLIND, refused(HUGE, pods(9), pods(1, "other"))),
    "Kueue spoke of another spec": (BLIND, refused(HUGE, observedGeneration=1)),
    "Kueue spoke of the full size": (BLIND, refused(HUGE, pods(9, entry={"minCount": 1}))),
    "it has quota": (cluster(queue("q", 1, stopPolicy="Hold")), holder("job", 9)),
}


@pytest.mark.parametrize(("where", "waiting"), MAY_RUN.values(), ids=MAY_RUN)
def test_never_is_not_said_of_a_job_that_may_run(where, waiting):
    assert where.never(waiting) is None


def test_a_pod_is_charged_as_kueue_charges_it():
    rules = {
        "excludeResourcePrefixes": ["free.io"],
        "transformations": [
            {"input": "mig", "strategy": "Replace", "multiplyBy": "cards", "outputs": {"credit": "1.5"}},
            {"input": "cards", "outputs": {"credit": 1}},
        ],
    }
    ranges = [Range("Container", default_request={"cpu": "100m"})]
    charging = Charging(msgspec.convert(rules, Rules), ranges, {"vm": {"cpu": Fraction(1)}})
    spec = {
        "runtimeClassName": "vm",
        "initContainers": [{"restartPolicy": "Always"}, {"resources": {"requests": {"memory": "2Gi"}}}],
        "containers": [{"resources": {"limits": {"memory": "1Gi", "mig": 3, "cards": 2, "free.io/x": 1}}}],
    }
    charged = quantities(demand(pods(2, **spec), charging=charging).requests)
    assert charged == {"cards": "4", "cpu": "2400m", "credit": "22", "memory": "4Gi"}


@pytest.mark.parametrize(("generation", "cpu"), [(2, "7"), (1, "2")])
def test_kueues_count_stands_until_the_spec_changes(generation, cpu):
    status = {
        "resourceRequests": [{"name": "main", "resources": {"cpu": "7"}}],
        "conditions": [held("QuotaReserved", "False", reason="Pending", observedGeneration=generation)],
    }
    assert quantities(demand(pods(2), status=status).requests) == {"cpu": cpu}


def test_the_estimate_is_by_priority_then_age():
    def evicted(reason):
        return {"conditions": [held("Evicted", at=LATER, reason=reason)]}

    local = {(home, "main"): read.LocalQueue(home, "main", "q") for home in ("ml", "nlp")}
    waiting = [
        demand(name="a-retried", status=evicted("AdmissionCheck")),
        demand(name="preempted", status=evicted("Preempted")),
        demand(name="urgent", priority=5, metadata={"namespace": "nlp", "creationTimestamp": LATER}),
        demand(name="paused", active=False),
        demand(name="astray", queueName="absent"),
        demand(name="backing-off", status={"conditions": [held("Requeued", "False")]}),
        demand(name="on-hold", status={"conditions": [held("QuotaReserved", "False", reason="OnHold")]}),
        holder("running", 1),
    ]
    assert Line(waiting, read.Queues(local, all_local=True)).positions == {
        ("nlp", "urgent"): Position(1, 1, True),
        ("ml", "preempted"): Position(1, 2, True),
        ("ml", "a-retried"): Position(2, 3, True),
    }
    assert [each.waiting_since for each in waiting[:4]] == [LATER, LATER, LATER, None]


def test_the_holders_are_those_whose_end_would_help():
    where = cluster(
        queue("q", (4, 0), 3, cohortName="c"),
        queue("r", 1, 2, cohortName="c"),
        queue("s", 9, 9, cohortName="c"),
    )
    others = [
        holder("shrunk", 5, status={"reclaimablePods": [{"name": "main", "count": 4}]}),
        holder(
            "limited",
            2,
            priority=7,
            maximumExecutionTimeSeconds=3700,
            status={"accumulatedPastExecutionTimeSeconds": 100},
        ),
        holder("loan", 2, "r"),
        holder("within-its-own", 9, "s"),
    ]
    found = standing(where, demand(), *others)
    assert obstacles_of(found) == ["It is short of 1 cpu in flavor a."]
    assert [(*each.values(),) for each in standing_fields(found)["holders"]] == [
        ("ml", "limited", 7, LATER),
        ("ml", "loan", 0, None),
        ("ml", "shrunk", 0, None),
    ]


def test_a_job_that_fits_is_short_of_nothing():
    assert obstacles_of(standing(cluster(TWO), demand(pods(3, "x"), pods(3, "y")))) == []
    strict = cluster(queue("q", 4, queueingStrategy="StrictFIFO"))
    (note,) = obstacles_of(standing(strict, demand(), demand(name="first", priority=1)))
    assert note.startswith("1 must start before it")


def test_why_a_flavor_does_not_fit_is_said_once():
    both = a_cluster_queue("q", {name: {"cpu": 4, GPU: 1} for name in "ab"})
    found = standing(cluster(both, flavors=TAINTED), demand(pods(2, requests={"cpu": 1, GPU: 1})))
    assert [row[-1] for row in quota_table(found)[1:]] == ["does not fit", "does not fit", "-", "1"]
    assert refusals_of(found) == [
        "Flavor a has the taint gpu=yes:NoSchedule, which the job does not tolerate."
    ]


def test_a_slice_asks_for_the_difference_in_the_same_flavor():
    full = TWO | {"status": queue("q", 4, 3)["status"]}
    annotations = {
        "kueue.x-k8s.io/workload-slice-replacement-for": "ml/old",
        "kueue.x-k8s.io/elastic-job": "true",
    }
    found = standing(cluster(full), demand(pods(4), metadata={"annotations": annotations}), holder("old", 2))
    assert [(row.flavor, row.asked, row.short) for row in found.quota] == [("a", 2, 1)]
    assert (found.holders, found.never) == ([], None)


@pytest.mark.parametrize(("now", "text"), [((1, 11), "0s"), ((1, 12, 1, 5), "1m 5s"), ((3, 12, 59), "2d 0h")])
def test_time_waited(now, text):
    assert waited(NOON, datetime(2026, 1, *now, tzinfo=UTC)) == text
