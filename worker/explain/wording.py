"""The opening sentence for a step that `decide` gave. Nothing here decides what happens next."""

from typing import assert_never

from worker.api import keys
from worker.api.pointer import dig, pointer
from worker.explain import growing, headline
from worker.explain.facts import Facts, spelled
from worker.explain.headline import Headline, State, because
from worker.explain.merge import Merge, some
from worker.lifecycle import ending, status
from worker.lifecycle.dispatched import PATIENCE_SECONDS
from worker.podset.problems import describe
from worker.unit import steps
from worker.unit.annotations import ANNOTATIONS, Fence, decode_fence
from worker.unit.steps import Reason, Step, Stuck, Wait
from worker.unit.unit import Observed

# The Warnings by which a worker says that it tried a write, and could not make it.
_OBSTACLES = ("RequestFailed", "RestoreRejected", "StartRejected", "Contended", "InternalError")


class Wording:
    def __init__(self, facts: Facts, seen: Observed, step: Step, merge: Merge | None) -> None:
        self._facts, self._step, self._merge = facts, step, merge
        self._workload, self._unit = facts.workload, facts.unit
        self._earlier = [unit for unit in ending.earlier_units(seen) if ending.let_go(unit)]

    def opening(self) -> Headline:
        if self._earlier and self._unit:
            if not self._unit.queued:
                return self._not_queued()
            claim = "has no Workload yet: Usher first lets go of an earlier job of that name."
            return Headline("no-workload", claim).then(self._pods_on_quota())
        said = self._of_step()
        if isinstance(self._step, steps.Write) and said.state != "stuck" and (obstacle := self._obstacle()):
            return said._replace(state="stuck").then(because("Usher cannot take its next step", obstacle))
        return said

    def notes(self) -> list[str]:
        step, unit, workload = self._step, self._unit, self._workload
        notes = []
        if isinstance(step, Wait) and step.reason is Reason.RUNNING:
            notes += [notice.message for notice in step.notices]
        if workload and workload.from_multikueue:
            notes.append("MultiKueue has sent it here. Edit or delete it on the manager cluster.")
        elif unit and workload and workload.may_run and unit.owner.dispatched and not workload.cluster_name:
            notes.append(
                "Its spec.managedBy is MultiKueue's, and no worker cluster has it, so it gets no pods. "
                "Create it again without that field, or in a queue that MultiKueue serves."
            )
        if unit and workload and workload.may_run:
            if (applied := unit.in_force(workload)) and applied.honoured:
                notes.append(
                    "It was already running when Usher took it over, at another size than Usher would ask "
                    "for. Its admission stands until it ends, is evicted or is resized."
                )
            if not workload.active:
                notes.append("Its Workload is deactivated, so Kueue is about to evict it.")
        return notes

    def _of_step(self) -> Headline:  # noqa: C901  It is a table, which mypy keeps complete.
        step, owner = self._step, self._facts.owner
        match step:
            case Wait():
                return self._of_wait(step)
            case Stuck():
                admitted = self._workload and self._workload.may_run and not self._started()
                return Headline(
                    "stuck", because("is admitted but held" if admitted else "is stuck", step.message)
                )
            case steps.Start() | steps.RestoreChildren():
                return self._starting()
            case steps.ClearStartTime() if owner and not owner.stopping and not self._started():
                return self._as_it_stands()
            case steps.DeletePods(notices=[steps.Notice(reason="MadeRoom")]):
                return self._as_it_stands().then("An old pod makes room for one of a newer revision.")
            case (
                steps.PrepareStop()
                | steps.Stop()
                | steps.StopChildren()
                | steps.DeletePods()
                | steps.ClearStartTime()
                | steps.Restore()
            ):
                return self._stopping()
            case steps.WriteFence():
                fence = decode_fence(_annotated(step, keys.FENCE))
                return self._fenced(fence, _annotated(step, keys.SCHEDULING_FAILURE))
            case steps.Release() | steps.Fail() | steps.Delete():
                return self._fenced(owner.fence, owner.failure) if owner else self._as_it_stands()
            case steps.Adopt() if self._workload is None:
                claim = f"is about to adopt the prebuilt Workload {step.workload.name}."
                return Headline("no-workload", claim).then("If that lasts, check that Usher is running.")
            case steps.Finish(notices=[steps.Notice(reason=status.OUT_OF_SYNC)]) if owner and owner.fence:
                return headline.out_of_sync(owner.fence.reason)
            case steps.Update():
                return self._as_it_stands().then("Its Workload is about to be updated, and keeps its place.")
            case (
                (
                    steps.Seat()
                    | steps.Ungate()
                    | steps.Record()
                    | steps.Reapply()
                    | steps.Tidy()
                    | steps.TidyPods()
                    | steps.DeleteOwner()
                    | steps.Requeue()
                    | steps.Create()
                    | steps.Adopt()
                )
                | (
                    steps.PodsReady()
                    | steps.Reclaim()
                    | steps.AwaitPods()
                    | steps.CarryTime()
                    | steps.Finish()
                    | steps.RemoveFinalizer()
                    | steps.Report()
                )
                | (steps.ReadLive() | steps.ReadReferences() | steps.ReadSchedulingClass())
            ):
                return self._as_it_stands()
            case _:
                assert_never(step)

    def _of_wait(self, wait: Wait) -> Headline:
        owner = self._facts.owner
        match wait.reason:
            case Reason.PODS_STOPPING:
                return self._stopping()
            case Reason.PODS_LEFT_RUNNING if owner and not owner.outcome:
                claim = "is deleted, but a finalizer keeps it, so it runs on. It has its quota until it ends."
                return Headline("running", claim)
            case Reason.PODS_LEFT_RUNNING:
                return self._stopping().then("Their own controller would replace them, so Usher leaves them.")
            case Reason.PREBUILT if not self._facts.saw_all_workloads and not wait.notices[0].warning:
                return headline.no_workload(self._facts)
            case Reason.PREBUILT:
                (notice,) = wait.notices
                claim = f"is waiting for its prebuilt Workload. {notice.message}"
                return Headline("stuck" if notice.warning else "no-workload", claim)
            case Reason.ON_HOLD:
                return Headline(
                    "not-queued", "is on hold: it needs no quota for now, and is queued again when it does."
                )
            case Reason.NO_PODS_YET if self._workload is None:
                return Headline("no-workload", "has no Workload.").then(
                    *(f"{each.message}." for each in wait.notices)
                )
            case Reason.NO_PODS_YET if wait.notices:
                return Headline("stuck", f"is admitted, but no pod of it can run. {wait.notices[0].message}")
            case Reason.NO_PODS_YET:
                return self._admitted("starting", "is waiting for its operator to create pods.")
            case (Reason.GONE | Reason.FINISHED | Reason.NOT_QUEUED | Reason.REFUSED | Reason.RUNNING) | (
                Reason.FAILED
                | Reason.WORKLOAD_FINISHED
                | Reason.WORKLOAD_DELETING
                | Reason.QUOTA
                | Reason.CHECKS
            ):
                return self._as_it_stands()
            case _:
                assert_never(wait.reason)

    def _as_it_stands(self) -> Headline:
        """For a step that changes nothing in what the job and its Workload already say."""
        facts, unit, workload = self._facts, self._unit, self._workload
        if unit is None or unit.owner.outcome or unit.owner.deleting:
            return self._ended()
        if not unit.queued:
            return self._not_queued()
        if unit.owner.queue == "" and not unit.owner.refusal:
            return headline.held_unlabelled(facts)
        if workload is None or self._merge is None:
            return self._without_workload()
        if said := growing.between_slices(unit, workload):
            return said
        if not workload.may_run:
            return headline.of_workload(facts, workload, self._merge)
        if self._runs():
            return headline.running(workload).then(growing.growth(unit, workload))
        return self._starting()

    def _ended(self) -> Headline:
        owner, workload = self._facts.owner, self._workload
        if workload and workload.finished and self._merge:
            return headline.of_workload(self._facts, workload, self._merge)
        if owner and owner.outcome:
            return headline.finished(owner.outcome, owner.details.message if owner.details else "")
        return Headline("finished", "is being deleted." if owner else "is deleted.")

    def _not_queued(self) -> Headline:
        owner = self._facts.owner
        if owner is None or owner.queue is None:
            return headline.unlabelled(self._facts)
        if owner.ignored or owner.controller is None:
            return Headline(
                "not-queued", "is not queued: the declaration of its kind tells Usher to ignore it."
            )
        return Headline(
            "not-queued", f"is not queued by itself: it is a part of {spelled(owner.controller)}."
        )

    def _without_workload(self) -> Headline:
        owner = self._facts.owner
        if owner and owner.refusal:
            return Headline("stuck", because("is refused by Usher", owner.refusal))
        if owner and owner.failure and not self._facts.saw_all_workloads:
            return headline.unstarted(self._facts, owner.failure)
        return headline.no_workload(self._facts)

    def _starting(self) -> Headline:
        admitted = self._workload.holding("Admitted") if self._workload else None
        if warning := self._facts.standing_warning(admitted.last_transition_time if admitted else None):
            return Headline("stuck", because("is admitted but has not started", warning.message))
        return self._admitted("starting", "about to start. If that lasts, check that Usher is running.")

    def _admitted(self, state: State, rest: str) -> Headline:
        assert self._workload
        return Headline(state, f"is admitted by {headline.cluster_queue(self._workload)} and {rest}")

    def _stopping(self) -> Headline:
        step, unit, workload = self._step, self._unit, self._workload
        lives = unit and unit.queued and not (unit.owner.outcome or unit.owner.deleting)
        if not (lives and workload and workload.may_run):
            return self._as_it_stands().then(self._pods_on_quota())
        # Kueue would let it run, so the cause is Usher's. Only the first step of a stop names it.
        causes = (
            [each.message for each in step.notices if each.reason == "Stopped"]
            if isinstance(step, steps.Write)
            else []
        )
        causes += [each.message for each in self._facts.owners_events() if each.reason == "Stopped"]
        claim = because("is being stopped by Usher", next(iter(causes), ""))
        return Headline("evicted", claim).then(self._pods_on_quota())

    def _fenced(self, fence: Fence | None, failure: str | None) -> Headline:
        unit, workload, stands = self._unit, self._workload, self._as_it_stands()
        if (
            not (fence and unit and unit.queued and workload and fence.uid == workload.uid)
            or workload.deleting
        ):
            return stands
        match fence.action:
            case "release":
                return stands
            case "fail":
                problems = self._merge.problems if self._merge else []
                why = describe(problems[0]) if problems else failure or fence.reason
                return Headline("failed", because("is admitted but cannot start", why))
            case "discard" if unit.is_prebuilt(workload):
                return headline.out_of_sync(fence.reason)
            case "discard" if unit.owner.refusal:
                return self._without_workload()
            case "discard":
                state: State = "evicted" if workload.holds_quota else "no-workload"
                return Headline(
                    state, because("is about to be queued again, with a new Workload", fence.reason)
                )

    def _pods_on_quota(self) -> str:
        units = self._earlier or ([self._unit] if self._unit else [])
        if any(unit.owner.dispatched and unit.owner.suspended and unit.owner.active for unit in units):
            return f"Its worker cluster has up to {PATIENCE_SECONDS // 60} minutes to report the stop."
        if not (pods := [pod for unit in units for pod in unit.hold.on_quota(unit)]):
            return ""
        has = "has" if len(pods) == 1 else "have"
        held = any(workload.holds_quota for unit in units for workload in unit.workloads)
        return f"Pod {some(pods)} {has} yet to go{', and the quota is held until then' if held else ''}."

    def _obstacle(self) -> str:
        conditions = self._workload.conditions if self._workload else ()
        since = max((each.last_transition_time or "" for each in conditions), default="")
        warning = self._facts.standing_warning(since)
        return warning.message if warning and warning.reason in _OBSTACLES else ""

    def _started(self) -> bool:
        return bool(self._unit and self._workload and self._unit.in_force(self._workload)) or self._runs()

    def _runs(self) -> bool:
        return self._unit is not None and self._unit.hold.started(self._unit)


def _annotated(step: steps.PatchOwner, key: str) -> str | None:
    """The value that the step gives one of the owner's annotations."""
    written = {op["path"]: op.get("value") for op in step.ops}
    value = written.get(pointer([*ANNOTATIONS, key])) or dig(written, pointer(ANNOTATIONS), key)
    return str(value) if value else None
