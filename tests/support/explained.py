from worker.explain.gather import gather
from worker.explain.model import explanation_of
from worker.explain.sources import ClusterSource
from worker.explain.target import Target
from worker.kinds.loader import builtin_kinds


async def summary(job):
    """The sentence with which `usher explain` opens, for a job's driver."""
    target = Target(job.resource.name, job.name)
    return explanation_of(
        await gather(ClusterSource(job.kube), builtin_kinds(), job.namespace, target)
    ).summary
