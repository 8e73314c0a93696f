"""The webhook configurations that call Usher."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple
from urllib.parse import urlsplit

from worker.admin.installation import NAME, NAME_LABEL
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.client import Kube, Object
from worker.kube.resources import NAMESPACES, PODS, Resource

MUTATING, VALIDATING = (
    Resource("admissionregistration.k8s.io", "v1", f"{kind.lower()}s", kind)
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
)
MUTATE_OWNER, VALIDATE_OWNER, MUTATE_POD = "/mutate-owner", "/validate-owner", "/mutate-pod"
RECLAIM_POD = "/reclaim-pod"
_FOR_PLAIN_PODS = "plain.pods.usher"  # Only its name tells it from the entries for other kinds' pods.
_KUEUES_PATHS = ("/mutate-kueue-x-k8s-io-", "/validate-kueue-x-k8s-io-")


class Registration(NamedTuple):
    resource: Resource
    obj: Object

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.obj['metadata']['name']}"

    @property
    def labelled(self) -> bool:
        return bool(dig(self.obj, "metadata", "labels", NAME_LABEL) == NAME)

    @property
    def calls_usher(self) -> bool:
        """Neither the label nor `/mutate-pod` proves it alone: another product may have that name or path."""
        return bool(
            self.webhooks(MUTATE_OWNER, VALIDATE_OWNER) or (self.labelled and self.webhooks(MUTATE_POD))
        )

    @property
    def calls_only_usher(self) -> bool:
        ours = self.webhooks(MUTATE_OWNER, VALIDATE_OWNER, MUTATE_POD, RECLAIM_POD)
        return self.calls_usher and ours == self.obj["webhooks"]

    def webhooks(self, *paths: str) -> list[Object]:
        return [webhook for webhook in self.obj.get("webhooks") or () if _path(webhook) in paths]

    def named_kinds(self) -> set[str]:
        """Each `plural.group` that a rule spells out, with any wildcard, whether or not there is one."""
        plain = any(webhook.get("name") == _FOR_PLAIN_PODS for webhook in self.obj["webhooks"])
        return ({PODS.name} if plain else set()) | {
            f"{plural.partition('/')[0]}.{group}"
            for webhook in self.webhooks(MUTATE_OWNER, VALIDATE_OWNER)
            for rule in webhook.get("rules") or ()
            for plural, group in product(rule["resources"], rule["apiGroups"])
            if group
        }

    async def namespaces(self, kube: Kube) -> set[str]:
        """Those that it selects now, and those that it names, which may come later."""
        found: set[str] = set()
        for webhook in self.obj["webhooks"]:
            selected = await kube.items(NAMESPACES, labels=namespace_selector(webhook))
            found |= {each["metadata"]["name"] for each in selected} | _named_namespaces(webhook)
        return found


async def registrations(kube: Kube) -> list[Registration]:
    return [each for each in await _all(kube) if each.calls_usher]


async def kueues_webhooks(kube: Kube) -> list[Object]:
    """While Kueue is installed, it has one for every kind that it has an integration for, on or off."""
    return [
        webhook
        for each in await _all(kube)
        if any(_path(webhook).startswith(_KUEUES_PATHS) for webhook in each.obj.get("webhooks") or ())
        for webhook in each.obj["webhooks"]
    ]


async def _all(kube: Kube) -> list[Registration]:
    return [
        Registration(resource, obj)
        for resource in (MUTATING, VALIDATING)
        for obj in await kube.items(resource)
    ]


def covers(webhook: Object, resource: Resource, operation: str) -> bool:
    return any(
        {"*", operation} & {*rule["operations"]}
        and {"*", resource.group} & {*rule["apiGroups"]}
        and {"*", "*/*", resource.plural} & {*rule["resources"]}
        for rule in webhook.get("rules") or ()
    )


def holding(found: Sequence[Registration], resource: Resource) -> list[Object]:
    """The webhooks that a new object goes to, to be held. One that is only for scheduling classes is not."""
    paths = (MUTATE_OWNER, MUTATE_POD) if resource == PODS else (MUTATE_OWNER,)
    return [
        webhook
        for each in found
        for webhook in each.webhooks(*paths)
        if covers(webhook, resource, "CREATE") and keys.SCHEDULING_CLASS not in namespace_selector(webhook)
    ]


def namespace_selector(webhook: Object) -> str:
    """In the form that a listing takes."""
    selector = webhook.get("namespaceSelector") or {}
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    return ",".join(
        [
            *(f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()),
            *(
                forms[term["operator"]].format(term["key"], ",".join(term.get("values") or ()))
                for term in selector.get("matchExpressions") or ()
            ),
        ]
    )


def _named_namespaces(webhook: Object) -> set[str]:
    return {
        name
        for term in dig(webhook, "namespaceSelector", "matchExpressions") or ()
        if (term["key"], term["operator"]) == ("kubernetes.io/metadata.name", "In")
        for name in term["values"]
    }


def _path(webhook: Object) -> str:
    target = webhook["clientConfig"]
    return str(dig(target, "service", "path") or urlsplit(target.get("url", "")).path)
