"""A standing as JSON, and in words that the terminal and the page share."""

from datetime import datetime
from itertools import dropwhile

import msgspec

from worker.explain.queueing.amounts import in_words, quantities, quantity
from worker.explain.queueing.standing import QuotaRow, Standing


def standing_fields(standing: Standing | None) -> dict[str, object]:
    if standing is None:
        return {"requests": None, "waitingSince": None, "position": None, "quota": [], "holders": []}
    return {
        "requests": quantities(standing.demand.requests),
        "waitingSince": standing.demand.waiting_since,
        "position": msgspec.to_builtins(standing.position),
        "quota": [_quota_fields(row) for row in standing.quota],
        "holders": [
            {
                "namespace": each.namespace,
                "workload": each.name,
                "priority": each.priority,
                "endsAt": each.ends_at,
            }
            for each in standing.holders
        ],
    }


def _quota_fields(row: QuotaRow) -> dict[str, str]:
    supply = row.supply
    amounts = {
        "nominal": supply.nominal,
        "used": supply.used,
        "borrowed": supply.borrowed,
        "asked": row.asked,
    }
    spelled = {name: quantity(row.resource, amount) for name, amount in amounts.items()}
    return {"flavor": row.flavor, "resource": row.resource, **spelled}


def particulars_of(standing: Standing, now: datetime) -> dict[str, str]:
    demand, position = standing.demand, standing.position
    since = demand.waiting_since
    named = {
        "Requests": in_words(demand.requests),
        "Waiting": since and f"{waited(since, now)}, since {since}",
    }
    if position:
        overall = f", {position.cluster_queue} in its ClusterQueue" if position.cluster_queue else ""
        named["Place"] = (
            f"{position.local_queue} in its queue{overall}{' (an estimate)' * position.estimated}"
        )
    return {name: text for name, text in named.items() if text}


def waited(since: str, now: datetime) -> str:
    """In its two largest units: `45s`, `3h 5m`."""
    minutes, seconds = divmod(max(int((now - datetime.fromisoformat(since)).total_seconds()), 0), 60)
    parts = [f"{minutes // 1440}d", f"{minutes // 60 % 24}h", f"{minutes % 60}m", f"{seconds}s"]
    return " ".join(list(dropwhile(lambda part: part.startswith("0"), parts))[:2]) or "0s"


def obstacles_of(standing: Standing) -> list[str]:
    """What it waits for, if that is something that passes."""
    obstacles = []
    if standing.shortage:
        may_shrink = any(ask.least < ask.count for ask in standing.demand.asks)
        obstacles.append(f"{'At its full size it' if may_shrink else 'It'} is short of {standing.shortage}.")
    if standing.behind:
        obstacles.append(f"{standing.behind} must start before it, as its ClusterQueue is StrictFIFO.")
    return [] if standing.never else obstacles


def quota_table(standing: Standing) -> list[tuple[str, ...]]:
    """A header and rows, or nothing."""
    header = ("Flavor", "Resource", "Quota", "In use", "Borrowed", "Free", "Asked", "Short by")
    return [header, *map(_quota_cells, standing.quota)] if standing.quota else []


def refusals_of(standing: Standing) -> list[str]:
    return list({f"Flavor {row.flavor} {row.refusal}.": "" for row in standing.quota if row.refusal})


def holder_table(standing: Standing) -> list[tuple[str, ...]]:
    """A header and rows, or nothing."""
    rows = [
        (
            f"{each.namespace}/{each.name}",
            str(each.priority),
            each.ends_at or "no limit",
            in_words(each.requests),
        )
        for each in standing.holders
    ]
    return [("Workload", "Priority", "Ends by", "Holds"), *rows] if rows else []


def _quota_cells(row: QuotaRow) -> tuple[str, ...]:
    supply = row.supply
    amounts = (supply.nominal, supply.used, supply.borrowed, supply.free, row.asked)
    cells = ["unknown" if amount is None else quantity(row.resource, amount) for amount in amounts]
    short = "unknown" if supply.free is None else quantity(row.resource, row.short) if row.short else "-"
    return row.flavor, row.resource, *cells, "does not fit" if row.refusal else short
