"""The owner's controller, the kubelet and the garbage collector. Each acts a while after a change."""

from tests.simulation.api_server import Author, has_exited
from tests.simulation.pod_shapes import owners_of
from tests.simulation.shapes import is_gated
from worker.kube.resources import PODS, WORKLOADS

KUBELET, COLLECTOR = Author("kubelet"), Author("collector")


class Controllers:
    def __init__(self, world):
        self._world, self._server, self._shape = world, world.server, world.shape
        self._lost = set()  # The uids of pods whose node does not answer.
        self._due = set()
        self._server.observers.append(self._changed)

    def lose_the_node_of(self, pod, seconds):
        self._lost.add(pod["metadata"]["uid"])
        self._world.later(seconds, self._recover, pod["metadata"]["uid"])

    def _changed(self, change):
        if change.resource in (self._shape.resource, PODS):
            self._soon(self._run_owners)
        if change.resource == PODS:
            self._soon(self._run_pods)
        relinked = not (change.old and change.new) or (
            change.resource == WORKLOADS and owners_of(change.old) != owners_of(change.new)
        )
        if change.resource in (self._shape.resource, PODS, WORKLOADS) and relinked:
            self._soon(self._collect)

    def _soon(self, chore):
        def run():
            self._due.remove(chore)
            chore()

        if chore not in self._due:
            self._due.add(chore)
            self._world.later(self._world.a_while(0.6), run)

    def _run_owners(self):
        for owner in self._server.all(self._shape.resource):
            self._shape.reconcile(self._server, owner)

    def _run_pods(self):
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        for pod in self._server.all(PODS):
            name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
            if uid in self._lost:
                continue
            if "deletionTimestamp" in pod["metadata"]:
                self._server.delete(KUBELET, PODS, name, grace=False)
            elif not (is_gated(pod) or has_exited(pod)):
                self._server.update(KUBELET, PODS, name, lambda pod: pod.update(status=ready), "status")

    def _recover(self, uid):
        self._lost.discard(uid)
        self._run_pods()

    def _collect(self):
        owners = (*self._server.all(self._shape.resource), *self._server.all(PODS))
        alive = {owner["metadata"]["uid"] for owner in owners}
        for resource in (WORKLOADS, PODS):
            for obj in self._server.all(resource):
                if owners_of(obj) and not owners_of(obj) & alive:
                    self._server.delete(COLLECTOR, resource, obj["metadata"]["name"])
