"""How Apache's operator, at 1.0.0, moves an application's status. It shares no code with Usher."""

FIRST_ATTEMPT = {
    "id": 0,
    "restartCounter": 0,
    "failureRestartCounter": 0,
    "schedulingFailureRestartCounter": 0,
}
INFRASTRUCTURE_FAILURES = {"DriverStartTimedOut", "ExecutorsStartTimedOut", "SchedulingFailure"}
FAILURES = INFRASTRUCTURE_FAILURES | {"DriverEvicted", "Failed", "DriverReadyTimedOut"}
RESTARTS_AFTER = {
    "Never": set(),
    "OnInfrastructureFailure": INFRASTRUCTURE_FAILURES,
    "OnFailure": FAILURES,
    "Always": FAILURES | {"Succeeded"},
}


def submitted():
    return entered({"currentAttemptSummary": {"attemptInfo": FIRST_ATTEMPT}}, "Submitted")


def state_of(status):
    return status["currentState"]["currentStateSummary"]


def attempt_of(status):
    return status["currentAttemptSummary"]["attemptInfo"]


def entered(status, name):
    history, state = status.get("stateTransitionHistory", {}), {"currentStateSummary": name}
    return status | {"currentState": state, "stateTransitionHistory": history | {str(len(history)): state}}


def terminated_or_restarted(status, spec, *, lasted_millis=0):
    """For an attempt that has ended. The config is read now, and not when the attempt began."""
    config = spec.get("applicationTolerations", {}).get("restartConfig", {})
    ended, last = state_of(status), attempt_of(status)
    if ended not in RESTARTS_AFTER[config.get("restartPolicy", "Never")]:
        return entered(status, "ResourceReleased")
    reset = 0 <= config.get("restartCounterResetMillis", -1) <= lasted_millis

    def in_a_row(counter, states):
        return last[counter] + 1 if ended in states and not reset else 0

    following = {
        "id": last["id"] + 1,
        "restartCounter": 1 if reset else last["restartCounter"] + 1,
        "failureRestartCounter": in_a_row("failureRestartCounter", FAILURES),
        "schedulingFailureRestartCounter": in_a_row("schedulingFailureRestartCounter", {"SchedulingFailure"}),
    }
    limits = {"restartCounter": config.get("maxRestartAttempts", 3)}
    if ended == "SchedulingFailure" and "maxRestartOnSchedulingFailure" in config:
        limits["schedulingFailureRestartCounter"] = config["maxRestartOnSchedulingFailure"]
    elif ended in FAILURES and "maxRestartOnFailure" in config:
        limits["failureRestartCounter"] = config["maxRestartOnFailure"]
    if any(following[counter] > most for counter, most in limits.items()):
        return entered(status, "ResourceReleased")
    return entered(status | {"currentAttemptSummary": {"attemptInfo": following}}, "ScheduledToRestart")
