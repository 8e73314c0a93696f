"""What can go wrong with a request."""

import re
from typing import Any

from worker.errors import UsherError
from worker.text import cut


class KubeError(UsherError):
    retry_after = 0.0

    @property
    def transient(self) -> bool:
        """Whether the same request may well succeed in a moment."""
        return True


class Unreachable(KubeError):
    """No answer. A write may have landed all the same."""


class ApiError(KubeError):
    """Its text is safe to log. `message` is not: it has what a webhook or a policy said in its own words."""

    def __init__(self, code: int, status: dict[str, Any], retry_after: float = 0.0) -> None:
        details = _details(status)
        self.code = code
        self.message = _without_specs(status) or f"HTTP {code}"
        self.refusal = _refusal(status)
        if self.refusal not in self.message:
            self.message = f"{self.refusal}: {self.message}"
        self.names_an_object = bool(details.get("name"))
        self.causes = {cause.get("reason") for cause in details.get("causes") or ()}
        self.retry_after = retry_after or float(details.get("retryAfterSeconds") or 0)
        said = self.refusal + _LEFT_OUT if self.refusal else self.message + _REMEDIES.get(code, "")
        super().__init__(f"the API server answered {code}: {said}")

    @property
    def for_event(self) -> str:
        """For the Event on the job that was refused, whose readers may read its spec anyway."""
        return f"the API server answered {self.code}: {self.message}" if self.refusal else str(self)

    @property
    def transient(self) -> bool:
        return (self.code == 429 or self.code >= 500) and not self.expired

    @property
    def timed_out(self) -> bool:
        """The API server waited in vain, for a webhook or until the request's own deadline."""
        return bool(_TIMED_OUT.search(self.message))

    @property
    def expired(self) -> bool:
        """The version asked for is outside the server's history, so only a new listing helps."""
        return self.code == 410 or "ResourceVersionTooLarge" in self.causes


_REMEDIES = {
    401: ". Renew the credentials in the kubeconfig or the service account's token.",
    403: ". Grant that permission; `usher doctor` lists all that are missing.",
}

_LEFT_OUT = " (what it said is left out, as that can quote a secret)"

# How the API server introduces the words of whatever it has shown an object to.
_REFUSAL = re.compile(
    r'admission webhook "[^"]*" denied the request'
    r'|failed calling webhook "[^"]*"'
    r"|conversion webhook for [^ ]*, Kind=\w+(?: failed)?"
    r"|(?:ValidatingAdmissionPolicy|policy) ['\"][^'\"]*['\"](?: with binding '[^']*')? denied request"
)
_TIMED_OUT = re.compile(r"deadline exceeded|Client\.Timeout|i/o timeout|request did not complete within")
_SCHEDULING_FIELD = re.compile(r"\.(labels|annotations|nodeSelector|tolerations|schedulingGates)\b")
# After "Invalid value" and its like: a string, or a structure in JSON or Go syntax, up to the last reason.
_QUOTED_VALUE = re.compile(
    r'(?<=\w value): (?:(?P<string>"(?:[^"\\]|\\.)*")|[\w.*&]*[\[{](?:.*[}\]](?=: )|.*))', re.DOTALL
)


def _details(status: dict[str, Any]) -> dict[str, Any]:
    """A gateway's own JSON errors can have `details` of another shape."""
    details = status.get("details")
    return details if isinstance(details, dict) else {}


def _refusal(status: dict[str, Any]) -> str:
    """Which webhook or policy refused, without its words. Empty if the API server itself did."""
    found = _REFUSAL.search(str(status.get("message") or ""))
    return found[0] if found else ""


def _without_specs(status: dict[str, Any]) -> str:
    """A validation error quotes the value at fault, which can be a whole pod spec with its env."""
    causes = _details(status).get("causes")
    if status.get("reason") != "Invalid" or not causes:
        return cut(_unquoted(str(status.get("message") or "")), 1024)
    parts = []
    for cause in causes:
        field, message = cause.get("field", ""), cause.get("message", "")
        if not _SCHEDULING_FIELD.search(field):
            message = _unquoted(message)
        first_line = message.partition("\n")[0]  # A diff of the spec may follow.
        parts.append(f"{field}: {first_line}" if field else first_line)
    return cut("; ".join(parts), 1024)


def _unquoted(message: str) -> str:
    """Only the strings of scheduling fields stay."""

    def kept(value: re.Match[str]) -> str:
        field = message[: value.start()].rpartition(": ")[0].rpartition(" ")[2]
        return value[0] if value["string"] and _SCHEDULING_FIELD.search(field) else ""

    return _QUOTED_VALUE.sub(kept, message)
