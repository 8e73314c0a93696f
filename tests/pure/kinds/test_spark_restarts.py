"""An Apache application that Usher stops runs again, and its own failures meet its user's policy."""

from copy import deepcopy

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pure.kinds.objects import APACHE, accepted, an_apache_app, seeded
from tests.spark.apache_status import RESTARTS_AFTER, entered, state_of, submitted, terminated_or_restarted
from worker.kinds.spark.restarts import STOPS

BOTH_ROLES = {"driver", "executor"}


def running(**config):
    return an_apache_app(
        entered(submitted(), "RunningHealthy"), applicationTolerations={"restartConfig": config}
    )


def config_of(app):
    return app["spec"]["applicationTolerations"]["restartConfig"]


def patched(app, ops):
    return jsonpatch.apply_patch(app, deepcopy(list(ops)))


def noted(app):
    app = patched(app, APACHE.adapter.before_deleting(app, BOTH_ROLES))
    assert APACHE.adapter.before_deleting(app, BOTH_ROLES) == []
    assert accepted(APACHE, app).due == ()
    return app


def ended(app, state, **how):
    return app | {"status": terminated_or_restarted(entered(app["status"], state), app["spec"], **how)}


def tidied(app):
    app = patched(app, accepted(APACHE, app).due)
    assert accepted(APACHE, app).due == ()
    return app


def restarts(app):
    return state_of(app["status"]) == "ScheduledToRestart"


def preempted(app, **how):
    app = ended(noted(app), "Failed", **how)
    assert restarts(app)
    return tidied(app)


def replaced(app, **config):
    """By its user's manifest, which has no status and no note."""
    new = an_apache_app(applicationTolerations={"restartConfig": config})
    return patched(new, APACHE.adapter.normalize(new, app).patch) | {"status": app["status"]}


configs = st.fixed_dictionaries(
    {},
    optional={
        "restartPolicy": st.sampled_from(list(RESTARTS_AFTER)),
        "maxRestartAttempts": st.integers(0, 4),
        "maxRestartOnFailure": st.integers(0, 3),
    },
)
endings = st.sampled_from(["preempted", "preempted", "Failed", "ExecutorsStartTimedOut", "Succeeded"])


@settings(seeded, max_examples=300)
@given(configs, st.lists(endings, max_size=10))
def test_it_ends_just_when_one_that_was_never_preempted_does(config, history):
    app = undisturbed = running(**config)
    for ending in history:
        if ending == "preempted":
            app = preempted(app)
        else:
            app, undisturbed = tidied(ended(app, ending)), ended(undisturbed, ending)
            assert restarts(app) == restarts(undisturbed)
            if not restarts(app):
                return
        assert replaced(app, **config) == app


@pytest.mark.parametrize("config", [{}, {"restartPolicy": "Never", "maxRestartOnFailure": 0}])
def test_with_no_restarts_of_its_own_it_gets_its_config_back(config):
    assert config_of(preempted(preempted(running(**config)))) == config


def test_a_worker_that_never_comes_back_has_granted_one_restart():
    app = ended(noted(running()), "Failed")
    assert restarts(app)
    assert not restarts(ended(app, "SchedulingFailure"))


def test_a_write_of_the_users_during_a_stop_does_not_make_it_final():
    app = noted(running(restartPolicy="Never"))
    assert replaced(app, restartPolicy="Never") == app
    with_no_webhook = app | {"spec": running(restartPolicy="Never")["spec"]}
    assert tidied(with_no_webhook) == app


def test_a_users_new_limit_counts_only_its_own_failures():
    app = replaced(preempted(preempted(running())), restartPolicy="OnFailure", maxRestartAttempts=1)
    app = tidied(ended(app, "Failed"))
    assert restarts(app)
    assert not restarts(ended(app, "Failed"))


def test_a_reset_of_the_counters_takes_back_what_was_added():
    config = {"restartPolicy": "OnFailure", "maxRestartAttempts": 2, "restartCounterResetMillis": 1000}
    app = preempted(preempted(running(**config)))
    assert config_of(app)["maxRestartAttempts"] == 4
    assert config_of(tidied(ended(app, "Failed", lasted_millis=1000))) == config


def test_an_attempt_that_ended_by_itself_is_not_spared():
    app = running()
    assert APACHE.adapter.before_deleting(app, {"executor"}) == []
    failed = app | {"status": entered(app["status"], "Failed")}
    assert APACHE.adapter.before_deleting(failed, BOTH_ROLES) == []


def test_a_copy_starts_with_its_users_config():
    config = {"restartPolicy": "OnFailure", "maxRestartAttempts": 1}
    copy = preempted(running(**config))
    copy["metadata"]["uid"] = "another"
    for stored in (patched(copy, APACHE.adapter.normalize(copy, None).patch), tidied(copy)):
        assert (config_of(stored), stored["metadata"]["annotations"]) == (config, {})


@pytest.mark.parametrize("text", ["", "{", "[]", '{"attempts": "all"}'])
def test_an_unreadable_note_does_not_make_a_stop_final(text):
    app = running()
    app["metadata"]["annotations"] = {STOPS: text}
    assert config_of(preempted(app)) == {}
