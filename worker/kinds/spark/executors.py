"""How many executor pods an application can have."""

from typing import NamedTuple

from worker.kinds.draft import Refusal
from worker.kinds.spark.conf import Conf

DYNAMIC = "spark.dynamicAllocation."

_STREAMING = "spark.streaming.dynamicAllocation."
_DEFAULT_INSTANCES = 2


class Executors(NamedTuple):
    most: int  # What quota is reserved for.
    needed: int  # What makes the application ready.


NO_EXECUTORS = Executors(0, 0)


def executors(conf: Conf) -> Executors:
    if conf.text("spark.kubernetes.driver.master").startswith("local"):
        return NO_EXECUTORS
    instances = conf.whole("spark.executor.instances")
    prefix = next((each for each in (DYNAMIC, _STREAMING) if conf.flag(each + "enabled")), None)
    if prefix is None:
        count = _DEFAULT_INSTANCES if instances is None else instances
        return Executors(count, count)
    most = conf.whole(prefix + "maxExecutors", least=1)
    if most is None:
        raise Refusal(
            "dynamic allocation has no upper bound, so no quota can cover it. "
            f"Set maxExecutors ({prefix}maxExecutors), or turn dynamic allocation off"
        )
    least = conf.whole(prefix + "minExecutors") or 0
    if prefix == _STREAMING and instances is None:
        instances = _DEFAULT_INSTANCES  # It starts as a fixed application does.
    at_first = (conf.whole(prefix + "initialExecutors") or 0, instances or 0)
    # Spark asks for its first executors without looking at the bound. And an idle application shrinks
    # to `least`: were it then not ready, Kueue would evict it.
    return Executors(max(most, least, *at_first), least)
