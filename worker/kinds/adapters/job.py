"""A batch Job's controller labels, partial admission, reclaimable pods and staged stop."""

from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import dig
from worker.kinds.adapters.base import Adapter
from worker.kinds.draft import Draft
from worker.unit.owner import Owner

MIN_PARALLELISM = keys.KUEUE + "job-min-parallelism"
COMPLETIONS_FOLLOW = keys.KUEUE + "job-completions-equal-parallelism"

# The API server puts these in the template, and refuses a write that drops them.
_CONTROLLER_LABELS = ("job-name", "controller-uid", "batch.kubernetes.io/controller-uid")


class JobAdapter(Adapter):
    staged_stop = True
    declared_pod_sets = 1

    def drafts(self, obj: dict[str, Any], declared: list[Draft]) -> list[Draft]:
        (draft,) = declared
        labels = dict(dig(draft.template, "metadata", "labels") or {})
        kept = {key: labels.pop(key) for key in _CONTROLLER_LABELS if key in labels}
        draft.template = draft.template | {
            "metadata": (draft.template.get("metadata") or {}) | {"labels": labels}
        }
        draft.site = replace(draft.site, kept_labels=kept)

        annotations = dig(obj, "metadata", "annotations") or {}
        if MIN_PARALLELISM in annotations:
            least = annotations[MIN_PARALLELISM]
            if least.isdecimal() and len(least) < 10 and 1 <= int(least) <= draft.count:
                draft.min_count = int(least)
            else:
                draft.refusal = (
                    f"the annotation {MIN_PARALLELISM} must be a whole number from 1 to {draft.count}"
                )
            follow = annotations.get(COMPLETIONS_FOLLOW) == "true"
            pointers = ("/spec/parallelism", "/spec/completions") if follow else ("/spec/parallelism",)
            draft.site = replace(draft.site, count_pointers=pointers)
        return [draft]

    def refine(self, obj: dict[str, Any], owner: Owner) -> Owner:
        freed = _reclaimable(obj["spec"], obj.get("status") or {})
        return replace(
            owner,
            stopping=dig(obj, "metadata", "annotations", keys.STOPPING) == "true",
            start_time_set=dig(obj, "status", "startTime") is not None,
            reclaimable={pod_set.name: freed for pod_set in owner.pod_sets if freed},
        )

    def flaws(self, obj: dict[str, Any]) -> list[str]:
        asked = dig(obj, "metadata", "annotations", COMPLETIONS_FOLLOW)
        if asked in (None, "false"):
            return []
        if asked != "true":
            return [f'the annotation {COMPLETIONS_FOLLOW} must be "true" or "false"']
        parallelism, completions = (dig(obj, "spec", field) or 1 for field in ("parallelism", "completions"))
        if dig(obj, "spec", "completionMode") == "Indexed" and parallelism == completions:
            return []
        return [
            f"the annotation {COMPLETIONS_FOLLOW} needs an Indexed Job "
            "with as many completions as parallelism"
        ]


def _reclaimable(spec: dict[str, Any], status: dict[str, Any]) -> int:
    parallelism: int = spec.get("parallelism", 1)
    completions: int = spec.get("completions", parallelism)
    done: int = status.get("succeeded", 0)
    if spec.get("completionMode") == "Indexed":
        done = _indexes_below(
            completions, f"{status.get('completedIndexes', '')},{status.get('failedIndexes', '')}"
        )
    left = max(completions - done, 0)
    # Kueue counts down from `parallelism`, which frees running pods' quota where `completions` is smaller.
    count = min(parallelism, completions)
    return count - left if parallelism > 1 and done > 0 and left < count else 0


def _indexes_below(limit: int, ranges: str) -> int:
    """The size of the union of ranges such as `1,3-5`, without listing their members."""
    bounds = sorted(
        (int(text.partition("-")[0]), int(text.rpartition("-")[2])) for text in ranges.split(",") if text
    )
    total = reached = 0
    for first, last in bounds:
        end = min(last + 1, limit)
        total += max(end - max(first, reached), 0)
        reached = max(reached, end)
    return total
