"""A FlinkDeployment: its pods' sizes and counts come from typed fields, and else from Flink's settings."""

import math
from fractions import Fraction
from typing import Any

from worker.api.pointer import dig
from worker.kinds import extent
from worker.kinds.adapters.base import Adapter
from worker.kinds.draft import PodSetDraft, Refusal
from worker.kinds.flink.conf import Conf, mebibytes, pairs
from worker.kinds.flink.templates import merged
from worker.unit.site import Site
from worker.unit.verdict import Verdict

Object = dict[str, Any]

_FIELDS = {"jobmanager": "jobManager", "taskmanager": "taskManager"}
_MAIN = "flink-main-container"
_MOST_SLOTS = "slotmanager.number-of-slots.max"


class FlinkAdapter(Adapter):
    templates = ("spec.jobManager.podTemplate", "spec.taskManager.podTemplate")

    def drafts(self, obj: Object, declared: list[PodSetDraft]) -> list[PodSetDraft]:
        conf = Conf(obj["spec"].get("flinkConfiguration") or {})
        return [_draft(obj, conf, role) for role in _FIELDS]

    def when_queued(self, obj: Object) -> Verdict:
        spec, settings = dig(obj, "spec"), dig(obj, "spec", "flinkConfiguration") or {}
        if not (isinstance(spec, dict) and isinstance(settings, dict)):
            return Verdict()
        return Verdict(warnings=_warnings(spec, Conf(settings)))


def _warnings(spec: Object, conf: Conf) -> list[str]:
    found = []
    sized = conf.text(_MOST_SLOTS) or (not spec.get("job") and dig(spec, "taskManager", "replicas"))
    if _grows_on_demand(spec, conf) and not sized:
        found.append(
            "task managers that Flink adds on demand have no quota, and stay gated. "
            f"Set {_MOST_SLOTS} in spec.flinkConfiguration, and quota is reserved for that many slots"
        )
    if (conf.text("high-availability.type") or conf.text("high-availability")).lower() in ("", "none"):
        found.append(
            "a preemption loses its jobs' state. Set high-availability.type in spec.flinkConfiguration, "
            "and they resume from their last checkpoints"
        )
    return found


def _draft(obj: Object, conf: Conf, role: str) -> PodSetDraft:
    spec = obj["spec"]
    template = merged(
        spec.get("podTemplate") or {},
        dig(spec, _FIELDS[role], "podTemplate"),
        by_name=conf.flag("kubernetes.operator.pod-template.merge-arrays-by-name"),
    )
    pod = dict(template.get("spec") or {})
    if selector := conf.mapping(f"kubernetes.{role}.node-selector"):
        pod["nodeSelector"] = (pod.get("nodeSelector") or {}) | selector
    if tolerations := conf.items(f"kubernetes.{role}.tolerations"):
        extent.check_items(f"kubernetes.{role}.tolerations", tolerations)
        pod["tolerations"] = [*(pod.get("tolerations") or ()), *map(_toleration, tolerations)]
    pod["containers"] = _with_resources(pod.get("containers") or [], _resources(spec, conf, role))
    count, needed = (_job_managers(spec, conf), 1) if role == "jobmanager" else _task_managers(spec, conf)
    if dig(spec, "job", "state") == "suspended":
        count = needed = 0
    site = Site.of_template(obj, ["spec", _FIELDS[role], "podTemplate"])
    return PodSetDraft(role, count, template | {"spec": pod}, site, needed=needed)


def _job_managers(spec: Object, conf: Conf) -> int:
    if "jobManager" in spec:
        return max(int(dig(spec, "jobManager", "replicas") or 1), 1)
    return int(conf.number("kubernetes.jobmanager.replicas") or 1)


