"""The verdicts on a job that MultiKueue is to send to another cluster, or has sent to this one."""

from worker.api import keys
from worker.api.edits import assign_if_maps
from worker.api.pointer import dig, put
from worker.kinds.kind import Kind
from worker.unit.verdict import Verdict
from worker.webhook.change import Version
from worker.webhook.review import Object, metadata_of


def dispatch(new: Version, *, exists: bool = False) -> Verdict:
    """On a manager. Kueue would reject any job that this refuses, but only once its turn had come."""
    own, given = new.kind.declaration.managed_by, dig(new.obj, "spec", "managedBy")
    if own is None:
        why = f"it cannot carry {new.kind.resource}, whose declaration has no managedBy. Use another queue"
    elif new.owner.elastic:
        why = f"it would not pass on a change of size. Use another queue, or remove {keys.ELASTIC_JOB}"
    elif given not in (None, "", own, keys.MULTIKUEUE):
        why = "spec.managedBy names another controller. Remove that field, or use another queue"
    elif exists and given != keys.MULTIKUEUE:
        why = "spec.managedBy cannot change on a job that exists. Create it again in that queue"
    else:
        return Verdict(assign_if_maps(new.obj, ["spec"], {"managedBy": keys.MULTIKUEUE}))
    return Verdict(refusals=[f"MultiKueue serves its queue, and {why}"])


def undispatched(new: Version) -> Verdict:
    """In a queue that MultiKueue does not serve, which may yet come to be."""
    warning = "its spec.managedBy is MultiKueue's, which does not serve its queue, so it would get no pods"
    return Verdict(warnings=[warning] if new.owner.dispatched else [])


def received(kind: Kind, obj: Object) -> tuple[Object, Verdict]:
    """On a worker: a copy without what meant something only on the manager, and the patch to that."""
    if (
        keys.MULTIKUEUE_ORIGIN not in (metadata_of(obj).labels or {})
        or (own := kind.adapter.as_copied(obj)) == obj
    ):
        return obj, Verdict()
    return own, Verdict([put("/metadata/labels", own["metadata"]["labels"]), put("/spec", own["spec"])])
