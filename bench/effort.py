"""How much to measure, and how repeats are summed up."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Figures = dict[str, Any]


class Effort(NamedTuple):
    size: float = 1
    repeats: int = 3

    def of(self, full: int) -> int:
        return max(round(full * self.size), 2)

    def interleaved(self, cases: Sequence[T]) -> Iterator[T]:
        """Each repeat begins one case later, so a machine that drifts favours none."""
        for repeat in range(self.repeats):
            shift = repeat % len(cases)
            yield from (*cases[shift:], *cases[:shift])


def spread(values: Iterable[float]) -> Figures:
    runs = list(values)
    return {"median": statistics.median(runs), "min": min(runs), "max": max(runs), "runs": runs}


def spreads(runs: Sequence[Figures]) -> Figures:
    """Of each figure, however nested. One that a run lacks is a count of 0 there."""
    summary = {}
    for name, example in {name: value for run in runs for name, value in run.items()}.items():
        nested = isinstance(example, dict)
        values = [run.get(name, {} if nested else 0) for run in runs]
        summary[name] = spreads(values) if nested else spread(values)
    return summary


def latencies(seconds: Iterable[float]) -> Figures:
    """By nearest rank, so each is a latency that was seen."""
    ordered = sorted(seconds)
    ranks = {"p50": 0.5, "p99": 0.99, "max": 1}
    return {
        "samples": len(ordered),
        **{name: 1000 * ordered[math.ceil(rank * len(ordered)) - 1] for name, rank in ranks.items()},
    }


def each(totals: Figures, count: float) -> Figures:
    return {name: total / count for name, total in totals.items()}


def ratios_by_round(runs: dict[str, list[Figures]], ours: str, theirs: str, *names: str) -> Figures:
    """Printed too. Nothing, if `theirs` did not run."""
    if theirs not in runs:
        return {}
    rounds = list(zip(runs[ours], runs[theirs], strict=True))
    ratios = {name: spread(one[name] / other[name] for one, other in rounds) for name in names}
    for name, ratio in ratios.items():
        print(
            f"  {name}, {ours} over {theirs}: {ratio['median']:.2f} ({ratio['min']:.2f}-{ratio['max']:.2f})"
        )
    return {f"{ours}_over_{theirs}": ratios}
