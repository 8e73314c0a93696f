"""What no kind can queue, whatever its declaration says."""

from collections import Counter
from collections.abc import Sequence

from worker.kinds.draft import PodSetDraft, Refusal
from worker.podset.resolve import DNS_LABEL

MOST_POD_SETS = 18
MOST_PODS = 2**31 - 1


def check_pod_sets(drafts: Sequence[PodSetDraft], least: int = 1) -> None:
    if not least <= len(drafts) <= MOST_POD_SETS:
        raise Refusal(f"it has {len(drafts)} pod sets, and a Workload takes 1 to {MOST_POD_SETS}")
    for name, times in Counter(draft.name for draft in drafts).items():
        if not DNS_LABEL.fullmatch(name):
            raise Refusal(
                f"the pod set name {name!r} is not a DNS label. Use at most 63 letters, digits and -"
            )
        if times > 1:
            raise Refusal(f"{times} of its pod sets would be named {name}. Rename one")
    if (total := sum(draft.count for draft in drafts)) > MOST_PODS:
        raise Refusal(f"it has {total} pods, and one job of this kind may have {MOST_PODS}. Ask for fewer")
