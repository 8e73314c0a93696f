import msgspec
import pytest

from worker.api.podset import pod_set_of
from worker.api.requests import Resources, covered


def asks(cpu=None, *, limits=None, sidecar=False, **others):
    requests = ({"cpu": cpu} if cpu else {}) | others
    return {"resources": {"requests": requests, "limits": limits}} | (
        {"restartPolicy": "Always"} if sidecar else {}
    )


TOTALS = {
    "nothing": ({"containers": [{}]}, {}),
    "containers add up": (
        {"containers": [asks("100m", memory="1Ki"), asks("200m")]},
        {"cpu": 0.3, "memory": 1024},
    ),
    "a limit is a request, where there is none": (
        {"containers": [asks("1", limits={"cpu": "2", "gpu": 1})]},
        {"cpu": 1, "gpu": 1},
    ),
    "init containers run in turn": (
        {"initContainers": [asks("3"), asks("2", memory="5")], "containers": [asks("1", memory="7")]},
        {"cpu": 3, "memory": 7},
    ),
    "a sidecar runs beside the containers": (
        {"initContainers": [asks("1", sidecar=True)], "containers": [asks("2")]},
        {"cpu": 3},
    ),
    "and beside later init containers": (
        {"initContainers": [asks("1", sidecar=True), asks("4")], "containers": [asks("2")]},
        {"cpu": 5},
    ),
    "but not earlier ones": (
        {"initContainers": [asks("4"), asks("1", sidecar=True)], "containers": [asks("2")]},
        {"cpu": 4},
    ),
    "the pod's own request wins": (
        asks("4") | {"containers": [asks("1", memory="7")]},
        {"cpu": 4, "memory": 7},
    ),
    "its limit counts only where no container asks": (
        asks(limits={"cpu": "4", "memory": "9"}) | {"containers": [asks("1")]},
        {"cpu": 1, "memory": 9},
    ),
    "claims are counted": ({"resourceClaims": [{"name": "a"}, {"name": "b"}]}, {"resourceClaims": 2}),
    "overhead is not, as no template shows it": ({"overhead": {"cpu": "1"}}, {}),
}


@pytest.mark.parametrize(("spec", "total"), TOTALS.values(), ids=list(TOTALS))
def test_what_a_pod_requests(spec, total):
    assert msgspec.convert(spec, Resources).total() == total


def read(entry=None, **spec):
    return pod_set_of({"template": {"spec": {"containers": [asks("1")]} | spec}} | (entry or {}))


def using(**claim):
    return [{"resources": {"requests": {"cpu": "1"}, "claims": [claim]}}]


def test_all_that_decides_quota_changes_the_size():
    specs = [
        {},
        {"containers": [asks("2")]},
        {"containers": [asks("1"), asks("1")]},
        {"containers": [asks("1", limits={"cpu": "2"})]},
        {"containers": using(name="a")},
        {"containers": using(name="b")},
        {"containers": using(name="a", request="x")},
        {"initContainers": [asks("1")]},
        {"initContainers": [asks("2")]},
        {"initContainers": [asks("1", sidecar=True)]},
        asks("1"),
        {"overhead": {"cpu": "1"}},
        {"runtimeClassName": "kata"},
        {"resourceClaims": [{"name": "a", "resourceClaimTemplateName": "x"}]},
        {"resourceClaims": [{"name": "a", "resourceClaimTemplateName": "y"}]},
        {"resourceClaims": [{"name": "a", "resourceClaimName": "x"}]},
    ]
    assert len({read(**spec).size for spec in specs}) == len(specs)


def test_another_spelling_does_not():
    empty = {
        "initContainers": [],
        "resources": {},
        "overhead": {},
        "runtimeClassName": "",
        "resourceClaims": [],
    }
    assert read(containers=[asks("1000m") | {"image": "x"}], **empty).size == read().size
    assert read(containers=using(name="a", request="")).size == read(containers=using(name="a")).size


def affinity(*values, **more):
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": list(values)}]} | more
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


def test_an_affinity_is_compared_as_go_would_store_it():
    assert read(affinity=affinity("a")).affinity != read(affinity=affinity("b")).affinity
    assert (
        read(affinity=affinity("a")).affinity == read(affinity=affinity("a", matchFields=[], new=1)).affinity
    )
    assert read(affinity={"nodeAffinity": {}, "podAffinity": {"weight": 1}}).affinity == read().affinity == ""


@pytest.mark.parametrize(
    ("request_", "asked"),
    [
        ({"required": "a"}, True),
        ({"preferred": "a"}, True),
        ({"unconstrained": False}, True),
        ({"podIndexLabel": "i"}, False),
    ],
)
def test_what_asks_for_a_topology(request_, asked):
    pod_set = read({"topologyRequest": request_})
    assert pod_set.asks_topology is asked
    assert pod_set.topology not in (read().topology, read({"topologyRequest": {"required": "b"}}).topology)
    assert pod_set.topology == read({"topologyRequest": request_ | {"podSetGroupName": ""}}).topology


@pytest.mark.parametrize(
    ("others", "enough"),
    [
        ([asks("1", memory="1"), asks(limits={"cpu": "1"})], True),
        ([asks("1", memory="1"), asks("999m")], False),
        ([asks("9")], False),
    ],
)
def test_whether_others_request_as_much(others, enough):
    assert covered(asks("2", limits={"cpu": "9", "memory": "1"}), others) is enough
