"""What it means that a write was turned down though it was current. Pure."""

import re

from msgspec.structs import replace

from worker.errors import UsherError
from worker.kube.errors import ApiError
from worker.unit.steps import Reapply, Reason, Restore, Start, Stop, Stuck, Ungate, Wait, Write
from worker.unit.unit import Observed
from worker.work.acting import NoEffect

START_REJECTED = "StartRejected"

_TOO_MANY_POD_SETS = re.compile(r"spec\.podSets: Too many: (\d+): must have at most (\d+)")
_PRUNED = "strict decoding error: "


def after_rejection(
    step: Write, error: UsherError, seen: Observed, *, lasting: bool
) -> Observed | Wait | Stuck | None:
    """What the next decision should see, or how the pass ends. None for an error like any other.

    `lasting` says that its starts have been rejected for too long to go on trying.
    """
    answer = error if isinstance(error, ApiError) else None
    said = answer.message if answer else ""
    invalid = answer is not None and answer.code == 422 and not answer.refusal  # By the API server itself.
    denied = answer is not None and bool(answer.refusal) and not answer.transient  # By a webhook or a policy.

    match step:
        case Start() | Reapply() if invalid and _PRUNED in said:
            why = (
                f"its CRD would prune what a start writes ({said.partition(_PRUNED)[2]}). "
                "Add those fields to its schema, then delete the Workload to queue the job again."
            )
            return replace(seen, rejection=why)
        case Reapply() if invalid or denied or isinstance(error, NoEffect):
            return replace(seen, rejection=f"its templates lack the admission, and will not take it: {error}")
        case Start() | Ungate() if invalid and lasting:
            return replace(seen, rejection=f"the API server keeps refusing the start: {said}")
        case Start() | Ungate() if invalid:
            return Stuck(START_REJECTED, str(error))
        case Restore() if invalid and seen.owner and seen.owner.active:
            # From Kubernetes 1.36, a Job's template is frozen until its pods are gone.
            return Wait(Reason.PODS_STOPPING, recheck=True)
        case Stop() | Restore() if (invalid or denied) and not seen.restore_rejection:
            return replace(seen, restore_rejection=str(error))
        case _ if invalid and (limit := _TOO_MANY_POD_SETS.search(said)):
            why = f"it has {limit[1]} pod sets, and this cluster's Kueue takes {limit[2]}"
            return Stuck("Refused", f"Cannot queue this job: {why}. Merge some, or upgrade Kueue.")
    return None
