"""The race, as a picture."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.contenders import KUEUE_SHIPPED, KUEUE_TUNED, USHER, USHER_ALONE
from bench.effort import Figures
from bench.race import LIMIT

_LOOKS = {
    LIMIT: ("The limit", "#b8bcc2"),
    USHER: ("Usher", "#0f766e"),
    USHER_ALONE: ("Usher, no Kueue running", "#7fbfb8"),
    KUEUE_TUNED: ("Kueue, tuned", "#5b7fb5"),
    KUEUE_SHIPPED: ("Kueue, as shipped", "#9db4d8"),
}


def draw(race: Figures, path: Path) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    figure.suptitle(
        f"{race['jobs']:,} Jobs, real API server, {race['setting']['cores']} cores, {race['repeats']} runs"
    )
    rows = figure.subplots(len(race["delays"]), 2, sharex="col")
    for (rates, waits), result in zip(rows, race["delays"], strict=True):
        contenders = result["contenders"]
        delay = f"{result['delay_ms']} ms delay" if result["delay_ms"] else "no delay"
        for name, each in contenders.items():
            rate = each["starts_per_second"]
            _bar(rates, name, rate["min"], rate["median"], rate["max"], f"{rate['median']:.0f}")
            ms = each["latency_ms"]
            _bar(waits, name, ms["p50"], ms["p50"], ms["p99"], f"p50 {ms['p50']:.1f}, p99 {ms['p99']:.0f}")
        rates.set_title(f"Starts a second, {delay} (median, range)", loc="left", fontsize=10)
        waits.set_title(f"Admission to start, {delay} (ms)", loc="left", fontsize=10)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def _bar(axes: Axes, name: str, low: float, value: float, high: float, text: str) -> None:
    label, colour = _LOOKS[name]
    bar = axes.barh(label, value, color=colour, xerr=[[value - low], [high - value]], capsize=3)
    axes.bar_label(bar, [text], padding=4)
    axes.yaxis.set_inverted(True)
    axes.margins(x=0.35)
    axes.spines[["top", "right"]].set_visible(False)
