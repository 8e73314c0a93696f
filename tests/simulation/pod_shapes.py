"""Jobs whose pods are queued, alone or in groups. They are born as the webhook would leave them."""

from tests.simulation.api_server import has_exited
from tests.simulation.shapes import (
    CONTROLLER,
    GATES,
    OWNER_LABEL,
    a_pod_of,
    a_template,
    declared,
    is_over,
    pods_of,
    selected,
)
from worker.api import keys
from worker.api.pointer import dig
from worker.kinds.loader import builtin_kinds
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.sandbox.objects import QUEUE, an_object

REVISION_LABEL = "example.com/revision"
_RESOURCE = Resource("example.com", "v1", "fleets", "Fleet")


def group_of(pod):
    return dig(pod, "metadata", "labels", keys.POD_GROUP) or dig(pod, "metadata", "labels", keys.STAMP_GROUP)


def has_succeeded(pod):
    return dig(pod, "status", "phase") == "Succeeded" and "deletionTimestamp" not in pod["metadata"]


def owners_of(obj):
    return {each["uid"] for each in obj["metadata"].get("ownerReferences", ())}


def workload_for(server, pod):
    if group := group_of(pod):
        return server.find(WORKLOADS, group)
    own = (each for each in server.all(WORKLOADS) if owners_of(each) == {pod["metadata"]["uid"]})
    return next((each for each in own if keys.IS_GROUP_WORKLOAD not in each["metadata"]["annotations"]), None)


class LonePods:
    """Usher does not know the fleet. Its controller replaces failed and outdated pods, name for name."""

    resource = _RESOURCE
    count_field, gated, by_pod = "replicas", True, True
    kind = builtin_kinds()[PODS.name]

    def new(self, name):
        spec = {"replicas": 2, "spares": 0, "template": a_template()}
        return an_object(self.resource, name, {self.kind.queue_label: QUEUE}, spec=spec)

    def workloads(self, server, owner):
        found = (workload_for(server, pod) for pod in pods_of(server, owner["metadata"]["uid"]))
        return list(filter(None, found))

    def marks(self, owner, revision):
        """The labels and annotations of its new pods."""
        return {keys.QUEUE_NAME: self._queue(owner)}, {}

    def reconcile(self, server, owner):
        if is_over(owner):
            return
        spec, template = owner["spec"], owner["spec"]["template"]
        revision = f"{spec['replicas']}-{self._queue(owner)}-{selected(template, 'disk') or 'any'}"
        labels, annotations = self.marks(owner, revision)
        labels |= {REVISION_LABEL: revision}
        names = [f"{owner['metadata']['name']}-{index}" for index in range(spec["replicas"] + spec["spares"])]
        for pod in pods_of(server, owner["metadata"]["uid"]):
            metadata = pod["metadata"]
            wanted = metadata["name"] in names and labels.items() <= metadata["labels"].items()
            failed = has_exited(pod) and not has_succeeded(pod)
            if (failed or not wanted) and "deletionTimestamp" not in metadata:
                server.delete(CONTROLLER, PODS, metadata["name"])
                return
        if name := next((name for name in names if not server.find(PODS, name)), None):
            pod = a_pod_of(owner, name, labels, template["spec"] | GATES)
            pod["metadata"]["annotations"] = annotations
            server.create(CONTROLLER, PODS, pod)

    def _queue(self, owner):
        return owner["metadata"]["labels"][self.kind.queue_label]


class PodGroup(LonePods):
    """Every revision of a fleet, and every later fleet of its name, uses the group's name again."""

    def marks(self, owner, revision):
        labels = super().marks(owner, revision)[0] | {keys.POD_GROUP: owner["metadata"]["name"]}
        return labels, {keys.POD_GROUP_TOTAL: str(owner["spec"]["replicas"])}


class Members(LonePods):
    """The fleet is a declared kind, and each of its pods has a Workload."""

    kind = declared(_RESOURCE, hold={"podGate": {"workload": "each"}}, pods={"ownerLabel": OWNER_LABEL})

    def marks(self, owner, revision):
        stamp = {keys.STAMP_KIND: self.resource.name, keys.STAMP_OWNER: owner["metadata"]["name"]}
        return stamp | {keys.GATED_QUEUE_NAME: self._queue(owner)}, {}


class SizedGroup(Members):
    """Each revision is a group, whose size the fleet gives. It serves, and so never finishes."""

    kind = declared(
        _RESOURCE,
        podSets=[{"name": "main", "template": "spec.template", "count": "self.spec.replicas"}],
        hold={"podGate": {"workload": "group", "groupFrom": f'self.metadata.labels["{REVISION_LABEL}"]'}},
        pods={"ownerLabel": OWNER_LABEL},
    )

    def marks(self, owner, revision):
        group = f"{owner['metadata']['uid']}-{revision}"
        return super().marks(owner, revision)[0] | {keys.STAMP_GROUP: group}, {}


POD_SHAPES = {"pods": LonePods(), "group": PodGroup(), "members": Members(), "sized": SizedGroup()}
