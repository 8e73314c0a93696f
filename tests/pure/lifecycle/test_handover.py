"""Jobs that Kueue started with its topology feature off, whose templates do not name their Workload."""

from tests.pure.lifecycle.builders import K, Scene, a_template


def started_by_kueue():
    return Scene().running().unrecorded().pod_metadata(annotations={K + "workload": None})


def test_another_size_is_honoured():
    scene = started_by_kueue().workload_pod_set(template=a_template("2"))
    assert scene.take("record").next() == started_by_kueue().take("record").next()
    assert scene.owner["spec"]["suspend"] is False


def test_a_flavor_that_was_edited_since_stops_nothing():
    assert started_by_kueue().pod_spec(nodeSelector={"zone": "old"}).next() == "record"


def test_an_eviction_before_the_record_takes_the_flavor_out():
    assert "nodeSelector" not in started_by_kueue().evicted().stopped().template["spec"]
