"""What the tests of doctor, uninstall and a rollout share."""

from tests.support import unique
from tests.support.cluster import SERVICE_ACCOUNTS, service_account_token
from worker.admin.doctor import examine
from worker.admin.permissions import identities
from worker.api import keys
from worker.api.names import workload_name
from worker.api.workload import OwnerReference
from worker.kube.resources import WORKLOADS, Resource
from worker.sandbox.objects import JOBS, QUEUE, a_job, an_object
from worker.sandbox.process import LOOPBACK, free_port

RBAC = "rbac.authorization.k8s.io"
CLUSTER_ROLES, CLUSTER_BINDINGS, BINDINGS = (
    Resource(RBAC, "v1", f"{kind.lower()}s", kind)
    for kind in ("ClusterRole", "ClusterRoleBinding", "RoleBinding")
)


async def findings(kubeconfig, settings, check, roles=(), copied_labels=()):
    found = await examine(str(kubeconfig), None, settings, identities(roles), copied_labels)
    return [finding for finding in found if finding.check == check]


def statuses(found):
    return [finding.status for finding in found]


async def account_kubeconfig(plane, kube, namespace, name):
    await kube.create(SERVICE_ACCOUNTS, namespace, an_object(SERVICE_ACCOUNTS, name))
    token = await service_account_token(kube, namespace, name)
    return plane.write_kubeconfig(unique(name), {"token": token})


def rule_for(need):
    asked = need.attributes
    return {
        "apiGroups": [asked["group"]],
        "resources": [f"{asked['resource']}/{asked['subresource']}".rstrip("/")],
        "resourceNames": [need.name] if need.name else [],
        "verbs": [need.verb],
    }


async def grant(kube, namespace, account, rules, *, only_here=False):
    name = unique("admin")
    await kube.create(CLUSTER_ROLES, "", an_object(CLUSTER_ROLES, name, rules=rules))
    subjects = [{"kind": "ServiceAccount", "namespace": namespace, "name": account}]
    role = {"apiGroup": RBAC, "kind": CLUSTER_ROLES.kind, "name": name}
    resource, where = (BINDINGS, namespace) if only_here else (CLUSTER_BINDINGS, "")
    await kube.create(resource, where, an_object(resource, name, subjects=subjects, roleRef=role))


async def file_workload(kube, owner, template=None, finalizers=(keys.FINALIZER,)):
    """As Kueue's own integration would."""
    metadata = owner["metadata"]
    reference = OwnerReference(owner["apiVersion"], owner["kind"], metadata["name"], metadata["uid"])
    pod_set = {"name": "main", "count": 1, "template": template or a_job()["spec"]["template"]}
    spec = {"queueName": QUEUE, "podSets": [pod_set]}
    workload = an_object(WORKLOADS, workload_name(reference), {keys.JOB_UID: metadata["uid"]}, spec=spec)
    workload["metadata"] |= {"finalizers": list(finalizers), "ownerReferences": [controlled_by(owner)]}
    return await kube.create(WORKLOADS, metadata["namespace"], workload)


def controlled_by(owner):
    identity = {field: owner["metadata"][field] for field in ("name", "uid")}
    return identity | {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}


def a_webhook(path, namespace, resources=(JOBS,), **fields):
    """For one namespace, at a loopback port where nothing listens."""
    return {
        "name": f"{unique('hook')}.tests.example",
        "clientConfig": {"url": f"https://{LOOPBACK}:{free_port()}{path}"},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [
            {
                "operations": ["CREATE", "UPDATE"],
                "apiGroups": [each.group],
                "apiVersions": ["*"],
                "resources": [each.plural],
            }
            for each in resources
        ],
        **fields,
    }


async def versions(kube, namespace, *resources):
    """Any write to one of these changes it."""
    return {
        (resource.name, each["metadata"]["name"]): each["metadata"]["resourceVersion"]
        for resource in resources
        for each in await kube.items(resource, namespace)
    }
