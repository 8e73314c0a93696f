"""What one of doctor's checks found."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from worker.errors import UsherError
from worker.kube.errors import ApiError
from worker.text import printable

Status = Literal["ok", "warning", "failed", "unknown"]


class Finding(Struct, frozen=True):
    check: str
    status: Status
    message: str
    remedy: str = ""
    items: Sequence[str] = ()

    @classmethod
    def of_error(cls, check: str, status: Status, error: UsherError) -> "Finding":
        if isinstance(error, ApiError) and error.code == 403:
            return cls(check, status, error.message, "Run doctor as someone who may do that.")
        cause, stop, remedy = str(error).rpartition(". ")
        if not stop:
            return cls(check, status, str(error), "Mend that, and run doctor again.")
        return cls(check, status, cause, remedy)


def finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    width = max(len(finding.check) for finding in findings)
    indent = " " * (width + 11)
    for finding in findings:
        yield f"{finding.status:<9}{finding.check:<{width}}  {printable(finding.message)}"
        yield from (f"{indent}- {printable(item)}" for item in finding.items)
        if finding.remedy:
            yield indent + printable(finding.remedy)
