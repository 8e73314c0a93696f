"""`usher explain` never disagrees with a worker, in any state that a schedule passes through.

Its next step must be the one that `decide` gives on a worker's own reading. Its state must be one that the
table here allows for that step, and must be true of the objects.
"""

import asyncio
import itertools
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from tests.simulation.api_server import NAMESPACE
from tests.simulation.clock import EPOCH
from tests.simulation.kueue import holds_quota
from tests.simulation.safety import has_failed
from tests.simulation.schedules import run_schedule, shape_of
from tests.simulation.shapes import ROLE_LABEL, is_gated, is_kept, is_over, is_suspended, owner_uid
from tests.simulation.test_races import edit_flavors_and_keep, race
from worker.api import keys
from worker.api.names import Key
from worker.api.pointer import dig
from worker.api.workload import flavor_of, workload_of
from worker.explain import merge, observed
from worker.explain.files import Saved
from worker.explain.gather import gather
from worker.explain.model import explanation_of
from worker.explain.sources import FileSource, Type
from worker.explain.target import Target
from worker.explain.wording import Wording
from worker.kube.catalog import Served
from worker.kube.resources import EVENTS, FLAVORS, PODS, WORKLOADS
from worker.lifecycle.table import decide
from worker.sandbox.status import is_true
from worker.sources import units_of
from worker.unit.steps import Stuck, Wait
from worker.unit.unit import Observed, References

QUEUED = {"waiting-for-quota", "waiting-for-checks", "evicted", "deactivated"}
ENDED = {"finished", "failed"}
# A job may be stopped, or lose its Workload, from any state. It is not said to run, or to be about to.
STOPPING = QUEUED | ENDED | {"not-queued", "no-workload"}
ALLOWED = {
    "gone": ENDED,
    "finished": ENDED,
    "not queued": {"not-queued"},
    "failed": {"failed"},
    "pods stopping": STOPPING,
    "pods left running": {"running"},
    "quota": QUEUED - {"waiting-for-checks"},
    "checks": {"waiting-for-checks", "deactivated"},
    "no pods yet": {"starting", "stuck"},
    "running": {"running"},
    "RestartBackoff": {"stuck"},
    "create": {"no-workload"},
    "update": QUEUED,
    **dict.fromkeys(["record", "pods_ready", "reclaim", "tidy"], QUEUED | {"starting", "running"}),
    **dict.fromkeys(["start", "seat"], frozenset({"starting", "running"})),
    "reapply": {"running"},
    "clear_start_time": STOPPING | {"starting"},
    **dict.fromkeys(["stop", "restore", "fence", "delete", "remove_finalizer"], STOPPING),
    "release": {"evicted", "deactivated", "not-queued"},
    "fail": {"failed", "not-queued"},
    "report": {"failed", "not-queued", "no-workload"},
    "finish": {"finished", "no-workload", "not-queued"},
}


class Moment:
    """The API server just after one write. It answers a worker's reads."""

    def __init__(self, world, objects, revision):
        self.shape, self._objects = world.shape, objects
        self.now = datetime.fromtimestamp(EPOCH + world.times[revision], UTC)

    def all(self, resource):
        return [obj for (its, _), obj in sorted(self._objects.items()) if its == resource]

    async def get_served(self, resource, namespace, name):
        return self._objects.get((resource, name))

    get = get_metadata = get_served

    async def resource_of(self, api_version, kind):
        return self.shape.resource

    async def pages(self, resource, namespace, *, labels, fields=""):
        key, _, value = labels.partition("=")
        yield {"items": [obj for obj in self.all(resource) if obj["metadata"]["labels"].get(key) == value]}

    async def workers_step(self, name, workloads):
        resource, kind = self.shape.resource, self.shape.kind
        flavors = {each["metadata"]["name"]: flavor_of(each) for each in self.all(FLAVORS)}
        before = Observed(
            *(kind, resource.api_version, resource.kind, self.now, False, None),
            workloads=tuple(map(workload_of, workloads)),
            references=References(flavors, confirmed=True),
        )
        reader = units_of(Served(kind, resource)).reader(self, {}, Key(kind.resource, NAMESPACE, name))
        return decide(await reader.observe(before), reader.binding)

    async def explanation(self, name):
        resource = self.shape.resource
        source = _Whole(resource, self._objects.values())
        kinds = {resource.name: self.shape.kind}
        return explanation_of(await gather(source, kinds, NAMESPACE, Target(resource.name, name), self.now))


class _Whole(FileSource):
    complete = True

    def __init__(self, owners, objects):
        super().__init__(SimpleNamespace(readable=[Saved(obj, "", 0) for obj in objects]))
        self._types[Type(owners)] = None


def moments(world):
    """Each with the name of the owner that the write was about."""
    objects = {}
    for change in world.server.history:
        metadata = change.obj["metadata"]
        if change.resource == EVENTS:
            continue
        objects[change.resource, metadata["name"]] = change.new
        objects = {key: obj for key, obj in objects.items() if obj}
        if change.resource != FLAVORS:
            name = metadata.get("ownerReferences", [metadata])[0]["name"]
            yield Moment(world, objects, change.revision), name, change.revision


