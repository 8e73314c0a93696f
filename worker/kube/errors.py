"""What can go wrong with a request."""

from typing import Any

from worker.errors import UsherError


class KubeError(UsherError):
    retry_after = 0.0

    @property
    def transient(self) -> bool:
        """Whether the same request may well succeed in a moment."""
        return True


class Unreachable(KubeError):
    """No answer. A write may have landed all the same."""


class ApiError(KubeError):
    def __init__(self, code: int, status: dict[str, Any], retry_after: float = 0.0) -> None:
        details = status.get("details") or {}
        self.code = code
        self.message: str = status.get("message") or f"HTTP {code}"
        self.causes = {cause.get("reason") for cause in details.get("causes") or ()}
        self.retry_after = retry_after or float(details.get("retryAfterSeconds") or 0)
        super().__init__(f"the API server answered {code}: {self.message}{_REMEDIES.get(code, '')}")

    @property
    def transient(self) -> bool:
        return (self.code == 429 or self.code >= 500) and not self.expired

    @property
    def expired(self) -> bool:
        """The version asked for is outside the server's history, so only a new listing helps."""
        return self.code == 410 or "ResourceVersionTooLarge" in self.causes


_REMEDIES = {
    401: ". Renew the credentials in the kubeconfig or the service account's token.",
    403: ". Grant that permission; `usher doctor` lists all that are missing.",
}
