"""The pod that Spark builds from its conf, on top of a template."""

from typing import Any

from msgspec.structs import replace

from worker.api.placement import Placement, placement_of
from worker.kinds.spark.conf import Conf
from worker.kinds.spark.sizing import Role


def conf_placement(conf: Conf, role: Role, template: dict[str, Any]) -> Placement:
    """The template's scheduling fields and the conf's, which win."""
    base, prefix = placement_of(template), f"spark.kubernetes.{role}."
    return replace(
        base,
        labels=base.labels | conf.under(prefix + "label."),
        annotations=base.annotations | conf.under(prefix + "annotation."),
        node_selector=base.node_selector
        | conf.under("spark.kubernetes.node.selector.")
        | conf.under(prefix + "node.selector."),
    )


def settled(labels: dict[str, str]) -> dict[str, str]:
    """Without those in which Spark has yet to fill in `{{APP_ID}}` or the like: Kueue would refuse them."""
    return {key: value for key, value in labels.items() if "{{" not in value}


def container_name(role: Role) -> str:
    return f"spark-kubernetes-{role}"


def with_resources(
    spec: dict[str, Any], role: Role, resources: dict[str, dict[str, str]], *, named: str
) -> dict[str, Any]:
    """A pod spec in which Spark's container has these: the one so named, else the first, else a new one."""
    containers = list(spec.get("containers") or [{}])
    index = next((i for i, found in enumerate(containers) if found.get("name") == named), 0)
    own = containers[index].get("resources") or {}
    merged = {side: (own.get(side) or {}) | amounts for side, amounts in resources.items()}
    containers[index] = {"name": container_name(role)} | containers[index] | {"resources": own | merged}
    return spec | {"containers": containers}
