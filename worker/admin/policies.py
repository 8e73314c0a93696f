"""The admission policy that keeps a job from escaping the LocalQueue `default` while the webhook is down."""

from collections.abc import Sequence

from worker.admin.findings import Finding
from worker.admin.installation import NAME, NAME_LABEL, Installation
from worker.admin.registrations import MUTATE_OWNER, covers, registrations
from worker.api.pointer import dig
from worker.kube.client import Kube, Object
from worker.kube.resources import LOCAL_QUEUES, Resource

CHECK = "policy"

POLICIES = Resource(
    "admissionregistration.k8s.io", "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy"
)
BINDINGS = Resource(POLICIES.group, "v1", "validatingadmissionpolicybindings", f"{POLICIES.kind}Binding")

_OURS = f"{NAME_LABEL}={NAME}"


async def policies_and_bindings(kube: Kube) -> list[tuple[Resource, Object]]:
    """Each has the name of the webhook configuration that it backs."""
    return [
        (resource, obj)
        for resource in (POLICIES, BINDINGS)
        for obj in await kube.items(resource, labels=_OURS)
        if dig(obj, "spec", "paramKind", "kind") == LOCAL_QUEUES.kind
        or dig(obj, "spec", "paramRef", "name") == "default"
    ]


async def check_default_queue(installation: Installation) -> list[Finding]:
    kube = installation.kube
    rules = _enforced_rules(await policies_and_bindings(kube))
    hooks = [hook for each in await registrations(kube) for hook in each.webhooks(MUTATE_OWNER)]
    stranded, unguarded = [], []
    for _, resource in await installation.served():
        guarded = covers({"rules": rules}, resource, "CREATE")
        hooked = any(covers(hook, resource, "CREATE") for hook in hooks)
        stranded += [resource.name] if guarded and not hooked else []
        unguarded += [resource.name] if hooked and not guarded else []
    if stranded:
        message = "the admission policy refuses unlabelled jobs, and no webhook is there to label them"
        return [
            Finding(CHECK, "failed", message, "Register the webhook, or run `usher uninstall`.", stranded)
        ]
    if unguarded and await _any_default_queue(installation):
        message = "while the webhook is down, an unlabelled job escapes the LocalQueue default"
        remedy = (
            "Add the ValidatingAdmissionPolicy and its binding, with the chart or as docs/webhook.md says."
        )
        return [Finding(CHECK, "failed", message, remedy, unguarded)]
    return [Finding(CHECK, "ok", "no job can escape a LocalQueue default through an outage of the webhook")]


def _enforced_rules(found: Sequence[tuple[Resource, Object]]) -> list[Object]:
    bound = {
        obj["spec"]["policyName"]
        for resource, obj in found
        if resource == BINDINGS and "Deny" in obj["spec"]["validationActions"]
    }
    return [
        rule
        for resource, obj in found
        if resource == POLICIES and obj["metadata"]["name"] in bound
        for rule in obj["spec"]["matchConstraints"]["resourceRules"]
    ]


async def _any_default_queue(installation: Installation) -> bool:
    return "default" in [queue["metadata"]["name"] async for queue in installation.objects(LOCAL_QUEUES)]
