"""Which objects make a kind's units: what a watcher follows for them, and how a worker reads one.

A reader reads the unit's anchor first, then its pods, then any other Workloads. A fence on the anchor is then
never newer than the Workload that it is compared with, and a seated pod that is not listed is gone for good.
"""

from worker.kube.catalog import Served
from worker.kube.resources import PODS
from worker.sources.owners import Owners
from worker.sources.pods import Pods
from worker.sources.protocols import Units


def units_of(served: Served) -> Units:
    return Pods(served) if served.kind.by_pod or served.resource == PODS else Owners(served)
