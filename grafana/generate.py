"""Write `dashboards/*.json`: `python grafana/generate.py [FOLDER]`.

Counters are summed over replicas. A gauge that every replica reads from Redis is not: it takes `max`.
"""

import itertools
import json
import string
import sys
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

Panel = stat.Panel | timeseries.Panel

SOURCE = models.DataSourceRef("prometheus", "${datasource}")
KIND = 'kind=~"$kind"'
LATENCY = "usher_admission_to_start_seconds"
IS_WORKER = 'and on (job, instance) usher_ready{role="worker"}'


def rate(series: str, by: str) -> str:
    return f"sum by ({by}) (rate({series}[$__rate_interval]))"


def total(series: str) -> str:
    return f"round(sum(increase({series}[$__range])))"


def quantile(share: float, buckets: str, by: str = "le", window: str = "$__rate_interval") -> str:
    return f"histogram_quantile({share}, sum by ({by}) (rate({buckets}[{window}])))"


def query(expr: str, legend: str, ref: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).ref_id(ref).expr(expr).legend_format(legend)


def number(title: str, about: str, unit: str, expr: str, *steps: tuple[float | None, str]) -> stat.Panel:
    """`steps` are the colours, each from its value up."""
    colours = [models.Threshold(*step) for step in steps or [(None, "text")]]
    return (
        stat.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .unit(unit)
        .height(4)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(colours))
        .with_target(query(expr, title).instant())
    )