def true_states(moment, owner, workload):
    """What each state claims of the objects themselves."""
    admitted = holds_quota(workload) and is_true(workload, "Admitted")
    seated = dig(owner, "metadata", "annotations", keys.SEATS)
    let_run = bool(owner) and (seated or is_suspended(owner) is False or dig(owner, "status", "active"))
    queued = dig(owner, "metadata", "labels", moment.shape.kind.queue_label)
    claims = {
        "failed": has_failed(workload) or admitted,
        "stuck": admitted,
        "evicted": workload
        and (
            holds_quota(workload)
            or is_true(workload, "Evicted")
            or "deletionTimestamp" in workload["metadata"]
        ),
        "deactivated": workload and not workload["spec"]["active"],
        "waiting-for-checks": holds_quota(workload) and not admitted,
        "waiting-for-quota": workload and not holds_quota(workload),
        "starting": admitted and not is_true(workload, "Evicted") and not is_over(owner),
        "running": let_run
        and (is_kept(owner) or (admitted and not is_true(workload, "Evicted") and not is_over(owner))),
        "finished": is_over(owner) or is_true(workload or {}, "Finished"),
        "no-workload": not holds_quota(workload),
        "not-queued": not queued,
    }
    return {state for state, holds in claims.items() if holds}


def check_values(moment, owner, answer):
    """The selector shown for a running job is the one that its pods have, whatever the flavors say now."""
    shown = {
        pod_set.name: {
            each.key: each.value
            for each in pod_set.values
            if each.field == "nodeSelector" and not each.conflict
        }
        for pod_set in answer.pod_sets
    }
    if not moment.shape.gated:
        assert shown["main"] == owner["spec"]["template"]["spec"]["nodeSelector"]
    for pod in moment.all(PODS):
        if owner_uid(pod) == owner["metadata"]["uid"] and not (
            is_gated(pod) or "deletionTimestamp" in pod["metadata"]
        ):
            assert shown[pod["metadata"]["labels"][ROLE_LABEL]]["rack"] == pod["spec"]["nodeSelector"]["rack"]


async def check(moment, name):
    """Gives the step that was checked."""
    owner = await moment.get_served(moment.shape.resource, NAMESPACE, name)
    workloads = [
        each for each in moment.all(WORKLOADS) if each["metadata"]["ownerReferences"][0]["name"] == name
    ]
    # `explain` looks no further once it has a job's Workload, so as not to list them all.
    if len(workloads) > 1 or not (owner or workloads):
        return "skipped"
    step, answer = await moment.workers_step(name, workloads), await moment.explanation(name)
    expected = str(step.reason) if isinstance(step, Wait | Stuck) else step.name
    assert (answer.next_step.reason or answer.next_step.name) == expected, answer.summary

    own = [each for each in workloads if not owner or owner_uid(each) == owner["metadata"]["uid"]]
    possible = true_states(moment, owner, next(iter(own), None)) & ALLOWED[expected]
    assert answer.state in possible, f"{expected}: {answer.summary}"
    if expected == "running":
        check_values(moment, owner, answer)
    return expected


def first_seeds(count):
    """Of the owners that have their own templates and labels, which is all that `Moment` can serve."""
    told = (seed for seed in itertools.count() if shape_of(seed) in ("job", "training", "session", "cluster"))
    return itertools.islice(told, count)


def check_schedules(seeds):
    async def check_all(world):
        for moment, name, revision in moments(world):
            try:
                checked[await check(moment, name)] += 1
            except AssertionError as error:
                raise AssertionError(f"seed {world.seed}, after write #{revision}: {error}") from error

    checked = Counter()
    # Few schedules let an owner run for long enough to meet these.
    steered = race(edit_flavors_and_keep, "cluster", seeds=1)
    for world in itertools.chain(steered, map(run_schedule, seeds)):
        asyncio.run(check_all(world))
    print(f"{checked.total()} states: {dict(checked)}")
    return checked


@pytest.mark.timeout(600)
def test_explain_agrees_with_the_workers_after_every_write():
    checked = check_schedules(first_seeds(36))
    assert len(checked.keys() & ALLOWED.keys()) >= 20


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_and_so_it_does_in_600_schedules():
    assert check_schedules(first_seeds(600)).keys() >= ALLOWED.keys() - {"RestartBackoff"}


async def _no_pages(*_, **__):
    yield {"items": []}


@pytest.mark.parametrize(
    ("where", "name", "drift"),
    [
        (observed._Reader, "pages", _no_pages),
        (Wording, "_stopping", lambda self: self._admitted("running", "runs.")),
        (Wording, "_runs", lambda self: True),
        (merge, "_with_origins", lambda name, given, today: today),
    ],
    ids=[
        "it reads no pods",
        "a stop is called running",
        "admitted is called running",
        "it shows today's flavors",
    ],
)
def test_a_drift_is_found(monkeypatch, where, name, drift):
    monkeypatch.setattr(where, name, drift)
    with pytest.raises(AssertionError, match=r"^seed \d+, after write") as found:
        check_schedules(first_seeds(200))
    print(str(found.value).partition("\n")[0])
