"""A standing as JSON, and in words that the terminal and the page share."""

import msgspec

from worker.explain.queueing.amounts import quantities, quantity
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
