"""A Kubeflow SparkApplication: typed fields that stand for conf, and fields that its pod webhook applies."""

from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import Placement, placement_of, with_placement
from worker.api.pointer import absent_maps, dig, pointer
from worker.kinds.adapters.base import Adapter
from worker.kinds.draft import PodSetDraft, Refusal
from worker.kinds.spark import shared_selector
from worker.kinds.spark.conf import Conf, Setting, bytes_of, quantity_of
from worker.kinds.spark.cores import millicores, whole_cores
from worker.kinds.spark.executors import DYNAMIC, NO_EXECUTORS, Executors, executors
from worker.kinds.spark.fractions import round_cores
from worker.kinds.spark.pod import conf_placement, container_name, settled, with_resources
from worker.kinds.spark.sizing import ROLES, Language, Role, resources
from worker.kinds.spark.unseen import unseen_sizes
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
_IN_A_ROLE = {
    "labels": "/labels",
    "annotations": "/annotations",
    "nodeSelector": "/nodeSelector",
    "tolerations": "/tolerations",
    "schedulingGates": "/template/spec/schedulingGates",
}


class KubeflowSparkAdapter(Adapter):
    templates = ("spec.driver.template", "spec.executor.template")
    inelastic = "its operator starts it afresh after any edit"

    def drafts(self, obj: Object, declared: list[PodSetDraft]) -> list[PodSetDraft]:
        conf = _conf(obj["spec"])
        return [_draft(obj, conf, role) for role in ROLES]

    def refine(self, obj: Object, owner: Owner) -> Owner:
        unseen = unseen_sizes(_conf(obj["spec"]), "spec.{}.template")
        moves = shared_selector.moving(obj, owner.pod_sets)
        return replace(owner, refusal=owner.refusal or unseen, prepare=tuple(moves))

    def normalize(self, new: Object, old: Object | None) -> Verdict:
        return round_cores(new, old) + Verdict(shared_selector.without_repeat(new, old))

    def flaws(self, obj: Object) -> list[str]:
        return shared_selector.flaws(obj)


def _conf(spec: Object) -> Conf:
    """As the operator hands it to spark-submit."""
    conf = Conf(spec.get("sparkConf"))
    if _SHARED_FACTOR not in conf:
        conf.put(_SHARED_FACTOR, spec.get("memoryOverheadFactor"), "spec.memoryOverheadFactor")
    for role in ROLES:
        for field, key in _ROLE_SETTINGS.items():
            conf.put(key.format(role), dig(spec, role, field), f"spec.{role}.{field}")
        _round_cores(conf, role, dig(spec, role, "cores"))
    conf.put("spark.driver.extraJavaOptions", dig(spec, "driver", "javaOptions"), "spec.driver.javaOptions")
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


def _draft(obj: Object, conf: Conf, role: Role) -> PodSetDraft:
    try:
        count = executors(conf) if role == "executor" else Executors(1, 1)
        sized, refusal = _resources(obj["spec"], conf, role), ""
    except Refusal as error:
        count, sized, refusal = NO_EXECUTORS, {}, str(error)
    fields = obj["spec"].get(role) or {}
    template = fields.get("template") or {}
    spec = with_resources(template.get("spec") or {}, role, sized, named=container_name(role))
    for field, added in (("containers", "sidecars"), ("initContainers", "initContainers")):
        if fields.get(added):
            spec[field] = _with_containers(spec.get(field) or [], fields[added])
    spec |= {name: fields[name] for name in ("affinity", "priorityClassName") if fields.get(name)}
    placement = _placement(obj, conf_placement(conf, role, template), _fields_placement(fields))
    site = _site(obj, role, placement)
    # An admission adds its tolerations to the site's, and they are read back as the last.
    tolerations = sorted(placement.tolerations, key=lambda each: each not in site.inherited.tolerations)
    return PodSetDraft(
        name=role,
        count=count.most,
        needed=count.needed,
        template=with_placement({"spec": spec}, replace(placement, tolerations=tuple(tolerations))),
        site=site,
        refusal=refusal,
    )


def _with_containers(containers: list[Object], added: list[Object]) -> list[Object]:
    """The operator leaves out one whose name and image the pod has already."""
    present = [(each.get("name"), each.get("image")) for each in containers]
    return [*containers, *(each for each in added if (each.get("name"), each.get("image")) not in present)]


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


def _fields_placement(fields: Object) -> Placement:
    return placement_of({"metadata": fields, "spec": fields})


def _placement(obj: Object, submitted: Placement, fields: Placement) -> Placement:
    """What a role's pods get: its template and conf, then the application's labels, then its own fields."""
    copied = {
        key: value
        for key, value in (dig(obj, "metadata", "labels") or {}).items()
        if not key.startswith(keys.KUEUE)
    }
    return Placement(
        labels=settled(submitted.labels | copied | fields.labels),
        annotations=submitted.annotations | fields.annotations,
        node_selector=submitted.node_selector | fields.node_selector,
        tolerations=submitted.tolerations + fields.tolerations,
        gates=submitted.gates,
    )


def _site(obj: Object, role: Role, whole: Placement) -> Site:
    """The role's own fields. Kueue writes there too, so either can undo what the other has started."""
    own = _fields_placement(obj["spec"].get(role) or {})
    steps = ["spec", role, "template", "spec"]
    absent = absent_maps(obj, steps)
    if pointer(steps) in absent:
        absent[pointer(steps)] = {"containers": [{"name": container_name(role)}]}
    inherited = Placement(
        labels=without(whole.labels, own.labels),
        annotations=without(whole.annotations, own.annotations),
        # The shared selector is the role's own by the time of any write.
        node_selector=without(whole.node_selector, own.node_selector | (shared_selector.to_move(obj) or {})),
        tolerations=tuple(found for found in whole.tolerations if found not in own.tolerations),
    )
    unsettled = without(own.labels, settled(own.labels))
    return Site(pointer(["spec", role]), _IN_A_ROLE, absent, inherited, kept_labels=unsettled)
