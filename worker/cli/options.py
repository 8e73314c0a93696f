"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_KINDS = "jobs.batch"
KUEUE_CONFIGMAP = "kueue-system/kueue-manager-config"

Kubeconfig = Annotated[
    str | None, Option("--kubeconfig", help="Default: $KUBECONFIG, ~/.kube/config, then the pod's account.")
]
Context = Annotated[str | None, Option("--context", help="The kubeconfig's context to use.")]
Kinds = Annotated[
    str | None,
    Option(
        "--kinds",
        help="The kinds to manage, as plural.group, with commas. "
        f"Default: those in --kind-file, else {DEFAULT_KINDS}.",
    ),
]
KindFiles = Annotated[
    list[Path] | None, Option("--kind-file", help="A file that declares more kinds. May be repeated.")
]
RedisUrl = Annotated[
    str | None,
    Option("--redis-url", help="redis://, rediss://, unix://, redis+sentinel:// or rediss+sentinel://."),
]
Listen = Annotated[
    str, Option("--listen", metavar="HOST:PORT", help="Where to serve. Port 0 picks a free one.")
]
Namespaces = Annotated[
    str, Option("--namespaces", help="Manage only these namespaces, given with commas.", show_default=False)
]
NamespaceSelector = Annotated[
    str, Option("--namespace-selector", help="Manage only namespaces with these labels.", show_default=False)
]
KueueConfig = Annotated[
    str, Option("--kueue-configmap", metavar="NAMESPACE/NAME", help="Where Kueue's configuration is.")
]
ManageUnlabelled = Annotated[
    bool,
    Option(
        "--manage-unlabelled",
        help="Hold jobs that have no queue label too. It stops running ones: see them first with --dry-run.",
    ),
]
SparedNamespaces = Annotated[
    str,
    Option(
        "--spared-namespaces",
        help="Where --manage-unlabelled holds nothing, with commas, besides kube-system, Kueue's namespace "
        "and that of Usher's pod.",
        show_default=False,
    ),
]
Retention = Annotated[
    int | None,
    Option(
        "--delete-deactivated-after",
        min=0,
        max=10**9,
        metavar="SECONDS",
        help="Delete a job this long after Kueue has deactivated it. Default: never.",
        show_default=False,
    ),
]


def comma_list(text: str | None) -> list[str]:
    return list(dict.fromkeys(item.strip() for item in (text or "").split(",") if item.strip()))
