"""A batch Job's controller labels, partial admission, reclaimable pods and staged stop."""

import copy
from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import placement_of
from worker.api.pointer import dig
from worker.kinds.adapters.base import Adapter
from worker.kinds.adapters.job_progress import carried
from worker.kinds.draft import PodSetDraft
from worker.unit.owner import Owner

MIN_PARALLELISM = keys.KUEUE + "job-min-parallelism"
COMPLETIONS_FOLLOW = keys.KUEUE + "job-completions-equal-parallelism"

# The API server puts these in the template, and refuses a write that drops them.
_CONTROLLER_LABELS = ("job-name", "controller-uid", "batch.kubernetes.io/controller-uid")
_NAME_LABEL = "batch.kubernetes.io/job-name"
_LONGEST_LAST_WORDS = 256  # They go to Redis.


class JobAdapter(Adapter):
    staged_stop = True
    declared_pod_sets = 1

    def drafts(self, obj: dict[str, Any], declared: list[PodSetDraft]) -> list[PodSetDraft]:
        (draft,) = declared
        labels = dict(dig(draft.template, "metadata", "labels") or {})
        kept = {key: labels.pop(key) for key in _CONTROLLER_LABELS if key in labels}
        draft.template = draft.template | {
            "metadata": (draft.template.get("metadata") or {}) | {"labels": labels}
        }
        # Kueue's own Workloads have this one since 0.15, and so do ours. A restore must keep it either way.
        kept |= {key: labels[key] for key in labels.keys() & {_NAME_LABEL}}
        draft.site = replace(draft.site, kept_labels=kept)

        status = obj.get("status") or {}
        draft.remaining = _remaining(obj["spec"], status)
        annotations = dig(obj, "metadata", "annotations") or {}
        is_named = _NAME_LABEL in labels and labels[_NAME_LABEL] == dig(obj, "metadata", "name")
        if annotations.get(keys.ELASTIC_JOB) == "true" and obj["spec"].get("manualSelector") and not is_named:
            draft.refusal = (
                "an elastic Job's pods must be found for their gate to be lifted. Give its template "
                f"the label {_NAME_LABEL} with the Job's name, or remove spec.manualSelector"
            )
        if MIN_PARALLELISM in annotations:
            _admit_in_part(draft, annotations[MIN_PARALLELISM], started=keys.APPLIED in annotations)
            follow = ("/spec/completions",) if annotations.get(COMPLETIONS_FOLLOW) == "true" else ()
            # Once some have succeeded, fewer completions would drop indexes that have yet to run.
            lowered, raised = ((), follow) if status.get("succeeded") else (follow, ())
            draft.site = replace(
                draft.site, count_pointers=("/spec/parallelism", *lowered), raised_pointers=raised
            )
        return [draft]

    def refine(self, obj: dict[str, Any], owner: Owner) -> Owner:
        return replace(
            carried(obj, owner),
            last_words=None if dig(obj, "spec", "successPolicy") else _last_words(obj.get("status") or {}),
            stops_in_stages=True,
            stopping=dig(obj, "metadata", "annotations", keys.STOPPING) == "true",
            start_time_set=dig(obj, "status", "startTime") is not None,
            running={pod_set.name: int(dig(obj, "status", "active") or 0) for pod_set in owner.pod_sets},
        )

    def as_copied(self, obj: dict[str, Any]) -> dict[str, Any]:
        """Kueue's generic adapter leaves in the selector of the manager's Job, which no API server takes."""
        labels = dig(obj, "spec", "template", "metadata", "labels")
        if dig(obj, "spec", "manualSelector") or not isinstance(labels, dict):
            return obj
        own = copy.deepcopy(obj)
        own["spec"].pop("selector", None)
        for key in (*_CONTROLLER_LABELS, _NAME_LABEL):
            own["spec"]["template"]["metadata"]["labels"].pop(key, None)
        return own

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


def _last_words(status: dict[str, Any]) -> str | None:
    """A controller that sets both conditions, as from Kubernetes 1.31, sets the last after the pods' end."""
    met = {each["type"]: each for each in status.get("conditions") or () if each.get("status") == "True"}
    if not {"SuccessCriteriaMet", "Complete"} <= met.keys():
        return None
    message: str = met["Complete"].get("message") or ""
    over = not status.get("active") and status.get("terminating") == 0  # Absent, it is not counted.
    return message if over and len(message) <= _LONGEST_LAST_WORDS else None


def _admit_in_part(draft: PodSetDraft, least: str, *, started: bool) -> None:
    # Kueue admits what is left of a Job before it tries `minCount`, so a start may go below that.
    started = started or bool(placement_of(draft.template).workload)
    if least.isdecimal() and len(least) < 10 and int(least) >= 1 and (started or int(least) <= draft.count):
        draft.min_count = min(int(least), draft.count) or None
    else:
        draft.refusal = f"the annotation {MIN_PARALLELISM} must be a whole number from 1 to {draft.count}"


def _remaining(spec: dict[str, Any], status: dict[str, Any]) -> int | None:
    parallelism: int = spec.get("parallelism", 1)
    completions: int = spec.get("completions", parallelism)
    done: int = status.get("succeeded", 0)
    if spec.get("completionMode") == "Indexed":
        done = _indexes_below(
            completions, f"{status.get('completedIndexes', '')},{status.get('failedIndexes', '')}"
        )
    # A Job of one pod finishes with it, so there is nothing to give back earlier.
    return max(completions - done, 0) if done > 0 and completions > 1 else None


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
