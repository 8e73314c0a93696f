"""The API server's verbs, on plain dicts, with a few quick retries for faults that pass."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, Protocol

import msgspec
import tenacity

from worker import metrics
from worker.kube.errors import ApiError, KubeError, Unreachable
from worker.kube.resources import Resource
from worker.kube.transport import HttpRequest, Reply, TooLong, Transport, open_transport

Object = dict[str, Any]

ATTEMPTS = 4
LONGEST_RETRY_AFTER = 10  # A longer wait belongs in the delay set, not in one of a worker's slots.
PAGE = 250
PAGE_BYTES = 4 * 2**20
# Otherwise the API server searches each write for unknown fields, only to warn of them.
NO_WARNINGS = {"fieldValidation": "Ignore"}

_JSON = "application/json"
_METADATA_ONLY = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{_JSON}"
_API_VERSION = re.compile(r"([a-z0-9][a-z0-9.-]*/)?[a-z0-9]+")


class Reader(Protocol):
    """The part of `Kube` that finds an owner's ancestors and dependents. `explain` has one for files."""

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None: ...

    async def get_metadata(self, resource: Resource, namespace: str, name: str) -> Object | None: ...

    async def get_served(self, resource: Resource, namespace: str, name: str) -> Object | None: ...

    async def resource_of(self, api_version: str, kind: str) -> Resource | None: ...

    def pages(
        self, resource: Resource, namespace: str, *, labels: str, fields: str = ""
    ) -> AsyncIterator[Object]: ...


