"""What a request needs to reach one cluster, read again as tokens and certificates rotate."""

import base64
import math
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from worker.errors import UsherError
from worker.kube.exec_plugin import Issued, run_plugin
from worker.kube.kubeconfig import AuthProvider, User, find_target
from worker.kube.proxy import proxy_for

EARLY_SECONDS = 60  # A plugin runs this long before its credentials expire, so that no request waits for it.


@dataclass(frozen=True)
class Credentials:
    host: str
    authorization: str | None = field(repr=False)
    impersonation: tuple[tuple[str, str], ...]
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None = field(repr=False)
    expires: float


class _Pems(NamedTuple):
    authority: bytes | None
    certificate: bytes | None
    key: bytes | None
    insecure: bool


class Login:
    """Stays with the context and the server that it first found, whatever the files come to say."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self.target = find_target(kubeconfig, context)
        self._kubeconfig = kubeconfig
        self._issued: Issued | None = None
        self._tls: tuple[_Pems, ssl.SSLContext] | None = None

    async def load(self) -> Credentials:
        try:
            return await self._load()
        except (OSError, ValueError) as error:
            raise UsherError(
                f"cannot load the credentials for {self.target}: {error}. Check that kubectl can use them."
            ) from error

    async def reload(self, *, refused: bool) -> Credentials:
        """`refused`: the server no longer takes the last ones, so a plugin must run again."""
        with suppress(UsherError):  # Being rewritten, or a pipe that could be read only once.
            now = find_target(self._kubeconfig, self.target.context)
            if (now.context, now.server) == (self.target.context, self.target.server):
                refused |= now.user != self.target.user
                self.target = now
        if refused:
            self._issued = None
        return await self.load()

    async def _load(self) -> Credentials:
        cluster, user = self.target.cluster, self.target.user
        proxy = proxy_for(self.target.server, cluster.proxy_url)
        authority = certificate = key = None
        if self.target.server.lower().startswith("https:"):
            authority = _pem(
                "certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data
            )
        if certificate := _pem("client-certificate", user.client_certificate, user.client_certificate_data):
            key = _pem("client-key", user.client_key, user.client_key_data)
        authorization, expires = _authorization(user), math.inf
        if user.exec and not (authorization or certificate):
            if not self._issued or self._issued.expires < time.time() + EARLY_SECONDS:
                self._issued = await run_plugin(user.exec, cluster, authority)
            issued = self._issued
            authorization, expires = _bearer(issued.token or ""), issued.expires
            certificate, key = (
                (issued.client_certificate_data or "").encode(),
                (issued.client_key_data or "").encode(),
            )
        pems = _Pems(authority, certificate, key, cluster.insecure_skip_tls_verify)
        # Connections are pooled by TLS context: they last until a certificate changes, and no longer.
        if not self._tls or self._tls[0] != pems:
            self._tls = pems, _tls_context(pems)
        return Credentials(
            host=self.target.server,
            authorization=authorization,
            impersonation=_impersonation(user),
            tls=self._tls[1],
            server_name=cluster.tls_server_name or None,
            proxy=proxy,
            expires=expires,
        )


def _pem(name: str, file: str, data: str) -> bytes | None:
    if file:
        if content := Path(file).read_bytes():
            return content
        raise ValueError(f"the {name} {file} is empty")
    try:
        return base64.b64decode(data) if data else None
    except ValueError:
        raise ValueError(f"{name}-data is not base64") from None


def _authorization(user: User) -> str | None:
    if user.token_file:
        try:
            if token := Path(user.token_file).read_text("utf-8-sig").strip():
                return _bearer(token)
            raise ValueError(f"the tokenFile {user.token_file} is empty")
        except (OSError, ValueError):
            if not user.token:
                raise
    if user.token:
        return _bearer(user.token)
    if user.username or user.password:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return _bearer(_id_token(user.auth_provider)) if user.auth_provider else None


def _bearer(token: str) -> str | None:
    return _header("token", f"Bearer {token.strip()}") if token.strip() else None


def _id_token(provider: AuthProvider) -> str:
    """Refreshing uses up the refresh token, so it is left to kubectl, which stores the next one."""
    if provider.name != "oidc":
        raise ValueError(f"auth-provider {provider.name} is not supported. Use its exec plugin")
    token = provider.config.get("id-token", "")
    with suppress(ValueError, LookupError, TypeError):
        if msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] > time.time():
            return token
    raise ValueError(
        "auth-provider oidc has no id-token that is still valid, and refreshing one is not supported. "
        "Run any kubectl command, or use an exec plugin"
    )


def _impersonation(user: User) -> tuple[tuple[str, str], ...]:
    headers = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", each) for each in user.as_groups)]
    for key, values in user.as_user_extra.items():
        headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    return tuple((f"Impersonate-{name}", _header("as", value)) for name, value in headers if value)


def _header(name: str, value: str) -> str:
    if not value.isprintable():
        raise ValueError(f"`{name}` has a line break or another unprintable character")
    return value


def _tls_context(pems: _Pems) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As for Go, an intermediate may be the authority.
    if pems.insecure:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif pems.authority:
        try:
            tls.load_verify_locations(cadata=pems.authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise ValueError("the certificate-authority holds no PEM certificate") from None
    else:
        tls.load_default_certs()
    if pems.certificate and pems.key:
        with NamedTemporaryFile() as file:  # `ssl` takes a key only from a file. This one has mode 0600.
            file.write(pems.certificate + b"\n" + pems.key)
            file.flush()
            try:
                tls.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise ValueError("the client certificate and key are no unencrypted PEM pair") from None
    return tls
