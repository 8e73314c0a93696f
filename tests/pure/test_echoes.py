"""A worker's memory of its own writes."""

from tests.pure.lifecycle.builders import Scene
from worker.api.names import Key
from worker.work import echoes

KEY = Key("jobs.batch", "ns", "job")


def test_snapshots_are_behind_until_they_show_every_write():
    scene, memory = Scene().without_workload(), echoes.Echoes()
    before = scene.observed()
    created = scene.take("create").observed()
    touched = scene.touched().observed()
    memory.expect(KEY, before, created)
    memory.expect(KEY, created, touched)
    assert [memory.outstanding(KEY, each) for each in (before, created, touched)] == [True, True, False]
    assert not memory.outstanding(KEY, before)


def test_what_a_later_write_removed_is_not_awaited():
    scene, memory = Scene().without_workload(), echoes.Echoes()
    before, created = scene.observed(), scene.take("create").observed()
    memory.expect(KEY, before, created)
    memory.expect(KEY, created, before)
    assert not memory.outstanding(KEY, before)


def test_a_later_job_of_that_name_awaits_nothing():
    scene, memory = Scene().without_workload(), echoes.Echoes()
    memory.expect(KEY, scene.observed(), scene.take("create").observed())
    assert not memory.outstanding(KEY, scene.without_workload().metadata(uid="owner-2").observed())


def test_the_oldest_key_is_forgotten_first(monkeypatch):
    monkeypatch.setattr(echoes, "REMEMBERED", 1)
    scene, memory, other = Scene().without_workload(), echoes.Echoes(), KEY._replace(name="other")
    before, created = scene.observed(), scene.take("create").observed()
    for key in (KEY, other):
        memory.expect(key, before, created)
    assert [memory.outstanding(key, before) for key in (KEY, other)] == [False, True]