class Kube:
    """Every method raises `KubeError`."""

    def __init__(self, transport: Transport, default_namespace: str = "default") -> None:
        self.default_namespace = default_namespace
        self._discovered: dict[tuple[str, str], Resource] = {}  # By apiVersion and Kind.
        self._transport = transport

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        return await self.get_path(resource.path(namespace, name), resource.name)

    async def get_metadata(self, resource: Resource, namespace: str, name: str) -> Object | None:
        request = HttpRequest("GET", resource.path(namespace, name), {}, {"Accept": _METADATA_ONLY})
        try:
            return await self.call("get", resource.name, request)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def get_served(self, resource: Resource, namespace: str, name: str) -> Object | None:
        """None only if the object is gone. The 404 of a version that is not served just now is raised."""
        try:
            return await self.call(
                "get", resource.name, HttpRequest("GET", resource.path(namespace, name), {}, {})
            )
        except ApiError as error:
            if error.code == 404 and error.names_an_object:
                return None
            raise

    async def get_path(self, path: str, label: str = "discovery") -> Object | None:
        try:
            return await self.call("get", label, HttpRequest("GET", path, {}, {}))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def resource_of(self, api_version: str, kind: str) -> Resource | None:
        """Of an owner reference, if that is to a namespaced kind."""
        if (api_version, kind) not in self._discovered and _API_VERSION.fullmatch(api_version):
            group, _, version = api_version.rpartition("/")
            served = await self.get_path(Resource(group, version, "", "").path())
            for entry in (served or {}).get("resources") or ():
                if entry.get("namespaced") and "/" not in entry["name"]:
                    resource = Resource(group, version, entry["name"], entry["kind"])
                    self._discovered[api_version, resource.kind] = resource
        return self._discovered.get((api_version, kind))

    async def pages(
        self, resource: Resource, namespace: str = "", *, labels: str = "", fields: str = "", size: int = PAGE
    ) -> AsyncGenerator[Object]:
        """One consistent listing, a page at a time. A built-in resource's items carry no kind.

        The server limits a page by count alone. So one that passes `PAGE_BYTES` is dropped, and a shorter
        one asked for. The count then follows the size of the objects, and aims at half of that.
        """
        params, limit = _selectors(labels, fields), size
        while True:
            query, most_bytes = {"limit": str(limit), **params}, PAGE_BYTES if limit > 1 else 0
            request = HttpRequest("GET", resource.path(namespace), query, {}, most_bytes=most_bytes)
            try:
                page = await self.call("list", resource.name, request)
            except TooLong:
                limit = max(limit // 64, 1)
                continue
            page["items"] = page.get("items") or []
            if page["metadata"].get("continue"):
                fitting = limit * PAGE_BYTES // (2 * len(msgspec.json.encode(page)))
                limit = max(min(fitting, 4 * limit, size), 1)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            params = {**params, "continue": token}

    async def items(
        self, resource: Resource, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> list[Object]:
        pages = self.pages(resource, namespace, labels=labels, fields=fields)
        return [item async for page in pages for item in page["items"]]

    async def create(self, resource: Resource, namespace: str, body: Object) -> Object:
        request = HttpRequest(
            "POST", resource.path(namespace), NO_WARNINGS, {"Content-Type": _JSON}, msgspec.json.encode(body)
        )
        return await self.call("create", resource.name, request)

    async def patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        patch: Object | list[Object],
        *,
        subresource: str = "",
        metadata_only: bool = False,
        strict: bool = False,
    ) -> Object:
        """A list is a JSON Patch, and a dict a merge patch. `strict` refuses what the schema would prune."""
        headers = {
            "Content-Type": f"application/{'json' if isinstance(patch, list) else 'merge'}-patch+json",
            "Accept": _METADATA_ONLY if metadata_only else _JSON,
        }
        path = resource.path(namespace, name, subresource)
        params = {"fieldValidation": "Strict"} if strict else NO_WARNINGS
        return await self.call(
            "patch", resource.name, HttpRequest("PATCH", path, params, headers, msgspec.json.encode(patch))
        )

    async def delete(self, resource: Resource, namespace: str, name: str, **options: Any) -> Object:
        """`options` are fields of DeleteOptions, such as `preconditions`."""
        body = msgspec.json.encode({"propagationPolicy": "Background", **options})
        request = HttpRequest("DELETE", resource.path(namespace, name), {}, {"Content-Type": _JSON}, body)
        return await self.call("delete", resource.name, request)

    async def watch(
        self,
        resource: Resource,
        version: str,
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        seconds: int = 300,
        silence: float = 90,
    ) -> AsyncGenerator[tuple[str, Object]]:
        """One connection's events, bookmarks included. An ERROR event is raised."""
        params = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
            **_selectors(labels, fields),
        }
        code = "200"
        try:
            request = HttpRequest("GET", resource.path(namespace), params, {})
            async with aclosing(self._transport.stream(request, silence)) as replies:
                async for reply in replies:
                    event = _decode(reply)
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"].get("code", 500), event["object"])
                    yield event["type"], event["object"]
        except KubeError as error:
            code = str(error.code) if isinstance(error, ApiError) else "none"
            raise
        finally:
            metrics.KUBE_REQUESTS.labels("watch", resource.name, code).inc()

    async def call(self, verb: str, label: str, request: HttpRequest) -> Object:
        """Resending is safe, because each of Usher's writes is conditional or has a derived name."""
        try:
            return await self._once(verb, label, request)
        except KubeError as error:
            if not _worth_retrying(error):
                raise
            failure = error
        # tenacity starts only here, which keeps its cost off the path of a start.
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_worth_retrying),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_pause,
            before_sleep=lambda _: metrics.RETRIES.labels("kube").inc(),
            reraise=True,
        )
        async for attempt in retrying:
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    raise failure
                answer = await self._once(verb, label, request)
        return answer

    async def _once(self, verb: str, label: str, request: HttpRequest) -> Object:
        try:
            reply = await self._transport.send(request)
        except Unreachable:
            metrics.KUBE_REQUESTS.labels(verb, label, "none").inc()
            raise
        except TooLong:
            metrics.KUBE_REQUESTS.labels(verb, label, 200).inc()
            raise
        metrics.KUBE_REQUESTS.labels(verb, label, reply.code).inc()
        return _decode(reply)


@asynccontextmanager
async def connect(
    kubeconfig: str | None = None, context: str | None = None, *, announce: bool = False
) -> AsyncIterator[Kube]:
    async with open_transport(kubeconfig, context, announce=announce) as transport:
        yield Kube(transport, transport.login.target.namespace)


def _decode(reply: Reply) -> Object:
    try:
        body = msgspec.json.decode(reply.body, type=Object)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # A proxy's page, not the API server's Status.
        text = reply.body[:200].decode(errors="replace").strip()
        raise ApiError(
            502 if reply.code < 300 else reply.code, {"message": text}, reply.retry_after
        ) from None
    if reply.code >= 300:
        raise ApiError(reply.code, body, reply.retry_after)
    return body


def _selectors(labels: str, fields: str) -> Mapping[str, str]:
    return {name: value for name, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}


def _worth_retrying(error: BaseException) -> bool:
    if isinstance(error, ApiError) and error.timed_out:  # Each try would take as long again.
        return False
    return isinstance(error, KubeError) and error.transient and error.retry_after <= LONGEST_RETRY_AFTER


_jitter = tenacity.wait_random_exponential(multiplier=0.1, max=1)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return _jitter(state) + (error.retry_after if isinstance(error, KubeError) else 0)
