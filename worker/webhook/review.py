"""An AdmissionReview, in and out."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from worker.api.workload import Metadata
from worker.text import cut, printable
from worker.unit.verdict import Verdict

Object = dict[str, Any]

LONGEST_MESSAGE = 4096


class Malformed(Exception):
    """No API server would have sent this."""


class _Resource(Struct, frozen=True):
    resource: str = ""
    group: str = ""

    @property
    def name(self) -> str:
        return f"{self.resource}.{self.group}".removesuffix(".")


class _User(Struct, frozen=True):
    username: str = ""


class Request(Struct, frozen=True, rename="camel"):
    uid: Annotated[str, Meta(min_length=1)]
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    resource: _Resource
    sub_resource: str = ""
    namespace: str = ""
    name: str = ""
    user_info: _User = _User()
    new: Object | None = field(name="object", default=None)
    old: Object | None = field(name="oldObject", default=None)

    def __post_init__(self) -> None:
        if self.operation in ("CREATE", "UPDATE") and self.new is None:
            raise ValueError("`object` is missing")
        if self.operation == "UPDATE" and self.old is None:
            raise ValueError("`oldObject` is missing")
        for obj in (self.new, self.old):
            metadata_of(obj or {})

    @property
    def written(self) -> str | None:
        """The resource, as `plural.group`, if the request creates or updates an object itself."""
        if self.sub_resource or self.operation not in ("CREATE", "UPDATE"):
            return None
        return self.resource.name


class _Review(Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: Request


def metadata_of(obj: Object) -> Metadata:
    metadata = obj.get("metadata")
    return msgspec.convert({} if metadata is None else metadata, Metadata)


def decode_request(body: bytes) -> Request:
    try:
        return msgspec.json.decode(body, type=_Review).request
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Malformed(cut(printable(str(error)), LONGEST_MESSAGE)) from error


def encode_response(request: Request, verdict: Verdict) -> bytes:
    response: Object = {"uid": request.uid, "allowed": not verdict.refusals}
    if verdict.refusals:
        message = _line(" ".join(refusal.rstrip().rstrip(".") + "." for refusal in verdict.refusals))
        response["status"] = {"code": 403, "reason": "Forbidden", "message": message}
    elif verdict.patch:
        response |= {"patchType": "JSONPatch", "patch": msgspec.json.encode(verdict.patch)}
    if verdict.warnings:
        response["warnings"] = [_line(warning) for warning in verdict.warnings]
    return msgspec.json.encode(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    )


def _line(text: str) -> str:
    """kubectl prints it, and the API server drops a warning that holds a control character."""
    return cut(printable(text.strip()), LONGEST_MESSAGE)
