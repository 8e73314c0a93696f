"""One process's HTTP to the in-memory API server."""

import asyncio

import jsonpatch
import msgspec

from tests.simulation.api_server import Author, Refused, with_metadata
from tests.simulation.shapes import RUNTIMES
from worker.kube import resources
from worker.kube.errors import Unreachable
from worker.kube.transport import Reply

_KNOWN = [each for each in vars(resources).values() if isinstance(each, resources.Resource)]


class MemoryTransport:
    def __init__(self, world, link):
        self._world, self._server, self._link = world, world.server, link
        self._owners = world.shape.resource
        self._resources = {each.plural: each for each in (*_KNOWN, RUNTIMES, self._owners)}
        self._read_at = {}

    async def send(self, request):
        if discovered := self._discovery(request.path):
            return Reply(200, msgspec.json.encode(discovered))
        resource, name, subresource = self._route(request.path)
        author = Author(self._link.name, True, dict(self._read_at))
        what = f"{request.method} {resource.plural}/{name}/{subresource}".rstrip("/")

        async def serve():
            if request.method != "GET":
                self._world.write_requested(resource)
            try:
                body = self._answer(author, request, resource, name, subresource)
            except Refused as refusal:
                self._world.note(f"{author.name} {what}: {refusal.code} {refusal}")
                return Reply(refusal.code, msgspec.json.encode(refusal.status)), None
            return Reply(200, msgspec.json.encode(body)), self._server.revision

        reply, revision = await self._link.carry(what, serve, Unreachable("connection lost"))
        if resource in (self._owners, resources.WORKLOADS) and revision:
            self._read_at[name] = revision
        return reply

    async def stream(self, request, silence):
        resource, params = self._route(request.path)[0], request.params
        loop, seen = asyncio.get_running_loop(), int(params["resourceVersion"])
        await self._link.awake.wait()
        if seen < self._server.compacted:
            yield _line("ERROR", Refused(410, "too old resource version").status)
            return
        news, ends_at = asyncio.Event(), loop.time() + int(params["timeoutSeconds"])
        ending = loop.call_at(ends_at, news.set)
        epoch = self._world.faults.watch_epoch

        def observer(change):
            if change.resource == resource:
                news.set()

        self._server.observers.append(observer)
        try:
            while loop.time() < ends_at:
                news.clear()
                changes, before, seen = self._server.history[seen:], seen, self._server.revision
                for change in changes:
                    if change.resource == resource and (line := _event(change, params)):
                        await self._link.watch_delay(resource, self._world.times[change.revision])
                        if epoch != self._world.faults.watch_epoch:
                            raise Unreachable(f"the watch from {before} was cut")
                        yield line
                await news.wait()
        finally:
            ending.cancel()
            self._server.observers.remove(observer)

    def _discovery(self, path):
        owners = self._owners
        return {
            f"/apis/{owners.group}": {"versions": [{"version": owners.version}]},
            f"/apis/{owners.api_version}": {"resources": [{"name": owners.plural, "kind": owners.kind}]},
            "/api/v1": {"resources": [{"name": "pods", "kind": "Pod"}]},
        }.get(path)

    def _route(self, path):
        parts = path.split("/")[4 if path.startswith("/apis/") else 3 :]
        plural, name, subresource = [*(parts[2:] if len(parts) > 2 else parts), "", ""][:3]
        return self._resources[plural], name, subresource

    def _answer(self, author, request, resource, name, subresource):
        server, body = self._server, request.body and msgspec.json.decode(request.body)
        match request.method:
            case "GET" if name:
                return server.get(resource, name)
            case "GET":
                items = [obj for obj in server.all(resource) if _selected(obj, request.params)]
                return {"metadata": {"resourceVersion": str(server.revision)}, "items": items}
            case "POST":
                return server.create(author, resource, body)
            case "DELETE":
                return server.delete(author, resource, name, body.get("preconditions"))
        apply = _apply_json_patch if isinstance(body, list) else _apply_merge_patch
        obj = server.update(author, resource, name, lambda obj: apply(obj, body), subresource)
        return {"metadata": obj["metadata"]} if "PartialObjectMetadata" in request.headers["Accept"] else obj


def _apply_json_patch(obj, ops):
    try:
        jsonpatch.apply_patch(obj, ops, in_place=True)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException) as error:
        raise Refused(422, "the patch does not apply") from error


def _apply_merge_patch(obj, patch):
    for key, value in patch.items():
        if value is None:
            obj.pop(key, None)
        elif isinstance(value, dict):
            _apply_merge_patch(obj.setdefault(key, {}), value)
        else:
            obj[key] = value


def _selected(obj, params):
    if obj is None:
        return False
    terms = filter(None, params.get("labelSelector", "").split(","))
    return all(_holds(term, obj["metadata"].get("labels", {})) for term in terms)


def _holds(term, labels):
    key, equals, value = term.partition("=")
    return labels.get(key) == value if equals else (key.lstrip("!") in labels) != key.startswith("!")


def _event(change, params):
    was_in = _selected(change.old, params)
    if _selected(change.new, params):
        return _line("MODIFIED" if was_in else "ADDED", change.new)
    return (
        _line("DELETED", with_metadata(change.old, resourceVersion=str(change.revision))) if was_in else None
    )


def _line(kind, obj):
    return Reply(200, msgspec.json.encode({"type": kind, "object": obj}))
