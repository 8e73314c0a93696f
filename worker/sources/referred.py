"""Fetching the object from which a job's pod sets come."""

from collections.abc import Awaitable, Callable

from worker.kinds.expression import ExpressionError
from worker.kinds.kind import Kind
from worker.kinds.references import Referred, absent
from worker.kube.client import Object
from worker.kube.errors import KubeError
from worker.kube.resources import Resource

Get = Callable[[Resource, str, str], Awaitable[Object | None]]  # By namespace and name.


async def referred_by(get: Get, kind: Kind, job: Object) -> Referred | None:
    """None if its kind refers to nothing. A failure is a fault of the job's, so that a stop goes on."""
    if (reader := kind.references or kind.live_counts) is None:
        return None
    try:
        candidates = reader.candidates(job)
    except ExpressionError as error:
        return Referred(fault=str(error))
    for each in candidates:
        plural, _, group = each.reference.resource.partition(".")
        try:
            found = await get(Resource(group, each.reference.version, plural, ""), each.namespace, each.name)
        except KubeError as error:
            return Referred(fault=f"{each} cannot be read: {str(error).rstrip('.')}")
        if referred := each.taken(job, found):
            return referred
    return absent(candidates, "does not exist. Create it") if kind.references else None
