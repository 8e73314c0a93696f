"""The webhook configurations that call Usher."""

from collections.abc import Set
from itertools import product
from typing import NamedTuple
from urllib.parse import urlsplit

from worker.admin.installation import NAME, NAME_LABEL
from worker.api.pointer import dig
from worker.kube.client import Kube, Object
from worker.kube.resources import Resource

MUTATING, VALIDATING = (
    Resource("admissionregistration.k8s.io", "v1", f"{kind.lower()}s", kind)
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
)
MUTATE_OWNER, VALIDATE_OWNER, MUTATE_POD = "/mutate-owner", "/validate-owner", "/mutate-pod"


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
        ours = self.webhooks(MUTATE_OWNER, VALIDATE_OWNER, MUTATE_POD)
        return self.calls_usher and ours == self.obj["webhooks"]

    def webhooks(self, *paths: str) -> list[Object]:
        return [webhook for webhook in self.obj.get("webhooks") or () if _path(webhook) in paths]

    def named_kinds(self) -> set[str]:
        """Each `plural.group` that a rule spells out, whether or not there is such a resource."""
        return {
            f"{plural}.{group}"
            for webhook in self.webhooks(MUTATE_OWNER, VALIDATE_OWNER)
            for rule in webhook.get("rules") or ()
            for plural, group in product(rule["resources"], rule["apiGroups"])
            if group and "*" not in plural + group
        }

    def serves_only_others(self, kinds: Set[str], namespaces: Set[str]) -> bool:
        """Whether it names other kinds or other namespaces than these. No namespaces means all."""
        named = self.named_kinds()
        places = [_named_namespaces(webhook) for webhook in self.webhooks(MUTATE_OWNER, VALIDATE_OWNER)]
        elsewhere = namespaces and places and all(names and not names & namespaces for names in places)
        return bool(elsewhere or (named and not named & kinds))


async def registrations(kube: Kube) -> list[Registration]:
    found = [
        Registration(resource, obj)
        for resource in (MUTATING, VALIDATING)
        for obj in await kube.items(resource)
    ]
    return [each for each in found if each.calls_usher]


def covers(webhook: Object, resource: Resource, operation: str) -> bool:
    return any(
        {"*", operation} & {*rule["operations"]}
        and {"*", resource.group} & {*rule["apiGroups"]}
        and {"*", "*/*", resource.plural} & {*rule["resources"]}
        for rule in webhook.get("rules") or ()
    )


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
