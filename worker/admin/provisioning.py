"""Make the Redis password and the webhook's certificate in the cluster, where they are missing."""

import secrets
from base64 import b64encode
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from worker.admin.installation import NAME, NAME_LABEL
from worker.admin.registrations import MUTATING, VALIDATING
from worker.api.pointer import dig, put
from worker.errors import UsherError
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.resources import Resource

SECRETS = Resource("", "v1", "secrets", "Secret")
DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")


class HelmRelease:
    """The chart's objects, whose names all hold `name`. Each method says what it did."""

    def __init__(self, kube: Kube, namespace: str, name: str) -> None:
        self._kube, self._namespace, self._name = kube, namespace, name

    async def provide_password(self) -> str:
        host = f"{self._name}-redis.{self._namespace}.svc"
        return await self._provide("redis", "Opaque", lambda: _login(host), ("redis", "watcher", "worker"))

    async def provide_certificate(self) -> str:
        host = f"{self._name}-webhook.{self._namespace}.svc"
        return await self._provide("webhook-tls", "kubernetes.io/tls", lambda: _pair(host), ("webhook",))

    async def trust_certificate(self) -> str:
        secret, name = f"{self._name}-webhook-tls", f"00-{self._name}"
        if not (bundle := dig(await self._kube.get(SECRETS, self._namespace, secret), "data", "ca.crt")):
            raise UsherError(f"the Secret {secret} has no ca.crt. Add it, or delete the Secret.")
        for resource in (MUTATING, VALIDATING):
            if not (found := await self._kube.get(resource, "", name)):
                raise UsherError(f"there is no {resource.kind} {name} yet. Apply the whole chart.")
            ops = [put(f"/webhooks/{i}/clientConfig/caBundle", bundle) for i in range(len(found["webhooks"]))]
            await self._kube.patch(resource, "", name, ops)
        return f"the webhook configurations {name} trust {secret}"

    async def _provide(
        self, suffix: str, kind: str, make: Callable[[], dict[str, bytes]], readers: Sequence[str]
    ) -> str:
        name = f"{self._name}-{suffix}"
        if await self._kube.get(SECRETS, self._namespace, name):
            return f"kept the Secret {name}"
        # First, so that a run that dies half way leaves no pod with a deleted Secret's content for good.
        for component in readers:
            await self._restart_if_running(f"{self._name}-{component}")
        secret: Object = {
            "metadata": {"name": name, "labels": {NAME_LABEL: NAME}},
            "type": kind,
            "data": {key: b64encode(value).decode() for key, value in make().items()},
        }
        try:
            await self._kube.create(SECRETS, self._namespace, secret)
        except ApiError as error:
            if error.code != 409:
                raise
            return f"kept the Secret {name}"
        return f"made the Secret {name}"

    async def _restart_if_running(self, name: str) -> None:
        if dig(await self._kube.get(DEPLOYMENTS, self._namespace, name), "status", "readyReplicas"):
            annotations = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
            patch = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
            await self._kube.patch(DEPLOYMENTS, self._namespace, name, patch)


def _login(host: str) -> dict[str, bytes]:
    password = secrets.token_hex(24)
    return {"password": password.encode(), "url": f"redis://:{password}@{host}:6379".encode()}


def _pair(host: str) -> dict[str, bytes]:
    """It is its own authority, and can sign nothing else."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "usher-webhook")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))  # The API server's clock may be behind.
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, SHA256())
        .public_bytes(Encoding.PEM)
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return {"ca.crt": certificate, "tls.crt": certificate, "tls.key": private}