def _task_managers(spec: Object, conf: Conf) -> tuple[int, int]:
    """The most that it runs, and how many it needs to be ready."""
    replicas = max(int(dig(spec, "taskManager", "replicas") or 0), 0)
    if not spec.get("job"):
        at_first = (replicas or 1) if _is_standalone(spec) else 0
    else:
        at_first = replicas or math.ceil(_parallelism(spec, conf) / _slots(conf))
    if not _is_standalone(spec) and (spare := conf.number("slotmanager.redundant-taskmanager-num")):
        replicas = max(replicas, at_first + int(spare) if at_first else 0)
    most_slots = conf.number(_MOST_SLOTS) if _grows_on_demand(spec, conf) else None
    return max(at_first, replicas, math.ceil((most_slots or 0) / _slots(conf))), at_first


def _parallelism(spec: Object, conf: Conf) -> int:
    overrides = conf.mapping("pipeline.jobvertex-parallelism-overrides").values()
    highest = max((int(each) for each in overrides if each.isdecimal()), default=0)
    own = max(int(dig(spec, "job", "parallelism") or 1), 1)
    return (highest or own) if _is_standalone(spec) else max(highest, own)


def _is_standalone(spec: Object) -> bool:
    return spec.get("mode") == "standalone"


def _grows_on_demand(spec: Object, conf: Conf) -> bool:
    scaled = conf.flag("job.autoscaler.enabled") or conf.flag("kubernetes.operator.job.autoscaler.enabled")
    return scaled if spec.get("job") else not _is_standalone(spec)


def _slots(conf: Conf) -> Fraction:
    return conf.number("taskmanager.numberOfTaskSlots") or Fraction(1)


def _resources(spec: Object, conf: Conf, role: str) -> dict[str, dict[str, str]]:
    resource = dig(spec, _FIELDS[role], "resource") or {}
    native_task_manager = role == "taskmanager" and not _is_standalone(spec)
    cpu = (
        (conf.number("taskmanager.cpu.cores") if native_task_manager else None)
        or Fraction(str(resource.get("cpu") or 0))
        or conf.number(f"kubernetes.{role}.cpu.amount", f"kubernetes.{role}.cpu")
        or (_slots(conf) if role == "taskmanager" else 1)
    )
    memory = mebibytes(str(resource.get("memory") or conf.text(f"{role}.memory.process.size")))
    if memory is None or memory <= 0:
        raise Refusal(
            f"its {role} has no memory that Usher can read. "
            f"Set spec.{_FIELDS[role]}.resource.memory, such as 2048m"
        )
    others = _external_resources(conf) if native_task_manager else {}
    if storage := resource.get("ephemeralStorage"):
        others["ephemeral-storage"] = storage

    def amounts(cpu_factor: Fraction | None, memory_factor: Fraction | None) -> dict[str, str]:
        millicores, mebis = math.ceil(cpu * (cpu_factor or 1) * 1000), int(memory * (memory_factor or 1))
        cores = f"{millicores}m" if millicores % 1000 else str(millicores // 1000)
        return {"cpu": cores, "memory": f"{mebis}Mi"} | others

    factors = (conf.number(f"kubernetes.{role}.{name}.limit-factor") for name in ("cpu", "memory"))
    return {"requests": amounts(None, None), "limits": amounts(*factors)}


def _external_resources(conf: Conf) -> dict[str, str]:
    return {
        key: str(amount)
        for name in conf.items("external-resources")
        if (key := conf.text(f"external-resource.{name}.kubernetes.config-key"))
        if (amount := conf.number(f"external-resource.{name}.amount"))
    }


def _with_resources(containers: list[Object], sized: dict[str, dict[str, str]]) -> list[Object]:
    """Flink sets these over the template's, and keeps the other resources that it has."""
    main: Object = next((each for each in containers if each.get("name") == _MAIN), {"name": _MAIN})
    own = main.get("resources") or {}
    resources = own | {field: (own.get(field) or {}) | amounts for field, amounts in sized.items()}
    return [*(each for each in containers if each is not main), main | {"resources": resources}]


def _toleration(text: str) -> Object:
    fields = {key.lower(): value for key, value in pairs(text).items()}
    seconds = fields.get("tolerationseconds", "")
    return {key: fields[key] for key in ("key", "operator", "value", "effect") if key in fields} | (
        {"tolerationSeconds": int(seconds)} if seconds.isdecimal() else {}
    )
