"""What people do to an owner and its Workload, with no webhook to stop them, and what befalls its pods."""

from contextlib import suppress

from tests.simulation.api_server import Author, Refused, has_exited
from tests.simulation.kueue import DISKS
from tests.simulation.shapes import CONTROLLER, RUNTIMES, is_gated, is_over, pods_of, running_pods
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import QUEUE
from worker.sandbox.status import is_true

USER = Author("user")


class User:
    """Each act does nothing where it does not apply, or where the API server refuses it."""

    ACTS = (
        "annotate",
        "resize",
        "choose_disk",
        "change_queue",
        "toggle_queued",
        "suspend",
        "unsuspend",
        "toggle_active",
        "delete_workload",
        "delete",
        "recreate",
        "end_a_pod",
        "toggle_spare",
        "finish",
        "choose_zone",
        "delete_and_keep",
        "edit_flavors",
        "lose_a_node",
        "edit_runtime",
    )

    def __init__(self, world, name):
        self._server, self._shape, self._chance, self._name = world.server, world.shape, world.chance, name
        self._world = world

    @property
    def owner(self):
        return self._server.find(self._shape.resource, self._name)

    @property
    def workload(self):
        return self._world.workload_of(self.owner) if self.owner else None

    def create(self):
        if not self.owner:
            self._server.create(USER, self._shape.resource, self._shape.new(self._name))

    def delete(self):
        if self.owner:
            self._server.delete(USER, self._shape.resource, self._name)

    def delete_and_keep(self):
        """Or, if it is kept already, let it go."""
        kept = [] if "deletionTimestamp" in self.owner["metadata"] else ["example.com/keep"]
        self._edit(lambda owner: owner["metadata"].update(finalizers=kept))
        self.delete()

    def recreate(self):
        self.delete()
        self.create()

    def annotate(self):
        note = str(self._server.revision)
        self._edit(lambda owner: owner["metadata"].setdefault("annotations", {}).update(note=note))

    def resize(self):
        field, references = self._shape.count_field, self._shape.kind.references
        if references and references.frozen and self._shape.running(self._server, self.owner):
            return  # Its declaration says that no edit reaches its pods.
        self._edit(lambda owner: owner["spec"].update({field: 2 if owner["spec"][field] == 1 else 1}))

    def choose_disk(self, disk=None):
        """Or, if it has chosen one, take the choice back."""

        def choose(owner):
            selector = owner["spec"]["template"]["spec"].setdefault("nodeSelector", {})
            if not selector.pop("disk", None):
                selector["disk"] = disk or self._chance.choice(list(DISKS.values()))

        self._edit(choose)

    def choose_zone(self):
        """No flavor has this key."""
        zone = str(self._server.revision)
        self._edit(
            lambda owner: owner["spec"]["template"]["spec"].setdefault("nodeSelector", {}).update(zone=zone)
        )

    def edit_flavors(self):
        self._world.kueue.edit_flavors()

    def edit_runtime(self):
        def resize(runtime):
            requests = runtime["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
            requests["cpu"] = "2" if requests["cpu"] == "1" else "1"

        self._server.update(USER, RUNTIMES, "runtime", resize)

    def is_starting(self):
        return is_true(self.workload, "Admitted") and not self._shape.running(self._server, self.owner)

    def lose_a_node(self, seconds=12):
        """For well over a grace period."""
        for pod in running_pods(self._server, self.owner["metadata"]["uid"])[-1:]:
            self._world.controllers.lose_the_node_of(pod, seconds)

    def change_queue(self):
        label = self._shape.kind.queue_label
        queue = "other" if dig(self.owner, "metadata", "labels", label) == QUEUE else QUEUE
        self._edit(lambda owner: owner["metadata"].setdefault("labels", {}).update({label: queue}))

    def toggle_queued(self):
        label = self._shape.kind.queue_label
        labels = {} if dig(self.owner, "metadata", "labels", label) else {label: QUEUE}
        self._edit(lambda owner: owner["metadata"].update(labels=labels))

    def suspend(self):
        self._suspend(True)

    def unsuspend(self):
        self._suspend(False)

    def toggle_spare(self):
        self._set("spares", lambda spares: 1 - spares)

    def toggle_active(self):
        if workload := self.workload:
            name, active = workload["metadata"]["name"], not workload["spec"]["active"]
            self._server.update(USER, WORKLOADS, name, lambda each: each["spec"].update(active=active))

    def delete_workload(self):
        if workload := self.workload:
            self._server.delete(USER, WORKLOADS, workload["metadata"]["name"])

    def end_a_pod(self):
        def count_one(owner):
            status = owner.get("status", {})
            if status.get("active") and status.get("succeeded", 0) + 1 < owner["spec"].get("completions", 0):
                status.update(succeeded=status.get("succeeded", 0) + 1, active=status["active"] - 1)

        if running := [pod["metadata"]["name"] for pod in self._server.all(PODS) if not is_gated(pod)]:
            name, failed = self._chance.choice(running), {"phase": "Failed"}
            self._server.update(CONTROLLER, PODS, name, lambda pod: pod.update(status=failed), "status")
        self._edit(count_one, "status")

    def finish(self):
        complete = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        if not is_over(self.owner) and self._shape.running(self._server, self.owner):
            done = {"conditions": complete, "terminating": 0}
            self._edit(lambda owner: owner.setdefault("status", {}).update(done), "status")

    def _suspend(self, suspended):
        if self.owner and not self._shape.gated:
            self._edit(lambda owner: self._shape.suspend(owner, suspended))

    def _set(self, field, change):
        if self.owner and field in self.owner["spec"]:
            self._edit(lambda owner: owner["spec"].update({field: change(owner["spec"][field])}))

    def _edit(self, edit, subresource=""):
        with suppress(Refused):
            author = CONTROLLER if subresource else USER
            self._server.update(author, self._shape.resource, self._name, edit, subresource)


class PodUser(User):
    """Of a job whose pods are queued."""

    ACTS = (
        *("resize", "choose_disk", "change_queue", "toggle_spare", "delete", "recreate"),
        *("toggle_active", "delete_workload", "edit_flavors", "lose_a_node"),
        *("end_a_pod", "finish", "delete_a_pod", "relabel"),
    )

    @property
    def workload(self):
        """Of several, each has its turns."""
        workloads = self._shape.workloads(self._server, self.owner) if self.owner else []
        return workloads[self._server.revision % len(workloads)] if workloads else None

    def is_starting(self):
        return is_true(self.workload, "Admitted") and not self._world.safety.running_on(self.workload)

    def finish(self):
        """One pod succeeds, unless it serves."""
        for pod in running_pods(self._server, self.owner["metadata"]["uid"])[:1]:
            if keys.STAMP_GROUP not in pod["metadata"]["labels"]:
                self._server.update(CONTROLLER, PODS, pod["metadata"]["name"], succeed, "status")

    def delete_a_pod(self):
        if pods := [pod for pod in self._pods() if not has_exited(pod)]:
            self._server.delete(USER, PODS, self._chance.choice(pods)["metadata"]["name"])

    def relabel(self):
        """A waiting pod leaves its group. The webhook keeps one that runs from that."""
        for pod in list(filter(is_gated, self._pods()))[-1:]:
            self._server.update(USER, PODS, pod["metadata"]["name"], _leave_the_group)

    def _pods(self):
        return pods_of(self._server, self.owner["metadata"]["uid"])


def succeed(pod):
    pod["status"] = {"phase": "Succeeded"}


def _leave_the_group(pod):
    pod["metadata"]["labels"].pop(keys.POD_GROUP, None)


def user_of(world, name):
    return (PodUser if world.shape.by_pod else User)(world, name)
