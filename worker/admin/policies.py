"""The admission policies that keep a job or a pod from escaping its queue while the webhook is down."""

from collections.abc import Sequence

from worker.admin.findings import Finding
from worker.admin.installation import NAME, NAME_LABEL, Installation
from worker.admin.registrations import Registration, covers, holding, registrations
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.client import Kube, Object
from worker.kube.resources import LOCAL_QUEUES, PODS, Resource

CHECK = "policy"

POLICIES = Resource(
    "admissionregistration.k8s.io", "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy"
)
BINDINGS = Resource(POLICIES.group, "v1", "validatingadmissionpolicybindings", f"{POLICIES.kind}Binding")

_OURS = f"{NAME_LABEL}={NAME}"
_REGISTER = "Register the webhook, or run `usher uninstall`."


Found = Sequence[tuple[Resource, Object]]


async def policies_and_bindings(kube: Kube) -> Found:
    return [
        (resource, obj)
        for resource in (POLICIES, BINDINGS)
        for obj in await kube.items(resource, labels=_OURS)
        if _kind_of(obj)
        or dig(obj, "spec", "paramKind", "kind") == LOCAL_QUEUES.kind
        or dig(obj, "spec", "paramRef", "name") == "default"
    ]


def configuration_of(obj: Object) -> str:
    """The name of the webhook configuration that a policy or a binding backs."""
    return str(obj["metadata"]["name"]).removesuffix(".unlabelled").removesuffix(f".{_kind_of(obj)}")


async def check_policies(installation: Installation) -> list[Finding]:
    enforced = _enforced(await policies_and_bindings(installation.kube))
    found = await registrations(installation.kube)
    return [
        await _default_queue(installation, enforced, found),
        *await _members(installation, enforced, found),
    ]


async def _members(
    installation: Installation, enforced: Sequence[Object], found: Sequence[Registration]
) -> list[Finding]:
    """For the kinds whose pods do not show whether their job is queued."""
    hooks, stranded, unguarded = holding(found, PODS), [], []
    fails_open = any(hook.get("failurePolicy") == "Ignore" for hook in hooks)
    for kind, resource in await installation.served():
        if not (kind.declaration.hold.pod_gate and kind.declaration.pods and not kind.declaration.pods.stamp):
            continue
        params = [policy["spec"]["paramKind"] for policy in enforced if _kind_of(policy) == kind.resource]
        served = [await installation.kube.resource_of(each["apiVersion"], each["kind"]) for each in params]
        guarded = any(each and each.name == resource.name for each in served)
        stranded += [kind.resource] if guarded and not hooks else []
        unguarded += [kind.resource] if fails_open and not guarded else []
    if stranded:
        message = "an admission policy refuses queued jobs' pods, and no webhook is there to gate them"
        return [Finding(CHECK, "failed", message, _REGISTER, stranded)]
    message = "while the webhook is down, the pods of a queued job run with no quota"
    remedy = (
        "Add the kind's admission policy and its binding, with the chart or as docs/webhook.md says. "
        "Its paramKind must name a version that is served."
    )
    return [Finding(CHECK, "failed", message, remedy, unguarded)] if unguarded else []


async def _default_queue(
    installation: Installation, enforced: Sequence[Object], found: Sequence[Registration]
) -> Finding:
    rules = [
        rule
        for policy in enforced
        if not _kind_of(policy)
        for rule in policy["spec"]["matchConstraints"]["resourceRules"]
    ]
    stranded, unguarded = [], []
    for _, resource in await installation.served():
        guarded, hooked = covers({"rules": rules}, resource, "CREATE"), holding(found, resource)
        stranded += [resource.name] if guarded and not hooked else []
        unguarded += [resource.name] if hooked and not guarded else []
    if stranded:
        message = "the admission policy refuses unlabelled jobs, and no webhook is there to label them"
        return Finding(CHECK, "failed", message, _REGISTER, stranded)
    if unguarded and await installation.has_default_queue():
        message = "while the webhook is down, an unlabelled job escapes the LocalQueue default"
        remedy = (
            "Add the ValidatingAdmissionPolicy and its binding, with the chart or as docs/webhook.md says."
        )
        return Finding(CHECK, "failed", message, remedy, unguarded)
    return Finding(CHECK, "ok", "no job can escape a LocalQueue default through an outage of the webhook")


def _enforced(found: Found) -> list[Object]:
    bound = {
        obj["spec"]["policyName"]
        for resource, obj in found
        if resource == BINDINGS and "Deny" in obj["spec"]["validationActions"]
    }
    return [obj for resource, obj in found if resource == POLICIES and obj["metadata"]["name"] in bound]


def _kind_of(obj: Object) -> str:
    """The kind whose pods it guards. The one for the default queue has none."""
    return dig(obj, "metadata", "annotations", keys.STAMP_KIND) or ""