def graph(title: str, about: str, unit: str, lines: dict[str, str]) -> timeseries.Panel:
    """`lines` are queries by legend."""
    named = zip(string.ascii_uppercase, lines.items(), strict=False)
    return (
        timeseries.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .unit(unit)
        .height(8)
        .min(0)
        .fill_opacity(10)
        .legend(common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
        .targets([query(expr, legend, ref).range() for ref, (legend, expr) in named])
    )


def ready(title: str, role: str) -> stat.Panel:
    expr = f'sum(usher_ready{{role="{role}"}}) or vector(0)'
    about = f"Processes that can do the {role}'s work now."
    return number(title, about, "none", expr, (None, "red"), (1, "green"))


def headline() -> list[Panel]:
    buckets = f"{LATENCY}_bucket{{{KIND}}}"
    return [
        *(
            number(
                f"Admission to start, p{percent}",
                "From a watcher seeing an admission to the accepted start, over the time range.",
                "s",
                quantile(percent / 100, buckets, window="$__range") + " >= 0",
                (None, "green"),
                (5, "red"),
            ).no_value("no starts")
            for percent in (50, 99)
        ),
        number("Starts", "Jobs started in the time range.", "none", total(f"{LATENCY}_count{{{KIND}}}")),
        number(
            "Conflicts",
            "Jobs that got a SchedulingFailure in the time range.",
            "none",
            total(f"usher_conflicts_total{{{KIND}}}"),
            (None, "green"),
            (1, "orange"),
        ),
        number(
            "Stuck owners",
            "Jobs whose next step keeps failing now. Each has a Warning Event that says why.",
            "none",
            f"sum(max by (kind) (usher_stuck_owners{{{KIND}}}))",
            (None, "green"),
            (1, "red"),
        ),
        number(
            "Oldest urgent entry",
            "How long the oldest start, stop or release of any kind has waited.",
            "s",
            'max(usher_queue_oldest_seconds{stream="urgent"})',
            (None, "green"),
            (60, "red"),
        ),
    ]


def starting() -> list[Panel]:
    buckets = f"{LATENCY}_bucket{{{KIND}}}"
    return [
        graph(
            "Admission to start",
            "A gap means that nothing started.",
            "s",
            {"p50": quantile(0.5, buckets), "p99": quantile(0.99, buckets)},
        ),
        graph(
            "Starts by kind",
            "One for each admission that led to a start.",
            "ops",
            {"{{kind}}": rate(f"{LATENCY}_count{{{KIND}}}", "kind")},
        ),
        graph(
            "Conflicts by kind and field",
            "SchedulingFailure Events, by the field that could not be merged.",
            "ops",
            {"{{kind}} {{field}}": rate(f"usher_conflicts_total{{{KIND}}}", "kind, field") + " > 0"},
        ).no_value("no conflicts"),
        graph(
            "Stuck owners by kind",
            "They are tried again for ever, at least once a minute.",
            "none",
            {"{{kind}}": f"max by (kind) (usher_stuck_owners{{{KIND}}})"},
        ),
    ]


def waits() -> list[Panel]:
    def spread(name: str) -> dict[str, str]:
        buckets = f"usher_{name}_seconds_bucket{{{KIND}}}"
        return {"p50": quantile(0.5, buckets), "p99": quantile(0.99, buckets)}

    return [
        graph(
            "Creation to Workload",
            "From a job's creation to that of its first Workload, in whole seconds.",
            "s",
            spread("workload_creation_latency"),
        ),
        graph(
            "Queueing to ready pods",
            "From a Workload's creation or requeueing, so with the wait for quota.",
            "s",
            spread("ready_wait_time"),
        ),
        graph(
            "Admission to ready pods",
            "With scheduling, image pulls and readiness probes.",
            "s",
            spread("admitted_until_ready_wait_time"),
        ),
    ]


def queue() -> list[Panel]:
    return [
        graph(
            "Queue depth",
            "Entries not yet acknowledged, of every kind. Starts and stops are urgent, unless they failed.",
            "none",
            {"{{stream}}": "max by (stream) (usher_queue_depth)"},
        ),
        graph(
            "Queue age",
            "The age of the oldest such entry.",
            "s",
            {"{{stream}}": "max by (stream) (usher_queue_oldest_seconds)"},
        ),
        graph(
            "Retries and claims",
            "A claim takes over the entry of a worker that has gone silent.",
            "ops",
            {
                "retry {{target}}": rate("usher_retries_total", "target"),
                "claim {{stream}}": rate("usher_claimed_total", "stream"),
            },
        ),
    ]


def replicas() -> list[Panel]:
    return [
        ready("Ready watchers", "watcher"),
        ready("Ready workers", "worker"),
        number(
            "Kinds left to Kueue",
            "Usher does not act on a kind that Kueue's configuration claims. Its log names each.",
            "none",
            f"sum(max by (kind) (usher_kind_left_to_kueue{{{KIND}}}))",
            (None, "green"),
            (1, "orange"),
        ),
        number(
            "Dropped Events",
            "Events not stored in the time range. A SchedulingFailure is never dropped.",
            "none",
            total("usher_events_dropped_total"),
        ),
    ]


def each_worker() -> list[Panel]:
    return [
        graph(
            "Steps by worker",
            "Workers share one queue, so under load the lines lie close together.",
            "ops",
            {"{{instance}}": rate(f"usher_steps_total{{{KIND}}}", "instance")},
        ),
        graph(
            "CPU by worker",
            "A worker uses one core at most. Near 100%, add workers.",
            "percentunit",
            {"{{instance}}": f"rate(process_cpu_seconds_total[$__rate_interval]) {IS_WORKER}"},
        ),
        graph(
            "Memory by worker",
            "Resident memory.",
            "bytes",
            {"{{instance}}": f"process_resident_memory_bytes {IS_WORKER}"},
        ),
        graph(
            "Workers by namespace",
            "The ten busiest: their passes under way, of every kind, over all workers' --concurrency.",
            "percentunit",
            {"{{job_namespace}}": "max by (job_namespace) (usher_namespace_worker_share)"},
        ).no_value("idle"),
    ]


def steps() -> list[Panel]:
    return [
        graph(
            "Steps by result",
            "A stale step lost a race, and is decided again. A dry_run step was only logged.",
            "ops",
            {"{{step}} {{result}}": rate(f"usher_steps_total{{{KIND}}}", "step, result")},
        ),
        graph(
            "Step time, p99",
            "The time that a step's requests to the API server took.",
            "s",
            {"{{step}}": quantile(0.99, f"usher_step_seconds_bucket{{{KIND}}}", "le, step")},
        ),
    ]


def api_server() -> list[Panel]:
    failed = 'usher_kube_requests_total{code!~"2..|404|409"}'
    return [
        graph(
            "API requests",
            "From every role.",
            "reqps",
            {"{{verb}} {{resource}}": rate("usher_kube_requests_total", "verb, resource")},
        ),
        graph(
            "API errors",
            "404 and 409 are ordinary answers, and are left out. The code none means no answer.",
            "reqps",
            {"{{code}} {{resource}}": rate(failed, "code, resource")},
        ).no_value("no errors"),
        graph(
            "Watch age",
            "Since a watch last showed life, in the watcher that is furthest behind. Up to 30 s is normal.",
            "s",
            {"{{resource}}": "max by (resource) (usher_watch_age_seconds)"},
        ),
        graph(
            "Listings",
            "Why watchers listed everything again.",
            "ops",
            {"{{reason}}": rate("usher_relists_total", "reason")},
        ),
    ]


def reviews() -> list[Panel]:
    return [
        graph(
            "Reviews by result",
            "After an error, the API server applies the webhook's failurePolicy.",
            "reqps",
            {"{{route}} {{result}}": rate("usher_webhook_reviews_total", "route, result") + " > 0"},
        ).no_value("no reviews"),
        graph(
            "Review time, p99",
            "What the webhook adds to a user's write.",
            "s",
            {"{{route}}": quantile(0.99, "usher_webhook_seconds_bucket", "le, route")},
        ),
    ]


def webhook_headline() -> list[Panel]:
    return [
        ready("Ready webhooks", "webhook"),
        number(
            "Failed reviews",
            "Reviews with no verdict in the time range.",
            "none",
            total('usher_webhook_reviews_total{result=~"error|malformed"}'),
            (None, "green"),
            (1, "red"),
        ),
    ]


def board(uid: str, title: str, rows: dict[str, list[list[Panel]]]) -> dashboard.Dashboard:
    """Each row has lines of panels, and a line's panels share its width."""
    built = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["usher", "kueue"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    ids = itertools.count(1)
    for heading, lines in rows.items():
        built.with_row(dashboard.Row(heading).id(next(ids)))
        for line in lines:
            for panel in line:
                built.with_panel(panel.span(24 // len(line)).id(next(ids)))
    return built


def dashboards() -> list[models.Dashboard]:
    kind = (
        dashboard.QueryVariable("kind")
        .label("Kind")
        .datasource(SOURCE)
        .query("label_values(usher_stuck_owners, kind)")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(models.VariableOption(True, "All", "$__all"))
    )
    rows = {
        "Are jobs starting, and how fast?": [headline(), starting(), waits()],
        "Queue": [queue()],
        "Workers": [replicas(), each_worker(), steps()],
        "API server": [api_server()],
    }
    webhook = {"Are writes to jobs answered, and how fast?": [webhook_headline(), reviews()]}
    return [
        board("usher", "Usher", rows).with_variable(kind).build(),
        board("usher-webhook", "Usher webhook", webhook).build(),
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "dashboards"
    for each in dashboards():
        text = json.dumps(each, cls=JSONEncoder, indent=2, sort_keys=True)
        (folder / f"{each.uid}.json").write_text(text + "\n")
