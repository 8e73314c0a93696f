"""The Apache operator's SparkApplication and SparkCluster, whose templates are optional."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from worker.api.edits import assign_if_maps
from worker.api.placement import with_placement
from worker.api.pointer import Op, dig
from worker.api.quantity import parse_quantity
from worker.api.requests import requests_of
from worker.kinds.adapters.base import Adapter
from worker.kinds.draft import PodSetDraft
from worker.kinds.spark import restarts
from worker.kinds.spark.conf import Conf
from worker.kinds.spark.executors import NO_EXECUTORS, Executors, executors
from worker.kinds.spark.pod import conf_placement, settled, with_resources
from worker.kinds.spark.sizing import Language, Role, resources
from worker.kinds.spark.unseen import unseen_sizes
from worker.unit.owner import Owner
from worker.unit.site import Site
from worker.unit.verdict import Verdict

Object = dict[str, Any]
Count = Annotated[int, Meta(ge=0)]

_TIMEOUTS = ("spec", "applicationTolerations", "applicationTimeoutConfig")
_DRIVER_START = "driverStartTimeoutMillis"


class ApacheApplicationAdapter(Adapter):
    templates = ("spec.driverSpec.podTemplateSpec", "spec.executorSpec.podTemplateSpec")
    inelastic = "its driver reads its counts only once"

    def drafts(self, obj: Object, declared: list[PodSetDraft]) -> list[PodSetDraft]:
        conf = Conf(obj["spec"].get("sparkConf"))
        elsewhere = conf.text("spark.master").startswith(("local", "spark://"))
        return [
            _application_draft(obj, conf, "driver", Executors(1, 1)),
            _application_draft(obj, conf, "executor", NO_EXECUTORS if elsewhere else executors(conf)),
        ]

    def refine(self, obj: Object, owner: Owner) -> Owner:
        unseen = unseen_sizes(Conf(obj["spec"].get("sparkConf")), "spec.{}Spec.podTemplateSpec")
        return replace(owner, refusal=owner.refusal or unseen, due=tuple(restarts.corrections(obj, obj)))

    def before_deleting(self, obj: Object, pod_sets: set[str]) -> list[Op]:
        return restarts.before_a_stop(obj) if "driver" in pod_sets else []

    def normalize(self, new: Object, old: Object | None) -> Verdict:
        return Verdict(restarts.corrections(new, old or {}))

    def when_queued(self, obj: Object) -> Verdict:
        """The driver's timeout runs while it is gated, and would fail an application for waiting its turn."""
        millis = dig(obj, *_TIMEOUTS, _DRIVER_START)
        if millis is not None and not (type(millis) is int and millis > 0):
            return Verdict()
        notice = f"{_DRIVER_START} is set to 0, which turns it off: it would count the time in the queue"
        patch = assign_if_maps(obj, _TIMEOUTS, {_DRIVER_START: 0})
        return Verdict(patch, warnings=[notice] if millis else [])

    def pods_are_made(self, obj: Object) -> bool:
        """The operator has then read this attempt's conf and templates, the executors' too."""
        return bool(dig(obj, "status", "currentState", "currentStateSummary") == "DriverRequested")


def _application_draft(obj: Object, conf: Conf, role: Role, count: Executors) -> PodSetDraft:
    steps = ["spec", f"{role}Spec", "podTemplateSpec"]
    template = dig(obj, *steps) or {}
    container = conf.text(f"spark.kubernetes.{role}.podTemplateContainerName")
    spec = with_resources(
        template.get("spec") or {}, role, resources(conf, role, _language(obj["spec"])), named=container
    )
    placement = conf_placement(conf, role, template)
    return PodSetDraft(
        name=role,
        count=count.most,
        needed=count.needed,
        template=with_placement({"spec": spec}, replace(placement, labels=settled(placement.labels))),
        site=Site.of_template(obj, steps),
    )


def _language(spec: Object) -> Language:
    if spec.get("jars"):
        return "JVM"
    if spec.get("pyFiles"):
        return "Python"
    return "R" if spec.get("sparkRFiles") else "JVM"


class _Workers(Struct, rename="camel"):
    init_workers: Count = 0
    min_workers: Count = 0
    max_workers: Count = 0


class ApacheClusterAdapter(Adapter):
    templates = ("spec.masterSpec.statefulSetSpec.template", "spec.workerSpec.statefulSetSpec.template")

    def drafts(self, obj: Object, declared: list[PodSetDraft]) -> list[PodSetDraft]:
        workers = msgspec.convert(dig(obj, "spec", "clusterTolerations", "instanceConfig") or {}, _Workers)
        most = needed = workers.init_workers
        if workers.min_workers < workers.max_workers:  # The operator adds an autoscaler over that range.
            most, needed = max(most, workers.max_workers), workers.min_workers
        return [_cluster_draft(obj, "master", 1, 1), _cluster_draft(obj, "worker", most, needed)]

    def refine(self, obj: Object, owner: Owner) -> Owner:
        # A master that requests nothing takes nothing, as in upstream's examples. Workers do the work.
        master, workers = self.drafts(obj, [])
        sized = workers if workers.count else master
        if owner.refusal or not _requests_nothing(sized):
            return owner
        unsized = sized.name
        refusal = (
            f"its {unsized} requests nothing, so it would take no quota and get no flavor. Give a container "
            f"named {unsized} in spec.{unsized}Spec.statefulSetSpec.template requests for cpu and memory"
        )
        return replace(owner, refusal=refusal)


def _requests_nothing(draft: PodSetDraft) -> bool:
    """A sidecar's requests do not cover Spark's own container, and the whole pod's do."""
    spec = draft.template["spec"]
    sized = [spec, *(container for container in spec["containers"] if container.get("name") == draft.name)]
    amounts = (amount for each in sized for amount in requests_of(each).values())
    return not any(parse_quantity(str(amount)) for amount in amounts)


def _cluster_draft(obj: Object, role: str, count: int, needed: int) -> PodSetDraft:
    steps = ["spec", f"{role}Spec", "statefulSetSpec", "template"]
    template = dig(obj, *steps) or {}
    containers = dig(template, "spec", "containers") or []
    if not any(container.get("name") == role for container in containers):
        containers = [*containers, {"name": role}]
    spec = (template.get("spec") or {}) | {"containers": containers}
    return PodSetDraft(role, count, template | {"spec": spec}, Site.of_template(obj, steps), needed=needed)
