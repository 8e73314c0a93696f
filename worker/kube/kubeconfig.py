"""Which cluster, and as whom: kubectl's rules for finding, merging and checking kubeconfig files."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field
from yarl import URL

from worker.errors import UsherError
from worker.manifests import read_documents

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_REMEDY = "Point KUBECONFIG or --kubeconfig at a file that kubectl can use, and choose with --context."
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

_T = TypeVar("_T")


class Extension(Struct):
    name: str = ""
    extension: Any = None


class ClusterEntry(Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class EnvVariable(Struct):
    name: str
    value: str = ""


class Exec(Struct, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[EnvVariable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(Struct):
    name: str
    config: dict[str, str] = field(default_factory=dict)


class User(Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = field(default_factory=dict)
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None


class _Context(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _File(Struct, rename="kebab"):
    kind: str = "Config"
    current_context: str = ""
    clusters: tuple[dict[str, Any], ...] = ()
    users: tuple[dict[str, Any], ...] = ()
    contexts: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class ChosenContext:
    """One context, with every path absolute. `context` is empty for a pod's own account."""

    context: str
    cluster: ClusterEntry
    user: User
    namespace: str

    @property
    def server(self) -> str:
        server = self.cluster.server.rstrip("/")
        return server if "://" in server else f"http://{server}"

    def __str__(self) -> str:
        source = f'context "{self.context}"' if self.context else "this pod's service account"
        return f"{source}, server {self.server}"


def find_target(kubeconfig: str | None = None, context: str | None = None) -> ChosenContext:
    """Where kubectl would guess at localhost:8080, this refuses."""
    names = [kubeconfig] if kubeconfig else _listed_files()
    paths = [Path(name).absolute() for name in names if name]
    try:
        files = {path: _read(path) for path in paths if path.exists()}
        context = context or next(
            (each.current_context for each in files.values() if each.current_context), ""
        )
        if context:
            return _checked(_select(files, context))
        if not kubeconfig and (target := _pods_own()):
            return target
        raise ValueError("no current-context is set" if files else "there is no such file")
    except (OSError, ValueError) as error:
        raise UsherError(
            f"cannot find a cluster in the kubeconfig {os.pathsep.join(names)}: {error}. {_REMEDY}"
        ) from error


def _listed_files() -> list[str]:
    return (os.environ.get("KUBECONFIG") or str(Path("~/.kube/config").expanduser())).split(os.pathsep)


def _read(path: Path) -> _File:
    first = next(iter(read_documents(path)), None)
    file = _typed(_without_nulls(first or {}), _File, path.name)
    if file.kind != "Config":
        raise ValueError(f"{path.name} holds a {file.kind}, not a Config")
    return file


def _without_nulls(value: Any) -> Any:
    """To Go, a null is a field that was left out."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _typed(value: Any, shape: type[_T], what: str) -> _T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"{what} is malformed: {error}") from error


def _select(files: dict[Path, _File], name: str) -> ChosenContext:
    context = _entry(files, "context", name, _Context)
    if not context.cluster:
        raise ValueError(f'context "{name}" names no cluster')
    cluster = _entry(files, "cluster", context.cluster, ClusterEntry)
    # kubectl shows no credentials to a server without TLS. Whom to impersonate is no secret.
    secure = cluster.server.lower().startswith("https://")
    known = secure or any(each.get("name") == context.user for file in files.values() for each in file.users)
    user = _entry(files, "user", context.user, User) if context.user and known else User()
    if not secure:
        user = User(
            as_user=user.as_user,
            as_uid=user.as_uid,
            as_groups=user.as_groups,
            as_user_extra=user.as_user_extra,
        )
    return ChosenContext(name, cluster, user, context.namespace or "default")


def _entry(files: dict[Path, _File], section: str, name: str, shape: type[_T]) -> _T:
    """The first file that has the name gives the whole entry."""
    for path, file in files.items():
        entries: Iterable[dict[str, Any]] = getattr(file, f"{section}s")
        match [each.get(section, {}) for each in entries if each.get("name") == name]:
            case [fields]:
                return _typed(_anchored(fields, path.parent), shape, f'{section} "{name}" in {path.name}')
            case [_, *_]:
                raise ValueError(f'{path.name} has more than one {section} "{name}"')
    raise ValueError(f'there is no {section} "{name}"')


def _anchored(fields: Any, folder: Path) -> Any:
    """A path is relative to the file that has it. A bare command is looked up on PATH."""
    match fields:
        case {"exec": {"command": str(command)} as plugin} if os.sep in command:
            plugin["command"] = os.path.normpath(folder / command)
    for key in _FILE_FIELDS if isinstance(fields, dict) else ():
        if isinstance(path := fields.get(key), str) and path:
            fields[key] = os.path.normpath(folder / path)
    return fields


def _checked(target: ChosenContext) -> ChosenContext:
    cluster, user, url = target.cluster, target.user, URL(target.server)
    has_certificate = user.client_certificate or user.client_certificate_data
    faults = {
        "no server that is an http or https URL": not url.host or url.scheme not in ("http", "https"),
        "a login in its server's URL, which is not supported": url.user or url.password,
        "both certificate-authority and certificate-authority-data": (
            cluster.certificate_authority and cluster.certificate_authority_data
        ),
        "both a certificate authority and insecure-skip-tls-verify": cluster.insecure_skip_tls_verify
        and (cluster.certificate_authority or cluster.certificate_authority_data),
        "both client-certificate and client-certificate-data": (
            user.client_certificate and user.client_certificate_data
        ),
        "both client-key and client-key-data": has_certificate and user.client_key and user.client_key_data,
        "a client certificate with no client-key": has_certificate
        and not (user.client_key or user.client_key_data),
        "both a token and a username": (user.token or user.token_file) and (user.username or user.password),
        "both exec and auth-provider": user.exec and user.auth_provider,
        "as-uid, as-groups or as-user-extra with no `as`": not user.as_user
        and (user.as_uid or user.as_groups or user.as_user_extra),
    }
    if found := [fault for fault, holds in faults.items() if holds]:
        raise ValueError(f'context "{target.context}" has {", and ".join(found)}')
    return target


def _pods_own() -> ChosenContext | None:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    token, namespace = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "namespace"
    if not (host and port):
        return None
    if not token.exists():
        raise ValueError(f"it names none, and this pod has no {token}. Set automountServiceAccountToken")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    own = os.environ.get("POD_NAMESPACE") or (namespace.read_text().strip() if namespace.exists() else "")
    cluster = ClusterEntry(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    return ChosenContext("", cluster, User(token_file=str(token)), own or "default")
