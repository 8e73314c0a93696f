"""A Kubeflow SparkApplication: typed fields that stand for conf, and fields that its pod webhook applies."""

from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import Placement, placement_of, with_placement
from worker.api.pointer import absent_maps, dig, pointer, put, remove
from worker.kinds.adapters.base import Adapter
from worker.kinds.draft import Draft, Refusal
from worker.kinds.spark.conf import Conf, Setting, bytes_of, quantity_of
from worker.kinds.spark.cores import millicores, whole_cores
from worker.kinds.spark.executors import DYNAMIC, NO_EXECUTORS, Executors, executors
from worker.kinds.spark.fractions import round_cores
from worker.kinds.spark.pod import conf_placement, container_name, settled, with_resources
from worker.kinds.spark.sizing import ROLES, Language, Role, resources
from worker.unit.owner import Owner
from worker.unit.site import Site, without
from worker.unit.verdict import Verdict

Object = dict[str, Any]

_ROLE_SETTINGS = {
    "cores": "spark.{}.cores",
    "coreRequest": "spark.kubernetes.{}.request.cores",
    "coreLimit": "spark.kubernetes.{}.limit.cores",
    "memory": "spark.{}.memory",
    "memoryOverhead": "spark.{}.memoryOverhead",
    "instances": "spark.{}.instances",
    "kubernetesMaster": "spark.kubernetes.{}.master",
}
_SHARED_FACTOR = "spark.kubernetes.memoryOverheadFactor"
_LAYOUT = {
    "labels": "/labels",
    "annotations": "/annotations",
    "nodeSelector": "/nodeSelector",
    "tolerations": "/tolerations",
    "schedulingGates": "/template/spec/schedulingGates",
}


class KubeflowSparkAdapter(Adapter):
    def drafts(self, obj: Object, declared: list[Draft]) -> list[Draft]:
        conf = _conf(obj["spec"])
        return [_draft(obj, conf, role) for role in ROLES]

    def refine(self, obj: Object, owner: Owner) -> Owner:
        """The operator refuses a shared node selector beside a role's, so it moves into both roles."""
        if obj["spec"].get("nodeSelector") is None:
            return owner
        moves = [
            put(site.root + _LAYOUT["nodeSelector"], selector)
            for site, pod_set in zip(owner.sites, owner.pod_sets, strict=True)
            if (selector := site.own(pod_set.placement).node_selector)
        ]
        return replace(owner, prepare=(remove("/spec/nodeSelector"), *moves))

    def normalize(self, new: Object, old: Object | None) -> Verdict:
        return round_cores(new, old)


def _conf(spec: Object) -> Conf:
    """As the operator hands it to spark-submit."""
    conf = Conf(spec.get("sparkConf"))
    if _SHARED_FACTOR not in conf:
        conf.put(_SHARED_FACTOR, spec.get("memoryOverheadFactor"), "spec.memoryOverheadFactor")
    for role in ROLES:
        for field, key in _ROLE_SETTINGS.items():
            conf.put(key.format(role), dig(spec, role, field), f"spec.{role}.{field}")
        _round_cores(conf, role, dig(spec, role, "cores"))
    for key, value in (spec.get("nodeSelector") or {}).items():
        conf.put(f"spark.kubernetes.node.selector.{key}", value, "spec.nodeSelector")
    if dig(spec, "dynamicAllocation", "enabled"):
        for field in ("enabled", "initialExecutors", "minExecutors", "maxExecutors"):
            conf.put(
                DYNAMIC + field, dig(spec, "dynamicAllocation", field), f"spec.dynamicAllocation.{field}"
            )
    return conf


def _round_cores(conf: Conf, role: Role, cores: object) -> None:
    """As Usher's webhook does, so that a manifest is sized like the object that it becomes."""
    if milli := millicores(cores):
        field, request = f"spec.{role}.cores", _ROLE_SETTINGS["coreRequest"].format(role)
        conf.put(_ROLE_SETTINGS["cores"].format(role), whole_cores(milli), field)
        if milli % 1000 and request not in conf:
            conf.put(request, f"{milli}m", field)


def _draft(obj: Object, conf: Conf, role: Role) -> Draft:
    try:
        count = executors(conf) if role == "executor" else Executors(1, 1)
        sized, refusal = _resources(obj["spec"], conf, role), ""
    except Refusal as error:
        count, sized, refusal = NO_EXECUTORS, {}, str(error)
    fields = obj["spec"].get(role) or {}
    template = fields.get("template") or {}
    container = container_name(role)
    spec = with_resources(template.get("spec") or {}, role, sized, named=container)
    spec["containers"] += fields.get("sidecars") or ()
    if fields.get("initContainers"):
        spec["initContainers"] = [*(spec.get("initContainers") or ()), *fields["initContainers"]]
    spec |= {name: fields[name] for name in ("affinity", "priorityClassName") if fields.get(name)}

    own = placement_of({"metadata": fields, "spec": fields})
    placement, inherited = _placements(obj, own, conf_placement(conf, role, template))
    absent = absent_maps(obj, ["spec", role, "template", "spec"])
    if (template_spec := pointer(["spec", role, "template", "spec"])) in absent:
        absent[template_spec] = {"containers": [{"name": container}]}
    unsettled = without(own.labels, settled(own.labels))
    return Draft(
        name=role,
        count=count.most,
        needed=count.needed,
        template=with_placement({"spec": spec}, placement),
        site=Site(pointer(["spec", role]), _LAYOUT, absent, inherited, kept_labels=unsettled),
        refusal=refusal,
    )


def _resources(spec: Object, conf: Conf, role: Role) -> dict[str, dict[str, str]]:
    sized = resources(conf, role, _language(spec.get("mainApplicationFile") or ""))
    if (limit := dig(spec, role, "memoryLimit")) is not None:
        # The operator takes Spark's notation and Kubernetes'.
        size = bytes_of(str(limit), bare_unit=1)
        sized["limits"]["memory"] = quantity_of(Setting(str(size or limit), f"spec.{role}.memoryLimit"))
    gpu = dig(spec, role, "gpu") or {}
    if gpu.get("name") and gpu.get("quantity", 0) > 0:
        for amounts in sized.values():
            amounts[gpu["name"]] = str(gpu["quantity"])
    return sized


def _language(main_file: str) -> Language:
    """spark-submit goes by the file's name, whatever `spec.type` says."""
    if main_file.endswith(".py"):
        return "Python"
    return "R" if main_file.endswith((".R", ".r")) else "JVM"


def _placements(obj: Object, own: Placement, submitted: Placement) -> tuple[Placement, Placement]:
    """What the role's pods get, and the part of it that the role's own fields do not hold."""
    copied = {
        key: value
        for key, value in (dig(obj, "metadata", "labels") or {}).items()
        if not key.startswith(keys.KUEUE)
    }
    labels = settled(submitted.labels | copied | own.labels)
    shared_selector = obj["spec"].get("nodeSelector") or {}
    inherited = Placement(
        labels=without(labels, own.labels),
        annotations=without(submitted.annotations, own.annotations),
        # The shared selector counts as the role's own, which it is by the time of any write.
        node_selector=without(submitted.node_selector, own.node_selector | shared_selector),
        tolerations=tuple(found for found in submitted.tolerations if found not in own.tolerations),
    )
    whole = Placement(
        labels=labels,
        annotations=submitted.annotations | own.annotations,
        node_selector=submitted.node_selector | own.node_selector,
        tolerations=inherited.tolerations + own.tolerations,
        gates=submitted.gates,
    )
    return whole, inherited
