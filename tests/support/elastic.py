"""The driver of an elastic job, whose Workloads are slices."""

from tests.support.cluster import eventually
from tests.support.driver import K, QueuedJob, annotations, anything, uid, uids
from tests.support.judge import KILLED
from worker.sandbox.kubelets import is_running
from worker.sandbox.status import is_true

ELASTIC = {K + "elastic-job": "true"}
REPLACES = K + "workload-slice-replacement-for"


def elastic(manifest):
    manifest["metadata"].setdefault("annotations", {}).update(ELASTIC)
    return manifest


def counts_of(workload):
    return [each["count"] for each in workload["spec"]["podSets"]]


class ElasticJob(QueuedJob):
    async def workloads(self):
        """The unfinished ones, and first the one that has quota."""
        unfinished = [each for each in await super().workloads() if not is_true(each, "Finished")]
        return sorted(unfinished, key=lambda each: not is_true(each, "QuotaReserved"))

    async def admit(self, *flavor, **how):
        return await self.scheduler.admit(await self.workload(), *flavor, **how)

    async def evict(self, *reason):
        return await self.scheduler.evict(await self.workload(), *reason)

    async def all_slices(self):
        return await super().workloads()

    async def runs_on(self, *counts):
        """Its only unfinished slice, once that is admitted and has these counts."""

        async def alone():
            slices = await self.workloads()
            assert len(slices) == 1
            (only,) = slices
            assert is_true(only, "Admitted")
            assert counts_of(only) == list(counts)
            return only

        return await eventually(alone)

    async def asks_for(self, *counts, test=anything):
        """The slice that waits to replace the one that it runs on."""

        async def waiting():
            slices = await self.workloads()
            assert len(slices) == 2
            current, successor = slices
            assert annotations(successor)[REPLACES] == f"{self.namespace}/{current['metadata']['name']}"
            assert counts_of(successor) == list(counts)
            assert test(successor)
            return successor

        return await eventually(waiting)

    async def gated(self, count):
        def waiting(pods):
            return [pod for pod in pods if pod["spec"].get("schedulingGates")]

        return waiting(await self.pods(lambda pods: len(waiting(pods)) == count))

    async def shrinks(self, edit, *, to):
        """Makes an edit after which its operator ends some pods. Gives the ones that run on."""
        before = [pod for pod in await self.pods() if is_running(pod)]
        ended = set()
        self._history.excuse(KILLED, lambda pod: uid(pod) in ended)
        await edit
        after = await self.running(to)
        ended |= uids(before) - uids(after)
        assert uids(after) < uids(before)
        return after
