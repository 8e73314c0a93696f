"""When to look at a key again. Nothing is dropped after some number of tries."""

import random

from worker.stream.passes import Backoff, View

FIRST_DELAY = 0.5
LONGEST_RECHECK = 10
LONGEST_RETRY = 60
REJECTED = "rejected"
REJECTED_SECONDS = 300


def recheck(view: View, reason: str) -> Backoff:
    return _next(view, reason, LONGEST_RECHECK, 0, stuck=False)


def within(view: View, reason: str, seconds: float) -> Backoff:
    return _next(view, reason, seconds, 0, stuck=False)


def stuck(view: View, reason: str, at_least: float = 0) -> Backoff:
    return _next(view, reason, LONGEST_RETRY, at_least, stuck=True)


def rejected_for_long(view: View) -> bool:
    backoff = view.backoff
    return backoff is not None and backoff.reason == REJECTED and view.now - backoff.since >= REJECTED_SECONDS


def until_it_has_lasted(view: View, reason: str, seconds: float) -> Backoff:
    """One look, that long after the first pass that gave this reason. A delay of 0 means that it is time."""
    since = view.backoff.since if view.backoff and view.backoff.reason == reason else view.now
    return Backoff(reason, 1, since, max(since + seconds - view.now, 0), stuck=False)


def _next(view: View, reason: str, longest: float, at_least: float, *, stuck: bool) -> Backoff:
    same = view.backoff if view.backoff and view.backoff.reason == reason else None
    attempts = same.attempts + 1 if same else 1
    delay = min(FIRST_DELAY * 2.0 ** min(attempts - 1, 10), longest) * random.uniform(0.75, 1)
    return Backoff(reason, attempts, same.since if same else view.now, max(delay, at_least), stuck)
