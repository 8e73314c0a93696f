"""`--kinds` and `--kind-file`, turned into kinds."""

from pathlib import Path

from worker.cli.options import DEFAULT_KINDS, comma_list
from worker.errors import UsherError
from worker.kinds.kind import Kind
from worker.kinds.loader import choose_kinds, known_kinds, load_kind
from worker.kinds.unlabelled import Unlabelled
from worker.kube.kubeconfig import SERVICE_ACCOUNT
from worker.kube.resources import namespaced_name
from worker.manifests import read_objects

LEFT_ALONE = Unlabelled(managed=False)


def declared_kinds(files: list[Path] | None) -> list[Kind]:
    kinds = []
    for file in files or ():
        documents = read_objects(file)
        if not documents:
            raise UsherError(f"{file} declares no kind. docs/declarations.md gives the form.")
        kinds += [load_kind(document, str(file)) for document in documents]
    return kinds


def unlabelled_jobs(managed: bool, spared: str, kueue_configmap: str) -> Unlabelled:
    if not managed:
        return LEFT_ALONE
    kueues, _ = namespaced_name(kueue_configmap, "--kueue-configmap")
    file = SERVICE_ACCOUNT / "namespace"
    own = [file.read_text().strip()] if file.exists() else []
    return Unlabelled(True, tuple(sorted({"kube-system", kueues, *own, *comma_list(spared)})))


def managed_kinds(
    names: str | None, files: list[Path] | None, unlabelled: Unlabelled = LEFT_ALONE
) -> list[Kind]:
    declared = declared_kinds(files)
    default = list(dict.fromkeys(kind.resource for kind in declared)) or [DEFAULT_KINDS]
    chosen = choose_kinds(known_kinds(declared), comma_list(names) or default)
    return [kind.under(unlabelled) for kind in chosen]
