"""The job as the API server would store it, after its defaults, its policies and the webhook."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

import jsonpatch
import msgspec

from worker.explain.facts import Facts
from worker.explain.sources import ObjectSource, forbidden
from worker.kinds.kind import Kind
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.resources import LOCAL_QUEUES, Resource
from worker.kube.transport import HttpRequest
from worker.webhook.change import Change
from worker.webhook.hold import DEFAULT_QUEUE, hold, takes_default_queue
from worker.webhook.validate import validate

_LETTERS = "bcdfghjklmnpqrstvwxz"


class Rehearsal(NamedTuple):
    obj: Object
    notes: list[str]
    refusal: str = ""
    by_server: bool = False


async def dry_run(kube: Kube, resource: Resource, obj: Object, companions: Collection[str]) -> Rehearsal:
    """`companions` name what is submitted with it. The server does not have those, and may miss them."""
    metadata, notes = obj["metadata"], []
    try:
        try:
            stored = await _stored(kube, resource, obj)
        except ApiError as error:
            if error.code != 409 or not (name := metadata.get("name")):
                raise
            notes.append("One of that name exists already. This is the answer for a new one.")
            other = name[:-5] + "".join(secrets.choice(_LETTERS) for _ in name[-5:])
            stored = await _stored(kube, resource, obj | {"metadata": metadata | {"name": other}})
            stored["metadata"]["name"] = name
    except ApiError as error:
        if _lasts(error) and not any(_misses(error, name) for name in companions):
            return Rehearsal(obj, notes, f"the API server would refuse it: {error.message}")
        why = "you lack the permission (403 Forbidden)" if _unauthorized(error) else error.message.rstrip(".")
        return Rehearsal(
            obj, [f"A dry run failed, so the cluster's own defaults and checks are left out: {why}."]
        )
    return Rehearsal(stored, notes, by_server=True)


async def as_the_webhook_would(source: ObjectSource, kind: Kind, rehearsal: Rehearsal) -> Rehearsal:
    """For want of a dry run, or of a webhook. Where that has seen the job, this changes nothing."""
    obj, said = rehearsal.obj, Facts("", notes=list(rehearsal.notes))
    change, default_queue = Change.of(kind, obj), False
    if takes_default_queue(change):
        try:
            default_queue = bool(await source.get(LOCAL_QUEUES, obj["metadata"]["namespace"], DEFAULT_QUEUE))
        except ApiError as error:
            if not rehearsal.by_server:
                said.note_unread(f"LocalQueue {DEFAULT_QUEUE}, which would take a job with no queue,", error)
    if default_queue and rehearsal.by_server and not change.new.queued:
        said.note(f"The namespace has a LocalQueue {DEFAULT_QUEUE}, but no webhook would put the job in it.")
    held = hold(change, default_queue=default_queue and not rehearsal.by_server)
    amended = jsonpatch.apply_patch(obj, list((kind.adapter.normalize(obj, None) + held).patch))
    if rehearsal.by_server and kind.read(amended).held and not kind.read(obj).held:
        said.note("No webhook would hold it, so its pods could start before it has quota.")
    judged = validate(Change.of(kind, amended))
    warnings = [f"Warning: {each.rstrip('.')}." for each in (*held.warnings, *judged.warnings)]
    return Rehearsal(amended, said.notes + warnings, "; ".join(judged.refusals), rehearsal.by_server)


async def _stored(kube: Kube, resource: Resource, obj: Object) -> Object:
    path, options = (
        resource.path(obj["metadata"]["namespace"]),
        {"dryRun": "All", "fieldValidation": "Strict"},
    )
    headers = {"Content-Type": "application/json"}
    return await kube.call(
        "create", resource.name, HttpRequest("POST", path, options, headers, msgspec.json.encode(obj))
    )


def _misses(error: ApiError, name: str) -> bool:
    """A refusal names the job too, and its Service or ConfigMap often has the same name."""
    return f'"{name}" not found' in error.message or f"with name {name} was found" in error.message


def _unauthorized(error: ApiError) -> bool:
    return forbidden(error) and "cannot create resource" in error.message


def _lasts(error: ApiError) -> bool:
    """And is about the job: not about this user, a full ResourceQuota, or a webhook that takes no dry run."""
    passing = _unauthorized(error) or "exceeded quota" in error.message or "support dry run" in error.message
    return error.code in (400, 403, 404, 413, 422) and not passing
