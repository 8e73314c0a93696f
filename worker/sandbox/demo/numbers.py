"""The scene that reads the workers' metrics."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from prometheus_client.samples import Sample

from worker.sandbox.demo.stage import CLAIM_AFTER_SECONDS, Stage

LATENCY = "usher_admission_to_start_seconds"
CONFLICTS = "usher_conflicts_total"
BAR_WIDTH = 30


async def metrics(stage: Stage) -> None:
    screen = stage.screen
    await screen.scene("What the workers' /metrics say")
    samples = await stage.samples()
    latencies = _histogram(samples)
    tallest = max(latencies.values(), default=0)
    screen.table(
        (LATENCY, "Starts", ""),
        [
            (_upper_bound(bound), f"{count:g}", "■" * max(round(BAR_WIDTH * count / tallest), 1))
            for bound, count in latencies.items()
        ],
    )
    if any(bound > CLAIM_AFTER_SECONDS for bound in latencies):
        screen.note(f"What a killed worker held waits for --claim-after, here {CLAIM_AFTER_SECONDS} s.")
    conflicts = [each for each in samples if each.name == CONFLICTS and each.value]
    screen.table(
        (CONFLICTS, "Count"),
        [
            (f"kind={each.labels['kind']}, field={each.labels['field']}", f"{each.value:g}")
            for each in conflicts
        ],
    )
    screen.expect(
        latencies and sum(each.value for each in conflicts) == 1,
        f"{sum(latencies.values()):g} starts were timed, and the conflict was counted once.",
    )


def _histogram(samples: Iterable[Sample]) -> dict[float, float]:
    """The buckets that are not empty, over all workers and kinds, and no longer cumulative."""
    up_to: defaultdict[float, float] = defaultdict(float)
    for sample in samples:
        if sample.name == f"{LATENCY}_bucket":
            up_to[float(sample.labels["le"])] += sample.value
    buckets, below = {}, 0.0
    for bound, count in sorted(up_to.items()):
        if count > below:
            buckets[bound], below = count - below, count
    return buckets


def _upper_bound(seconds: float) -> str:
    if seconds == inf:
        return "longer"
    return f"up to {seconds * 1000:g} ms" if seconds < 1 else f"up to {seconds:g} s"
