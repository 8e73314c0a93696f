"""A gate-held kind that needs no operator but Kubernetes' own."""

from worker.sandbox.objects import DEPLOYMENTS, QUEUE, a_job, an_object

GATED_DEPLOYMENTS = {
    "apiVersion": "usher/v1",
    "kind": "JobKind",
    "resource": DEPLOYMENTS.name,
    "podSets": [{"name": "main", "template": "spec.template", "count": "self.spec.replicas"}],
    "hold": {"gate": True},
    "pods": {"ownerLabel": "app"},
}


def a_deployment(name="server", *, replicas=1, pod={}, grace=0, **spec):  # noqa: B006
    """Queued, and with the gate that the webhook would give it."""
    pod = {"restartPolicy": "Always", "schedulingGates": [{"name": "usher/admission"}]} | pod
    template = a_job(pod=pod, pod_metadata={"labels": {"app": name}}, grace=grace)["spec"]["template"]
    spec |= {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return an_object(DEPLOYMENTS, name, {"usher/queue-name": QUEUE}, spec=spec)
