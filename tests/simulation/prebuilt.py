"""Owners that name a prebuilt Workload, and the user who keeps making one for each."""

from contextlib import suppress

from tests.simulation.api_server import Refused
from tests.simulation.shapes import Cluster, Job, Training, a_template, is_over, owner_uid
from tests.simulation.users import USER, User
from tests.simulation.work import deletes
from worker.api import keys
from worker.kube.resources import WORKLOADS
from worker.sandbox.objects import QUEUE, an_object
from worker.sandbox.status import condition, is_true

# Usher carries no edit over to a prebuilt Workload.
NOT_OWED = ("its Workload has missed an edit", "its Workload asks for other counts")


def _naming(shape):
    class Naming(shape):
        def new(self, name):
            owner = super().new(name)
            owner["metadata"].setdefault("annotations", {})[keys.PREBUILT_WORKLOAD] = f"for-{name}"
            return owner

    return Naming()


PREBUILT_SHAPES = {f"prebuilt {shape.__name__.lower()}": _naming(shape) for shape in (Job, Training, Cluster)}


class PrebuildingUser(User):
    """Makes the Workload again, for the owner as it is then, a while after it has gone or is finished."""

    ACTS = tuple(act for act in User.ACTS if act != "toggle_queued")

    def __init__(self, world, name):
        super().__init__(world, name)
        self._server.observers.append(self._changed)

    @property
    def workload(self):
        """Kueue admits it, adopted or not."""
        return self._server.find(WORKLOADS, f"for-{self._name}")

    def _changed(self, change):
        if change.resource == WORKLOADS and change.author.is_usher:
            self._check(change)
        if change.resource in (WORKLOADS, self._shape.resource) and self._lacks_one():
            self._world.later(self._world.a_while(0.5), self._prebuild)

    def _lacks_one(self):
        workload = self.workload
        spent = workload and is_true(workload, "Finished") and "finalizers" not in workload["metadata"]
        return not is_over(self.owner) and (spent or not workload)

    def _prebuild(self):
        if not self._lacks_one():
            return
        if self.workload:
            self.delete_workload()
            return
        counts = self._shape.counts(self.owner)
        pod_sets = [
            {"name": name, "count": count, "template": a_template()} for name, count in counts.items()
        ]
        pod_sets[-1] |= {"minCount": 1} if isinstance(self._shape, Job) else {}
        workload = an_object(WORKLOADS, f"for-{self._name}", spec={"queueName": QUEUE, "podSets": pod_sets})
        with suppress(Refused):
            self._server.create(USER, WORKLOADS, workload)

    def _check(self, change):
        old, new, owner = change.old, change.new, self.owner
        if change.obj["metadata"]["name"] != f"for-{self._name}":
            return
        if not old or (new and new["spec"] | {"queueName": ""} != old["spec"] | {"queueName": ""}):
            self._world.violate(3, "Usher has made a prebuilt Workload, or changed its spec")
        elif deletes(change) and owner and owner["metadata"]["uid"] == owner_uid(old):
            self._world.violate(3, "Usher has deleted the prebuilt Workload of an owner that is still there")
        elif new and owner_uid(old) != owner_uid(new):
            self._world.count("adoptions")
            if owner_uid(old):
                self._world.violate(1, "Usher has taken another owner's Workload")
        elif new and not is_true(old, "Finished") and condition(new, "Finished").get("reason") == "OutOfSync":
            self._world.count("out of sync")
